"""What a table is made of: rows, and the contestants that race in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scoreboard.accuracy import is_accurate
from scoreboard.limits import Limits


@dataclass(frozen=True)
class Unit:
    symbol: str
    higher_is_better: bool = False

    def advantage(self, value: float, other: float) -> float:
        """How many times better `value` is than `other`."""
        return value / other if self.higher_is_better else other / value


MILLISECONDS = Unit("ms")
MEBIBYTES = Unit("MiB")


@dataclass(frozen=True)
class Contestant:
    name: str
    measure: Callable[[int], float]  # From the round's number to a value in the row's unit.
    error: float | None = None  # Against float64, where the row has an output to check.
    setting: str = ""

    @property
    def accurate(self) -> bool:
        return self.error is None or is_accurate(self.error)


@dataclass(frozen=True)
class Row:
    name: str
    unit: Unit
    floor: float  # The least advantage over the best peer.
    # fuselet first, then its peers. Deferred, so that rows left out cost nothing.
    contestants: Callable[[], Sequence[Contestant]]
    # The best value that the machine allows, in the row's unit.
    limit: Callable[[Limits], float] | None = None
