"""Lets a row's contestants take turns."""

import statistics
from dataclasses import dataclass

from scoreboard.row import Row


@dataclass(frozen=True)
class Result:
    name: str
    setting: str
    error: float | None
    accurate: bool
    median: float
    rounds: list[float]


def race(row: Row, rounds: int) -> list[Result]:
    """Returns the results in the contestants' order."""
    entries = [(contestant, list[float]()) for contestant in row.contestants()]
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
