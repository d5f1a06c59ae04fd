"""What a browser and Graphviz make of the files that profile and explain write."""

import json
import math
import os
import re
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
FUSELET = os.environ.get("FUSELET", ROOT / "build/fuselet")
NAME = '<b>&"x</script><!--&lt;\\N'
SMALL = ["--set=hidden=48", "--set=heads=3", "--set=ffn=64"]

# Appended to a page: does what a reader would, and leaves what it saw in the document.
PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const look = () => {
  const boxes = all("#graph .box").map((box) => box.getBoundingClientRect());
  const peaks = all("#roofline .peak").map((text) => text.getBoundingClientRect());
  const crowded = (rects) => rects.filter((a) => rects.some((b) => a !== b && overlap(a, b)));
  return {
    title: texts("h1")[0], subtitle: texts("header p")[0], cards: texts(".card b"),
    sections: all("section").map((section) => section.id),
    rows: texts("#nodes tr:not(.origin) code"), refusals: texts("#refusals td"),
    sweep: texts("#sweep tr").slice(1), boxes: boxes.length, bands: all("#graph .band").length,
    overlaps: crowded(boxes).length + crowded(peaks).length,
    peaks: texts("#roofline .peak"),
    ceilings: all("#roofline .ceiling").map((line) => line.y1.baseVal.value),
    heights: all("#roofline .solid").map((point) => point.cy.baseVal.value),
    points: all("#roofline .callout").length, buffers: all("#arena .buffer").length,
    broken: /NaN|undefined|Infinity|\\[object/.test(all("main")[0].outerHTML),
    too_wide: [document.documentElement, ...all("section")]
      .some((e) => e.scrollWidth > e.clientWidth),
    background: getComputedStyle(document.body).backgroundColor,
  };
};
const views = [look()];
document.getElementById("theme").click();
for (let i = 0; i < Math.max(1, all("nav button").length); i++) {
  all("nav button")[i]?.click();
  views.push(look());
}
document.body.replaceChildren(
  Object.assign(document.createElement("pre"), {textContent: JSON.stringify(views)}));
</script>"""


def output_of(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=300, **options
    )


def open_page(folder, target, *options, dark=False):
    """The JSON report, the page as it opens, and each size of it in the other theme."""
    page = folder / "page.html"
    command = [FUSELET, "profile", target, "--seconds=0", "--json", "--html", page, *options]
    report = json.loads(output_of(*command).stdout)
    assert not re.search(r"\b(src|href)=|@import|url\((?!#)", page.read_text())
    page.write_text(page.read_text() + PROBE)
    browser = output_of(
        *["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1280,900"],
        *["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        *[f"--user-data-dir={folder}/browser", "--enable-logging=stderr"],
        f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        *["--dump-dom", page.as_uri()],
    )
    assert "CONSOLE" not in browser.stderr
    views = json.loads(unescape(re.search("<pre>(.*)</pre>", browser.stdout)[1]))
    for view in views:
        assert (view["broken"], view["too_wide"], view["overlaps"]) == (False, False, 0)
    return report, *views


def is_dark(view):
    return int(re.search(r"\d+", view["background"])[0]) < 128


@pytest.fixture
def oddly_named(tmp_path):
    nodes = {
        NAME: {"op": "rms_norm", "in": "x", "group": 8},
        "l": {"op": "linear", "in": NAME, "weight": "w", "out": 16},
        NAME + "2": {"op": "relu", "in": "l"},
    }
    path = tmp_path / "odd.yaml"
    block = {"name": NAME, "inputs": {"x": 16}, "nodes": nodes, "outputs": [NAME + "2"]}
    path.write_text(json.dumps(block))
    return path


def test_a_sweep_shows_what_was_measured(tmp_path):
    layer = ROOT / "examples/llama_layer.yaml"
    sizes = ["--tokens=1,16,1024", "--memory=16", "--decode=2", "--ablate"]
    report, opened, pressed, _, too_large, _ = open_page(tmp_path, layer, *SMALL, *sizes)
    fused, unfused = report["fused"]["nodes"], report["unfused"]["nodes"]
    assert opened["sections"] == [
        "classes",
        "sweep",
        "rules",
        "graph",
        "nodes",
        "roofline",
        "arena",
    ]
    assert opened["cards"][0] == report["verdict"].replace("x ", "× ")
    assert opened["rows"] == [node["name"] for node in fused]
    assert opened["boxes"] == len(fused) + len(unfused)
    assert opened["bands"] == opened["points"] == len(fused)
    pairs = json.loads(output_of(FUSELET, "info", "--json").stdout)["pairs_products"]
    precisions = ["paired float32", "float32"] if pairs else ["float32"]
    assert [peak.split(":")[0] for peak in opened["peaks"]] == precisions
    assert opened["buffers"] > len(unfused)
    assert ["does not fit" in row for row in opened["sweep"]] == [False, False, True, False]
    assert opened["subtitle"].startswith("2 tokens one at a time")
    assert too_large["subtitle"].startswith("1024 tokens") and len(too_large["cards"]) == 3
    assert pressed["subtitle"].startswith("1 token ")
    assert (is_dark(opened), is_dark(pressed)) == (False, True)


def test_a_quantised_node_lies_under_the_ceiling_of_its_own_precision(tmp_path):
    layer = ROOT / "examples/llama_layer.yaml"
    report, opened, _ = open_page(tmp_path, layer, "--quantize=q8", "--tokens=64")
    ceilings = dict(
        zip((peak.split(":")[0] for peak in opened["peaks"]), opened["ceilings"], strict=True)
    )
    int8 = report["limits"]["int8_gops"]
    peaks = {"int8": int8, "int16": int8 / 2, "float32": report["limits"]["float32_gflops"]}
    assert ceilings.keys() == peaks.keys()
    octave = ceilings["int16"] - ceilings["int8"]
    assert ceilings["float32"] - ceilings["int8"] == pytest.approx(
        octave * math.log2(int8 / peaks["float32"]), abs=0.1
    )
    for node, height in zip(report["fused"]["nodes"], opened["heights"], strict=True):
        gap = peaks[node["precision"]] * node["median_ms"] * 1e6 / node["modelled_flops"]
        assert height - ceilings[node["precision"]] == pytest.approx(
            octave * math.log2(gap), abs=0.1
        )


def test_thirty_layers_are_shown_once(tmp_path):
    stack = ROOT / "examples/bert_stack.yaml"
    _, opened, pressed = open_page(tmp_path, stack, *SMALL, "--set=layers=30", dark=True)
    assert len(opened["rows"]) <= 8
    assert any(row.endswith(" ×30") for row in opened["rows"])
    assert (is_dark(opened), is_dark(pressed)) == (True, False)


def test_names_stay_text_in_the_page(tmp_path, oddly_named):
    _, opened, _ = open_page(tmp_path, oddly_named)
    assert opened["title"] == NAME
    assert opened["rows"] == [NAME, NAME + "2"]
    assert opened["refusals"][:3] == [f"{oddly_named}:1", NAME, "norm_into_linear"]


def test_names_stay_text_in_graphviz(oddly_named):
    dot = output_of(FUSELET, "explain", oddly_named, "--dot").stdout
    drawn = output_of("dot", "-Tsvg", input=dot)
    texts = [text.text for text in ElementTree.fromstring(drawn.stdout).iterfind(".//{*}text")]
    assert drawn.stderr == ""
    assert texts.count(NAME) == 2  # the graph and a node
    assert texts.count(NAME + "2") == 3  # a node, its fused group and the output
