"""A loaded block or model."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, TypeVar, Unpack, overload

from fuselet import _core
from fuselet._options import EmbedOptions, GenerateOptions, LoadOptions, StrPath, Workload, filled
from fuselet._recipe import Download, Recipe
from fuselet._reports import Explanation, Profile
from fuselet._session import Arrays, Floats, Lengths, Session, call
from fuselet._stream import Stream

Prompt = str | Sequence[int]
Messages = Sequence[Mapping[str, object]]
Worker = TypeVar("Worker")

log = logging.getLogger("fuselet")


def load(target: StrPath, **options: Unpack[LoadOptions]) -> "Model":
    """Loads a block file, a model folder or a GGUF file. A Hub name is downloaded."""
    return Model(Recipe.of(target, "", options))


def load_yaml(text: str, **options: Unpack[LoadOptions]) -> "Model":
    """Loads a block from the text of a block file."""
    return Model(Recipe.of(None, text, options))


class Model:
    """A fused graph with its packed weights. Threads may share it, and it pickles as its recipe."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        source = recipe.source()
        self._checksum = source.weights_checksum()
        self._model = source.load()
        # Those that no call is using. A call takes the latest, whose caches are the warmest.
        self._sessions: list[_core.Session] = []
        self._generators: list[_core.Generator] = []
        self._embedders: list[_core.Embedder] = []
        if self.has_random_weights:
            log.warning("fuselet: '%s' was given no weights, so it has random ones", self.name)

    def __reduce__(self) -> tuple[type["Model"], tuple[Recipe]]:
        if self._recipe.source().weights_checksum() != self._checksum:
            raise _core.Error("the arrays that this model was loaded from have changed since")
        return Model, (self._recipe,)

    def __repr__(self) -> str:
        weights = ", with random weights" if self.has_random_weights else ""
        return f"<fuselet.Model {self.name}: {self.inputs} -> {self.outputs}{weights}>"

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def inputs(self) -> list[_core.Port]:
        return self._model.inputs

    @property
    def outputs(self) -> list[_core.Port]:
        return self._model.outputs

    @property
    def has_random_weights(self) -> bool:
        return self._model.has_random_weights

    @property
    def is_causal(self) -> bool:
        """Whether a session can step it."""
        return self._model.is_causal

    @property
    def weight_bytes(self) -> int:
        return self._model.weight_bytes

    @property
    def context_length(self) -> int | None:
        """The most tokens that a sequence may have."""
        return self._model.context_length or None

    @cached_property
    def tokenizer(self) -> _core.Tokenizer:
        return self._tokenizer or _core.Tokenizer(self._model.path)  # which says why there is none

    @cached_property
    def _tokenizer(self) -> _core.Tokenizer | None:
        return _core.Tokenizer.find(self._model.path)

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
        """One pass. Inputs come by name, as keywords or in a mapping.

        `lengths` are those of a ragged batch's sequences. `out` names the only outputs to write,
        each with its array. With `last_only`, they hold the last token of each sequence alone.
        """
        session = take(self._sessions) or _core.Session(self._model, _core.SessionOptions())
        try:
            return call(session, False, inputs, named, lengths, out, last_only)
        finally:
            self._sessions.append(session)

    def session(self, *, threads: int | None = None, isa: str | None = None) -> Session:
        """A new session, by default with the threads and instruction set given to `load`."""
        options = filled(_core.SessionOptions(), {"threads": threads, "isa": isa})
        return Session(_core.Session(self._model, options))

    def explain(self, tokens: int = 128, **workload: Unpack[Workload]) -> Explanation:
        """What was fused, what was not and why, and the memory that so many tokens need."""
        options = filled(_core.Workload(), {"tokens": tokens, **workload})
        text, data, dot = self._recipe.source().explain(options)
        return Explanation(text, json.loads(data), dot)

    def profile(
        self,
        tokens: int | Iterable[int] = 128,
        *,
        ablate: bool = False,
        seconds: float | None = None,
        **workload: Unpack[Workload],
    ) -> Profile:
        """Times it fused and unfused. Several token counts make a sweep."""
        counts = tokens if isinstance(tokens, Iterable) else [tokens]
        sweep = [filled(_core.Workload(), {"tokens": count, **workload}) for count in counts]
        target = self._recipe.target
        title = target.title if isinstance(target, Download) else None
        text, data, page, trace = self._recipe.source().profile(sweep, ablate, seconds, title)
        return Profile(text, json.loads(data), page, trace)

    @overload
    def generate(self, prompt: str, **options: Unpack[GenerateOptions]) -> str: ...
    @overload
    def generate(self, prompt: list[str], **options: Unpack[GenerateOptions]) -> list[str]: ...
    @overload
    def generate(self, prompt: list[int], **options: Unpack[GenerateOptions]) -> list[int]: ...
    @overload
    def generate(
        self, prompt: list[list[int]], **options: Unpack[GenerateOptions]
    ) -> list[list[int]]: ...
    def generate(self, prompt: Any, **options: Unpack[GenerateOptions]) -> Any:
        """The continuation alone: text for text, ids for ids, and a list of them for a list."""
        prompt = plain(prompt)
        alone = isinstance(prompt, str) or (prompt and isinstance(prompt[0], Integral))
        prompts = [prompt] if alone else prompt
        results = [
            result.text if isinstance(each, str) else result.ids
            for each, result in zip(prompts, self.complete(prompts, **options), strict=True)
        ]
        return results[0] if alone else results

    def complete(
        self, prompts: Iterable[Prompt], **options: Unpack[GenerateOptions]
    ) -> list[_core.Generation]:
        """As `generate` for a batch, with each text's ids, counts and reason for ending."""
        generator = self._begin(prompts, options)
        try:
            return generator.finish()
        finally:
            self._generators.append(generator)

    def stream(self, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Stream:
        """The continuation's text, piece by piece."""
        _ = self.tokenizer  # without one there would be no text
        return Stream(self._begin([prompt], options), self._generators.append)

    def _begin(self, prompts: Iterable[Prompt], options: GenerateOptions) -> _core.Generator:
        if isinstance(prompts, str):
            raise TypeError("a list of prompts is needed, not a str")
        request = filled(_core.GenerateOptions(), options)
        generator = take(self._generators) or _core.Generator(self._model, self._tokenizer)
        generator.begin([plain(prompt) for prompt in prompts], request)
        return generator

    def chat_prompt(self, messages: Messages, **variables: object) -> str:
        """Renders the model's chat template, with variables such as `tools`."""
        from fuselet._chat import render  # Jinja is slow to import

        if isinstance(messages, str) or not all(isinstance(each, Mapping) for each in messages):
            raise TypeError("messages are a list such as [{'role': 'user', 'content': 'Hello'}]")
        return render(self.tokenizer, {"messages": messages, **variables})

    def chat(
        self,
        messages: Messages,
        variables: Mapping[str, object] | None = None,
        **options: Unpack[GenerateOptions],
    ) -> str:
        """The assistant's next turn."""
        return "".join(self.stream_chat(messages, variables, **options))

    def stream_chat(
        self,
        messages: Messages,
        variables: Mapping[str, object] | None = None,
        **options: Unpack[GenerateOptions],
    ) -> Stream:
        """The same, piece by piece."""
        options.setdefault("add_special_tokens", False)  # the template writes its own
        return self.stream(self.chat_prompt(messages, **(variables or {})), **options)

    def embed(self, texts: str | Iterable[str], **options: Unpack[EmbedOptions]) -> Floats:
        """One row for each text, or one vector for a single text."""
        listed = [texts] if isinstance(texts, str) else list(texts)
        request = filled(_core.EmbedOptions(), options)
        embedder = take(self._embedders) or _core.Embedder(self._model)
        try:
            vectors, cut, limit = embedder.embed(listed, request)
        finally:
            self._embedders.append(embedder)
        if cut and not request.max_tokens:
            log.warning("fuselet: %d of %d texts were cut to %d tokens", cut, len(vectors), limit)
        return vectors.reshape(-1) if isinstance(texts, str) else vectors


def take(idle: list[Worker]) -> Worker | None:
    """Another thread may empty the list between a test and a pop."""
    try:
        return idle.pop()
    except IndexError:
        return None


def plain(prompt: Any) -> Any:
    """Text as it is, and any array or sequence as a list."""
    if isinstance(prompt, bytes | bytearray):
        raise TypeError("a prompt is a str or a list of ids, not bytes")
    if isinstance(prompt, str):
        return prompt
    return prompt.tolist() if hasattr(prompt, "tolist") else list(prompt)
