import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/models/fixtures"
FUSELET = os.environ.get("FUSELET", str(ROOT / "build/fuselet"))
# Processor time, and not the clock's, so that a busy machine changes nothing.
CAPS = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_CPU: 20}
IDENTITY = "{inputs: {x: 3}, nodes: {y: {op: scale, in: x, by: 1}}, outputs: y}"


def start(*arguments, caps=CAPS, **options):
    def limit():
        for kind, most in caps.items():
            resource.setrlimit(kind, (most, most))

    threads = [] if arguments[0] == "tokenize" else ["--threads", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "replace"}
    command = [FUSELET, *arguments, *threads]
    return subprocess.Popen(command, **{"preexec_fn": limit, **pipes, **options})


def succeeds(*arguments, **options):
    process = start(*arguments, **options)
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out


def refusal(*arguments, **options):
    """The one line with which the command ends, within the caps."""
    process = start(*arguments, **options)
    out, err = process.communicate()
    assert (process.returncode, out or "", err.count("\n")) == (1, "", 1), err[:1000]
    return err


def write(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def copy_of(fixture, tokenizer="wordpiece.json"):
    folder = Path(shutil.copytree(FIXTURES / fixture, fixture))
    shutil.copy(ROOT / "tests/fuzz/seeds" / tokenizer, folder / "tokenizer.json")
    return folder


@pytest.fixture(autouse=True)
def in_an_awkward_folder(tmp_path, monkeypatch):
    (tmp_path / "Zoë's modèles (1)").mkdir()
    monkeypatch.chdir(tmp_path / "Zoë's modèles (1)")
