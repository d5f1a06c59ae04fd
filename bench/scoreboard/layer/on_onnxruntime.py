"""The layer on ONNX Runtime, written with its fused contrib ops."""

from itertools import product
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case
from scoreboard.layer.data import layer_input, rope_tables, weights
from scoreboard.worker import Pass, Settings

CONTRIB = "com.microsoft"
OPSETS = {"": 23, CONTRIB: 1}
IR_VERSION = 11  # The newest that onnx writes can be ahead of what the runtime reads.


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def add(self, op: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        self.nodes.append(helper.make_node(op, inputs, outputs, **attributes))

    def linear(self, source: str, result: str, *matrices: Array) -> None:
        self.add("MatMul", [source, self.constant(np.concatenate(matrices).T)], [result])

    def model(self, io_shape: list[int]) -> ModelProto:
        x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, io_shape) for name in "xy")
        graph = helper.make_graph(self.nodes, "layer", [x], [y], self.constants)
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def _group_query_attention(graph: Graph, case: Case) -> None:
    last_position = graph.constant(np.array([case.tokens - 1], np.int32))
    length = graph.constant(np.array(case.tokens, np.int32))
    graph.add(
        "GroupQueryAttention",
        ["qkv", "", "", "", "", last_position, length, *map(graph.constant, rope_tables(case))],
        ["attended", "keys", "values"],
        domain=CONTRIB,
        num_heads=case.shape.heads,
        kv_num_heads=case.shape.kv_heads,
        do_rotary=1,
    )


def _standard_attention(graph: Graph, case: Case) -> None:
    shape = case.shape
    graph.add("Split", ["qkv", graph.constant(np.array(shape.qkv_widths))], list("qkv"), axis=-1)
    rope = [graph.constant(np.arange(case.tokens)[None]), *map(graph.constant, rope_tables(case))]
    for name in "qk":
        graph.add("RotaryEmbedding", [name, *rope], [f"turned_{name}"], domain=CONTRIB)
    graph.add(
        "Attention",
        ["turned_q", "turned_k", "v"],
        ["attended"],
        q_num_heads=shape.heads,
        kv_num_heads=shape.kv_heads,
        is_causal=1,
    )


ATTENTIONS = {"GroupQueryAttention": _group_query_attention, "Attention": _standard_attention}


def _model(case: Case, attention: str, merge_gate_up: bool) -> ModelProto:
    graph, w, eps = Graph(), weights(case), case.shape.eps
    gain = graph.constant(w["attention_norm"])
    graph.add("SimplifiedLayerNormalization", ["x", gain], ["h"], epsilon=eps)
    graph.linear("h", "qkv", w["q"], w["k"], w["v"])
    ATTENTIONS[attention](graph, case)
    graph.linear("attended", "mixed", w["o"])
    graph.add(
        "SkipSimplifiedLayerNormalization",
        ["mixed", "x", graph.constant(w["ffn_norm"])],
        ["normed", "", "", "residual"],
        domain=CONTRIB,
        epsilon=eps,
    )
    if merge_gate_up:
        graph.linear("normed", "gate_up", w["gate"], w["up"])
        graph.add("Split", ["gate_up"], ["gate", "up"], axis=-1, num_outputs=2)
    else:
        graph.linear("normed", "gate", w["gate"])
        graph.linear("normed", "up", w["up"])
    graph.add("QuickGelu", ["gate"], ["silu"], domain=CONTRIB, alpha=1.0)
    graph.add("Mul", ["silu", "up"], ["gated"])
    graph.linear("gated", "down", w["down"])
    graph.add("Add", ["residual", "down"], ["y"])
    return graph.model([1, case.tokens, case.shape.hidden])


def _bind(model: ModelProto, x: Array, threads: int) -> Pass:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    y = np.empty_like(x)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def run() -> Array:
        session.run_with_iobinding(binding)
        return y

    return run


def settings(case: Case, threads: int) -> Settings:
    x = layer_input(case)[None]
    for attention, merged in product(ATTENTIONS, (False, True)):
        name = f"{attention}, gate and up {'merged' if merged else 'apart'}"
        yield name, _bind(_model(case, attention, merged), x, threads)
