"""The code samples of the README and the manual.

As a program, with a page and some text, it prints the page's one sample that holds the text.
"""

import re
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in CHECKOUT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *<!-- not run: .+ -->\n)? *```(\w*)\n((?s:.*?))^ *```$", re.MULTILINE)


class Sample(NamedTuple):
    language: str
    code: str


def samples(page):
    """Leaves out what is shown as output, and what a comment before it excuses."""
    return [
        Sample(language, textwrap.dedent(code))
        for excuse, language, code in FENCED.findall((CHECKOUT / page).read_text())
        if language not in ("", "text") and not excuse
    ]


def code_in(language, page):
    return [sample.code for sample in samples(page) if sample.language == language]


def pages_with(language):
    return [page for page in PAGES if code_in(language, page)]


def sample_with(page, text):
    (code,) = [sample.code for sample in samples(page) if text in sample.code]
    return code


if __name__ == "__main__":
    print(sample_with(*sys.argv[1:]), end="")
