"""The layer on OpenVINO, in the patterns that its CPU plugin fuses."""

from itertools import product
from typing import Any

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case
from scoreboard.layer.data import layer_input, rope_tables, stored_weights
from scoreboard.runtimes.open_vino import Node, bind, op, ov, rms_norm
from scoreboard.worker import Settings


def _matrix(values: Array, keep_bf16: bool) -> Node:
    if not keep_bf16:
        return op.constant(values.astype(np.float32, copy=False))
    stored = ov.Tensor(values.view(np.float16), ov.Shape(values.shape), ov.Type.bf16)
    widened = op.convert(op.constant(stored, shared_memory=False), ov.Type.f32)
    # With this mark the plugin widens inside the product, and not once while compiling.
    widened.get_rt_info()["decompression_0"] = ""
    return widened


def _model(case: Case, merged: bool, dynamic: bool, keep_bf16: bool) -> Any:
    shape, w = case.shape, stored_weights(case)
    cos, sin = (op.constant(np.tile(table, 2)[None, None]) for table in rope_tables(case))

    def norm(x: Node, gain: str) -> Node:
        return rms_norm(x, w[gain], shape.eps)

    def linear(x: Node, matrix: Array) -> Node:
        return op.matmul(x, _matrix(matrix, keep_bf16), False, True)

    def siblings(x: Node, *names: str) -> list[Node]:
        matrices = [w[name] for name in names]
        if not merged:
            return [linear(x, matrix) for matrix in matrices]
        widths = [len(matrix) for matrix in matrices]
        return list(op.variadic_split(linear(x, np.concatenate(matrices)), -1, widths).outputs())

    def heads(x: Node, count: int) -> Node:
        return op.transpose(op.reshape(x, [0, 0, count, shape.head_dim], True), [0, 2, 1, 3])

    def rope(x: Node) -> Node:
        half = shape.head_dim // 2
        low = op.slice(x, [0], [half], [1], [3])
        high = op.slice(x, [half], [np.iinfo(np.int64).max], [1], [3])
        swapped = op.concat([op.multiply(high, np.float32(-1)), low], -1)
        return op.add(op.multiply(x, cos), op.multiply(swapped, sin))

    def attend(q: Node, k: Node, v: Node) -> Node:
        # KV heads become the batch, so that each broadcasts over its group without a copy.
        q = op.reshape(q, [shape.kv_heads, shape.group, 0, 0], True)
        k, v = (op.reshape(each, [shape.kv_heads, 1, 0, 0], True) for each in (k, v))
        attended = op.scaled_dot_product_attention(q, k, v, causal=True)
        attended = op.reshape(attended, [1, shape.heads, 0, 0], True)
        return op.reshape(op.transpose(attended, [0, 2, 1, 3]), [0, 0, -1], True)

    x = op.parameter([1, -1 if dynamic else case.tokens, shape.hidden], ov.Type.f32)
    q, k, v = siblings(norm(x, "attention_norm"), "q", "k", "v")
    q, k, v = heads(q, shape.heads), heads(k, shape.kv_heads), heads(v, shape.kv_heads)
    residual = op.add(x, linear(attend(rope(q), rope(k), v), w["o"]))
    gate, up = siblings(norm(residual, "ffn_norm"), "gate", "up")
    y = op.add(residual, linear(op.multiply(op.swish(gate), up), w["down"]))
    return ov.Model([y], [x])


def settings(case: Case, threads: int) -> Settings:
    x = layer_input(case)[None]
    either = (False, True)
    for merged, dynamic, keep_bf16 in product(either, either, either if case.bf16 else [False]):
        model = _model(case, merged, dynamic, keep_bf16)
        yield f"{merged=}, {dynamic=}, {keep_bf16=}", bind(model, [x], x.shape, threads)
