"""Runs each fuzz target from its seeds: fuzz.py [TARGET...] [-LIBFUZZER_OPTION=VALUE...]

With no option, each makes a short run from a fixed seed. Inputs that fail are kept in build/fuzz.
"""

import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/models/fixtures"
SEEDS = ROOT / "tests/fuzz/seeds"
FINDINGS = ROOT / "build/fuzz"
FUZZER = os.environ.get("FUZZER", ROOT / "build/asan/tests/fuzz/fuzzer")


def files(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def small_examples() -> Iterator[bytes]:
    """Only a small block is run, and not just read."""
    sizes = {b"hidden": 8, b"heads": 2, b"kv_heads": 1, b"head_dim": 4, b"ffn": 12, b"layers": 2}
    pattern = rb"\b(%b): \d+" % b"|".join(sizes)
    for text in files(ROOT, "examples/*.yaml"):
        yield re.sub(pattern, lambda match: b"%b: %d" % (match[1], sizes[match[1]]), text)


def gguf_tokenizer(kind: str) -> bytes:
    def typed(value: object) -> tuple[int, bytes]:
        if isinstance(value, list):
            items = [typed(item) for item in value]
            return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(i[1] for i in items)
        if isinstance(value, str):
            return 8, struct.pack("<Q", len(value.encode())) + value.encode()
        return 5, struct.pack("<i", value)

    keys = {
        "model": kind,
        "pre": "qwen2",
        "tokens": ["<s>", "▁", "a", "b", "ab"],
        "scores": [0, 0, 0, 0, -1],
        "token_type": [3, 1, 1, 1, 1],
        "merges": ["a b"],
        "bos_token_id": 0,
    }
    file = b"GGUF" + struct.pack("<IQQ", 3, 0, len(keys))
    for key, value in keys.items():
        tag, data = typed(value)
        file += typed(f"tokenizer.ggml.{key}")[1] + struct.pack("<I", tag) + data
    return file


def small_safetensors() -> bytes:
    header = b"""{"a": {"dtype": "F16", "shape": [2, 3], "data_offsets": [0, 12]},
        "b": {"dtype": "F64", "shape": [], "data_offsets": [12, 20]}, "__metadata__": {}}"""
    return struct.pack("<Q", len(header)) + header + bytes(range(20))


# For each target, the executions of a short run and the seeds.
TARGETS = {
    "block": (6000, [*small_examples(), *files(SEEDS, "*.yaml")]),
    "expression": (50000, (SEEDS / "expressions.txt").read_bytes().splitlines()),
    "safetensors": (15000, [small_safetensors(), *files(FIXTURES, "llama*/*.safetensors")]),
    "npy": (20000, files(FIXTURES, "*/ids.npy") + files(FIXTURES, "bert/*.npy")),
    "gguf": (1000, [*map(gguf_tokenizer, ["llama", "gpt2"]), *files(FIXTURES, "*/*.gguf")]),
    "config": (2000, files(FIXTURES, "*/config*.json")),
    "tokenizer": (20000, files(SEEDS, "*.json")),
}


def fuzz(target: str, options: list[str]) -> bool:
    runs, seeds = TARGETS[target]
    # Compared values include addresses. Without them, short runs are alike, though not identical.
    options = options or [f"-runs={runs}", "-seed=1", "-use_cmp=0", "-use_memmem=0", "-reload=0"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "fixtures").symlink_to(FIXTURES)
        (folder / "corpus").mkdir()
        for index, seed in enumerate(seeds):
            (folder / "corpus" / str(index)).write_bytes(seed)
        done = subprocess.run(
            [
                FUZZER,
                f"-artifact_prefix={FINDINGS}/{target}-",
                "-print_funcs=0",
                *options,
                "corpus",
            ],
            cwd=folder,
            env={**os.environ, "FUZZ_TARGET": target},
            stderr=subprocess.PIPE,
            errors="replace",
            check=False,
        )
    summary = re.findall(r"^(?:#\d+\s+DONE.*ft: \d+|Done .*)", done.stderr, re.MULTILINE)
    print(f"{target}:", done.stderr[-8000:] if done.returncode else "; ".join(summary), flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    FINDINGS.mkdir(parents=True, exist_ok=True)
    flags = [word for word in sys.argv[1:] if word.startswith("-")]
    chosen = [word for word in sys.argv[1:] if word not in flags] or TARGETS
    sys.exit([fuzz(target, flags) for target in chosen].count(False) > 0)
