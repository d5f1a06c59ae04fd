"""Single operators on PyTorch."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from scoreboard.accuracy import Array
from scoreboard.layer.on_pytorch import linears
from scoreboard.operators.case import EPS, HEAD_DIM, Case
from scoreboard.worker import Settings


def _calls(case: Case) -> Iterator[tuple[str, Callable[[], Tensor]]]:
    x, *others = map(torch.from_numpy, case.inputs().values())
    w = [torch.from_numpy(values) for values in case.weights().values()]
    match case.op:
        case "layer_norm":
            yield "layer_norm", lambda: functional.layer_norm(x, [case.width], w[0], w[1], EPS)
        case "rms_norm":
            yield "rms_norm", lambda: functional.rms_norm(x, [case.width], w[0], EPS)
        case "softmax":
            yield "softmax", partial(torch.softmax, x, -1, out=torch.empty_like(x))
        case "linear":
            for name, linear in linears().items():
                yield name, partial(linear(case.rows, *w), x[0])
        case "attention":
            heads = [each.view(1, case.rows, -1, HEAD_DIM).transpose(1, 2) for each in (x, *others)]
            yield "heads side by side", partial(_attend, *heads)
            yield "heads apart", partial(_attend, *(each.contiguous() for each in heads))


def _attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)


def _as_array(call: Callable[[], Tensor]) -> Array:
    return call().numpy()


def settings(case: Case, threads: int) -> Settings:
    torch.set_num_threads(threads)
    for name, call in _calls(case):
        yield name, partial(_as_array, call)
