"""Runs other programs."""

import shlex
import subprocess

from scoreboard.errors import ScoreboardError

LAST_LINES = 20


def output_of(*parts: object) -> str:
    command = [str(part) for part in parts]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        message = "\n".join((done.stderr or done.stdout).strip().splitlines()[-LAST_LINES:])
        raise ScoreboardError(
            f"{shlex.join(command)} ended with status {done.returncode}: {message}"
        )
    return done.stdout
