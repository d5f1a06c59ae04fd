"""The layer on ONNX Runtime, written with its fused contrib ops."""

from itertools import product

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case
from scoreboard.layer.data import layer_input, rope_tables, weights
from scoreboard.runtimes.onnx_runtime import CONTRIB, Graph, bind
from scoreboard.worker import Settings


def whole_sequence(graph: Graph, tokens: int) -> list[str]:
    """The inputs after q, k and v that tell GroupQueryAttention that there is no past."""
    last_position = graph.constant(np.array([tokens - 1], np.int32))
    return ["", "", last_position, graph.constant(np.array(tokens, np.int32))]


def _group_query_attention(graph: Graph, case: Case, qkv: str) -> str:
    rest = [*whole_sequence(graph, case.tokens), *map(graph.constant, rope_tables(case))]
    heads = {"num_heads": case.shape.heads, "kv_num_heads": case.shape.kv_heads}
    return graph.several(
        [True] * 3, "GroupQueryAttention", qkv, "", "", *rest, domain=CONTRIB, do_rotary=1, **heads
    )[0]


def _standard_attention(graph: Graph, case: Case, qkv: str) -> str:
    shape = case.shape
    widths = graph.constant(np.array(shape.qkv_widths))
    q, k, v = graph.several([True] * 3, "Split", qkv, widths, axis=-1)
    rope = [graph.constant(np.arange(case.tokens)[None]), *map(graph.constant, rope_tables(case))]
    q, k = (graph.add("RotaryEmbedding", each, *rope, domain=CONTRIB) for each in (q, k))
    heads = {"q_num_heads": shape.heads, "kv_num_heads": shape.kv_heads}
    return graph.add("Attention", q, k, v, is_causal=1, **heads)


ATTENTIONS = {"GroupQueryAttention": _group_query_attention, "Attention": _standard_attention}


def add_layer(
    graph: Graph, case: Case, x: str, w: dict[str, Array], attention: str, merge_gate_up: bool
) -> str:
    eps = case.shape.eps
    h = graph.add(
        "SimplifiedLayerNormalization", x, graph.constant(w["attention_norm"]), epsilon=eps
    )
    attended = ATTENTIONS[attention](graph, case, graph.linear(h, w["q"], w["k"], w["v"]))
    h, residual = graph.several(
        [True, False, False, True],
        "SkipSimplifiedLayerNormalization",
        graph.linear(attended, w["o"]),
        x,
        graph.constant(w["ffn_norm"]),
        domain=CONTRIB,
        epsilon=eps,
    )
    if merge_gate_up:
        both = graph.linear(h, w["gate"], w["up"])
        gate, up = graph.several([True] * 2, "Split", both, axis=-1, num_outputs=2)
    else:
        gate, up = graph.linear(h, w["gate"]), graph.linear(h, w["up"])
    gated = graph.add("Mul", graph.add("QuickGelu", gate, domain=CONTRIB, alpha=1.0), up)
    return graph.add("Add", residual, graph.linear(gated, w["down"]))


def settings(case: Case, threads: int) -> Settings:
    inputs = {"x": layer_input(case)[None]}
    for attention, merged in product(ATTENTIONS, (False, True)):
        graph = Graph()
        y = add_layer(graph, case, "x", weights(case), attention, merged)
        name = f"{attention}, gate and up {'merged' if merged else 'apart'}"
        yield name, bind(graph.model(inputs, y), inputs, inputs["x"].shape, threads)
