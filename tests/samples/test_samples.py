"""Runs each page's samples in order, in a folder that looks like a checkout."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from manual import CHECKOUT, PAGES, code_in, pages_with, samples

COMMAND = Path(os.environ.get("FUSELET", CHECKOUT / "build" / "fuselet"))

# The stages that run the other samples: `python` also runs all that are in Python.
ELSEWHERE = {
    "install": ["cmake --install", "cpack", "find_package", "FetchContent_Declare"],
    "python": ["pip install .", "auditwheel", "embed_with_ray.py"],
}
SHORTER = {
    r"^\./run test *(#.*)?$": "./run test -R example",
    r"^\./run (test-full|lint)\b.*": "",  # they would run this very test, or follow it
    r"^(\./run scoreboard)\b": r"\1 --help",
    r"FUSELET_TEST_GRAPHS=\d+": "FUSELET_TEST_GRAPHS=500",
    r"(--tokens [\d,]+),4096": r"\1,600",
    r"(fuselet (profile|bench))\b(?!.*--seconds)": r"\1 --seconds 0.1",
}
# On these pages the YAML samples are the parts of one file, which the page's commands use.
ASSEMBLED = {"docs/families.md": "granite.yaml"}
HUB_NAME = re.compile(
    r"\b(?:HuggingFaceTB|openai-community|distilbert|sentence-transformers)/[\w.-]+"
)


def download(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


def runs_elsewhere(code):
    return any(text in code for texts in ELSEWHERE.values() for text in texts)


def run(folder, *command):
    path = f"{COMMAND.parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-3000:]


@pytest.fixture
def folder(tmp_path):
    for name in ("README.md", "bench", "docs", "examples", "models", "tests"):
        (tmp_path / name).symlink_to(CHECKOUT / name)
    (tmp_path / "build").symlink_to(COMMAND.parent)
    (tmp_path / "run").write_text(f'#!/bin/sh\nexec "{CHECKOUT}/run" "$@"\n')
    (tmp_path / "run").chmod(0o755)
    weights = download("HuggingFaceTB/SmolLM2-135M-Instruct") / "model.safetensors"
    (tmp_path / "model.safetensors").symlink_to(weights)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(8, 576)))
    return tmp_path


@pytest.mark.parametrize("page", PAGES)
def test_no_sample_is_passed_over(page):
    for language, code in samples(page):
        assert language in ("sh", "yaml", "cpp", "python") or runs_elsewhere(code), code
    for stage, texts in ELSEWHERE.items():
        files = [path for path in (CHECKOUT / "tests" / stage).iterdir() if path.is_file()]
        source = "".join(path.read_text() for path in files)
        for text in texts:
            if any(text in code for _, code in samples(page)):
                assert re.search(f"{page}\\W+{re.escape(text)}", source), f"{stage} lacks {text}"


@pytest.mark.parametrize("page", pages_with("yaml"))
def test_blocks(page, tmp_path):
    for code in code_in("yaml", page):
        if page not in ASSEMBLED:
            (tmp_path / "block.yaml").write_text(code)
            run(tmp_path, COMMAND, "check", "block.yaml")


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands(page, folder):
    script = "".join(code for code in code_in("sh", page) if not runs_elsewhere(code))
    for pattern, replacement in SHORTER.items():
        script = re.sub(pattern, replacement, script, flags=re.MULTILINE)
    for name in set(HUB_NAME.findall(script)):
        download(name)
    if page in ASSEMBLED:
        (folder / ASSEMBLED[page]).write_text("".join(code_in("yaml", page)))
    run(folder, "bash", "-euxo", "pipefail", "-c", script)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run(path, "cmake", "--install", COMMAND.parent, "--prefix", path)
    return path


@pytest.mark.parametrize("page", pages_with("cpp"))
def test_cpp(page, folder, prefix):
    headers = ("fuselet/fuselet.h", "fuselet/ops.h", "fstream", "iostream")
    includes = "".join(f"#include <{header}>\n" for header in headers)
    (folder / "main.cpp").write_text(
        f"{includes}int main() {{\n{''.join(code_in('cpp', page))}}}\n"
    )
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(sample CXX)\nfind_package(fuselet REQUIRED)\n"
        "add_executable(sample main.cpp)\ntarget_link_libraries(sample fuselet::fuselet)\n"
    )
    run(folder, "cmake", "-S.", "-Bout", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run(folder, "cmake", "--build", "out")
    run(folder, "out/sample")
