"""The layer in float64, in plain NumPy, so that it shares no code with any contestant."""

from functools import cache

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case
from scoreboard.layer.data import layer_input, rope_tables, weights


def causal_attention(q: Array, k: Array, v: Array) -> Array:
    scores = q @ k.T / np.sqrt(q.shape[1])
    scores[~np.tri(len(q), dtype=bool)] = -np.inf
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    attended: Array = odds @ v / odds.sum(axis=1, keepdims=True)
    return attended


@cache
def reference_output(case: Case) -> Array:
    shape, w = case.shape, weights(case)
    cos, sin = rope_tables(case, np.float64)

    def norm(x: Array, gain: str) -> Array:
        normed: Array = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + shape.eps) * w[gain]
        return normed

    def linear(x: Array, matrix: str) -> Array:
        return x @ w[matrix].astype(np.float64).T

    def heads(x: Array) -> Array:
        return x.reshape(case.tokens, -1, shape.head_dim).swapaxes(0, 1)

    def rope(x: Array) -> Array:
        low, high = np.split(x, 2, axis=-1)
        return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)

    x = layer_input(case).astype(np.float64)
    h = norm(x, "attention_norm")
    q, k, v = (heads(linear(h, matrix)) for matrix in "qkv")
    q, k = rope(q), rope(k)
    attended = [
        causal_attention(q[head], k[head // shape.group], v[head // shape.group])
        for head in range(shape.heads)
    ]
    x = x + linear(np.hstack(attended), "o")
    h = norm(x, "ffn_norm")
    gate = linear(h, "gate")
    y: Array = x + linear(gate / (1 + np.exp(-gate)) * linear(h, "up"), "down")
    return y
