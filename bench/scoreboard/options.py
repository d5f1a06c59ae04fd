"""The command line."""

import argparse
import math
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from scoreboard.binary import CHECKOUT


def _positive(convert: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        value = convert(text)
        if not 0 < value < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return positive_number


def is_selected(row_name: str, patterns: list[str]) -> bool:
    return not patterns or any(fnmatchcase(f"{row_name}/", f"{each}/*") for each in patterns)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scoreboard", description="Time fuselet against its peers and print a Markdown table."
    )
    add = parser.add_argument
    add(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="PATTERN",
        help="tables or rows, by the leading parts of their names: layer, layer/S/16, '*/L/1'",
    )
    add("--list", action="store_true", help="print the selected rows' names and stop")
    add("--threads", type=_positive(int), default=2, help="for every contestant (%(default)s)")
    add("--rounds", type=_positive(int), default=3, help="turns for each contestant (%(default)s)")
    add("--seconds", type=_positive(float), default=0.3, help="timed in a turn (%(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every round and the peers' settings")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables")
    add("--svg", type=Path, metavar="FILE", help="also write a chart of the ratios")
    add(
        "--fuselet",
        type=Path,
        default=CHECKOUT / "build" / "fuselet",
        metavar="FILE",
        help="the binary to time (build/fuselet)",
    )
    options = parser.parse_args()
    for file in (options.json, options.markdown, options.svg):
        if file and (file.is_dir() or not file.parent.is_dir()):
            parser.error(f"{file} is not a file in a folder that exists")
    return options
