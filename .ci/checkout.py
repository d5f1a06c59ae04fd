"""The files that the checks look at."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def sources(*patterns: str) -> list[Path]:
    """Returns the matching files that Git tracks or would track."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).exists()]
