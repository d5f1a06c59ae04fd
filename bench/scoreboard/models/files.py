"""Model folders, and the GGUF files that llama.cpp's own tools make of them."""

import json
import shutil
import sys
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from math import prod
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save_file

from scoreboard.accuracy import Array
from scoreboard.cache import cached
from scoreboard.commands import output_of
from scoreboard.layer.case import LARGE, SMALL, Shape
from scoreboard.layer.data import GAINS, TENSOR_NAMES
from scoreboard.runtimes import llama_build

EMBEDDING = "model.embed_tokens.weight"
FINAL_NORM = "model.norm.weight"


@cache
def download(name: str, *patterns: str) -> Path:
    from huggingface_hub import snapshot_download

    files = patterns or ("*.json", "*.txt", "model.safetensors")
    unneeded = [] if patterns else ["onnx/*", "openvino/*"]
    return Path(snapshot_download(name, allow_patterns=list(files), ignore_patterns=unneeded))


@dataclass(frozen=True)
class Model:
    name: str  # In the rows' names.
    stem: str  # Of its files' names.
    hub_name: str | None  # None has random weights.
    stored: str  # The type of the folder's weights, as GGUF spells it.

    def folder(self) -> Path:
        assert self.hub_name
        return download(self.hub_name)

    def gguf(self, kind: str) -> Path:
        make = self._convert if kind == self.stored else partial(self._quantize, kind)
        return cached(f"models/{self.stem}-{kind}.gguf", make)

    def target(self, form: str) -> list[object]:
        """fuselet's arguments for the weights as "stored", for "q8" or "q4", or for a GGUF type."""
        if form == "stored":
            return [self.folder()]
        return [self.folder(), "--quantize", form] if form.islower() else [self.gguf(form)]

    def weight_bytes(self, form: str) -> int:
        file = self.folder() / "model.safetensors" if form == "stored" else self.gguf(form)
        return file.stat().st_size

    def _convertible(self, _scratch: Path) -> Path:
        return self.folder()

    def _convert(self, path: Path) -> None:
        folder = self._convertible(path.parent)
        converter = llama_build.source() / "convert_hf_to_gguf.py"
        options = ["--outtype", self.stored.lower(), "--outfile", path]
        output_of(sys.executable, converter, folder, *options)

    def _quantize(self, kind: str, path: Path) -> None:
        import_module("scoreboard.runtimes.llama").quantize(self.gguf(self.stored), path, kind)


@dataclass(frozen=True)
class Decoder(Model):
    vocabulary: int


class Gpt2(Decoder):
    def _convertible(self, scratch: Path) -> Path:
        """The checkpoint stores its causal masks, and the converter stops at them."""
        folder = scratch / self.stem
        shutil.copytree(self.folder(), folder, ignore=shutil.ignore_patterns("*.safetensors"))
        tensors = load_file(self.folder() / "model.safetensors")
        weights = {name: w for name, w in tensors.items() if not name.endswith(".attn.bias")}
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        return folder


@dataclass(frozen=True)
class Llama(Decoder):
    shape: Shape
    layers: int

    def folder(self) -> Path:
        if self.hub_name:
            return super().folder()
        return cached(f"models/{self.stem}", partial(_write_random, self))

    def tensor_name(self, layer: int, weight: str) -> str:
        return f"model.layers.{layer}.{TENSOR_NAMES[weight]}"


SMOLLM2 = Llama(
    "S", "SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct", "BF16", 49_152, SMALL, 30
)
LLAMA_1B = Llama("L", "random-Llama-3.2-1B", None, "BF16", 128_256, LARGE, 16)
GPT2 = Gpt2("GPT-2", "gpt2", "openai-community/gpt2", "F32", 50_257)
MINILM = Model("MiniLM", "all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2", "F32")


def random_weights(shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    """Gains are ones. Each matrix is a window on one run of numbers, to spare drawing a billion."""
    random = np.random.default_rng(0)
    run = (random.standard_normal(2**24 + 1, np.float32) * 0.02).astype(ml_dtypes.bfloat16)
    run = np.resize(run, max(map(prod, shapes.values())) + 2**24)
    return {
        name: np.ones(shape, run.dtype)
        if "norm" in name
        else run[random.integers(2**24) :][: prod(shape)].reshape(shape)
        for name, shape in shapes.items()
    }


def _write_random(model: Llama, folder: Path) -> None:
    """The tokenizer is SmolLM2's."""
    folder.mkdir()
    donor, shape = SMOLLM2.folder(), model.shape
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(donor / name, folder / name)
    config = json.loads((donor / "config.json").read_text()) | {
        "hidden_size": shape.hidden,
        "intermediate_size": shape.ffn,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "num_hidden_layers": model.layers,
        "rope_theta": shape.theta,
        "vocab_size": model.vocabulary,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2))

    gain = (shape.hidden,)
    shapes = {EMBEDDING: (model.vocabulary, shape.hidden), FINAL_NORM: gain}
    for layer in range(model.layers):
        weights = dict.fromkeys(GAINS, gain) | shape.matrices
        shapes |= {model.tensor_name(layer, name): sizes for name, sizes in weights.items()}
    save_file(random_weights(shapes), folder / "model.safetensors", {"format": "pt"})
