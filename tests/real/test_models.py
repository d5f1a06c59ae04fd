"""Whole published models, by their Hub names, against transformers."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors import safe_open

DECODERS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base"]
TEXT = (
    "The harbour froze early that year, and the 14 boats still at anchor were walked ashore.\n"
    "def area(r):\n    return 3.14159 * r ** 2  # Fläche\n"
)


@pytest.mark.parametrize("name", DECODERS + ENCODERS)
def test_outputs_match_transformers(name, fetch_model, run_model):
    folder = fetch_model(name)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    ids = tokenizer(TEXT)["input_ids"]
    auto = transformers.AutoModelForCausalLM if name in DECODERS else transformers.AutoModel
    with torch.no_grad():
        model = auto.from_pretrained(folder, dtype=torch.float64, attn_implementation="eager")
        expected = model(torch.tensor([ids]))[0][0].numpy()

    output = "logits" if name in DECODERS else "hidden"
    actual = run_model(name, ids, output)
    assert np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 1e-4
    if name in DECODERS:
        np.testing.assert_array_equal(run_model(name, ids, output, "--step", "1"), actual)


def peak_bytes(*command):
    # A child's peak starts from its parent's, so the parent must be a small process.
    script = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, usage = os.wait4(child, 0); print(status, usage.ru_maxrss)"
    )
    report = subprocess.check_output([sys.executable, "-S", "-c", script, *command], text=True)
    status, kibibytes = report.split()[-2:]
    assert status == "0"
    return int(kibibytes) * 1024


@pytest.mark.parametrize("name", DECODERS + ENCODERS)
def test_peak_memory_is_under_the_weights_plus_15_percent(name, fetch_model, binary):
    with safe_open(fetch_model(name) / "model.safetensors", "pt") as file:
        unused = (".attn.bias", "position_ids")
        names = [key for key in list(file.keys()) if not key.endswith(unused)]
        weight_bytes = sum(file.get_tensor(key).nbytes for key in names)
    assert peak_bytes(binary, "run", name, "--tokens", "1") < 1.15 * weight_bytes
