"""Checks that each folder includes only itself and the folders before it."""

import re
import sys
from collections.abc import Iterator

from checkout import ROOT, sources

RANKS = {"ops": 0, "runtime": 1, "fusion": 2, "models": 3, "profile": 4, "cli": 5, "python": 5}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def breaches() -> Iterator[str]:
    for path in sources(*(f"{layer}/*.{kind}" for layer in RANKS for kind in ("cpp", "h"))):
        file = path.relative_to(ROOT)
        layer = file.parts[0]
        search = [path.parent, ROOT, *(ROOT / each / "include" for each in RANKS)]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            found = next((each / match[1] for each in search if (each / match[1]).is_file()), None)
            if found is None:
                continue
            header = found.resolve().relative_to(ROOT)
            owner = header.parts[0]
            if owner != layer and RANKS.get(owner, len(RANKS)) >= RANKS[layer]:
                yield f"{file}:{number}: {layer}/ may not include {header}"
            elif file.parts[1] == "include" and header.parts[1] != "include":
                yield f"{file}:{number}: a public header may not include the private {header}"


if __name__ == "__main__":
    sys.exit("\n".join(breaches()) or 0)
