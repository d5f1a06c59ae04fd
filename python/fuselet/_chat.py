"""Chat templates, with the names that their authors had in transformers."""

import functools
import json
import time
from collections.abc import Mapping
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from fuselet import _core


class GenerationTag(Extension):
    """{% generation %} marks the assistant's text for training, and changes none of it."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def to_json(value: object, ensure_ascii: bool = False, **layout: Any) -> str:
    """Jinja's own filter sorts the keys and escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


@functools.lru_cache(maxsize=16)
def compiled(source: str) -> jinja2.Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, "jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = to_json
    return sandbox.from_string(source, {"raise_exception": refuse, "strftime_now": time.strftime})


def render(tokenizer: _core.Tokenizer, variables: Mapping[str, object]) -> str:
    if not tokenizer.chat_template:
        raise _core.Error("this model has no chat template; generate takes a plain prompt")
    defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
    try:
        template = compiled(tokenizer.chat_template)
        return template.render({**defaults, **tokenizer.named_tokens, **variables})
    except Exception as error:  # a template can raise whatever Python's operators do
        raise _core.Error(f"the chat template: {error}") from error
