"""Runs the selected rows and prints the report."""

import json
import os
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from scoreboard.binary import Fuselet
from scoreboard.chart import svg
from scoreboard.errors import ScoreboardError
from scoreboard.options import is_selected, parse
from scoreboard.race import race
from scoreboard.report import Report, markdown, summary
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
    tables: dict[str, list[Verdict]] = {}
    for title, row in rows:
        contestants = row.contestants()
        # Bandwidth drifts on a shared machine, so a row's limit is read before and after its race.
        # One read in a slow moment would lower the floor, so the better counts.
        limits = venue.fuselet.measure_machine().limits if row.limit else machine.limits
        results = race(contestants, rounds)
        if row.limit:
            limits = limits.best_with(venue.fuselet.measure_machine().limits)
        machine = replace(machine, limits=machine.limits.best_with(limits))
        tables.setdefault(title, []).append(judge(row, results, limits))
        print(summary(tables[title][-1]), file=sys.stderr)
    return Report(machine, venue.peer_versions(), rounds, tables)


def main(options: Namespace) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # They show for cached files too.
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
    for file, text in (
        (options.json, json.dumps(asdict(report), indent=2) + "\n"),
        (options.markdown, markdown(report) + "\n"),
        (options.svg, svg(report)),
    ):
        if file:
            file.write_text(text, "utf-8")


if __name__ == "__main__":
    try:
        main(parse())
    except (ScoreboardError, OSError) as error:
        sys.exit(f"scoreboard: {error}")
