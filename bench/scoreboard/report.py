"""A run's verdicts as Markdown."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scoreboard.accuracy import MODEL_TOLERANCE, TOLERANCE
from scoreboard.binary import Machine
from scoreboard.race import Result
from scoreboard.verdict import REACHABLE_SHARE, Verdict


@dataclass(frozen=True)
class Report:
    machine: Machine
    peer_versions: dict[str, str]
    rounds: int
    tables: dict[str, list[Verdict]]  # By title.


def _quantity(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 99.95 else f"{value:#.3g} {unit}"


def _standings(peers: list[Result], unit: str) -> str:
    return "; ".join(f"{_quantity(peer.median, unit)} {peer.name}" for peer in peers)


def _floor(verdict: Verdict) -> str:
    if verdict.floor == verdict.stated_floor:
        return f"{verdict.floor:.2f}x"
    return (
        f"{verdict.floor:.2f}x ({REACHABLE_SHARE:.0%} of the limit, "
        f"which {verdict.stated_floor:.2f}x would pass)"
    )


def _errors(results: list[Result]) -> str:
    return "; ".join(
        f"{result.error:.1e}" + ("" if result.accurate else f" **{result.name} inaccurate**")
        for result in results
        if result.error is not None
    )


COLUMNS: dict[str, Callable[[Verdict], str]] = {
    "row": lambda v: v.row,
    "fuselet": lambda v: _quantity(v.fuselet.median, v.unit),
    "best peer": lambda v: _standings(v.peers[:1], v.unit),
    "other peers": lambda v: _standings(v.peers[1:], v.unit),
    "ratio (spread)": lambda v: f"{v.ratio:.2f}x ({v.spread[0]:.2f} to {v.spread[1]:.2f})",
    "floor": _floor,
    "met": lambda v: "yes" if v.met else "**no**",
    "limit": lambda v: _quantity(v.limit, v.unit) if v.limit else "",
    "share of limit": lambda v: f"{v.share_of_limit:.0%}" if v.share_of_limit else "",
    "fuselet's error": lambda v: _errors([v.fuselet]),
    "peers' errors": lambda v: _errors(v.peers),
}


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(title: str, verdicts: list[Verdict]) -> str:
    columns = {name: cell for name, cell in COLUMNS.items() if any(map(cell, verdicts))}
    rows = [_line(cell(verdict) for cell in columns.values()) for verdict in verdicts]
    return "\n".join([f"## {title}", "", _line(columns), _line("---" for _ in columns), *rows])


def summary(verdict: Verdict) -> str:
    ours, best = _quantity(verdict.fuselet.median, verdict.unit), verdict.peers[0]
    setting = f" ({best.setting})" if best.setting else ""
    return (
        f"{verdict.row}: {verdict.ratio:.2f}x, floor {verdict.floor:.2f}x; "
        f"{ours} against {_standings([best], verdict.unit)}{setting}"
    )


def _preamble(report: Report) -> str:
    machine, limits = report.machine, report.machine.limits
    peers = ", ".join(f"{name} {version}" for name, version in report.peer_versions.items())
    facts = {
        "CPU": f"{machine.cpu} ({machine.isa}); threads: {machine.threads}",
        "Limits": f"{limits.float32_gflops:.0f} GFLOP/s in float32, "
        f"{limits.paired_gflops:.0f} in its linears and "
        f"{limits.int8_gops:.0f} Gop/s in int8; reads of "
        f"{limits.memory_gb_per_s:.0f} GB/s from memory and {limits.cache_gb_per_s:.0f} from cache",
        "Peers": peers or "none",
        "Rounds": f"{report.rounds}; a ratio is the median of the rounds' ratios, with their range",
        "Errors": f"relative L2 against float64; in float32 they are flagged above {TOLERANCE:.0e}, "
        f"or {MODEL_TOLERANCE:.0e} for a whole model",
    }
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items())


def markdown(report: Report) -> str:
    tables = [_table(title, verdicts) for title, verdicts in report.tables.items()]
    return "\n\n".join([_preamble(report), *tables])
