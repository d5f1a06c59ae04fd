"""Single operators on ONNX Runtime: the standard op, and each contrib op that can do the job."""

from scoreboard.layer.on_onnxruntime import whole_sequence
from scoreboard.operators.case import EPS, Case
from scoreboard.runtimes.onnx_runtime import CONTRIB, Graph, bind
from scoreboard.worker import Settings

OPS = {
    "layer_norm": ["LayerNormalization"],
    "rms_norm": ["RMSNormalization", "SimplifiedLayerNormalization"],
    "softmax": ["Softmax"],
    "linear": ["MatMul"],
    "attention": ["Attention", "MultiHeadAttention", "GroupQueryAttention"],
}


def _add(graph: Graph, op: str, case: Case) -> str:
    heads, weights = case.heads, case.weights().values()
    match op:
        case "Softmax":
            return graph.add(op, "x", axis=-1)
        case "MatMul":
            return graph.linear("x", *weights)
        case "Attention":
            return graph.add(op, *"qkv", q_num_heads=heads, kv_num_heads=heads, is_causal=1)
        case "MultiHeadAttention":
            return graph.add(op, *"qkv", domain=CONTRIB, num_heads=heads, unidirectional=1)
        case "GroupQueryAttention":
            inputs = [*"qkv", *whole_sequence(graph, case.rows)]
            return graph.several(
                [True] * 3, op, *inputs, domain=CONTRIB, num_heads=heads, kv_num_heads=heads
            )[0]
        case _:
            return graph.add(op, "x", *map(graph.constant, weights), axis=-1, epsilon=EPS)


def settings(case: Case, threads: int) -> Settings:
    inputs = case.inputs()
    for op in OPS[case.op]:
        graph = Graph()
        y = _add(graph, op, case)
        yield op, bind(graph.model(inputs, y), inputs, case.output_shape, threads)
