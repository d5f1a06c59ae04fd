"""What a table is made of: rows, and the contestants that race in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scoreboard.accuracy import TOLERANCE, is_within
from scoreboard.limits import Limits


@dataclass(frozen=True)
class Unit:
    symbol: str
    higher_is_better: bool = False

    def advantage(self, value: float, other: float) -> float:
        """How many times better `value` is than `other`."""
        return value / other if self.higher_is_better else other / value


MILLISECONDS = Unit("ms")
MICROSECONDS = Unit("µs")
MEBIBYTES = Unit("MiB")
TOKENS_PER_SECOND = Unit("tokens/s", higher_is_better=True)


@dataclass(frozen=True)
class Contestant:
    name: str
    measure: Callable[[int], float]  # From the round's number to a value in the row's unit.
    error: float | None = None  # Against float64, where the row has an output to check.
    setting: str = ""
    tolerance: float = TOLERANCE

    @property
    def accurate(self) -> bool:
        return is_within(self.error, self.tolerance)

    def converted(self, convert: Callable[[float], float]) -> "Contestant":
        """The same contestant, measured in another unit."""
        return replace(self, measure=lambda number: convert(self.measure(number)))


@dataclass(frozen=True)
class Row:
    name: str
    unit: Unit
    floor: float  # The least advantage over the best peer.
    # fuselet first, then its peers. Deferred, so that rows left out cost nothing.
    contestants: Callable[[], Sequence[Contestant]]
    # The best value that the machine allows, in the row's unit.
    limit: Callable[[Limits], float] | None = None
