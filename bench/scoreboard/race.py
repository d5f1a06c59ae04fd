"""Lets a row's contestants take turns."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scoreboard.row import Contestant


@dataclass(frozen=True)
class Result:
    name: str
    setting: str
    error: float | None
    accurate: bool
    median: float
    rounds: list[float]


def race(contestants: Sequence[Contestant], rounds: int) -> list[Result]:
    """Returns the results in the contestants' order."""
    entries = [(contestant, list[float]()) for contestant in contestants]
    for number in range(rounds):
        first = number % len(entries)  # Rotated, so that drift within a round favours nobody.
        for contestant, values in entries[first:] + entries[:first]:
            values.append(contestant.measure(number))
    return [
        Result(
            each.name, each.setting, each.error, each.accurate, statistics.median(values), values
        )
        for each, values in entries
    ]
