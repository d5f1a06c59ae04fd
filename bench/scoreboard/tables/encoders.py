"""MiniLM against ONNX Runtime and sentence-transformers."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from scoreboard.accuracy import ANY_ERROR, MODEL_TOLERANCE, Expected
from scoreboard.encoder.case import Case
from scoreboard.models.files import MINILM
from scoreboard.models.reference import embeddings, hidden_states
from scoreboard.models.text import sentences
from scoreboard.peer import ONNX_RUNTIME, SENTENCE_TRANSFORMERS
from scoreboard.row import MILLISECONDS, Contestant, Row
from scoreboard.venue import Venue

FLOORS = {
    Case("stored", 1, 16): 1.15,
    Case("stored", 32, 128): 1.1,
    Case("q8", 1, 16): 1.1,
    Case("q8", 32, 128): 1.1,
}
SENTENCES = 2000
SENTENCES_FLOOR = 1.5


def _contestants(venue: Venue, case: Case) -> list[Contestant]:
    exact = case.form == "stored"
    target, ids = MINILM.target(case.form), case.ids()
    expected = Expected(hidden_states(MINILM, ids), MODEL_TOLERANCE if exact else ANY_ERROR)
    peer = venue.enter_peer(ONNX_RUNTIME, "scoreboard.encoder.on_onnxruntime", case, expected)
    work = ["--tokens", case.tokens, "--batch", case.batch]
    ours = Contestant(
        "fuselet",
        lambda _: float(venue.bench(*target, *work)["median_ms"]),
        expected.error_of(venue.output(target, {"ids": ids}, "hidden")),
        tolerance=MODEL_TOLERANCE,
    )
    assert peer.error is not None
    return [ours if exact else replace(ours, tolerance=peer.error), peer]


def _sentence_contestants(venue: Venue) -> list[Contestant]:
    lines = sentences(SENTENCES)
    text, vectors = venue.scratch / "sentences.txt", venue.scratch / "vectors.npy"
    text.write_text("".join(f"{line}\n" for line in lines), "utf-8")

    def whole_command_ms(_round: int) -> float:
        start = time.perf_counter()
        venue.fuselet.call("embed", MINILM.folder(), "--file", text, "--output", vectors)
        return (time.perf_counter() - start) * 1e3

    expected = Expected(embeddings(MINILM, lines), MODEL_TOLERANCE)
    whole_command_ms(0)
    error = expected.error_of(np.load(vectors))
    module = "scoreboard.encoder.on_sentence_transformers"
    return [
        Contestant("fuselet", whole_command_ms, error, "loading included", MODEL_TOLERANCE),
        venue.enter_peer(SENTENCE_TRANSFORMERS, module, lines, expected),
    ]


def rows(venue: Venue) -> Iterator[Row]:
    for case, floor in FLOORS.items():
        yield Row(f"encoder/{case.name}", MILLISECONDS, floor, partial(_contestants, venue, case))
    name = f"encoder/{MINILM.name}/stored/{SENTENCES}-sentences"
    yield Row(name, MILLISECONDS, SENTENCES_FLOOR, partial(_sentence_contestants, venue))
