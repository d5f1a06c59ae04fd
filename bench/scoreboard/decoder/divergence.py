"""How far llama.cpp's quantised predictions are from those of transformers in float32."""

import math
from typing import Any

from scoreboard.accuracy import Array
from scoreboard.cache import cached_json
from scoreboard.models import reference
from scoreboard.models.files import Model
from scoreboard.models.text import prose
from scoreboard.runtimes import llama_build

KINDS = ("Q8_0", "Q4_0", "Q4_K_M")

# As in `fuselet perplexity`: each window runs alone, and all but its first token are scored.
WINDOW = 512
WINDOWS = 40


def text(model: Model) -> str:
    return reference.first_tokens(model, prose(10 * WINDOW * WINDOWS), WINDOW * WINDOWS)


def _measure(model: Model, windows: Array, threads: int) -> dict[str, Any]:
    import torch

    from scoreboard.runtimes import llama

    torch.set_num_threads(threads)
    exact = reference.load(model, "AutoModelForCausalLM", "float32")
    # Flash attention is off, because it sums in 16 bits and would lower the bar.
    files = {kind: llama.Model(model.gguf(kind)) for kind in KINDS}
    contexts = {kind: llama.Context(file, threads, False, WINDOW) for kind, file in files.items()}
    surprise, divergences = 0.0, dict.fromkeys(KINDS, 0.0)
    for window in windows:
        expected = exact(window[None, :-1])[0].log_softmax(-1)
        odds = expected.exp()
        surprise -= float(expected[range(WINDOW - 1), window[1:].tolist()].sum())
        batch = llama.Batch(window[:-1].tolist(), all_logits=True)
        for kind, context in contexts.items():
            context.rewind(0)
            actual = torch.from_numpy(context.decode(batch)).log_softmax(-1)
            divergences[kind] -= float(actual.sub_(expected).mul_(odds).sum())
    count = windows[:, 1:].size
    return {
        "tokens": count,
        "reference_perplexity": math.exp(surprise / count),
        "kl_divergence": {kind: total / count for kind, total in divergences.items()},
    }


def of_llama_cpp(model: Model, threads: int) -> Any:
    windows = reference.tokenize(model, text(model)).reshape(WINDOWS, WINDOW)
    key = f"{llama_build.VERSION}-{reference.digest(windows.tobytes())}"
    name = f"references/{model.stem}-divergence-{key}.json"
    return cached_json(name, lambda: _measure(model, windows, threads))
