"""Compiles OpenVINO graphs for latency, in float32."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.worker import Pass

# Importing openvino loads its model converter if it can, and the converter sends telemetry.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov
import openvino.opset13 as op

__all__ = ["Node", "bind", "op", "ov", "rms_norm"]

Node = Any


def rms_norm(x: Node, gain: Array, eps: float) -> Node:
    """In the pattern that the CPU plugin fuses. `x` has three dimensions."""
    mean_square = op.reduce_mean(op.power(x, np.float32(2)), [-1], keep_dims=True)
    inverse = op.power(op.sqrt(op.add(mean_square, np.float32(eps))), np.float32(-1))
    return op.multiply(gain.astype(np.float32)[None, None], op.multiply(x, inverse))


def bind(model: Any, inputs: Sequence[Array], shape: Sequence[int], threads: int) -> Pass:
    """`shape` is that of the model's output."""
    config = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Left alone, these drop below float32 on CPUs that have narrower arithmetic.
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    request = ov.Core().compile_model(model, "CPU", config).create_infer_request()
    y = np.empty(shape, np.float32)
    for index, x in enumerate(inputs):
        request.set_input_tensor(index, ov.Tensor(x))
    request.set_output_tensor(ov.Tensor(y, shared_memory=True))

    def run() -> Array:
        request.infer(share_outputs=True)
        return y

    return run
