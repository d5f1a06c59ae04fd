"""The layer on PyTorch, with each of its ways to multiply in float32."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case
from scoreboard.layer.data import layer_input, rope_tables, weights
from scoreboard.worker import Pass, Settings


class Linear:
    """A product with the matrices stacked, and the layer's two uses of one."""

    def __init__(self, tokens: int, *matrices: Tensor) -> None:
        self.tokens = tokens
        self.weight = torch.cat(matrices)

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight)

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        return self(x).add_(residual)

    @classmethod
    def gated(cls, tokens: int, gate: Tensor, up: Tensor) -> Callable[[Tensor], Tensor]:
        merged = cls(tokens, gate, up)

        def apply(x: Tensor) -> Tensor:
            gates, ups = merged(x).chunk(2, -1)
            return functional.silu(gates).mul_(ups)

        return apply


class MklLinear(Linear):
    def __init__(self, tokens: int, *matrices: Tensor) -> None:
        super().__init__(tokens, *matrices)
        self.packed = torch.ops.mkl._mkl_reorder_linear_weight(self.weight, tokens)

    def __call__(self, x: Tensor) -> Tensor:
        return cast(
            Tensor,
            torch.ops.mkl._mkl_linear.default(x, self.packed, self.weight, None, self.tokens),
        )


class OneDnnLinear(Linear):
    def __init__(self, tokens: int, *matrices: Tensor) -> None:
        super().__init__(tokens, *matrices)
        self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, tokens)

    def __call__(self, x: Tensor, activation: str = "none") -> Tensor:
        return cast(
            Tensor,
            torch.ops.mkldnn._linear_pointwise.default(x, self.weight, None, activation, [], ""),
        )


class FusedOneDnnLinear(OneDnnLinear):
    """Leaves the elementwise steps to the product's own epilogue."""

    def combine(self, x: Tensor, op: str, other: Tensor) -> Tensor:
        return cast(
            Tensor, torch.ops.mkldnn._linear_pointwise.binary(x, other, self.weight, None, op)
        )

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        return self.combine(x, "add", residual)

    @classmethod
    def gated(cls, tokens: int, gate: Tensor, up: Tensor) -> Callable[[Tensor], Tensor]:
        gates, ups = cls(tokens, gate), cls(tokens, up)
        return lambda x: ups.combine(x, "mul", gates(x, "swish"))


def _build(case: Case, linear: type[Linear]) -> Pass:
    shape, tokens = case.shape, case.tokens
    w = {name: torch.from_numpy(values) for name, values in weights(case).items()}
    qkv = linear(tokens, w["q"], w["k"], w["v"])
    out, down = linear(tokens, w["o"]), linear(tokens, w["down"])
    gated = linear.gated(tokens, w["gate"], w["up"])
    attention_gain, ffn_gain = w["attention_norm"], w["ffn_norm"]
    cos, sin = (torch.from_numpy(table)[:, None] for table in rope_tables(case))
    cos, sin = torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)
    x = torch.from_numpy(layer_input(case))
    head_counts = [shape.heads, shape.kv_heads, shape.kv_heads]
    turned_heads = shape.heads + shape.kv_heads

    @torch.inference_mode()
    def run() -> Array:
        h = functional.rms_norm(x, [shape.hidden], attention_gain, shape.eps)
        heads = qkv(h).view(1, tokens, -1, shape.head_dim)
        qk = heads[:, :, :turned_heads]
        swapped = qk.roll(shape.head_dim // 2, -1)
        qk.mul_(cos).addcmul_(swapped, sin)
        q, k, v = heads.transpose(1, 2).split_with_sizes(head_counts, 1)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        residual = out.plus(attended.transpose(1, 2).reshape(tokens, -1), x)
        h = functional.rms_norm(residual, [shape.hidden], ffn_gain, shape.eps)
        return down.plus(gated(h), residual).numpy()

    return run


def linears() -> dict[str, type[Linear]]:
    ways: dict[str, type[Linear]] = {"plain linears": Linear}
    # Not every build of PyTorch has these libraries.
    if hasattr(torch.ops.mkldnn, "_reorder_linear_weight"):
        ways["oneDNN prepacked"] = OneDnnLinear
        ways["oneDNN prepacked, with epilogues"] = FusedOneDnnLinear
    if hasattr(torch.ops.mkl, "_mkl_reorder_linear_weight"):
        ways["MKL prepacked"] = MklLinear
    return ways


def settings(case: Case, threads: int) -> Settings:
    torch.set_num_threads(threads)
    for name, linear in linears().items():
        yield name, _build(case, linear)
