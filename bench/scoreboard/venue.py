"""What the tables of one run share: the binary, the peers' processes and a scratch folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scoreboard.accuracy import Array, Expected
from scoreboard.binary import Fuselet
from scoreboard.peer import Peer, Runtime
from scoreboard.row import Contestant


@dataclass
class Venue:
    fuselet: Fuselet
    scratch: Path
    seconds: float  # Of timing, in each turn.
    entered: set[Runtime] = field(default_factory=set)
    _peers: dict[Runtime, Peer] = field(default_factory=dict)

    def bench(self, *arguments: object) -> Any:
        return self.fuselet.query("bench", *arguments, "--seconds", self.seconds)

    def output(self, target: Sequence[object], inputs: dict[str, Array], name: str) -> Array:
        """What fuselet computes for one of the target's outputs."""
        result = self.scratch / "output.npy"
        result.unlink(missing_ok=True)
        files = ["--output", f"{name}={result}"]
        for source, values in inputs.items():
            np.save(self.scratch / f"{source}.npy", values)
            files += ["--input", f"{source}={self.scratch / source}.npy"]
        self.fuselet.call("run", *target, *files)
        output: Array = np.load(result)
        return output

    def enter_peer(
        self, runtime: Runtime, module: str, case: object, expected: Expected
    ) -> Contestant:
        """A contestant, measured in milliseconds, that runs `case` as `worker.py` describes."""
        if runtime not in self._peers:
            self._peers[runtime] = Peer(runtime)
            self.entered.add(runtime)
        peer = self._peers[runtime]
        setting, error = peer.prepare(module, case, self.fuselet.threads, expected)
        return Contestant(
            runtime.name, lambda _: peer.median_ms(self.seconds), error, setting, expected.tolerance
        )

    def peer_versions(self) -> dict[str, str]:
        return dict(sorted((runtime.name, runtime.version()) for runtime in self.entered))

    def close(self) -> None:
        for peer in self._peers.values():
            peer.close()
