"""Quantised models against their float forms."""

import json
import sys
from pathlib import Path

import corpus
import gguf
import numpy as np
import pytest
import torch
import transformers

sys.path.append(str(Path(__file__).parents[1] / "models" / "fixtures"))
from to_gguf import write_gguf

SHAPE = {"vocab_size": 90, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
GATED = SHAPE | {"intermediate_size": 96, "num_key_value_heads": 1, "pad_token_id": 0}


# These have a tied head, interleaved heads, or several projections in one tensor.
@pytest.mark.parametrize(
    ("family", "settings"),
    [("llama", GATED | {"tie_word_embeddings": True}), ("phi3", GATED), ("gpt2", SHAPE)],
)
@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q5_1"])
def test_a_quantised_file_is_the_model_of_its_values(family, settings, kind, run_model, tmp_path):
    kind = gguf.GGMLQuantizationType[kind]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, initializer_range=0.1, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    write_gguf(model, tmp_path / "model.gguf", kind)
    for name, values in model.named_parameters():
        if values.dim() == 2:
            rows = values.T if ".c_" in name else values
            blocks = gguf.quantize(rows.contiguous().numpy(), kind)
            rows.copy_(torch.from_numpy(gguf.dequantize(blocks, kind)))
    ids = list(range(3, 43))
    expected = model(torch.tensor([ids])).logits[0].numpy()

    actual = run_model(tmp_path / "model.gguf", ids, "logits")
    # What is left is the rounding of activations.
    assert np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 0.03
    stepped = run_model(tmp_path / "model.gguf", ids, "logits", "--step", "1")
    np.testing.assert_array_equal(stepped, actual)


@pytest.mark.parametrize(
    ("name", "mode", "most"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "q8", 0.007),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "q4", 0.35),
        ("openai-community/gpt2", "q8", 0.06),
    ],
)
def test_divergence_from_the_float_model(name, mode, most, fuselet, fetch_model, tmp_path):
    folder, text = fetch_model(name), tmp_path / "text"
    text.write_text(corpus.prose()[:4000], "utf-8")
    options = ["--quantize", mode, "--file", text, "--reference", folder, "--json"]
    divergence = json.loads(fuselet("perplexity", folder, *options))["kl_divergence"]
    assert 0 < divergence < most
