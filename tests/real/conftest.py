"""Fixtures for the tests that run the fuselet command on published models."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def fetch_model():
    """Returns the folder of a Hugging Face model, downloaded if it is not in the cache."""
    return lambda name: Path(
        snapshot_download(name, allow_patterns=["*.json", "model.safetensors"])
    )


@pytest.fixture(scope="session")
def binary():
    path = Path(os.environ.get("FUSELET", CHECKOUT / "build" / "fuselet")).absolute()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: build it, or set FUSELET", pytrace=False)
    return path


@pytest.fixture
def fuselet(binary):
    def run(*arguments):
        done = subprocess.run([binary, *map(str, arguments)], capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    return run


@pytest.fixture
def run_example(binary, tmp_path):
    """Runs a block from examples/ on named arrays, and returns its output y."""

    def run(block, inputs, *options):
        output = tmp_path / "y.npy"
        command = [binary, "run", CHECKOUT / "examples" / block, "--output", f"y={output}"]
        for name, values in inputs.items():
            path = tmp_path / f"{name}.npy"
            np.save(path, values)
            command += ["--input", f"{name}={path}"]
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return np.load(output)

    return run


@pytest.fixture
def run_model(binary, tmp_path):
    """Runs a model on token ids, and returns the output of that name."""

    def run(model, ids, name, *options):
        given, output = tmp_path / "ids.npy", tmp_path / "output.npy"
        np.save(given, ids)
        command = [binary, "run", model, "--input", f"ids={given}", "--output", f"{name}={output}"]
        done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return np.load(output)

    return run
