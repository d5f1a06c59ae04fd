"""The sizes of a layer, and the work that one pass takes."""

import math
from dataclasses import dataclass

from scoreboard.limits import Limits


@dataclass(frozen=True)
class Shape:
    """The params of examples/llama_layer.yaml."""

    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    ffn: int
    theta: int
    eps: float = 1e-5

    @property
    def group(self) -> int:
        """Query heads for each KV head."""
        return self.heads // self.kv_heads

    @property
    def qkv_widths(self) -> list[int]:
        return [heads * self.head_dim for heads in (self.heads, self.kv_heads, self.kv_heads)]

    @property
    def matrices(self) -> dict[str, tuple[int, int]]:
        q, k, v = self.qkv_widths
        return {
            "q": (q, self.hidden),
            "k": (k, self.hidden),
            "v": (v, self.hidden),
            "o": (self.hidden, q),
            "gate": (self.ffn, self.hidden),
            "up": (self.ffn, self.hidden),
            "down": (self.hidden, self.ffn),
        }


# SmolLM2-135M and Llama-3.2-1B.
SMALL = Shape(hidden=576, heads=9, kv_heads=3, head_dim=64, ffn=1536, theta=100_000)
LARGE = Shape(hidden=2048, heads=32, kv_heads=8, head_dim=64, ffn=8192, theta=500_000)
SHAPE_NAMES = {SMALL: "S", LARGE: "L"}


@dataclass(frozen=True)
class Case:
    shape: Shape
    tokens: int
    bf16: bool = False  # How the weights are stored; the arithmetic is float32 either way.

    @property
    def name(self) -> str:
        return f"{SHAPE_NAMES[self.shape]}/{self.tokens}" + ("/bf16" if self.bf16 else "")

    def least_ms(self, limits: Limits) -> float:
        weights = sum(map(math.prod, self.shape.matrices.values()))
        linear_flops = 2 * self.tokens * weights
        # Two products of two FLOPs for each query, key and feature; the causal mask hides half.
        attention_flops = 2 * self.tokens**2 * self.shape.heads * self.shape.head_dim
        return limits.least_ms(linear_flops, weights * (2 if self.bf16 else 4), attention_flops)
