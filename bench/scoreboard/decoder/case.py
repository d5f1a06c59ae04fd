"""A pass of a decoder over one form of its weights."""

from dataclasses import dataclass

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.layer.case import Case as LayerCase
from scoreboard.limits import Limits
from scoreboard.models.files import Decoder, Llama
from scoreboard.models.reference import tokenize
from scoreboard.models.text import prose

PREFILL_TOKENS = 512


@dataclass(frozen=True)
class Case:
    model: Decoder
    form: str  # As Model.target takes it.
    steps: int = 0  # Tokens decoded one at a time; 0 is a prefill.
    batch: int = 1
    depth: int = 0
    prompt: int = PREFILL_TOKENS
    avx2: bool = False  # Both sides are kept to it.

    @property
    def name(self) -> str:
        phase = "decode" if self.steps else "prefill"
        batch = f"-batch-{self.batch}" if self.batch > 1 else ""
        depth = f"-at-{self.depth}" if self.depth else ""
        length = f"-of-{self.prompt}" if self.prompt != PREFILL_TOKENS else ""
        return f"{self.model.name}/{self.form}/{phase}{length}{batch}{depth}"

    @property
    def tokens(self) -> int:
        """Of each sequence."""
        return self.steps or self.prompt

    @property
    def is_checked(self) -> bool:
        """Whether the last token's logits are compared with those of transformers."""
        return self.model.hub_name is not None and not self.steps and not self.depth

    def tokens_per_second(self, ms: float) -> float:
        return self.tokens * self.batch / ms * 1e3

    def ids(self) -> Array:
        """Of a sequence, from its start to the end of the pass."""
        count = self.depth + self.tokens
        if self.is_checked:
            return tokenize(self.model, prose(10 * count))[:count]
        return np.random.default_rng(0).integers(self.model.vocabulary, size=count, dtype=np.int32)

    def most_tokens_per_second(self, limits: Limits) -> float:
        """For one sequence from its start: bandwidth bounds decode, and float32 sums prefill."""
        model = self.model
        if self.steps:
            return 1e3 / limits.least_ms(0, model.weight_bytes(self.form))
        assert isinstance(model, Llama)
        layer_ms = LayerCase(model.shape, self.tokens, bf16=True).least_ms(limits)
        return self.tokens_per_second(model.layers * layer_ms)
