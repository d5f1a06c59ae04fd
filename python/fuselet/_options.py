"""The keyword options of the calls. Their defaults and their checks are those of C++."""

import os
from collections.abc import Mapping, Sequence
from typing import TypedDict, TypeVar

StrPath = str | os.PathLike[str]
Options = TypeVar("Options")


class LoadOptions(TypedDict, total=False):
    weights: StrPath | Mapping[str, object] | None
    params: Mapping[str, object] | None
    prefix: str
    family: StrPath | None
    quantize: str | None
    fuse: bool
    disabled_rules: Sequence[str]
    threads: int | None
    isa: str | None
    seed: int


class GenerateOptions(TypedDict, total=False):
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop_ids: Sequence[int] | None
    model_defaults: bool
    speculate: bool
    batch: int
    add_special_tokens: bool


class EmbedOptions(TypedDict, total=False):
    prompt: str | None
    prompt_name: str | None
    max_tokens: int | None


class Workload(TypedDict, total=False):
    batch: int
    depth: int
    decode: bool


def filled(options: Options, values: Mapping[str, object]) -> Options:
    """Sets the fields of a C++ struct. None keeps a default."""
    for name, value in values.items():
        if not hasattr(options, name):
            known = ", ".join(each for each in dir(options) if not each.startswith("_"))
            raise TypeError(f"there is no option '{name}'; try: {known}")
        try:
            if value is not None:
                setattr(options, name, value)
        except TypeError:
            raise TypeError(f"the option '{name}' cannot be {value!r}") from None
    return options
