"""One LLaMA layer, fused against unfused on the same kernels."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from scoreboard.layer.case import SMALL, Case
from scoreboard.layer.on_fuselet import output_error, profile
from scoreboard.row import MEBIBYTES, MILLISECONDS, Contestant, Row
from scoreboard.tables import layer
from scoreboard.venue import Venue

NEVER_SLOWER = 1.0
LONG_PROMPT = Case(SMALL, 4096)
LONG_PROMPT_SPEED_FLOOR = 1.5
LONG_PROMPT_WORKSPACE_FLOOR = 8.0

OPTIONS_BY_SIDE = {"fused": (), "unfused": ("--no-fuse",)}


def rows(venue: Venue) -> Iterator[Row]:
    @cache  # One profile times both sides of a round.
    def profile_of_round(case: Case, _number: int) -> Any:
        return profile(venue, case)

    def time_of(case: Case, side: str) -> Callable[[int], float]:
        return lambda number: float(profile_of_round(case, number)[side]["median_ms"])

    def workspace_of(case: Case, side: str) -> Callable[[int], float]:
        return lambda _: float(profile_of_round(case, 0)[side]["workspace_bytes"]) / 2**20

    def timed_sides(case: Case) -> list[Contestant]:
        return [
            Contestant(side, time_of(case, side), output_error(venue, case, *options))
            for side, options in OPTIONS_BY_SIDE.items()
        ]

    for case in layer.FLOORS:
        if not case.bf16:
            floor = LONG_PROMPT_SPEED_FLOOR if case == LONG_PROMPT else NEVER_SLOWER
            yield Row(f"fusion/{case.name}", MILLISECONDS, floor, partial(timed_sides, case))
    yield Row(
        f"fusion/{LONG_PROMPT.name}/workspace",
        MEBIBYTES,
        LONG_PROMPT_WORKSPACE_FLOOR,
        lambda: [Contestant(side, workspace_of(LONG_PROMPT, side)) for side in OPTIONS_BY_SIDE],
    )
