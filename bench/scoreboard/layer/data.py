"""A case's numbers. They are seeded, so every process makes the same ones."""

from functools import lru_cache

import ml_dtypes
import numpy as np

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case, Shape

GAINS = ("attention_norm", "ffn_norm")

# Within a layer of a Hugging Face checkpoint.
TENSOR_NAMES = {
    "attention_norm": "input_layernorm.weight",
    "ffn_norm": "post_attention_layernorm.weight",
    **{name: f"self_attn.{name}_proj.weight" for name in ("q", "k", "v", "o")},
    **{name: f"mlp.{name}_proj.weight" for name in ("gate", "up", "down")},
}


@lru_cache(maxsize=1)
def _float32_weights(shape: Shape) -> dict[str, Array]:
    random = np.random.default_rng(0)
    gains = {name: random.random(shape.hidden, np.float32) + 0.5 for name in GAINS}
    # Uniform, with variance 1 / fan-in.
    return gains | {
        name: (random.random(size, np.float32) - 0.5) * (12 / size[1]) ** 0.5
        for name, size in shape.matrices.items()
    }


def stored_weights(case: Case) -> dict[str, Array]:
    """Matrices are [out, in]."""
    dtype = ml_dtypes.bfloat16 if case.bf16 else np.float32
    return {name: w.astype(dtype, copy=False) for name, w in _float32_weights(case.shape).items()}


def weights(case: Case) -> dict[str, Array]:
    """The stored values, widened to float32."""
    return {name: w.astype(np.float32, copy=False) for name, w in stored_weights(case).items()}


def layer_input(case: Case) -> Array:
    return np.random.default_rng(1).standard_normal((case.tokens, case.shape.hidden), np.float32)


def rope_tables(case: Case, dtype: type = np.float32) -> tuple[Array, Array]:
    """Cosines and sines, [tokens, head_dim / 2]. Float32 angles would be too coarse at depth."""
    head_dim = case.shape.head_dim
    frequencies = case.shape.theta ** (-np.arange(0, head_dim, 2) / head_dim)
    angles = np.outer(np.arange(case.tokens), frequencies)
    return np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)
