"""A model of each family, in a published shape and with random weights.

Those of several billion weights keep only a few of their layers. Run as a program, this converts
such a folder with llama.cpp's converter, which would otherwise insist on a tokenizer.
"""

import json
import sys
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from safetensors.numpy import save_file

from scoreboard.cache import cached
from scoreboard.commands import output_of
from scoreboard.models.files import Decoder, random_weights
from scoreboard.runtimes import llama_build


@dataclass(frozen=True)
class Family(Decoder):
    model_type: str
    config: dict[str, object] = field(compare=False)

    def folder(self) -> Path:
        return cached(f"models/{self.stem}", self._write)

    def _write(self, folder: Path) -> None:
        torch, transformers = import_module("torch"), import_module("transformers")
        config = transformers.AutoConfig.for_model(
            self.model_type, vocab_size=self.vocabulary, **self.config
        )
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(config)
        config.architectures = [type(model).__name__]
        config.save_pretrained(folder)
        # The converter trims Gemma 3's embedding to the length of this.
        tokens = {"model": {"vocab": list(range(self.vocabulary))}, "added_tokens": []}
        (folder / "tokenizer.json").write_text(json.dumps(tokens))
        shapes = {name: tuple(weight.shape) for name, weight in model.named_parameters()}
        save_file(random_weights(shapes), folder / "model.safetensors", {"format": "pt"})

    def _convert(self, path: Path) -> None:
        output_of(sys.executable, "-m", __name__, self.folder(), path)


def _family(name: str, model_type: str, vocabulary: int, *sizes: int, **others: object) -> Family:
    keys = "num_hidden_layers hidden_size num_attention_heads num_key_value_heads intermediate_size"
    config = dict(zip(keys.split(), sizes, strict=True)) | others
    return Family(name, f"random-{name}", None, "BF16", vocabulary, model_type, config)


QWEN2 = _family("Qwen2.5-0.5B", "qwen2", 151_936, 24, 896, 14, 2, 4864, tie_word_embeddings=True)
QWEN3 = _family("Qwen3-0.6B", "qwen3", 151_936, 28, 1024, 16, 8, 3072, tie_word_embeddings=True)
GEMMA3 = _family("Gemma3-270M", "gemma3_text", 262_144, 18, 640, 4, 1, 2048, sliding_window=512)
GEMMA2 = _family("Gemma2-2B-4-layers", "gemma2", 256_000, 4, 2304, 8, 4, 9216)
PHI3 = _family("Phi3-mini-4-layers", "phi3", 32_064, 4, 3072, 32, 32, 8192, sliding_window=2047)
MISTRAL = _family("Mistral-7B-2-layers", "mistral", 32_000, 2, 4096, 32, 8, 14_336)


def _convert_without_tokenizer(folder: Path, result: Path) -> None:
    sys.path[:0] = [str(llama_build.source() / part) for part in ("", "gguf-py")]
    conversion, gguf = import_module("conversion"), import_module("gguf")
    settings = conversion.ModelBase.load_hparams(folder, False)
    kind = conversion.get_model_class(settings["architectures"][0])
    converter = kind(folder, gguf.LlamaFileType.MOSTLY_BF16, result)
    converter.set_vocab = lambda: converter.gguf_writer.add_tokenizer_model("none")
    converter.gguf_writer.add_vocab_size(settings["vocab_size"])
    converter.write()


if __name__ == "__main__":
    _convert_without_tokenizer(*map(Path, sys.argv[1:]))
