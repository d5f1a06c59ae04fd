"""Files as people save them give the result of clean ones. A near miss gets cause and remedy."""

import gzip
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import FIXTURES, FUSELET, IDENTITY, ROOT, copy_of, refusal, succeeds, write

BOM = "\ufeff"


def output_of(target, *options, name="y"):
    succeeds("run", Path(target).absolute(), *options, "--output", f"{name}=résultat 1.npy")
    return np.load("résultat 1.npy")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
)
def test_arrays_that_numpy_wrote(dtype, byte_order, order):
    x = np.arange(24).reshape(2, 4, 3) * 5 - (0 if dtype[0] == "u" else 60)
    np.save("x.npy", x.astype(byte_order + dtype, order=order))
    assert np.array_equal(output_of(write("b.yaml", IDENTITY), "--input", "x=x.npy"), x)


@pytest.mark.parametrize(
    "ten",
    ["10", "'10'", '"10.0"', "010", "+10", "10.", "1e1", "1E+1", ".1e2", "0xA", "0o12", "1_0"],
)
def test_spellings_of_a_number(ten):
    block = f"""{BOM}---
# a comment
x-shared: &scale {{op: scale, in: x, by: 1}}
inputs: {{x: {ten}}}  # another
nodes:
  y:
    <<: *scale
    by: {ten}

outputs: [y]"""
    np.save("x.npy", np.ones((1, 10)))
    y = output_of(write("b.yaml", block.replace("\n", "\r\n")), "--input", "x=x.npy")
    assert y.tolist() == [[10] * 10]


def test_a_model_of_links_whose_json_was_saved_on_windows():
    blobs, snapshot = copy_of("llama_split").absolute(), Path("snapshot")
    snapshot.mkdir()
    for file in blobs.iterdir():
        if file.suffix == ".json":
            write(file, BOM + file.read_text().replace("\n", "\r\n"))
        (snapshot / file.name).symlink_to(Path("..", blobs.name, file.name))
    logits = output_of(snapshot, "--input", f"ids={blobs}/ids.npy", name="logits")
    assert np.allclose(logits, np.load(blobs / "expected.npy"), atol=1e-4)


@pytest.mark.parametrize(
    "text", ["a\r\n\r\nab ,\r\n", "a\n\nab ,", f"{BOM}a\n\nab ,\n", "a\r\rab ,"]
)
def test_row_i_is_line_i(text):
    model = copy_of("bert")

    def embed(lines):
        succeeds("embed", model, "--file", write("in.txt", lines), "--output", "out.npy")
        return np.load("out.npy")

    assert np.array_equal(embed(text), np.vstack([embed(f"{x}\n") for x in ["a", "", "ab ,"]]))


def test_a_host_with_a_german_locale():
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE"], check=True)
    german = {**os.environ, "LOCPATH": os.getcwd(), "LC_ALL": "de_DE"}
    program = Path(FUSELET).parent / "tests/models_checkpoint_test"
    options = ["--gtest_filter=*Locale", "--gtest_output=json:result.json"]
    subprocess.run([program, *options], env=german, check=True)
    assert '"decimal_point": ","' in Path("result.json").read_text()
    block = write("b.yaml", IDENTITY.replace("by: 1", "by: 0.125"))
    assert succeeds("run", block, env=german) == succeeds("run", block)


LOOKALIKES = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "a web page": b"<!DOCTYPE html>\n<html></html>",
    "a pickle": pickle.dumps({"weight": [1.0] * 10}),
    "unpack it": gzip.compress(b"contents", mtime=0),
}
READERS = {
    "config.json": ["run", "llama"],
    "model.safetensors": ["run", "llama"],
    "model.gguf": ["run", "llama/model.gguf"],
    "ids.npy": ["run", "llama", "--input", "ids=llama/ids.npy"],
    "tokenizer.json": ["tokenize", "llama", "--text", "a"],
}


@pytest.mark.parametrize("file", READERS)
@pytest.mark.parametrize("cause", [*LOOKALIKES, "cut off"])
def test_a_download_that_went_wrong(file, cause):
    path = copy_of("llama") / file
    write(path, LOOKALIKES.get(cause, path.read_bytes()[:-30]))
    message = refusal(*READERS[file])
    assert file in message and cause in message


def test_other_near_misses():
    folder = copy_of("llama")
    np.savez("x.npz", x=np.ones(3))
    assert "zip archive" in refusal("run", folder, "--input", "ids=x.npz")
    np.save("x.npy", np.array(["a"]))
    assert "must hold real numbers" in refusal("run", folder, "--input", "ids=x.npy")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "save_pretrained" in refusal("run", folder)
    (folder / "model.safetensors").symlink_to("../blobs/gone")
    assert "model.safetensors: cannot be read" in refusal("run", folder)
    write(folder / "config.json", (FIXTURES / "llama/config.json").read_text().encode("utf-16"))
    assert "save it as UTF-8" in refusal("run", folder)
    layer = (ROOT / "examples/llama_layer.yaml").read_text()
    assert "with a tab" in refusal("run", write("b.yaml", layer.replace("  mlp", "\tmlp")))
    assert "decimal point" in refusal("run", write("b.yaml", layer.replace("1e-5", "0,00001")))
