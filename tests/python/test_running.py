"""Loading, arrays in and out, sessions and reports."""

import html.parser
import importlib.metadata
import json
import subprocess

import ml_dtypes
import numpy as np
import pytest
import torch
import transformers
from manual import code_in, pages_with
from numpy.testing import assert_array_equal

import fuselet

PROJECTION = "{inputs: {x: 3}, nodes: {y: {op: linear, in: x, weight: w, out: 2}}, outputs: [y]}"


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_manual(page, run_python):
    assert "Paris" in run_python("".join(code_in("python", page)))


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"fuse": False, "isa": "portable"}, ["--no-fuse", "--isa=portable"]),
        ({"quantize": "q8", "seed": 3}, ["--quantize=q8", "--seed=3"]),
        ({"params": {"ffn": np.int64(64), "eps": "1 / 8"}}, ["--set=ffn=64", "--set=eps=0.125"]),
    ],
)
def test_it_gives_the_bits_of_the_command(options, flags, layer_file, x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    command = ["fuselet", "run", layer_file, "--input=x=x.npy", "--output=y=y.npy", *flags]
    subprocess.run(command, cwd=tmp_path, check=True)
    y = fuselet.load(layer_file, **options).run(x=x)["y"]
    assert y.dtype == np.float32
    assert_array_equal(y, np.load(tmp_path / "y.npy"))


def test_the_versions_agree():
    command = subprocess.check_output(["fuselet", "--version"], text=True).strip()
    assert command == fuselet.__version__ == importlib.metadata.version("fuselet")


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


FORMS = {
    "list": np.ndarray.tolist,
    "float64": lambda x: x.astype(np.float64),
    "float16": lambda x: x.astype(np.float16),
    "bfloat16": lambda x: x.astype(ml_dtypes.bfloat16),
    "big-endian": lambda x: x.astype(">f4"),
    "by columns": np.asfortranarray,
    "reversed": lambda x: x[::-1].copy()[::-1],
    "padded": lambda x: np.hstack([x, x])[:, : x.shape[1]],
    "read-only": lambda x: np.frombuffer(x.tobytes(), np.float32).reshape(x.shape),
    "unaligned": lambda x: np.frombuffer(b"0" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
    "dlpack": OnlyDlpack,
    "torch": torch.tensor,
    "torch bfloat16": lambda x: torch.tensor(x).bfloat16(),
    "torch with gradients": lambda x: torch.tensor(x, requires_grad=True),
    "torch with an offset": lambda x: torch.tensor(np.vstack([0 * x, x]))[len(x) :],
    "torch negated lazily": lambda x: torch.tensor(-1j * x).conj().imag,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_means_the_same(form):
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    w = np.array([[1, -2, 3], [0.5, 0, 4]], np.float32)
    for given, weight in [(FORMS[form](x), w), (x, FORMS[form](w))]:
        model = fuselet.load_yaml(PROJECTION, weights={"w": weight})
        assert_array_equal(model.run(x=given)["y"], x @ w.T)
        assert_array_equal(fuselet.ops.Linear(weight)(given), x @ w.T)


def test_broadcast_and_empty_arrays():
    ones = np.broadcast_to(np.ones(3, np.float32), (2, 3))
    model = fuselet.load_yaml(PROJECTION, weights={"w": ones})
    assert_array_equal(model.run(x=ones)["y"], [[3, 3], [3, 3]])
    assert model.run(x=np.empty((0, 3)))["y"].shape == (0, 2)
    assert model.run(x=torch.empty(0, 3))["y"].shape == (0, 2)


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
def test_arrays_are_used_in_place(wrap, layer, x):
    y = np.zeros_like(x)
    layer.run(x=wrap(x), out={"y": wrap(y)})
    assert_array_equal(y, layer.run(x=x)["y"])
    with pytest.raises(fuselet.Error, match="overlaps an input"):  # a copy would not
        layer.run(x=wrap(x), out={"y": x})


def test_batches_and_steps_give_the_bits_of_one_pass(layer, x):
    y = layer.run(x=x)["y"]
    assert_array_equal(layer.run({"x": np.stack([x, x])})["y"], [y, y])
    assert_array_equal(layer.run(x=np.vstack([x, x[:3]]), lengths=[8, 3])["y"][8:], y[:3])
    assert_array_equal(layer.run(x=x, last_only=True)["y"], y[7:])
    session = layer.session(threads=1)
    assert session.step(x=x[:5], out={}) == {}
    assert (session.position(), session.threads) == (5, 1)
    assert_array_equal(session.step(x=x[5:])["y"], y[5:])
    assert session.rewind(2) == 2
    assert_array_equal(session.step(x=x[2:])["y"], y[2:])
    session.reset()
    assert_array_equal(session.step(x=x)["y"], y)


def test_a_state_dict_gives_the_logits_of_its_module(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 50, "num_attention_heads": 4}
    module = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=2, **sizes))
    module.config.save_pretrained(tmp_path)
    extras = {"_extra_state": {"step": 3}, "freqs_cis": torch.ones(2, dtype=torch.complex64)}
    model = fuselet.load(tmp_path, weights=module.state_dict() | extras)
    ids = torch.arange(10)[None]
    expected = module.double()(ids).logits.detach().numpy()
    logits = model.run(ids=ids)["logits"]
    assert np.linalg.norm(logits - expected) < 1e-5 * np.linalg.norm(expected)
    assert model.generate(ids[0], max_tokens=1) == [logits[0, -1].argmax()]
    with pytest.raises(fuselet.Error, match="no tokenizer.json"):
        model.stream([1, 2])


def test_random_weights_are_announced(caplog):
    assert not fuselet.load_yaml(PROJECTION, weights={"w": np.ones((2, 3))}).has_random_weights
    assert not caplog.text
    assert fuselet.load_yaml(PROJECTION, weights=None).has_random_weights
    assert "random" in caplog.text


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"weights": {}}, fuselet.Error, "hold no array"),
        ({"weights": ""}, fuselet.Error, "path is empty"),
        ({"weights": {"w": torch.ones(2, 3, device="meta")}}, fuselet.Error, "'w' is not an array"),
        ({"weights": {"w": "text", "v": [1]}}, fuselet.Error, "no weight 'w'.*'w' is not an array"),
        ({"weights": {"w": np.ones((3, 2))}}, fuselet.Error, r"is \[3, 2\]"),
        ({"params": {"a": circular()}}, fuselet.Error, "nested too deeply"),
        ({"params": {"a": {1}}}, fuselet.Error, "of the type set"),
        ({"quantize": "q3"}, fuselet.Error, "q3"),
        ({"threads": -1}, TypeError, "'threads' cannot be -1"),
        ({"thread": 1}, TypeError, "no option 'thread'"),
    ],
)
def test_a_bad_load_names_the_cause(options, kind, message):
    with pytest.raises(kind, match=message):
        fuselet.load_yaml(PROJECTION, **options)


def test_a_message_may_quote_bytes_that_are_not_utf8():
    with pytest.raises(fuselet.Error, match=r"caf\\xe9.yaml"):
        fuselet.load("caf\udce9.yaml")


def test_a_bad_call_names_the_cause_and_leaves_the_model_usable(layer, x):
    y = layer.run(x=x)["y"]
    for message, arguments in {
        "'x' is missing": {},
        "no input 'z'": {"z": x},
        r"is \[8, 5\]": {"x": x[:, :5]},
        "not an array of real numbers.*complex": {"x": x * 1j},
        "'x' is not an array": {"x": None},
        "the input 'x': .*dimensions": {"x": x[None, None, None]},
        "add up to 7": {"x": x, "lengths": [3, 4]},
        "lengths of 'x' are empty": {"x": x, "lengths": []},
        "no such input": {"x": x, "lengths": {"z": [8]}},
        "not a writable array": {"x": x, "out": {"y": FORMS["read-only"](x)}},
        "must be f32": {"x": x, "out": {"y": x.astype(float)}},
    }.items():
        with pytest.raises(fuselet.Error, match=message):
            layer.run(**arguments)
    with pytest.raises(TypeError, match="by its name"):
        layer.run(x)
    assert_array_equal(layer.run(x=x)["y"], y)


def test_explain_is_the_commands(layer, layer_file):
    command = ["fuselet", "explain", layer_file, "--tokens=40"]
    explanation = layer.explain(40)
    assert str(explanation) == subprocess.check_output(command, text=True)
    assert explanation.data == json.loads(subprocess.check_output([*command, "--json"]))


def test_a_notebook_gets_the_whole_page_in_one_frame():
    name = '"></iframe><script>&amp;'
    model = fuselet.load_yaml(f"{{name: '{name}', {PROJECTION[1:]}")
    report = model.profile([1, 4], seconds=0.01)
    tags = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)["srcdoc"]))
    parser.feed(report._repr_html_())
    assert tags == [("iframe", report.html)]
    assert name in repr(report)
    assert report.data["speedup"] > 0
    assert json.loads(report.trace)["traceEvents"]
