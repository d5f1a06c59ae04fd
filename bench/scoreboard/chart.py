"""A run's ratios as an SVG bar chart, on a logarithmic axis that starts from a tie."""

import math
from collections.abc import Iterator
from html import escape

from scoreboard.report import Report
from scoreboard.verdict import Verdict

WIDTH = 860
LINE = 18
NAMES_END = 290
PLOT_START, PLOT_END = 310, 680
LEAST, MOST = 0.5, 8.0  # Bars stop at these ratios; the figures beside them do not.
TICKS = (0.5, 1, 2, 4, 8)

STYLE = """text { font: 12px sans-serif; fill: #1f2328 }
.title { font-weight: bold } .note { fill: #59636e }
.met { fill: #2a6fb5 } .missed { fill: #d9822b }
.grid { stroke: #d1d9e0 } .mark { stroke: #1f2328 }"""
LEGEND = "Times better than the best peer. Ticks mark floors; orange bars miss theirs."


def _x(ratio: float) -> float:
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST)
    return round(PLOT_START + share * (PLOT_END - PLOT_START), 1)


def _text(x: float, y: int, text: str, kind: str = "", anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{kind}" text-anchor="{anchor}">{escape(text)}</text>'


def _upright(x: float, top: int, bottom: int, kind: str) -> str:
    return f'<line x1="{x}" x2="{x}" y1="{top}" y2="{bottom}" class="{kind}"/>'


def _bar(verdict: Verdict, y: int) -> Iterator[str]:
    left, right = sorted((_x(1), _x(verdict.ratio)))
    kind = "met" if verdict.met else "missed"
    yield _text(NAMES_END, y, verdict.row, anchor="end")
    yield from (_upright(_x(tick), y - LINE + 5, y + 5, "grid") for tick in TICKS)
    yield f'<rect x="{left}" y="{y - 10}" width="{right - left:.1f}" height="12" class="{kind}"/>'
    yield _upright(_x(verdict.floor), y - 12, y + 4, "mark")
    yield _text(PLOT_END + 48, y, f"{verdict.ratio:.2f}x", anchor="end")
    yield _text(PLOT_END + 54, y, verdict.peers[0].name, "note")


def svg(report: Report) -> str:
    parts, y = [_text(10, LINE, LEGEND, "note")], LINE
    for title, verdicts in report.tables.items():
        y += 2 * LINE
        parts.append(_text(10, y, title, "title"))
        parts += [_text(_x(tick), y, f"{tick}x", "note", "middle") for tick in TICKS]
        for verdict in verdicts:
            y += LINE
            parts += _bar(verdict, y)
    height = y + LINE
    size = f'width="{WIDTH}" height="{height}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {size}>'
    background = f'<rect {size} fill="white"/>'
    return "\n".join([start, f"<style>{STYLE}</style>", background, *parts, "</svg>\n"])
