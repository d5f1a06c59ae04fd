"""Writes ONNX graphs, and runs them with all optimisations and bound buffers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import NodeProto, TensorProto, helper, numpy_helper

from scoreboard.accuracy import Array
from scoreboard.worker import Pass

CONTRIB = "com.microsoft"
OPSETS = {"": 23, CONTRIB: 1}
IR_VERSION = 11  # The newest that onnx writes can be ahead of what the runtime reads.


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, values: Array) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name

    def several(
        self, wanted: Sequence[bool], op: str, *inputs: str, **attributes: Any
    ) -> list[str]:
        """Adds a node, and returns the names of those of its outputs that are `wanted`."""
        names = [f"{op}{len(self._nodes)}.{i}" if keep else "" for i, keep in enumerate(wanted)]
        self._nodes.append(helper.make_node(op, inputs, names, **attributes))
        return [name for name in names if name]

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.several([True], op, *inputs, **attributes)[0]

    def linear(self, x: str, *matrices: Array) -> str:
        return self.add("MatMul", x, self.constant(np.concatenate(matrices).T))

    def model(self, inputs: dict[str, Array], output: str) -> bytes:
        declare = helper.make_tensor_value_info
        sources = [declare(name, TensorProto.FLOAT, x.shape) for name, x in inputs.items()]
        result = declare(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "case", sources, [result], self._constants)
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())


class Int8Graph(Graph):
    """Its weights have one scale for each output, and its activations one for each tensor."""

    def linear(self, x: str, *matrices: Array) -> str:
        weight = np.concatenate(matrices)
        scales = np.abs(weight).max(axis=1) / 127
        integers = np.rint(weight / scales[:, None]).astype(np.int8)
        constants = self.constant(integers.T), self.constant(scales)
        return self.add("DynamicQuantizeMatMul", x, *constants, domain=CONTRIB)


def bind(model: bytes | Path, inputs: dict[str, Array], shape: Sequence[int], threads: int) -> Pass:
    """`shape` is that of the model's first output."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    y = np.empty(shape, np.float32)
    binding = session.io_binding()
    for name, x in inputs.items():
        binding.bind_cpu_input(name, x)
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

    def run() -> Array:
        session.run_with_iobinding(binding)
        return y

    return run
