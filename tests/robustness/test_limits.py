"""Input past a limit is refused, and input below it runs, under caps on memory and time."""

import json
import re
import struct

import numpy as np
import pytest
from conftest import IDENTITY, ROOT, copy_of, refusal, succeeds, write

LAYER = ROOT / "examples/llama_layer.yaml"


def block(nodes, before=""):
    return f"{before}\ninputs: {{x: 4}}\nnodes: {{{nodes}}}\noutputs: y"


def each(count, pattern):
    """Copies of the pattern, in which <i> counts from 1 and <before> from 0."""
    numbered = (
        pattern.replace("<i>", str(i + 1)).replace("<before>", str(i)) for i in range(count)
    )
    return "".join(numbered)


def blocks(count, nodes, params=""):
    """b0 is a relu, and the blocks from b1 on have these nodes."""
    line = "  b%s: {inputs: {x: 4}, outputs: y, params: {%s}, nodes: {%s}}\n"
    return "blocks:\n" + line % (0, params, RELU) + each(count, line % ("<i>", params, nodes))


RELU = "y: {op: relu, in: x}"
LONG_LIST = "[" + "1, " * 50000 + "]"
BLOCK_FILES = {
    "larger than the limit": lambda: "#" * (9 << 20),
    "nesting is limited": lambda: "[" * 100000,
    "aliases written out": lambda: (
        "x-0: &a0 1\n" + each(60, "x-<i>: &a<i> [*a<before>, *a<before>]\n")
    ),
    "repeat is limited": lambda: block("y: {op: relu, in: x, repeat: 1e9}"),
    "at most 200000 nodes": lambda: block(
        "a: {op: relu, in: x, repeat: 2e5}, y: {op: relu, in: a}"
    ),
    "blocks and params written out": lambda: block(
        "y: {op: b20, in: x}",
        blocks(20, "y: {op: b<before>, in: x, repeat: 100, when: true}").replace(
            "op: relu", "when: false, op: relu"
        ),
    ),
    "params written out": lambda: block(
        "y: {op: scale, in: x, by: 1 if 2 in p else 2, repeat: 1e5}", f"params: {{p: {LONG_LIST}}}"
    ),
    "limit of 10000000 items": lambda: block(
        f"y: {{op: b0, in: x, p: {LONG_LIST}, repeat: 1e5}}", blocks(0, "", "p: 1")
    ),
    "a param is limited": lambda: block(
        "y: {op: b30, in: x}", blocks(30, "y: {op: b<before>, in: x, p: [p, p, p]}", "p: 1")
    ),
    "nested more than 32": lambda: block(
        "y: {op: b40, in: x}", blocks(40, "y: {op: b<before>, in: x}")
    ),
    "at most 1024 params": lambda: block(RELU, "params:\n" + each(100000, "  p<i>: 1\n")),
    "at most 1024 inputs": lambda: "inputs:\n" + each(100000, "  x<i>: 1\n"),
    "names are limited": lambda: block("y: {op: relu, in: " + "a." * 1000000 + "a}"),
    "an expression is limited": lambda: block("y: {op: scale, in: x, by: 1" + "+1" * 9999 + "}"),
    "nested more than 64": lambda: block("y: {op: scale, in: x, by: " + "(" * 999 + "}"),
    "from 1 to 16777216": lambda: block("y: {op: linear, in: x, weight: w, out: 2e9}"),
}


@pytest.mark.parametrize("cause", BLOCK_FILES)
def test_a_block_file(cause):
    assert cause in refusal("run", write("b.yaml", BLOCK_FILES[cause]()))


def test_a_file_without_end():
    assert "larger than the limit" in refusal("run", "/dev/zero")


@pytest.mark.parametrize("reads", ["x", "h<before>"])
def test_a_graph_of_fifty_thousand_nodes_runs(reads):
    nodes = each(
        25000,
        "l<i>: {op: linear, in: READS, weight: w, out: 4}, h<i>: {op: tanh, in: l<i>},\n ".replace(
            "READS", reads
        ),
    )
    joined = f"h0: {{op: relu, in: x}}, y: {{op: concat, in: [{each(25000, 'h<i>,')}]}}"
    assert "y [2, 100000]" in succeeds(
        "run", write("b.yaml", block(nodes + joined)), "--tokens", "2"
    )


def safetensors(header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(4)


def gguf(tensors, keys, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest


def doubling(part, steps):
    step = {"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
    return json.dumps({"model": model, part: {"type": "Sequence", f"{part}s": [step] * steps}})


NAME = struct.pack("<Q", 1) + b"a"
EMBEDDING = "model.embed_tokens.weight"
FALSE_CLAIMS = [
    ("config.json", lambda: "[" * 100000, "nested more than 64"),
    ("config.json", lambda: "[" + "{}," * 30000000 + "1]", "more than 2000000 values"),
    ("model.safetensors", lambda: struct.pack("<Q", 1 << 62) + b"{}", "not a safetensors file"),
    ("model.safetensors", lambda: struct.pack("<Q", 99999999) + b"{}", "cut off"),
    (
        "model.safetensors",
        lambda: safetensors(
            {EMBEDDING: {"dtype": "F32", "shape": [1 << 32] * 2, "data_offsets": [0, 4]}}
        ),
        "too large",
    ),
    ("model.gguf", lambda: gguf(1 << 60, 0), "it claims"),
    ("model.gguf", lambda: gguf(0, 1, struct.pack("<Q", 1 << 63)), "cut off"),
    ("model.gguf", lambda: gguf(0, 1, NAME + struct.pack("<IIQ", 9, 0, 1 << 40)), "limited to"),
    (
        "model.gguf",
        lambda: gguf(1, 0, NAME + struct.pack("<IQQIQ", 2, 1 << 32, 1 << 32, 0, 0)),
        "too large",
    ),
    ("tokenizer.json", lambda: '{"model": {"vocab": {"a": 2000000000}}}', "past the limit"),
    ("tokenizer.json", lambda: doubling("normalizer", 60), "times as long"),
    ("tokenizer.json", lambda: doubling("normalizer", 9999), "more than 256 components"),
]


@pytest.mark.parametrize(("file", "contents", "cause"), FALSE_CLAIMS)
def test_a_models_file(file, contents, cause):
    path = write(copy_of("llama") / file, contents())
    command = ["tokenize", "--text", "a"] if file == "tokenizer.json" else ["run"]
    assert cause in refusal(*command, path if file == "model.gguf" else path.parent)


def test_a_decoder_that_doubles_its_text():
    assert "times as long" in refusal(
        "tokenize", write("t.json", doubling("decoder", 60)), "--decode", "0"
    )


@pytest.mark.parametrize(
    ("shape", "cause"), [((1 << 40, 3), "cut off"), ((1 << 32,) * 2, "too large")]
)
def test_an_array_that_claims_too_much(shape, cause):
    with open("x.npy", "wb") as file:
        header = {"descr": ">f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    assert cause in refusal("run", write("b.yaml", IDENTITY), "--input", "x=x.npy")


@pytest.mark.parametrize("name", ["../outside.safetensors", "/etc/passwd", "a/../../outside"])
def test_an_index_stays_in_its_folder(name):
    folder = copy_of("llama_split")
    write(folder / "model.safetensors.index.json", json.dumps({"weight_map": {EMBEDDING: name}}))
    assert "outside its folder" in refusal("run", folder)


def mebibytes_needed(*arguments):
    message = refusal(*arguments)
    return int(re.search(r"not enough memory: .* needs (\d+) MiB, and \d+ MiB are", message)[1])


def beside_the_values(outputs):
    return outputs // 16 * 132 + 64  # each panel's balance, and alignment


def test_weights_that_do_not_fit():
    nodes = "y: {op: linear, in: x, weight: w$i, out: 1024, repeat: 1001}"
    packed = 1000 * (1024 * 1024 * 4 + beside_the_values(1024))
    assert mebibytes_needed("run", write("b.yaml", block(nodes))) == packed >> 20


def test_a_stored_model_that_does_not_fit():
    count, size = 48, 4096 * 2048 * 2
    entry = {"dtype": "BF16", "shape": [4096, 2048]}
    header = {f"w{i}": {**entry, "data_offsets": [i * size, (i + 1) * size]} for i in range(count)}
    with open("w.safetensors", "wb") as file:
        file.truncate(file.write(safetensors(header)[:-4]) + count * size)  # sparse
    nodes = each(count, "l<i>: {op: linear, in: x, weight: w<before>, out: 4096},")
    nodes += f"y: {{op: concat, in: [{each(count, 'l<i>,')}]}}"
    target = write("b.yaml", block(nodes).replace("x: 4", "x: 2048"))
    packed = count * (size + beside_the_values(4096))
    assert mebibytes_needed("run", target, "--weights", "w.safetensors") == packed >> 20


def test_activations_that_do_not_fit():
    assert mebibytes_needed("run", write("b.yaml", IDENTITY), "--tokens", str(1 << 30)) == 24 << 10
    scores = 9 * 20000 * 20000 * 4 >> 20
    assert scores < mebibytes_needed("run", LAYER, "--no-fuse", "--tokens", "20000") < 3 * scores


def test_a_kv_cache_that_does_not_fit():
    nodes = "y: {op: layer, in: x, repeat: 1024}"
    layer = "{inputs: {x: 4}, outputs: y, nodes: {y: {op: attention, in: [x, x, x], head_dim: 4, causal: true}}}"
    target = write("b.yaml", block(nodes, f"blocks: {{layer: {layer}}}"))
    keys_and_values = 1024 * 65536 * 8 * 4 >> 20
    assert mebibytes_needed("run", target, "--tokens", "65536", "--step", "512") >= keys_and_values
    assert mebibytes_needed("bench", target, "--tokens", "1", "--depth", "65536") >= keys_and_values
