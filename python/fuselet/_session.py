"""Running a model, with or without its KV cache."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from fuselet import _core

if TYPE_CHECKING:  # NumPy takes longer to import than all the rest, and generating needs none of it
    import numpy as np

Floats: TypeAlias = "np.typing.NDArray[np.float32]"
Arrays = Mapping[str, Any]
Lengths = Sequence[int] | Mapping[str, Sequence[int]]


def call(
    session: _core.Session,
    stepping: bool,
    inputs: Arrays | None,
    named: dict[str, object],
    lengths: Lengths | None,
    out: Arrays | None,
    last_only: bool,
) -> dict[str, Floats]:
    if inputs is not None:
        if not hasattr(inputs, "keys"):
            raise TypeError("give each input by its name, as in run(x=array)")
        named = dict(**inputs, **named)
    if lengths is None:
        each: Mapping[str, Sequence[int]] = {}
    else:
        each = lengths if isinstance(lengths, Mapping) else dict.fromkeys(named, lengths)
    return session.call(stepping, named, each, None if out is None else dict(out), last_only)


class Session:
    """Threads, working memory and KV caches for one caller at a time. `Model.session` makes one."""

    def __init__(self, session: _core.Session) -> None:
        self._session = session

    def run(
        self,
        inputs: Arrays | None = None,
        /,
        *,
        lengths: Lengths | None = None,
        out: Arrays | None = None,
        last_only: bool = False,
        **named: object,
    ) -> dict[str, Floats]:
        """As `Model.run`. It neither reads nor changes the KV cache."""
        return call(self._session, False, inputs, named, lengths, out, last_only)

    def step(
        self,
        inputs: Arrays | None = None,
        /,
        *,
        lengths: Lengths | None = None,
        out: Arrays | None = None,
        last_only: bool = False,
        **named: object,
    ) -> dict[str, Floats]:
        """Goes on from the earlier steps of a causal model. A step that fails adds nothing."""
        return call(self._session, True, inputs, named, lengths, out, last_only)

    def reset(self) -> None:
        """Forgets every step."""
        self._session.reset()

    def position(self, sequence: int = 0) -> int:
        """How many tokens the steps so far have brought."""
        return self._session.position(sequence)

    def rewind(self, position: int, sequence: int = 0) -> int:
        """Forgets the tokens from `position` on, and returns where the next step will start.

        That is 0 if a sliding window has already dropped keys that it would need.
        """
        return self._session.rewind(position, sequence)

    @property
    def threads(self) -> int:
        return self._session.threads

    @property
    def isa(self) -> str:
        return self._session.isa

    @property
    def workspace_bytes(self) -> int:
        return self._session.workspace_bytes

    @property
    def cache_bytes(self) -> int:
        return self._session.cache_bytes
