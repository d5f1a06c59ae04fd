"""Runs the selected rows and prints the report."""

import json
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from scoreboard.binary import Fuselet
from scoreboard.errors import ScoreboardError
from scoreboard.options import is_selected, parse
from scoreboard.race import race
from scoreboard.report import Report, markdown
from scoreboard.row import Row
from scoreboard.tables import TABLES
from scoreboard.venue import Venue
from scoreboard.verdict import Verdict, judge


def select(venue: Venue, patterns: list[str]) -> list[tuple[str, Row]]:
    """Returns each selected row with its table's title."""
    rows = [(title, row) for title, table in TABLES.items() for row in table(venue)]
    for pattern in patterns:
        if not any(is_selected(row.name, [pattern]) for _, row in rows):
            raise ScoreboardError(f"no row matches '{pattern}'; --list shows their names")
    return [(title, row) for title, row in rows if is_selected(row.name, patterns)]


def compete(venue: Venue, rows: list[tuple[str, Row]], rounds: int) -> Report:
    machine = venue.fuselet.measure_machine()
    results = []
    for _, row in rows:
        print(f"timing {row.name}", file=sys.stderr)
        results.append(race(row, rounds))
    # A limit read in a slow moment would lower the floors, so the better of two readings counts.
    limits = machine.limits.best_with(venue.fuselet.measure_machine().limits)

    tables: dict[str, list[Verdict]] = {}
    for (title, row), result in zip(rows, results, strict=True):
        tables.setdefault(title, []).append(judge(row, result, limits))
    return Report(replace(machine, limits=limits), venue.peer_versions(), rounds, tables)


def main(options: Namespace) -> None:
    fuselet = Fuselet(options.fuselet.absolute(), options.threads)
    with (
        TemporaryDirectory(prefix="fuselet-scoreboard-") as scratch,
        closing(Venue(fuselet, Path(scratch), options.seconds)) as venue,
    ):
        rows = select(venue, options.only)
        if options.list:
            print("\n".join(row.name for _, row in rows))
            return
        report = compete(venue, rows, options.rounds)
    print(markdown(report))
    if options.json:
        options.json.write_text(json.dumps(asdict(report), indent=2) + "\n")


if __name__ == "__main__":
    try:
        main(parse())
    except (ScoreboardError, OSError) as error:
        sys.exit(f"scoreboard: {error}")
