"""Generation, chat and embeddings, against transformers."""

import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from manual import CHECKOUT

import fuselet

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
QUESTION = [{"role": "user", "content": "Name a <b>colour</b> & {{ 1 + 1 }} Früchte."}]
DIALOGUE = [
    {"role": "system", "content": " Be brief.\n"},
    *QUESTION,
    {"role": "assistant", "content": "Red."},
    {"role": "user", "content": "Another?"},
]
TOOLS = [{"type": "function", "function": {"name": "zäh<", "description": "'x'", "parameters": {}}}]
# What published templates use beyond plain Jinja.
TEMPLATE = """{{ bos_token }}{{ strftime_now("%%") }}{{ documents is none }} {{ mood }}
{% if tools %}
    {{ tools | tojson }} {{ tools[0] | tojson(indent=2) }}
{% endif %}
{% set state = namespace(turns=0) %}
{% for message in messages %}
    {% if message.role == "system" %}{% continue %}{% endif %}
    {% if message.role == "other" %}{{ raise_exception("no such role") }}{% endif %}
    {% generation %}{{ message.content.strip() + eos_token }}{% endgeneration %}
    {% set state.turns = state.turns + 1 %}
{% endfor %}
{% if add_generation_prompt %}{{ state.turns }}>{% endif %}
"""


@pytest.fixture
def with_template(decoder, tmp_path):
    """A tiny model with the decoder's tokenizer, in the folder `tmp_path`."""
    shutil.copytree(CHECKOUT / "tests/models/fixtures/llama", tmp_path, dirs_exist_ok=True)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(huggingface_hub.hf_hub_download(DECODER, name), tmp_path)

    def load(template):
        (tmp_path / "chat_template.jinja").write_text(template)
        return fuselet.load(tmp_path)

    return load


def test_chat_is_that_of_transformers(decoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(DECODER)
    for messages in (DIALOGUE, QUESTION):
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        assert decoder.chat_prompt(messages) == prompt
    inputs = tokenizer.apply_chat_template(
        QUESTION, add_generation_prompt=True, return_tensors="pt"
    )
    module = transformers.AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)
    length = inputs["input_ids"].shape[1]
    expected = module.generate(**inputs, max_new_tokens=8, do_sample=False)[0, length:]
    stream = decoder.stream_chat(QUESTION, max_tokens=8)
    text = "".join(stream)
    assert text == tokenizer.decode(expected, skip_special_tokens=True)
    assert (stream.result.prompt_tokens, stream.result.ids) == (length, expected.tolist())
    assert decoder.chat(QUESTION, max_tokens=8) == text


def test_templates_have_what_transformers_gives_them(with_template, tmp_path):
    model = with_template(TEMPLATE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for variables in ({}, {"tools": TOOLS, "mood": "calm"}, {"add_generation_prompt": False}):
        theirs = {"add_generation_prompt": True, "tokenize": False, **variables}
        expected = tokenizer.apply_chat_template(DIALOGUE, **theirs)
        assert model.chat_prompt(DIALOGUE, **variables) == expected
    with pytest.raises(fuselet.Error, match="no such role"):
        model.chat_prompt([{"role": "other"}])


@pytest.mark.parametrize(
    "template", ["{{ raise_exception.__globals__.keys() }}", "{{ messages.clear() }}"]
)
def test_a_template_stays_in_its_sandbox(template, with_template):
    with pytest.raises(fuselet.Error, match="unsafe"):
        with_template(template).chat_prompt(list(QUESTION))


def test_every_way_to_generate_gives_the_same(decoder):
    prompts = ["Once upon a time", "日本語の"]
    texts = [decoder.generate(prompt, max_tokens=6) for prompt in prompts]
    assert all(texts)
    assert decoder.generate(prompts, max_tokens=6) == texts
    assert decoder.generate([]) == []
    ids = decoder.generate(np.array(decoder.tokenizer.encode(prompts[0])), max_tokens=6)
    assert decoder.tokenizer.decode(ids) == texts[0]

    streams = [decoder.stream(prompt, max_tokens=6) for prompt in prompts]
    firsts = [next(stream) for stream in streams]
    assert decoder.generate(prompts[0], max_tokens=6) == texts[0]  # while both are under way
    assert [first + "".join(rest) for first, rest in zip(firsts, streams, strict=True)] == texts
    assert streams[0].result.finish == "max_tokens"


def test_a_seed_repeats_and_the_cache_is_reused(decoder):
    (first,) = decoder.complete(["A list of words:"], max_tokens=6, temperature=2)
    (again,) = decoder.complete(["A list of words:"], max_tokens=6, temperature=2, seed=first.seed)
    assert again.ids == first.ids
    assert again.reused_tokens == again.prompt_tokens - 1


def test_embeddings_are_those_of_transformers(encoder, caplog):
    texts = ["a sentence", "", "Noch ein längerer Satz."]
    inputs = transformers.AutoTokenizer.from_pretrained(ENCODER)(
        texts, padding=True, return_tensors="pt"
    )
    hidden = transformers.AutoModel.from_pretrained(ENCODER)(**inputs)[0].detach()
    expected = torch.nn.functional.normalize((hidden * inputs["attention_mask"][..., None]).sum(1))
    vectors = encoder.embed(texts)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    np.testing.assert_array_equal(encoder.embed(np.array(texts)), vectors)
    np.testing.assert_array_equal(encoder.embed(texts[0]), vectors[0])
    assert encoder.embed([]).shape == (0, 384)
    assert "cut" not in caplog.text
    encoder.embed(["word " * 300, "short"])
    assert "1 of 2 texts were cut to 256 tokens" in caplog.text


def test_bad_calls_name_the_cause(decoder, encoder, layer):
    for kind, message, call in [
        (TypeError, "no option 'max_new_tokens'", lambda: decoder.generate("a", max_new_tokens=1)),
        (TypeError, "not bytes", lambda: decoder.generate(b"a")),
        (TypeError, "messages are a list", lambda: decoder.chat("Hello")),
        (TypeError, "not NoneType", lambda: encoder.embed(["a", None])),
        (UnicodeError, "surrogate", lambda: encoder.embed(["\ud800"])),
        (fuselet.Error, "temperature", lambda: decoder.stream("a", temperature=-1)),
        (fuselet.Error, "1000000", lambda: decoder.generate([1000000])),
        (fuselet.Error, "no chat template", lambda: encoder.chat(QUESTION)),
        (fuselet.Error, "logits", lambda: encoder.generate("a")),
        (fuselet.Error, "a block has no tokenizer", lambda: layer.tokenizer),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_a_name_that_cannot_be_downloaded(run_python):
    program = """
import os
os.environ["HF_HUB_OFFLINE"] = "1"
import fuselet
try:
    fuselet.load("models/mistyped")
except fuselet.Error as error:
    print(error)
"""
    assert run_python(program).startswith("models/mistyped: there is no such file or folder")


def test_a_hub_name_fetches_every_part_of_its_gguf_file_and_no_other(monkeypatch, tmp_path):
    wanted = ["q/m-00001-of-00002.gguf", "q/m-00002-of-00002.gguf"]
    asked = []

    def download(repository, revision, allow_patterns):
        files = [*wanted, "q/other.gguf", "model.safetensors"]
        chosen = huggingface_hub.utils.filter_repo_objects(files, allow_patterns=allow_patterns)
        asked.append((repository, revision, list(chosen)))
        (tmp_path / "q").mkdir()
        shutil.copy(CHECKOUT / "tests/models/fixtures/llama/model.gguf", tmp_path / wanted[0])
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert fuselet.load(f"org/name@v2/{wanted[0]}").name == "llama"
    assert asked == [("org/name", "v2", wanted)]
