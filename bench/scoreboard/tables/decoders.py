"""Whole decoders against llama.cpp on the same weights, and ONNX Runtime where it is faster."""

import json
import platform
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from scoreboard.accuracy import ANY_ERROR, MODEL_TOLERANCE, Expected
from scoreboard.commands import output_of
from scoreboard.decoder.case import Case
from scoreboard.models.families import GEMMA2, GEMMA3, MISTRAL, PHI3, QWEN2, QWEN3
from scoreboard.models.files import GPT2, LLAMA_1B, SMOLLM2
from scoreboard.models.reference import last_logits
from scoreboard.peer import LLAMA_CPP, LLAMA_CPP_AVX2, ONNX_RUNTIME, Runtime
from scoreboard.row import MEBIBYTES, MILLISECONDS, TOKENS_PER_SECOND, Contestant, Row
from scoreboard.venue import Venue

# A step of the large model is long enough for fewer of them to give a steady rate.
small_decode = partial(Case, SMOLLM2, steps=64)
large_decode = partial(Case, LLAMA_1B, steps=16)

STORED_FLOORS = {
    Case(SMOLLM2, "stored"): 1.1,
    small_decode("stored"): 1.2,
    Case(LLAMA_1B, "stored"): 1.1,
    large_decode("stored"): 1.1,
}
QUANTISED_FLOORS = {
    Case(SMOLLM2, "Q8_0"): 2.0,
    small_decode("Q8_0"): 1.4,
    Case(SMOLLM2, "Q8_0", depth=4096): 2.3,
    small_decode("Q8_0", depth=4096): 2.0,
    Case(SMOLLM2, "Q4_0"): 2.5,
    small_decode("Q4_0"): 1.4,
    Case(SMOLLM2, "Q4_K_M"): 2.0,
    Case(SMOLLM2, "q8"): 1.0,
    Case(LLAMA_1B, "Q8_0"): 2.0,
    large_decode("Q8_0"): 1.1,
    large_decode("Q8_0", batch=8): 2.0,
    Case(LLAMA_1B, "Q4_0"): 2.5,
    large_decode("Q4_0"): 1.1,
    large_decode("Q4_0", batch=8): 2.0,
    Case(LLAMA_1B, "Q4_K_M"): 2.0,
    Case(LLAMA_1B, "q8"): 0.85,
}
# No kernel was tuned on these, and the floor is only to keep up.
OTHER_CASES = [
    *(
        Case(model, "Q4_K_M", steps)
        for model in (QWEN2, QWEN3, GEMMA3, GEMMA2, PHI3, MISTRAL, GPT2)
        for steps in (0, 16)
    ),
    *(Case(QWEN3, "Q4_K_M", prompt=tokens) for tokens in (2, 7, 33)),
    Case(QWEN3, "Q4_K_M", 16, depth=2048),
    Case(GEMMA3, "Q4_K_M", 16, depth=8192),
]
AVX2_FLOORS = {
    replace(case, avx2=True): floor
    for case, floor in (STORED_FLOORS | QUANTISED_FLOORS).items()
    if case.form != "q8" and not case.depth and platform.machine() == "x86_64"
}

PEER_MODULES = {
    LLAMA_CPP: "scoreboard.decoder.on_llama_cpp",
    LLAMA_CPP_AVX2: "scoreboard.decoder.on_llama_cpp",
    ONNX_RUNTIME: "scoreboard.decoder.on_onnxruntime",
}

PROMPT = "Once upon a time"
MEMORY_ALLOWANCE = 1.15
# Seconds since the last start. A virtual machine may hand memory that stays free back to its host.
STARTS = {"first-token": 0, "first-token-after-a-pause": 5}


def _peers(case: Case) -> list[Runtime]:
    if case.avx2:
        return [LLAMA_CPP_AVX2]
    if case.form == "q8":
        return [ONNX_RUNTIME]
    # ONNX Runtime widens the weights to float32, and so is in the race only for a prefill.
    return [LLAMA_CPP, ONNX_RUNTIME] if case == Case(SMOLLM2, "stored") else [LLAMA_CPP]


def _target(case: Case) -> list[object]:
    return [*case.model.target(case.form), *(["--isa", "avx2"] if case.avx2 else [])]


def _tokens_per_second(venue: Venue, case: Case, _round: int) -> float:
    work = ["--tokens", 1, "--decode", case.steps] if case.steps else ["--tokens", case.tokens]
    place = ["--batch", case.batch, "--depth", case.depth]
    result = venue.bench(*_target(case), *work, *place)
    return float(result["decode_tokens_per_s" if case.steps else "prefill_tokens_per_s"])


def _contestants(venue: Venue, case: Case) -> list[Contestant]:
    # llama.cpp rounds activations even with 16-bit weights. It counts all the same.
    expected, error = Expected(tolerance=ANY_ERROR), None
    if case.is_checked:
        expected = Expected(last_logits(case.model, case.ids()), ANY_ERROR)
        logits = venue.output(_target(case), {"ids": case.ids()}, "logits")
        error = expected.error_of(logits[-1])
    tolerance = MODEL_TOLERANCE if case.form == "stored" else ANY_ERROR
    ours = Contestant("fuselet", partial(_tokens_per_second, venue, case), error, "", tolerance)
    peers = [venue.enter_peer(peer, PEER_MODULES[peer], case, expected) for peer in _peers(case)]
    return [ours, *(peer.converted(case.tokens_per_second) for peer in peers)]


def _speed_rows(venue: Venue, table: str, floors: dict[Case, float]) -> Iterator[Row]:
    for case, floor in floors.items():
        bounded = (case.steps or case.form == "stored") and case.batch == 1 and not case.depth
        bounded = bounded and not case.avx2
        limit = case.most_tokens_per_second if bounded else None
        field = partial(_contestants, venue, case)
        yield Row(f"{table}/{case.name}", TOKENS_PER_SECOND, floor, field, limit)


def _startup_rows(venue: Venue, table: str, form: str) -> Iterator[Row]:
    def start(name: str) -> Any:
        if name == LLAMA_CPP.name:
            venue.entered.add(LLAMA_CPP)
            arguments = [name, LLAMA_1B.gguf(form), venue.fuselet.threads]
        else:
            options = ["--prompt", PROMPT, "--max-tokens", 1, "--temperature", 0]
            arguments = venue.fuselet.command("generate", *LLAMA_1B.target(form), *options)
        return json.loads(output_of(sys.executable, "-m", "scoreboard.decoder.startup", *arguments))

    def restart(name: str, key: str, pause: float, _round: int) -> float:
        start(name)  # Brings the file into the page cache, and leaves its memory free.
        time.sleep(pause)
        return float(start(name)[key])

    # Of 16-bit weights llama.cpp holds the mapped file and no more, so there the budget is the bar.
    names = ["fuselet"] if form == "stored" else ["fuselet", LLAMA_CPP.name]

    def readings(key: str, pause: float = 0) -> list[Contestant]:
        return [Contestant(name, partial(restart, name, key, pause)) for name in names]

    def memory() -> list[Contestant]:
        allowed = MEMORY_ALLOWANCE * LLAMA_1B.weight_bytes(form) / 2**20
        budget = Contestant(f"for the weights + {MEMORY_ALLOWANCE - 1:.0%}", lambda _: allowed)
        return [*readings("mib"), budget]

    for name, pause in STARTS.items() if form != "stored" else ():
        yield Row(f"{table}/L/{form}/{name}", MILLISECONDS, 1.0, partial(readings, "ms", pause))
    yield Row(f"{table}/L/{form}/peak-memory", MEBIBYTES, 1.0, memory)


def stored_rows(venue: Venue) -> Iterator[Row]:
    yield from _speed_rows(venue, "model", STORED_FLOORS)
    yield from _startup_rows(venue, "model", "stored")


def quantised_rows(venue: Venue) -> Iterator[Row]:
    yield from _speed_rows(venue, "quantised", QUANTISED_FLOORS)
    yield from _startup_rows(venue, "quantised", "Q4_0")


def other_rows(venue: Venue) -> Iterator[Row]:
    yield from _speed_rows(venue, "family", dict.fromkeys(OTHER_CASES, 1.0))


def avx2_rows(venue: Venue) -> Iterator[Row]:
    yield from _speed_rows(venue, "avx2", AVX2_FLOORS)
