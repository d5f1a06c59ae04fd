"""What the tables of one run share: the binary, the peers' processes and a scratch folder."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from scoreboard.accuracy import Array
from scoreboard.binary import Fuselet
from scoreboard.peer import Peer, Runtime
from scoreboard.row import Contestant


@dataclass
class Venue:
    fuselet: Fuselet
    scratch: Path
    seconds: float  # Of timing, in each turn.
    _peers: dict[Runtime, Peer] = field(default_factory=dict)

    def enter_peer(
        self, runtime: Runtime, module: str, case: object, reference: Array
    ) -> Contestant:
        """A contestant, measured in milliseconds, that runs `case` as `worker.py` describes."""
        if runtime not in self._peers:
            self._peers[runtime] = Peer(runtime)
        peer = self._peers[runtime]
        setting, error = peer.prepare(module, case, self.fuselet.threads, reference)
        return Contestant(runtime.name, lambda _: peer.median_ms(self.seconds), error, setting)

    def peer_versions(self) -> dict[str, str]:
        return {runtime.name: version(runtime.package) for runtime in self._peers}

    def close(self) -> None:
        for peer in self._peers.values():
            peer.close()
