"""An operator's sizes, seeded data, YAML and float64 result."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.layer.reference import causal_attention
from scoreboard.limits import Limits

EPS = 1e-5
HEAD_DIM = 64


@dataclass(frozen=True)
class Case:
    op: Literal["layer_norm", "rms_norm", "softmax", "linear", "attention"]
    rows: int
    width: int
    outputs: int = 0  # Of a linear.

    @property
    def name(self) -> str:
        if self.op == "attention":
            return f"attention/{self.heads}x{self.rows}x{HEAD_DIM}"
        sizes = [size for size in (self.rows, self.width, self.outputs) if size]
        return f"{self.op}/{'x'.join(map(str, sizes))}"

    @property
    def heads(self) -> int:
        return self.width // HEAD_DIM

    @property
    def output_shape(self) -> tuple[int, int, int]:
        return 1, self.rows, self.outputs or self.width

    def inputs(self) -> dict[str, Array]:
        """Each is [1, rows, width]."""
        random = np.random.default_rng(1)
        names = "qkv" if self.op == "attention" else "x"
        return {n: random.standard_normal((1, self.rows, self.width), np.float32) for n in names}

    def weights(self) -> dict[str, Array]:
        random = np.random.default_rng(0)
        if self.op == "linear":
            size = self.outputs, self.width
            return {"weight": (random.random(size, np.float32) - 0.5) * (12 / self.width) ** 0.5}
        names = {"layer_norm": ["gain", "bias"], "rms_norm": ["gain"]}.get(self.op, [])
        return {name: random.random(self.width, np.float32) + 0.5 for name in names}

    def block(self) -> str:
        nodes = {
            "layer_norm": f"y: {{op: layer_norm, in: x, weight: gain, bias: bias, eps: {EPS}}}",
            "rms_norm": f"y: {{op: rms_norm, in: x, weight: gain, eps: {EPS}}}",
            "softmax": "y: {op: softmax, in: x}",
            "linear": f"y: {{op: linear, in: x, weight: weight, out: {self.outputs}}}",
            "attention": f"s: {{op: scores, in: [q, k], head_dim: {HEAD_DIM}}}, "
            f"scaled: {{op: scale, in: s, by: {HEAD_DIM**-0.5}}}, "
            "masked: {op: mask, in: scaled, causal: true}, p: {op: softmax, in: masked}, "
            f"y: {{op: attend, in: [p, v], head_dim: {HEAD_DIM}}}",
        }[self.op]
        inputs = ", ".join(f"{name}: {self.width}" for name in self.inputs())
        return f"name: {self.op}\ninputs: {{{inputs}}}\nnodes: {{{nodes}}}\noutputs: [y]\n"

    def reference(self) -> Array:
        x, *others = (values[0].astype(np.float64) for values in self.inputs().values())
        w = self.weights()
        y: Array
        match self.op:
            case "layer_norm" | "rms_norm":
                if self.op == "layer_norm":
                    x = x - x.mean(axis=1, keepdims=True)
                y = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + EPS)
                y = y * w["gain"] + w.get("bias", 0)
            case "softmax":
                y = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
            case "linear":
                y = x @ w["weight"].astype(np.float64).T
            case "attention":
                heads = (np.hsplit(each, self.heads) for each in (x, *others))
                y = np.hstack(list(map(causal_attention, *heads)))
        return y

    def least_ms(self, limits: Limits) -> float:
        """Of the products. The data of the others fits caches that are faster than the limit's."""
        if self.op == "attention":
            return limits.least_ms(0, 0, 2 * self.rows**2 * self.width)
        weights = self.width * self.outputs
        return limits.least_ms(2 * self.rows * weights, 4 * weights)
