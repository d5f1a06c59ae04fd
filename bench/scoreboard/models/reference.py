"""What transformers makes of the real models. It loads slowly, so results are cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from scoreboard.accuracy import Array
from scoreboard.cache import cached
from scoreboard.models.files import Model


def _encode(model: Model, text: str) -> Encoding:
    tokenizer = Tokenizer.from_file(str(model.folder() / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer.encode(text)


def tokenize(model: Model, text: str) -> Array:
    return np.array(_encode(model, text).ids, np.int32)


def first_tokens(model: Model, text: str, count: int) -> str:
    return text[: _encode(model, text).offsets[count - 1][1]]


def load(model: Model, kind: str, dtype: str) -> Callable[..., Any]:
    """`kind` names an auto class. The result takes ids as [batch, tokens]."""
    import torch
    import transformers

    network = getattr(transformers, kind).from_pretrained(model.folder(), dtype=dtype)
    return torch.inference_mode()(
        lambda ids, **options: network(torch.from_numpy(ids).long(), **options)[0]
    )


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _cached_output(model: Model, kind: str, ids: Array, **options: object) -> Array:
    name = f"references/{model.stem}-{'x'.join(map(str, ids.shape))}-{digest(ids.tobytes())}.npy"
    path = cached(name, lambda path: np.save(path, load(model, kind, "float64")(ids, **options)))
    output: Array = np.load(path)
    return output


def last_logits(model: Model, ids: Array) -> Array:
    return _cached_output(model, "AutoModelForCausalLM", ids[None], logits_to_keep=1)


def hidden_states(model: Model, ids: Array) -> Array:
    return _cached_output(model, "AutoModel", ids)


def embeddings(model: Model, sentences: list[str]) -> Array:
    def write(path: Path) -> None:
        from sentence_transformers import SentenceTransformer

        network = SentenceTransformer(str(model.folder()), device="cpu").double()
        np.save(path, network.encode(sentences, convert_to_tensor=True))

    name = f"references/{model.stem}-{digest(repr(sentences).encode())}.npy"
    vectors: Array = np.load(cached(name, write))
    return vectors
