"""generate, embed and perplexity against transformers and sentence-transformers."""

import json
import subprocess

import corpus
import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoModelForCausalLM, AutoTokenizer

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ROBERTA = "FacebookAI/roberta-base"

# PyTorch's threads spin, which is very slow when something else wants the cores.
torch.set_num_threads(1)


def load_decoder(folder):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model.eval(), AutoTokenizer.from_pretrained(folder)


# The last one ends its text early.
@pytest.mark.parametrize(
    ("name", "penalty", "count"), [(SMOLLM, 1.0, 64), (GPT2, 1.0, 64), (DISTILGPT2, 1.3, 49)]
)
def test_64_greedy_tokens(fuselet, fetch_model, name, penalty, count):
    model, tokenizer = load_decoder(fetch_model(name))
    prompt = "Once upon a time, in a café by the sea, there lived"
    given = tokenizer(prompt, return_tensors="pt")
    whole = model.generate(**given, max_new_tokens=64, do_sample=False, repetition_penalty=penalty)
    ids = whole[0, given.input_ids.shape[1] :].tolist()
    assert len(ids) == count

    command = ["generate", name, "--prompt", prompt, "--max-tokens", 64]
    command += ["--repetition-penalty", penalty]
    assert json.loads(fuselet(*command, "--json", "--no-speculation"))["ids"] == ids
    assert fuselet(*command) == tokenizer.decode(
        ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )


def test_the_example_program(fuselet, fetch_model, binary):
    folder = fetch_model(GPT2)
    printed = subprocess.check_output([binary.parent / "examples" / "generate", folder, "Once"])
    assert printed.decode() == fuselet("generate", folder, "--prompt", "Once", "--max-tokens", 32)


def test_speculation_changes_no_token_and_a_chat_stops(fuselet, fetch_model):
    fetch_model(SMOLLM)
    text = (
        "The ferry leaves the north pier at seven, calls at both islands before noon, and "
        "returns by way of the lighthouse when the tide allows. Bicycles travel free on weekdays."
    )
    prompt = (
        f"<|im_start|>user\nRepeat this text exactly:\n{text}<|im_end|>\n"
        "<|im_start|>assistant\nThe ferry leaves"
    )
    command = ["generate", SMOLLM, "--prompt", prompt, "--json"]
    plain = json.loads(fuselet(*command, "--no-speculation"))
    guessed = json.loads(fuselet(*command))
    assert guessed["ids"] == plain["ids"]
    assert guessed["accepted_tokens"] > len(plain["ids"]) / 2
    assert plain["guessed_tokens"] == 0
    assert (plain["finish"], plain["ids"][-1]) == ("stop_token", 2)
    assert "<|im_end|>" not in plain["text"]


@pytest.fixture
def check_embeddings(fuselet, tmp_path):
    def run(folder, reference, lines, *options, **settings):
        (tmp_path / "lines").write_text("\n".join(lines) + "\n", "utf-8")
        files = ["--file", tmp_path / "lines", "--output", tmp_path / "out.npy"]
        report = json.loads(fuselet("embed", folder, *files, "--json", *options))
        ours, theirs = np.load(tmp_path / "out.npy"), reference.encode(lines, **settings)
        assert ours.shape == theirs.shape
        assert max(np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)) < 1e-4
        return report

    return run


@pytest.mark.parametrize(("name", "count", "limit"), [(MINILM, 120, 256), (ROBERTA, 6, 512)])
def test_embeddings(check_embeddings, fetch_model, name, count, limit):
    folder = fetch_model(name)
    reference = SentenceTransformer(str(folder), device="cpu")
    lines = [*corpus.sentences()[:count], "", " Déjà vu, 東京 ", " ".join(corpus.sentences()[:60])]
    report = check_embeddings(folder, reference, lines, batch_size=4)
    assert (report["cut_lines"], report["max_tokens"]) == (1, limit)


def test_every_pooling_with_dense_layers_and_prompts(check_embeddings, fetch_model, tmp_path):
    torch.manual_seed(0)
    modes = ("lasttoken", "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean")
    stack = [
        modules.Transformer(str(fetch_model(MINILM)), max_seq_length=24),
        modules.Pooling(384, modes, include_prompt=False),
        modules.Dense(384 * len(modes), 48),
        modules.Normalize(),
        modules.Dense(48, 20, bias=False, activation_function=torch.nn.Identity()),
    ]
    prompts = {"query": "a question: ", "document": "an answer to it: "}
    reference = SentenceTransformer(
        modules=stack, device="cpu", prompts=prompts, default_prompt_name="document"
    )
    folder = tmp_path / "model"
    reference.save(str(folder), create_model_card=False)
    lines = corpus.sentences()[:8]
    assert check_embeddings(folder, reference, lines)["max_tokens"] == 24
    check_embeddings(folder, reference, lines, "--prompt-name", "query", prompt_name="query")


def test_perplexity_and_divergence(fuselet, fetch_model, tmp_path):
    folders = fetch_model(DISTILGPT2), fetch_model(GPT2)
    text = corpus.prose()[:1500]
    (tmp_path / "text").write_text(text, "utf-8")
    logs = []
    for folder in folders:
        model, tokenizer = load_decoder(folder)
        windows = torch.tensor(tokenizer(text).input_ids).split(150)
        with torch.no_grad():
            rows = [model(window[None]).logits[0, 9:-1] for window in windows]
        logs.append(torch.cat(rows).double().log_softmax(1))
    ours, theirs = logs
    targets = torch.cat([window[10:] for window in windows])[:, None]

    options = ["--file", tmp_path / "text", "--context", 150, "--skip", 10, "--json"]
    result = json.loads(fuselet("perplexity", folders[0], "--reference", folders[1], *options))
    expected = {
        "tokens": len(targets),
        "perplexity": (-ours.gather(1, targets).mean()).exp(),
        "reference_perplexity": (-theirs.gather(1, targets).mean()).exp(),
        "kl_divergence": (theirs.exp() * (theirs - ours)).sum(1).mean(),
        "top1_agreement": (ours.argmax(1) == theirs.argmax(1)).double().mean(),
    }
    for key, value in expected.items():
        assert result[key] == pytest.approx(float(value), rel=1e-4), key
