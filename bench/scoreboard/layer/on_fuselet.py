"""The layer on fuselet, through its command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.numpy import save_file

from scoreboard.accuracy import Expected
from scoreboard.binary import CHECKOUT
from scoreboard.layer.case import SHAPE_NAMES, Case
from scoreboard.layer.data import TENSOR_NAMES, layer_input, stored_weights
from scoreboard.layer.reference import reference_output
from scoreboard.venue import Venue

BLOCK = CHECKOUT / "examples" / "llama_layer.yaml"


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


def output_error(venue: Venue, case: Case, *options: str) -> float | None:
    y = venue.output([*_target(venue, case), *options], {"x": layer_input(case)}, "y")
    return Expected(reference_output(case)).error_of(y)


def median_ms(venue: Venue, case: Case) -> float:
    return float(venue.bench(*_target(venue, case), "--tokens", case.tokens)["median_ms"])


def profile(venue: Venue, case: Case) -> Any:
    timing = ["--tokens", case.tokens, "--seconds", 2 * venue.seconds]
    return venue.fuselet.query("profile", *_target(venue, case), *timing)
