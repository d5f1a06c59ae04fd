"""The fuselet command, as the scoreboard calls it."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from scoreboard.commands import output_of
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

    def command(self, *arguments: object) -> list[object]:
        return [self.path, *arguments, "--threads", self.threads]

    def call(self, *arguments: object) -> str:
        return output_of(*self.command(*arguments))

    def query(self, *arguments: object) -> Any:
        return json.loads(self.call(*arguments, "--json"))

    def measure_machine(self) -> Machine:
        info = self.query("info", "--limits")
        limits = Limits(*(info["limits"][field.name] for field in fields(Limits)))
        return Machine(info["cpu"], info["isa"], info["threads"], limits)
