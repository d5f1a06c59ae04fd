"""Prints the milliseconds from start to first token, and the peak memory in MiB, as JSON.

It runs in a fresh process, because a child's peak memory starts from that of its parent.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

PROMPT_TOKENS = 4


def of_command(command: list[str]) -> dict[str, float]:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.read(1)
        ms = (time.perf_counter() - start) * 1e3
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return {"ms": ms, "mib": usage.ru_maxrss / 1024}


def _own_mib(field: str) -> float:
    (kib,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def of_llama_cpp(file: Path, threads: int) -> dict[str, float]:
    """As it loads by default. Python and the libraries, which are there already, do not count."""
    from scoreboard.runtimes.llama import BATCH_TOKENS, Batch, Context, Model

    before, start = _own_mib("VmRSS"), time.perf_counter()
    context = Context(Model(file, mapped=True), threads, True, BATCH_TOKENS)
    context.decode(Batch(range(PROMPT_TOKENS))).argmax()
    return {"ms": (time.perf_counter() - start) * 1e3, "mib": _own_mib("VmHWM") - before}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["llama.cpp", file, threads]:
            print(json.dumps(of_llama_cpp(Path(file), int(threads))))
        case command:
            print(json.dumps(of_command(command)))
