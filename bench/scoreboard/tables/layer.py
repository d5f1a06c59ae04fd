"""One LLaMA layer against the peers, at float32 accuracy."""

from collections.abc import Iterator
from functools import partial

from scoreboard.accuracy import Expected
from scoreboard.layer.case import LARGE, SMALL, Case
from scoreboard.layer.on_fuselet import median_ms, output_error
from scoreboard.layer.reference import reference_output
from scoreboard.peer import ONNX_RUNTIME, OPENVINO, PYTORCH
from scoreboard.row import MILLISECONDS, Contestant, Row
from scoreboard.venue import Venue

FLOORS = {
    Case(SMALL, 1): 1.0,
    Case(SMALL, 1, bf16=True): 1.5,
    Case(SMALL, 16): 1.15,
    Case(SMALL, 512): 1.05,
    Case(SMALL, 4096): 1.15,
    Case(LARGE, 1): 1.0,
    Case(LARGE, 1, bf16=True): 1.8,
    Case(LARGE, 16): 1.25,
    Case(LARGE, 512): 1.0,
}

PEER_MODULES = {
    ONNX_RUNTIME: "scoreboard.layer.on_onnxruntime",
    OPENVINO: "scoreboard.layer.on_openvino",
    PYTORCH: "scoreboard.layer.on_pytorch",
}


def contestants(venue: Venue, case: Case) -> list[Contestant]:
    expected = Expected(reference_output(case))
    ours = Contestant("fuselet", lambda _: median_ms(venue, case), output_error(venue, case))
    peers = [venue.enter_peer(*peer, case, expected) for peer in PEER_MODULES.items()]
    return [ours, *peers]


def rows(venue: Venue) -> Iterator[Row]:
    for case, floor in FLOORS.items():
        field = partial(contestants, venue, case)
        yield Row(f"layer/{case.name}", MILLISECONDS, floor, field, case.least_ms)
