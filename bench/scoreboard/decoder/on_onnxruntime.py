"""A decoder's prefill on ONNX Runtime, in float32 or int8. It is spared the embedding look-up."""

from functools import partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from scoreboard.accuracy import Array
from scoreboard.cache import cached
from scoreboard.decoder.case import Case
from scoreboard.layer.case import Case as LayerCase
from scoreboard.layer.data import TENSOR_NAMES
from scoreboard.layer.on_onnxruntime import ATTENTIONS, add_layer
from scoreboard.models.files import EMBEDDING, FINAL_NORM, Llama
from scoreboard.runtimes.onnx_runtime import Graph, Int8Graph, bind
from scoreboard.worker import Settings


def _stored(case: Case, name: str) -> Array:
    with safe_open(case.model.folder() / "model.safetensors", "numpy") as file:
        values: Array = file.get_tensor(name)
    return values


def _write(case: Case, attention: str, inputs: dict[str, Array], path: Path) -> None:
    def weight(name: str) -> Array:
        return _stored(case, name).astype(np.float32)

    model, x = case.model, "x"
    assert isinstance(model, Llama)
    graph = Graph() if case.form == "stored" else Int8Graph()
    for layer in range(model.layers):
        w = {name: weight(model.tensor_name(layer, name)) for name in TENSOR_NAMES}
        x = add_layer(graph, LayerCase(model.shape, case.tokens), x, w, attention, False)
    x = graph.add("Gather", x, graph.constant(np.array([case.tokens - 1])), axis=1)
    gain = graph.constant(weight(FINAL_NORM))
    x = graph.add("SimplifiedLayerNormalization", x, gain, epsilon=model.shape.eps)
    path.write_bytes(graph.model(inputs, graph.linear(x, weight(EMBEDDING))))


def settings(case: Case, threads: int) -> Settings:
    model = case.model
    inputs = {"x": _stored(case, EMBEDDING)[case.ids()].astype(np.float32)[None]}
    precision = "float32" if case.form == "stored" else "per-channel-int8"
    for attention in ATTENTIONS:
        name = f"models/{model.stem}-{precision}-{attention}-{case.tokens}.onnx"
        file = cached(name, partial(_write, case, attention, inputs))
        yield f"{precision}, {attention}", bind(file, inputs, (1, 1, model.vocabulary), threads)
