import subprocess
import sys

import numpy as np
import pytest
from manual import CHECKOUT

import fuselet


@pytest.fixture(scope="session")
def layer_file():
    return CHECKOUT / "examples" / "llama_layer.yaml"


@pytest.fixture(scope="session")
def layer(layer_file):
    return fuselet.load(layer_file)


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(8, 576)).astype(np.float32)


@pytest.fixture(scope="session")
def decoder():
    return fuselet.load("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def encoder():
    return fuselet.load("sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture
def run_python(tmp_path):
    """Runs a program in a new interpreter, beside a link to the examples, and returns its output."""
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")

    def run(code, *arguments):
        (tmp_path / "program.py").write_text(code)
        command = [sys.executable, "program.py", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
