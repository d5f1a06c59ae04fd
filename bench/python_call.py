"""Times a call from Python against the same call from C++, on a block with next to no work."""

import json
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import fuselet

BLOCK = "{inputs: {x: 16}, nodes: {y: {op: relu, in: x}}, outputs: [y]}"
CALLS = 1000


def microseconds(call: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(call, number=CALLS, repeat=51)) / CALLS * 1e6


def microseconds_from_cpp() -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "block.yaml")
        path.write_text(BLOCK)
        command = ["fuselet", "bench", str(path), "--tokens=1", "--seconds=0.3", "--json"]
        return float(json.loads(subprocess.check_output(command))["median_ms"]) * 1e3


def main() -> None:
    model = fuselet.load_yaml(BLOCK)
    session = model.session()
    x, y, tensor = np.ones((1, 16), np.float32), np.empty((1, 16), np.float32), torch.ones(1, 16)
    calls: dict[str, Callable[[], object]] = {
        "model.run(x=array)": lambda: model.run(x=x),
        "model.run(x=tensor)": lambda: model.run(x=tensor),
        "session.run(x=array, out=...)": lambda: session.run(x=x, out={"y": y}),
        "ops.relu(array)": lambda: fuselet.ops.relu(x),
    }
    base = microseconds_from_cpp()
    print(f"{'Session::run in C++':<32}{base:5.1f} µs")
    for name, call in calls.items():
        took = microseconds(call)
        print(f"{name:<32}{took:5.1f} µs, {took - base:.1f} more")


if __name__ == "__main__":
    main()
