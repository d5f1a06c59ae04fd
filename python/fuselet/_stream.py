"""Generated text, as it comes."""

from collections.abc import Callable, Iterator

from fuselet import _core

GiveBack = Callable[[_core.Generator], None]


class Stream(Iterator[str]):
    """Pieces of text, in whole characters. Each is computed when it is asked for."""

    def __init__(self, generator: _core.Generator, give_back: GiveBack) -> None:
        # The pieces do not refer to the stream, so dropping it frees its generator at once.
        self._results: list[_core.Generation] = []
        self._pieces = pieces(generator, give_back, self._results)

    def __next__(self) -> str:
        return next(self._pieces)

    @property
    def result(self) -> _core.Generation | None:
        """The whole, once the stream has been read to its end."""
        return self._results[0] if self._results else None


def pieces(
    generator: _core.Generator, give_back: GiveBack, results: list[_core.Generation]
) -> Iterator[str]:
    try:
        while (text := generator.advance()) is not None:
            if text:
                yield text
        results += generator.finish()
    finally:
        give_back(generator)
