"""A peer's process: picks the fastest of its settings for a case, then times it on request.

A peer is a module with a function `settings(case, threads)` that yields each way of running
the case: a name, and a call that makes one pass and returns the output.
"""

import importlib
import os
import pickle
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

from scoreboard.accuracy import Array, Expected, is_within

Pass = Callable[[], Array]
Settings = Iterator[tuple[str, Pass]]

WARM_UP_SHARE = 0.2
TRIAL_ROUNDS = 3
TRIAL_SECONDS = 0.06
DECISIVE_LEAD = 1.5  # Ends a trial early, which saves seconds on long passes.
LONG_PASS_MS = 500  # One pass of this length needs no warm-up, and is a trial by itself.


def durations_ms(run: Pass, seconds: float) -> list[float]:
    """Repeats `run` for `seconds`, and at least once."""
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while not durations or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        durations.append((time.perf_counter() - start) * 1e3)
    return durations


@dataclass(frozen=True)
class Candidate:
    setting: str
    run: Pass
    error: float | None
    accurate: bool
    ms: float  # Of its second pass.


def better(first: Candidate, second: Candidate) -> Candidate:
    """The accurate one, or else the faster."""
    if first.accurate != second.accurate:
        return first if first.accurate else second
    # Noise, such as the other candidate's spinning threads, only adds time: compare the least.
    first_ms, second_ms = first.ms, second.ms
    for _ in range(TRIAL_ROUNDS if min(first_ms, second_ms) < LONG_PASS_MS else 0):
        second_ms = min(second_ms, *durations_ms(second.run, TRIAL_SECONDS))
        first_ms = min(first_ms, *durations_ms(first.run, TRIAL_SECONDS))
        if max(first_ms, second_ms) > DECISIVE_LEAD * min(first_ms, second_ms):
            break
    return first if first_ms <= second_ms else second


def candidates(settings: Settings, expected: Expected) -> Iterator[Candidate]:
    for setting, run in settings:
        error = expected.error_of(run())
        # This also ends the warm-up: ONNX Runtime sets up its memory on the second pass.
        (ms,) = durations_ms(run, 0)
        yield Candidate(setting, run, error, is_within(error, expected.tolerance), ms)


class Worker:
    chosen: Candidate | None = None

    def prepare(
        self, module: str, case: object, threads: int, expected: Expected
    ) -> tuple[str, float | None]:
        """Returns the chosen setting and its error."""
        # Each candidate holds a copy of the weights, so losers are dropped as they lose.
        self.chosen = None
        settings = importlib.import_module(module).settings(case, threads)
        self.chosen = reduce(better, candidates(settings, expected))
        return self.chosen.setting, self.chosen.error

    def median_ms(self, seconds: float) -> float:
        assert self.chosen
        if self.chosen.ms < LONG_PASS_MS:
            durations_ms(self.chosen.run, seconds * WARM_UP_SHARE)
        return statistics.median(durations_ms(self.chosen.run, seconds))


def serve() -> None:
    # Libraries print to standard output, so the replies take it over and they get standard error.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    worker = Worker()
    while True:
        try:
            method, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        pickle.dump(getattr(worker, method)(*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    serve()
