"""llama.cpp's C interface, through the bindings that come with its source."""

import ctypes
import importlib
import os
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scoreboard.accuracy import Array
from scoreboard.errors import ScoreboardError
from scoreboard.runtimes import llama_build

os.environ["LLAMA_CPP_LIB_PATH"] = str(llama_build.libraries())
sys.path.insert(0, str(llama_build.package()))
api: Any = importlib.import_module("llama_cpp")

BATCH_TOKENS = 512
ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR


def _log_errors(level: int, text: bytes, _user: object) -> None:
    if level == ERROR_LEVEL:
        sys.stderr.write(text.decode(errors="replace"))


_logger = api.llama_log_callback(_log_errors)
api.llama_log_set(_logger, None)
api.llama_backend_init()


def vector_extensions() -> list[str]:
    """What the build uses. One with no wide vectors is many times slower, and no fair peer."""
    info = api.llama_print_system_info().decode()
    facts = [fact.strip() for fact in info.partition(":")[2].split("|")]
    used = [fact.removesuffix(" = 1") for fact in facts if fact.endswith(" = 1")]
    if not {"AVX2", "NEON"} & set(used):
        raise ScoreboardError(f"llama.cpp was built with neither AVX2 nor NEON: {info}")
    return used


def quantize(source: Path, result: Path, kind: str) -> None:
    params = api.llama_model_quantize_default_params()
    params.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if api.llama_model_quantize(bytes(source), bytes(result), ctypes.byref(params)) != 0:
        raise ScoreboardError(f"llama.cpp could not quantise {source} to {kind}")


class Model:
    def __init__(self, path: Path, mapped: bool = False) -> None:
        """Weights that are not `mapped` lie in the heap, where they can get huge pages."""
        vector_extensions()
        params = api.llama_model_default_params()
        params.load_mode = api.LLAMA_LOAD_MODE_MMAP if mapped else api.LLAMA_LOAD_MODE_NONE
        self.handle = api.llama_model_load_from_file(bytes(path), params)
        if not self.handle:
            raise ScoreboardError(f"llama.cpp could not load {path}")
        weakref.finalize(self, api.llama_model_free, self.handle)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self.handle))


class Batch:
    """The same tokens for each of several sequences, from position `first` on."""

    def __init__(
        self, ids: Sequence[int], first: int = 0, sequences: int = 1, all_logits: bool = False
    ) -> None:
        batch = self.handle = api.llama_batch_init(len(ids) * sequences, 0, 1)
        weakref.finalize(self, api.llama_batch_free, batch)
        self.outputs = sequences * (len(ids) if all_logits else 1)
        batch.n_tokens = len(ids) * sequences
        for row in range(batch.n_tokens):
            sequence, index = divmod(row, len(ids))
            batch.token[row] = ids[index]
            batch.pos[row] = first + index
            batch.n_seq_id[row] = 1
            batch.seq_id[row][0] = sequence
            batch.logits[row] = all_logits or index == len(ids) - 1


class Context:
    def __init__(
        self, model: Model, threads: int, flash_attention: bool, length: int, sequences: int = 1
    ) -> None:
        params = api.llama_context_default_params()
        params.n_ctx = length * sequences
        params.n_seq_max = sequences
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = int(flash_attention)
        self._model = model
        self._handle = api.llama_init_from_model(model.handle, params)
        if not self._handle:
            raise ScoreboardError("llama.cpp could not make a context")
        weakref.finalize(self, api.llama_free, self._handle)

    def rewind(self, position: int) -> None:
        api.llama_memory_seq_rm(api.llama_get_memory(self._handle), -1, position, -1)

    def decode(self, batch: Batch) -> Array:
        """Returns a view of the logits, which the next call overwrites."""
        if (status := api.llama_decode(self._handle, batch.handle)) != 0:
            raise ScoreboardError(f"llama_decode returned {status}")
        logits = api.llama_get_logits(self._handle)
        return np.ctypeslib.as_array(logits, (batch.outputs, self._model.vocabulary))
