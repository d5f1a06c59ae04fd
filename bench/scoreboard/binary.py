"""The fuselet command, as the scoreboard calls it."""

import json
import shlex
import subprocess
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from scoreboard.errors import ScoreboardError
from scoreboard.limits import Limits

CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Machine:
    cpu: str
    isa: str
    threads: int
    limits: Limits


@dataclass(frozen=True)
class Fuselet:
    path: Path
    threads: int

    def call(self, *arguments: object) -> str:
        command = [str(part) for part in (self.path, *arguments, "--threads", self.threads)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise ScoreboardError(
                f"{shlex.join(command)} ended with status {done.returncode}: {done.stderr.strip()}"
            )
        return done.stdout

    def query(self, *arguments: object) -> Any:
        return json.loads(self.call(*arguments, "--json"))

    def measure_machine(self) -> Machine:
        info = self.query("info", "--limits")
        limits = Limits(*(info["limits"][field.name] for field in fields(Limits)))
        return Machine(info["cpu"], info["isa"], info["threads"], limits)
