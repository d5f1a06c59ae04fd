"""A batch of token ids for MiniLM."""

from dataclasses import dataclass

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.models.files import MINILM
from scoreboard.models.reference import tokenize
from scoreboard.models.text import paragraphs

HIDDEN = 384
HEADS = 12


@dataclass(frozen=True)
class Case:
    form: str  # As Model.target takes it.
    batch: int
    tokens: int

    @property
    def name(self) -> str:
        return f"{MINILM.name}/{self.form}/{self.batch}x{self.tokens}"

    def ids(self) -> Array:
        """Real text, on which quantisation errs as it would in use. Each row is full."""
        texts = [" ".join(paragraphs()[8 * row :][:8]) for row in range(self.batch)]
        rows = [tokenize(MINILM, text) for text in texts]
        return np.stack([np.append(row[: self.tokens - 1], row[-1]) for row in rows])
