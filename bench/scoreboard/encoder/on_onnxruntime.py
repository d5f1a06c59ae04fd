"""MiniLM on ONNX Runtime: the published export, as it is and after the transformer optimiser."""

from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto

from scoreboard.cache import cached
from scoreboard.encoder.case import HEADS, HIDDEN, Case
from scoreboard.models.files import MINILM, download
from scoreboard.runtimes.onnx_runtime import bind
from scoreboard.worker import Settings

EXPORT = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"


def _optimise(source: Path, path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert", HEADS, HIDDEN).save_model_to_file(str(path))


def _quantise(source: Path, path: Path) -> None:
    from onnx import load
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(
        load(source),  # Given a path, it would write beside it.
        path,
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def settings(case: Case, threads: int) -> Settings:
    stem = f"models/{MINILM.stem}-ort{onnxruntime.__version__}"
    exported = download(*EXPORT) / EXPORT[1]
    optimised = cached(f"{stem}-optimised.onnx", partial(_optimise, exported))
    ids = case.ids().astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    for name, file in {"exported": exported, "optimised": optimised}.items():
        if case.form != "stored":
            name = f"{name}-per-channel-int8"
            file = cached(f"{stem}-{name}.onnx", partial(_quantise, file))
        yield name, bind(file, inputs, (*ids.shape, HIDDEN), threads)
