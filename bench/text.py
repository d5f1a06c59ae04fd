"""Times what lies around a model's passes beside a peer or a limit, and prints a Markdown table."""

import argparse
import ctypes
import json
import math
import random
import statistics
import sys
import sysconfig
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scoreboard.cache import cached
from scoreboard.commands import output_of
from scoreboard.models import text
from scoreboard.runtimes import llama_build

import fuselet

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
VOCABULARY = 151_936  # Qwen2's
ROUNDS = 5

Timer = Callable[[], float]
"""Measures once, in seconds."""
Peer = tuple[str, Timer]
Row = tuple[str, Timer, Peer]


def timer(call: Callable[[], object], per: int = 1) -> Timer:
    def measure() -> float:
        once = timeit.timeit(call, number=1)
        more = int(0.02 / once)
        return (timeit.timeit(call, number=more) / more if more else once) / per

    return measure


def command(*arguments: object) -> Any:
    return json.loads(output_of("fuselet", *arguments, "--json"))


def vocabulary_files(name: str) -> tuple[Path, Path]:
    """One of the vocabularies that come with llama.cpp, as GGUF and as tokenizer.json."""
    gguf = llama_build.source() / "models" / f"ggml-vocab-{name}.gguf"

    def convert(folder: Path) -> None:
        load = import_module("transformers").AutoTokenizer.from_pretrained
        load(gguf.parent, gguf_file=gguf.name).save_pretrained(folder)

    return gguf, cached(f"models/vocabulary-{name}", convert) / "tokenizer.json"


def loading() -> Iterator[Row]:
    from scoreboard.runtimes.llama import api
    from tokenizers import Tokenizer

    params = api.llama_model_default_params()
    params.vocab_only = True

    def on_llama_cpp(path: Path) -> None:
        api.llama_model_free(api.llama_model_load_from_file(bytes(path), params))

    for title, name in (("Qwen2", "qwen2"), ("Llama 3", "llama-bpe")):
        gguf, spec = vocabulary_files(name)
        peer = "tokenizers", timer(partial(Tokenizer.from_file, str(spec)))
        yield f"load {title}'s tokenizer.json", timer(partial(fuselet.Tokenizer, spec)), peer
        peer = "llama.cpp", timer(partial(on_llama_cpp, gguf))
        yield f"load {title}'s tokenizer from GGUF", timer(partial(fuselet.Tokenizer, gguf)), peer


def code(characters: int) -> str:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text("utf-8") for path in sources)[:characters]


def hard_texts(vocabulary: Any) -> dict[str, str]:
    tokens = (vocabulary.decode([token]) for token in range(len(vocabulary)))
    foreign = [token for token in tokens if token.strip().isalpha() and token.strip() > "\u0370"]
    return {
        "code": code(200_000),
        "non-Latin words": "".join(random.Random(0).choices(foreign, k=50_000))[:100_000],
        "one word": "".join(filter(str.isalpha, text.prose(200_000)))[:100_000],
        "spaces": " " * 100_000,
    }


def each(call: Callable[[str], object], texts: list[str]) -> list[object]:
    return list(map(call, texts))


def encoding() -> Iterator[Row]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    qwen = vocabulary_files("qwen2")[1]
    lines = text.sentences(1000)
    texts = {"a sentence": lines[0], "200,000 characters of prose": text.prose(200_000)}
    for kind, body in hard_texts(fuselet.Tokenizer(qwen)).items():
        texts[f"{len(body):,} characters of {kind}"] = body
    files = {
        "Qwen2": qwen,
        "Llama 2": vocabulary_files("llama-spm")[1],
        "MiniLM": Path(hf_hub_download(ENCODER, "tokenizer.json")),
    }
    for title, path in files.items():
        ours, theirs = fuselet.Tokenizer(path), Tokenizer.from_file(str(path))
        theirs.no_truncation()
        theirs.no_padding()
        for kind, body in texts.items():
            assert ours.encode(body) == theirs.encode(body).ids
            peer = "tokenizers", timer(partial(theirs.encode_batch_fast, [body]))
            yield f"{title}: encode {kind}", timer(partial(ours.encode, body)), peer
        peer = "tokenizers", timer(partial(theirs.encode_batch_fast, lines))
        yield f"{title}: encode 1,000 sentences", timer(partial(each, ours.encode, lines)), peer
        ids = ours.encode(text.prose(200_000))[:30_000]
        for part in (ids[:16], ids):
            peer = "tokenizers", timer(partial(theirs.decode, part))
            yield f"{title}: decode {len(part):,} ids", timer(partial(ours.decode, part)), peer
    with TemporaryDirectory() as folder:
        file = Path(folder, "code")
        file.write_text(body := code(4_000_000), "utf-8")
        whole = timer(partial(output_of, "fuselet", "tokenize", qwen, "--file", file))
        peer = "tokenizers", timer(lambda: Tokenizer.from_file(str(qwen)).encode_batch_fast([body]))
        yield "Qwen2: `fuselet tokenize` 4 MB of code, with loading", whole, peer


def llama_cpp_sampler(logits: Any, options: dict[str, float]) -> Callable[[], object]:
    from scoreboard.runtimes.llama import api

    chain = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
    steps = {
        "repetition_penalty": lambda by: api.llama_sampler_init_penalties(VOCABULARY, 64, by, 0, 0),
        "top_k": api.llama_sampler_init_top_k,
        "temperature": api.llama_sampler_init_temp,
        "top_p": lambda p: api.llama_sampler_init_top_p(p, 1),
        "min_p": lambda p: api.llama_sampler_init_min_p(p, 1),
    }
    for name, make in steps.items():
        if options.get(name):
            api.llama_sampler_chain_add(chain, make(options[name]))
    drawn = "temperature" in options
    last = api.llama_sampler_init_dist(0) if drawn else api.llama_sampler_init_greedy()
    api.llama_sampler_chain_add(chain, last)
    fresh = np.rec.fromarrays([np.arange(VOCABULARY), logits, 0 * logits], formats="i4,f4,f4")
    source, candidates = fresh.view(np.uint8), fresh.view(np.uint8).copy()

    def pick() -> None:
        np.copyto(candidates, source)
        array = api.llama_token_data_array(
            candidates.ctypes.data_as(api.llama_token_data_p), VOCABULARY, -1, False
        )
        api.llama_sampler_apply(chain, ctypes.byref(array))
        api.llama_sampler_accept(chain, array.data[array.selected].id)

    return pick


def sampling() -> Iterator[Row]:
    """Each side starts from a fresh copy of the logits. fuselet's comes from a pass of a block."""
    block = f"""
    inputs: {{ids: {{type: int}}}}
    nodes:
      one: {{op: embedding, in: ids, weight: ones, rows: {VOCABULARY}, out: 1}}
      logits: {{op: linear, in: one, weight: values, out: {VOCABULARY}}}
    outputs: [logits]"""
    flat = np.random.default_rng(0).normal(size=VOCABULARY).astype(np.float32)
    whole = {"temperature": 0.8, "top_k": 0}
    cases: list[tuple[str, Any, dict[str, Any]]] = [
        ("greedy", 4 * flat, {}),
        ("greedy with a penalty", 4 * flat, {"repetition_penalty": 1.1}),
        ("temperature alone", 4 * flat, whole),
        ("top-k 50", 4 * flat, whole | {"top_k": 50}),
        ("top-k 2,000", 4 * flat, whole | {"top_k": 2000}),
        ("top-p 0.9, peaked", 4 * flat, whole | {"top_p": 0.9}),
        ("top-p 0.9, flat", flat, whole | {"top_p": 0.9}),
        ("top-p 0.1, flat", flat, whole | {"top_p": 0.1}),
        ("min-p 0.05", 4 * flat, whole | {"min_p": 0.05}),
    ]
    for name, logits, options in cases:
        weights = {"ones": np.ones((VOCABULARY, 1)), "values": logits[:, None]}
        model = fuselet.load_yaml(block, weights=weights, threads=1)
        ours = timer(partial(model.generate, [0], max_tokens=64, speculate=False, **options), 64)
        peer = "llama.cpp", timer(llama_cpp_sampler(logits, options))
        yield f"sample from {VOCABULARY:,}: {name}", ours, peer


def generating() -> Iterator[Row]:
    """The limit is the model's passes alone, at the same depth."""
    model = fuselet.load(DECODER, quantize="q8")
    target = [DECODER, "--quantize=q8"]
    messages = [{"role": "user", "content": "Tell a story."}]
    prompt = model.chat_prompt(messages)
    depth, count = len(model.tokenizer.encode(prompt)), 32
    options = {"max_tokens": count, "stop_ids": [], "speculate": False, "temperature": 0.8}

    def passes(batch: int) -> Peer:
        workload = [f"--decode={count}", f"--depth={depth}", f"--batch={batch}", "--tokens=1"]
        bench = partial(command, "bench", *target, *workload, "--seconds=0.1")
        return "`fuselet bench`", lambda: batch / bench()["decode_tokens_per_s"]

    def from_command() -> float:
        flags = [f"--max-tokens={count}", "--stop-ids", "", "--no-speculation", "--temperature=0.8"]
        result = command("generate", *target, "--prompt", prompt, *flags)
        return float(result["decode_seconds"]) / (count - 1)

    yield "a token of `fuselet generate`", from_command, passes(1)
    calls: dict[str, Callable[[], object]] = {
        "generate": lambda: model.generate(prompt, **options),
        "stream_chat": lambda: list(model.stream_chat(messages, **options)),
    }
    for name, call in calls.items():
        yield f"a token of `{name}`", timer(call, count), passes(1)
    batch = timer(lambda: model.generate([prompt] * 16, **options), count)
    yield "16 tokens of a batched `generate`", batch, passes(16)


def scoring() -> Iterator[Row]:
    model = fuselet.load(DECODER, quantize="q8")
    prose = text.prose(40_000)
    ids, logits = model.tokenizer.encode(prose)[:511], np.empty((511, 49_152), np.float32)
    with TemporaryDirectory() as folder:
        Path(folder, "text").write_text(prose, "utf-8")
        arguments = ["perplexity", DECODER, "--quantize=q8", "--file", Path(folder, "text")]
        one, nine = (timer(partial(command, *arguments, "--max-tokens", 512 * n)) for n in (1, 9))
        limit = "`run`", timer(lambda: model.run(ids=ids, out={"logits": logits}))
        yield "a window of `fuselet perplexity`", lambda: (nine() - one()) / 8, limit


def embedding() -> Iterator[Row]:
    from sentence_transformers import SentenceTransformer

    ours, theirs = fuselet.load(ENCODER), SentenceTransformer(ENCODER, device="cpu")
    lines = text.sentences(128)
    for name, given in (("a sentence", lines[0]), ("128 sentences", lines)):
        peer = "sentence-transformers", timer(partial(theirs.encode, given))
        yield f"embed {name}", timer(partial(ours.embed, given)), peer


def calling() -> Iterator[Row]:
    """On a block with next to no work."""
    import torch

    ours, peer = (
        timer(partial(output_of, sys.executable, "-c", f"import {name}"))
        for name in ("fuselet", "numpy")
    )
    yield "start Python and `import fuselet`", ours, ("`import numpy`", peer)
    with TemporaryDirectory() as folder:
        block = Path(folder, "block.yaml")
        block.write_text("{inputs: {x: 16}, nodes: {y: {op: relu, in: x}}, outputs: [y]}")
        model = fuselet.load(block)
        session = model.session()
        x, y, tensor = np.ones((1, 16), "f"), np.empty((1, 16), "f"), torch.ones(1, 16)
        calls: dict[str, Callable[[], object]] = {
            "model.run(x=array)": lambda: model.run(x=x),
            "model.run(x=tensor)": lambda: model.run(x=tensor),
            "session.run(x=array, out=...)": lambda: session.run(x=x, out={"y": y}),
            "ops.relu(array)": lambda: fuselet.ops.relu(x),
        }
        bench = partial(command, "bench", block, "--tokens=1", "--seconds=0.02")
        for name, call in calls.items():
            yield f"`{name}`", timer(call), ("C++", lambda: bench()["median_ms"] / 1e3)


def shown(seconds: float) -> str:
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    return f"{value:.{max(0, 2 - math.floor(math.log10(max(value, 1))))}f} {unit}"


def main() -> None:
    parts = [loading, encoding, sampling, generating, scoring, embedding, calling]
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=known)
    chosen = parser.parse_args().only
    print("| task | fuselet | peer or limit | its time | ratio |\n|---|--:|---|--:|--:|")
    for name, ours, (peer, theirs) in (row for part in chosen for row in known[part]()):
        rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
        mine, other = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"| {name} | {shown(mine)} | {peer} | {shown(other)} | {other / mine:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
