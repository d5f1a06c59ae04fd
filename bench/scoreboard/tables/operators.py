"""Single operators against the peers. fuselet runs each as a block, so it pays for a session."""

from collections.abc import Iterator
from functools import partial

from safetensors.numpy import save_file

from scoreboard.accuracy import Expected
from scoreboard.limits import Limits
from scoreboard.operators.case import Case
from scoreboard.peer import ONNX_RUNTIME, OPENVINO, PYTORCH
from scoreboard.row import MICROSECONDS, Contestant, Row
from scoreboard.venue import Venue

FLOORS = {
    Case("layer_norm", 128, 4096): 1.5,
    Case("layer_norm", 256, 4096): 1.5,
    Case("rms_norm", 128, 8192): 1.1,
    Case("softmax", 1, 32768): 1.2,
    Case("softmax", 1024, 1024): 1.1,
    Case("linear", 512, 512, 512): 0.95,
    Case("linear", 512, 2048, 8192): 1.0,
    Case("linear", 1, 2048, 8192): 1.1,
    Case("linear", 1, 4096, 16384): 1.1,  # The last one half fits a large L3 cache.
    Case("attention", 4096, 512): 1.3,
}

PEER_MODULES = {
    ONNX_RUNTIME: "scoreboard.operators.on_onnxruntime",
    OPENVINO: "scoreboard.operators.on_openvino",
    PYTORCH: "scoreboard.operators.on_pytorch",
}


def _target(venue: Venue, case: Case) -> list[object]:
    block, weights = venue.scratch / "operator.yaml", venue.scratch / "operator.safetensors"
    block.write_text(case.block())
    if not (tensors := case.weights()):
        return [block]
    save_file(tensors, weights)
    return [block, "--weights", weights]


def _contestants(venue: Venue, case: Case) -> list[Contestant]:
    target, expected = _target(venue, case), Expected(case.reference())
    ours = Contestant(
        "fuselet",
        lambda _: float(venue.bench(*target, "--tokens", case.rows)["median_ms"]),
        expected.error_of(venue.output(target, case.inputs(), "y")),
    )
    peers = [venue.enter_peer(*peer, case, expected) for peer in PEER_MODULES.items()]
    return [each.converted(lambda ms: ms * 1e3) for each in (ours, *peers)]


def _least_microseconds(case: Case, limits: Limits) -> float:
    return case.least_ms(limits) * 1e3


def rows(venue: Venue) -> Iterator[Row]:
    for case, floor in FLOORS.items():
        limit = partial(_least_microseconds, case) if case.op in ("linear", "attention") else None
        field = partial(_contestants, venue, case)
        yield Row(f"operator/{case.name}", MICROSECONDS, floor, field, limit)
