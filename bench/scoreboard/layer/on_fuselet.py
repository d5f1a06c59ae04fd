"""The layer on fuselet, through its command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from scoreboard.accuracy import relative_error
from scoreboard.binary import CHECKOUT
from scoreboard.layer.case import SHAPE_NAMES, Case
from scoreboard.layer.data import layer_input, stored_weights
from scoreboard.layer.reference import reference_output
from scoreboard.venue import Venue

BLOCK = CHECKOUT / "examples" / "llama_layer.yaml"

TENSOR_NAMES = {
    "attention_norm": "input_layernorm.weight",
    "ffn_norm": "post_attention_layernorm.weight",
    **{name: f"self_attn.{name}_proj.weight" for name in ("q", "k", "v", "o")},
    **{name: f"mlp.{name}_proj.weight" for name in ("gate", "up", "down")},
}


def _weights_file(venue: Venue, case: Case) -> Path:
    dtype = "bf16" if case.bf16 else "f32"
    path = venue.scratch / f"layer-{SHAPE_NAMES[case.shape]}-{dtype}.safetensors"
    if not path.exists():
        save_file({TENSOR_NAMES[name]: w for name, w in stored_weights(case).items()}, path)
    return path


def _target(venue: Venue, case: Case) -> list[object]:
    arguments: list[object] = [BLOCK, "--weights", _weights_file(venue, case)]
    for name, value in asdict(case.shape).items():
        arguments += ["--set", f"{name}={value}"]
    return arguments


def output_error(venue: Venue, case: Case, *options: str) -> float:
    x, y = venue.scratch / "x.npy", venue.scratch / "y.npy"
    np.save(x, layer_input(case))
    y.unlink(missing_ok=True)
    files = ["--input", f"x={x}", "--output", f"y={y}"]
    venue.fuselet.call("run", *_target(venue, case), *files, *options)
    return relative_error(np.load(y), reference_output(case))


def median_ms(venue: Venue, case: Case) -> float:
    timing = ["--tokens", case.tokens, "--seconds", venue.seconds]
    return float(venue.fuselet.query("bench", *_target(venue, case), *timing)["median_ms"])


def profile(venue: Venue, case: Case) -> Any:
    return venue.fuselet.query("profile", *_target(venue, case), "--tokens", case.tokens)
