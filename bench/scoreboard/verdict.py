"""Judges a row's results against its floor and the machine's limit."""

import statistics
from dataclasses import dataclass

from scoreboard.limits import Limits
from scoreboard.race import Result
from scoreboard.row import Row

REACHABLE_SHARE = 0.85  # Of the limit: what replaces a floor that lies beyond it.


@dataclass(frozen=True)
class Verdict:
    row: str
    unit: str
    fuselet: Result
    peers: list[Result]  # The best first; inaccurate ones last.
    ratio: float
    spread: tuple[float, float]
    floor: float
    stated_floor: float
    met: bool
    limit: float | None
    share_of_limit: float | None


def judge(row: Row, results: list[Result], limits: Limits) -> Verdict:
    advantage = row.unit.advantage
    ours, *peers = results
    peers.sort(key=lambda peer: (not peer.accurate, advantage(ours.median, peer.median)))
    best = peers[0]
    # Values of one round are close in time, so their ratio cancels the machine's drift.
    ratios = list(map(advantage, ours.rounds, best.rounds))
    ratio = statistics.median(ratios)

    floor, limit, share = row.floor, None, None
    if row.limit:
        limit = row.limit(limits)
        share = advantage(ours.median, limit)
        headroom = advantage(limit, best.median)
        if share > 1 or headroom < 1:
            # Somebody passed it, with a cache's help or at a quieter moment, so it excuses nothing.
            limit, share = None, None
        elif floor > headroom:
            floor = REACHABLE_SHARE * headroom

    return Verdict(
        row=row.name,
        unit=row.unit.symbol,
        fuselet=ours,
        peers=peers,
        ratio=ratio,
        spread=(min(ratios), max(ratios)),
        floor=floor,
        stated_floor=row.floor,
        met=ours.accurate and ratio >= floor,
        limit=limit,
        share_of_limit=share,
    )
