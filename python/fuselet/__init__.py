"""Transformer inference on CPUs. `load` reads a block or a model, and `ops` has single operators."""

from fuselet import ops
from fuselet._core import Error, Generation, Port, Tokenizer
from fuselet._core import version as __version__
from fuselet._model import Model, load, load_yaml
from fuselet._reports import Explanation, Profile
from fuselet._session import Session
from fuselet._stream import Stream

Error.__module__ = __name__

__all__ = [
    "Error",
    "Explanation",
    "Generation",
    "Model",
    "Port",
    "Profile",
    "Session",
    "Stream",
    "Tokenizer",
    "__version__",
    "load",
    "load_yaml",
    "ops",
]
