"""The first layer of three published models, against transformers in float64."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

TOLERANCE = 1e-5
PADDING_TOKENS = 7

# Over 128 tokens for each tokenizer, so that attention crosses a block of keys.
TEXT = (
    "The ferry left at 6:40, ten minutes late, with a tractor, two bicycles and eleven crates of "
    "plums on its deck. Marta counted the crates twice. Fog lay so thick on the river that the "
    "pilot steered by the church bell on the far bank, which rang every quarter of an hour and "
    'was usually wrong. "Will we make the market?" she asked. He shrugged, poured some coffee, '
    "and said that the market had never yet begun without the plums. Halfway across, the engine "
    "coughed and stopped; a heron looked at them from a buoy. Then the current turned the bow "
    "gently downstream, the sun came through, and everyone aboard could see that they had been "
    "heading for the wrong village all along."
)

MODES = {"fused": [], "unfused": ["--no-fuse"], "stepped": ["--step", "1"]}


@dataclass
class Layer:
    block: str
    weights: Path
    prefix: str
    inputs: dict[str, np.ndarray]
    expected: np.ndarray


def load(folder):
    # The eager attention of some families rounds its softmax to float32; SDPA does not.
    model = AutoModel.from_pretrained(folder, dtype=torch.float64, attn_implementation="sdpa")
    return model.eval(), AutoTokenizer.from_pretrained(folder)


def trace(model, layer, tokens):
    """Returns the input of `layer`, rounded to float32, and its float64 output for that input."""
    seen = {}

    def round_input(_module, arguments):
        seen["x"] = arguments[0].float()
        return (seen["x"].double(), *arguments[1:])

    def keep_output(_module, _arguments, output):
        seen["y"] = output[0] if isinstance(output, tuple) else output

    layer.register_forward_pre_hook(round_input)
    layer.register_forward_hook(keep_output)
    with torch.inference_mode():
        model(**tokens)
    return seen["x"][0].numpy(), seen["y"][0].numpy()


def widen_llama(model):
    """Replaces the norms and RoPE angles, which transformers keeps in float32 for any dtype."""
    config, layer = model.config, model.layers[0]
    for name in ("input_layernorm", "post_attention_layernorm"):
        norm = torch.nn.RMSNorm(config.hidden_size, config.rms_norm_eps)
        norm.weight = getattr(layer, name).weight
        setattr(layer, name, norm)

    def cos_and_sin(_x, position_ids):
        exponents = torch.arange(0, config.head_dim, 2, dtype=torch.float64) / config.head_dim
        frequencies = config.rope_parameters["rope_theta"] ** -exponents
        angles = position_ids[..., None] * frequencies.repeat(2)
        return angles.cos(), angles.sin()

    model.rotary_emb.forward = cos_and_sin


@pytest.fixture(scope="module")
def llama(fetch_model):
    folder = fetch_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    model, tokenizer = load(folder)
    widen_llama(model)
    x, y = trace(model, model.layers[0], tokenizer(TEXT, return_tensors="pt"))
    return Layer("llama_layer.yaml", folder / "model.safetensors", "model.layers.0.", {"x": x}, y)


@pytest.fixture(scope="module")
def gpt2(fetch_model):
    folder = fetch_model("openai-community/gpt2")
    model, tokenizer = load(folder)
    x, y = trace(model, model.h[0], tokenizer(TEXT, return_tensors="pt"))
    return Layer("gpt2_block.yaml", folder / "model.safetensors", "h.0.", {"x": x}, y)


@pytest.fixture(scope="module")
def bert(fetch_model):
    folder = fetch_model("sentence-transformers/all-MiniLM-L6-v2")
    model, tokenizer = load(folder)
    length = len(tokenizer(TEXT).input_ids) + PADDING_TOKENS  # So that `keep` hides something.
    tokens = tokenizer(TEXT, padding="max_length", max_length=length, return_tensors="pt")
    x, y = trace(model, model.encoder.layer[0], tokens)
    inputs = {"x": x, "keep": tokens.attention_mask[0, :, None].float().numpy()}
    return Layer("bert_block.yaml", folder / "model.safetensors", "encoder.layer.0.", inputs, y)


def relative_error(output, reference):
    return np.linalg.norm(output - reference) / np.linalg.norm(reference)


@pytest.mark.parametrize(
    ("family", "mode"),
    [
        *((decoder, mode) for decoder in ("llama", "gpt2") for mode in MODES),
        # An encoder is not causal, so it cannot step.
        ("bert", "fused"),
        ("bert", "unfused"),
    ],
)
def test_first_layer_matches_transformers(family, mode, request, run_example, capsys):
    layer = request.getfixturevalue(family)
    weights = ["--weights", layer.weights, "--prefix", layer.prefix]
    y = run_example(layer.block, layer.inputs, *weights, *MODES[mode])
    assert (y.shape, y.dtype) == (layer.expected.shape, np.float32)

    # The residual carries x into y, where it could hide an error in what the layer adds.
    x = layer.inputs["x"].astype(np.float64)
    error = relative_error(y, layer.expected)
    update_error = relative_error(y - x, layer.expected - x)
    with capsys.disabled():
        print(f"\n{family}, {mode}: error {error:.1e} in y, {update_error:.1e} in y - x ", end="")
    assert error <= TOLERANCE
    assert update_error <= TOLERANCE
