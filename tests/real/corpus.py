"""Text for tests, gathered from Python's own files and generated from a seed."""

import functools
import random
import sysconfig
import unicodedata
from pathlib import Path
from pydoc_data.topics import topics

SCRIPTS = [
    (0x00A0, 0x024F),  # Latin
    (0x0300, 0x036F),  # combining marks
    (0x0370, 0x052F),  # Greek, Cyrillic
    (0x0590, 0x06FF),  # Hebrew, Arabic
    (0x0900, 0x0DFF),  # Indic scripts
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1100, 0x11FF),  # Hangul letters
    (0x1E00, 0x1FFF),  # precomposed Latin and Greek
    (0x2000, 0x27BF),  # spaces, punctuation, numbers, symbols
    (0x3000, 0x33FF),  # kana
    (0x4E00, 0x9FA5),  # Chinese
    (0xAC00, 0xD7A3),  # Hangul syllables
    (0xF900, 0xFFFD),  # compatibility forms
    (0x1D400, 0x1D7FF),  # mathematical letters
    (0x20000, 0x200FF),  # rare Chinese
]
GLUE = [
    *[" "] * 12,
    *["", "  ", "\n", "\n\n", "\r\n", "\t", " \n ", "\u00a0", "\u3000", "\u0085", "\u180e"],
    *["\u200d", "\u2581", "\0", "\x04", "\x1c", "\x7f", "\ufeff", "\u0130", "\u017f"],
    *[", ", ". ", "'s ", "'LL ", "'", "1234567", "3.14", "...", " / ", "\U0001f600", "\U0001f44d"],
]


def is_settled(char):
    """Whether every version of Unicode agrees on it, so that no library's age matters."""
    return unicodedata.ucd_3_2_0.category(char) == unicodedata.category(char) != "Cn"


@functools.cache
def prose():
    return "\n".join(topics[name] for name in sorted(topics))


@functools.cache
def sentences():
    words = " ".join(prose().split())
    return [part + "." for part in words.split(". ") if 20 < len(part) < 300]


def code(size):
    text = ""
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text += path.read_text("utf-8")[:8000]
    return text[:size]


def scripts(size, extra=()):
    """Words of many scripts, with awkward characters and each of `extra` between them."""
    generator = random.Random(size)
    alphabets = [list(filter(is_settled, map(chr, range(a, b + 1)))) for a, b in SCRIPTS]
    parts = []
    while size > 0:
        letters = generator.choice(alphabets)[: generator.choice([30, None])]
        parts += generator.choices(letters, k=generator.randint(1, 8))
        parts += generator.choices([*GLUE, *extra], k=generator.randint(1, 3))
        size -= 20
    return "".join(parts)


def mixed(extra=()):
    text = prose()[:400_000] + code(400_000) + scripts(400_000, extra)
    assert len(text.encode()) > 2**20
    return text
