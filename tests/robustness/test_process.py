"""Outputs are whole or absent, however the command ends, and it keeps to the CPUs it is given."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import FUSELET, IDENTITY, ROOT, copy_of, refusal, start, succeeds, write

LAYER = ROOT / "examples/llama_layer.yaml"


def command_of(name, slow=False):
    """A command whose last argument ends in the name of its output, `out`."""
    return {
        "run": ["run", LAYER, "--tokens", "20000" if slow else "16", "--output", "y=out"],
        "embed": ["embed", copy_of("bert"), "--file", "/dev/stdin", "--output", "out"],
        "profile": ["profile", LAYER, "--tokens", "4000" if slow else "1", "--html", "out"],
    }[name]


def has_opened_its_output(process):
    try:
        targets = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    except FileNotFoundError:
        return False
    return any(Path(target).parent == Path.cwd() for target in targets)


@pytest.mark.parametrize("name", ["run", "embed", "profile"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_earlier_file(name, how):
    write("out", "precious")
    command = command_of(name, slow=True)
    # A job in a shell's background inherits an ignored SIGINT.
    process = start(
        *command,
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    if name == "embed":  # enough that it has written some rows, and waits for more
        print("a ab\n" * 50000, file=process.stdin, flush=True)
    while not has_opened_its_output(process):
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(how)
    process.communicate()
    assert process.returncode == -how
    assert Path("out").read_text() == "precious"


@pytest.mark.parametrize("name", ["run", "embed", "profile"])
def test_a_write_that_fails_halfway_leaves_the_earlier_file(name):
    write("out", "precious")
    command = command_of(name)
    write("lines", "a ab\n" * 1000)
    before = sorted(os.listdir())
    with open("lines") as lines:
        process = start(*command, caps={resource.RLIMIT_FSIZE: 4096}, stdin=lines)
    assert "out: cannot be written" in process.communicate()[1] and process.returncode == 1
    assert Path("out").read_text() == "precious"
    assert sorted(os.listdir()) == before


def test_of_two_outputs_neither_changes_if_one_fails():
    block = write("b.yaml", IDENTITY.replace("outputs: y", "outputs: [x, y]"))
    write("out", "precious")
    assert "No space left" in refusal("run", block, "--output", "x=out", "--output", "y=/dev/full")
    assert Path("out").read_text() == "precious"


@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_pipe_ends_quietly(inherited):
    reader, writer = os.pipe()
    os.close(reader)
    command = ["generate", copy_of("llama", "bpe.json"), "--prompt", "ab", "--json"]
    process = start(
        *command, stdout=writer, preexec_fn=lambda: signal.signal(signal.SIGPIPE, inherited)
    )
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", -signal.SIGPIPE)


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space left" in refusal("run", write("b.yaml", IDENTITY), stdout=full)


@pytest.mark.parametrize("stream", [1, 2])
def test_what_is_printed_to_a_closed_stream_stays_out_of_the_output(stream):
    succeeds("run", LAYER, "--output", "y=clean.npy")
    start(
        "run", LAYER, "--output", "y=y.npy", "--json", preexec_fn=lambda: os.close(stream)
    ).communicate()
    assert Path("y.npy").read_bytes() == Path("clean.npy").read_bytes()
    assert np.load("y.npy").shape == (16, 576)


def test_it_keeps_to_the_cpus_that_it_is_given():
    one = {min(os.sched_getaffinity(0))}
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, one), "stdout": subprocess.PIPE}
    assert (
        json.loads(subprocess.run([FUSELET, "info", "--json"], check=True, **pinned).stdout)[
            "threads"
        ]
        == 1
    )
    process = start("run", LAYER, "--tokens", "2000", **pinned)  # which asks for two threads
    seen = set()
    while process.poll() is None:
        try:
            for task in os.listdir(f"/proc/{process.pid}/task"):
                seen |= os.sched_getaffinity(int(task))
        except OSError:
            pass
        time.sleep(0.005)
    assert process.returncode == 0 and seen == one


def test_plain_sums_can_be_asked_for():
    block = "{inputs: {x: 256}, nodes: {y: {op: linear, in: x, weight: w, out: 32}}, outputs: y}"

    def result(setting):
        env = os.environ | {"FUSELET_PLAIN_SUMS": setting}
        succeeds("run", write("block.yaml", block), "--output", "y=y.npy", env=env)
        return json.loads(succeeds("info", "--json", env=env))["pairs_products"], np.load("y.npy")

    (pairs, usual), (still_pairs, plain) = result("0"), result("1")
    assert not still_pairs
    assert np.array_equal(usual, plain) != pairs
    np.testing.assert_allclose(usual, plain, atol=1e-5)
