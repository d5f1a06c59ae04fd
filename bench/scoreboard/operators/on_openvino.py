"""Single operators on OpenVINO."""

from scoreboard.operators.case import EPS, HEAD_DIM, Case
from scoreboard.runtimes.open_vino import Node, bind, op, ov, rms_norm
from scoreboard.worker import Settings


def _result(case: Case, x: Node, *others: Node) -> Node:
    w = case.weights()
    match case.op:
        case "layer_norm":
            normed = op.mvn(x, [2], True, EPS, "inside_sqrt")
            return op.add(op.multiply(normed, w["gain"][None, None]), w["bias"][None, None])
        case "rms_norm":
            return rms_norm(x, w["gain"], EPS)
        case "softmax":
            return op.softmax(x, 2)
        case "linear":
            return op.matmul(x, op.constant(w["weight"]), False, True)
        case "attention":
            swap = [0, 2, 1, 3]
            heads = (op.reshape(each, [0, 0, case.heads, HEAD_DIM], True) for each in (x, *others))
            q, k, v = (op.transpose(each, swap) for each in heads)
            attended = op.scaled_dot_product_attention(q, k, v, causal=True)
            return op.reshape(op.transpose(attended, swap), [0, 0, -1], True)


def settings(case: Case, threads: int) -> Settings:
    inputs = list(case.inputs().values())
    for dynamic in (False, True):
        shape = [1, -1 if dynamic else case.rows, case.width]
        parameters = [op.parameter(shape, ov.Type.f32) for _ in inputs]
        model = ov.Model([_result(case, *parameters)], parameters)
        yield f"{dynamic=}", bind(model, inputs, case.output_shape, threads)
