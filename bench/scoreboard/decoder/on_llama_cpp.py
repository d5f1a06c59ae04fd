"""A decoder on llama.cpp, with flash attention on and off."""

from functools import lru_cache
from itertools import product
from pathlib import Path

from scoreboard.accuracy import Array
from scoreboard.decoder.case import PREFILL_TOKENS, Case
from scoreboard.runtimes.llama import BATCH_TOKENS, Batch, Context, Model
from scoreboard.worker import Pass, Settings

_load = lru_cache(maxsize=2)(Model)


@lru_cache(maxsize=2)  # Filling the cache takes longer than a row, and two rows use the same one.
def _context(file: Path, threads: int, flash: bool, past: tuple[int, ...], batch: int) -> Context:
    context = Context(_load(file), threads, flash, len(past) + PREFILL_TOKENS, batch)
    step = BATCH_TOKENS // batch
    for first in range(0, len(past), step):
        context.decode(Batch(past[first : first + step], first, batch))
    return context


def _pass(case: Case, file: Path, threads: int, flash: bool) -> Pass:
    ids = case.ids().tolist()
    context = _context(file, threads, flash, tuple(ids[: case.depth]), case.batch)
    step = 1 if case.steps else case.tokens
    starts = range(case.depth, len(ids), step)
    batches = [Batch(ids[first : first + step], first, case.batch) for first in starts]

    def run() -> Array:
        context.rewind(case.depth)
        for batch in batches:
            logits = context.decode(batch)
        return logits

    return run


def settings(case: Case, threads: int) -> Settings:
    kinds = ["BF16", "F16"] if case.form == "stored" else [case.form]
    for kind, flash in product(kinds, (True, False)):
        name = f"{kind}, flash attention {'on' if flash else 'off'}"
        yield name, _pass(case, case.model.gguf(kind), threads, flash)
