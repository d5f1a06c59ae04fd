"""Real English that every Python installation has: the language reference behind help()."""

import re
from functools import cache
from pydoc_data.topics import topics

from scoreboard.errors import ScoreboardError

LEAST_WORDS = 4


@cache
def paragraphs() -> list[str]:
    """The prose, unwrapped, without the code and tables and without repeats."""
    blocks = (block for name in sorted(topics) for block in topics[name].split("\n\n"))
    prose = (" ".join(block.split()) for block in blocks)
    return list(dict.fromkeys(text for text in prose if re.fullmatch(r"[A-Z].{60,}[.:]", text)))


def prose(characters: int) -> str:
    return "\n\n".join(paragraphs())[:characters]


def sentences(count: int) -> list[str]:
    parts = (part for text in paragraphs() for part in re.split(r"(?<=[.:;])\s", text))
    found = [part for part in dict.fromkeys(parts) if len(part.split()) >= LEAST_WORDS]
    if len(found) < count:
        raise ScoreboardError(f"this Python's reference has {len(found)} sentences, not {count}")
    return found[:count]
