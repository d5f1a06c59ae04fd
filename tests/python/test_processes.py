"""Threads, signals, pickles, other processes and PyTorch."""

import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fuselet

SCALE = "{inputs: {x: 2}, nodes: {y: {op: rms_norm, in: x, weight: w}}, outputs: [y]}"
# Each would take hours.
ENDLESS = [
    "model.run(x=long)",
    "session.step(x=long)",
    "fuselet.ops.attention(long, long, long, head_dim=2)",
    "model.profile(4, seconds=1e4)",
    "decoder.generate(['Count:'] * 1000, max_tokens=4000, stop_ids=[])",
    "encoder.embed(['word ' * 250] * 100_000)",
]


def test_threads_share_a_model(layer, encoder, x):
    def work(count):
        return layer.run(x=x[:count])["y"], encoder.embed("word " * count), fuselet.ops.gelu(x)

    counts = [1, 8, 3, 5] * 5
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, counts))
    np.testing.assert_equal(results, [work(count) for count in counts])


def test_ctrl_c_ends_a_call_that_holds_no_gil(run_python):
    program = """
import os, signal, sys, threading
import numpy as np
import fuselet

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
model = fuselet.load_yaml('''
inputs: {x: 2}
nodes: {y: {op: self_attention, in: x, heads: 1, causal: true}}
outputs: [y]''')
session = model.session()
decoder = fuselet.load("HuggingFaceTB/SmolLM2-135M-Instruct")
encoder = fuselet.load("sentence-transformers/all-MiniLM-L6-v2")
long = np.ones((3_000_000, 2), np.float32)

def results():
    step = session.step(x=long[:3])["y"].tolist()
    session.rewind(0)
    return step, decoder.generate("Count:", max_tokens=2), encoder.embed("word").tolist()

before = results()
for call in sys.argv[1:]:
    try:
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()  # it needs the GIL
        eval(compile(call, "call", "eval"))
    except KeyboardInterrupt:
        print(call)
    assert session.position() == 0 and results() == before
"""
    assert run_python(program, *ENDLESS).splitlines() == ENDLESS


def test_another_handler_lets_the_call_finish(layer, x):
    long = np.tile(x, (64, 1))
    expected = layer.run(x=long)["y"]
    seen = []
    previous = signal.signal(signal.SIGINT, lambda *_: seen.append(True))
    try:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        while not seen:
            assert_array_equal(layer.run(x=long)["y"], expected)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("x", ["np.ones((1, 576), np.float32)", "[[1.0] * 576]"])
def test_python_exits_cleanly_beside_a_running_daemon_thread(x, run_python):
    program = f"""
import threading
import numpy as np
import fuselet

def work():
    model = fuselet.load("examples/llama_layer.yaml", params=dict(ffn=16))
    while True:
        model.run(x={x})
        running.set()

running = threading.Event()
threading.Thread(target=work, daemon=True).start()
print(running.wait())
"""
    assert run_python(program) == "True\n"


def test_a_pickle_is_a_recipe_that_holds_in_another_folder(layer_file, x, tmp_path, monkeypatch):
    shutil.copy(layer_file, tmp_path)
    monkeypatch.chdir(tmp_path)
    params = {"ffn": 64}
    model = fuselet.load(layer_file.name, params=params, seed=5, threads=1, quantize="q8")
    params["ffn"] = 32
    monkeypatch.chdir("/")
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    copy = pickle.loads(pickled)
    assert_array_equal(copy.run(x=x)["y"], model.run(x=x)["y"])
    assert copy.session().threads == 1


def test_a_hub_model_pickles_as_its_commit(encoder):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    folder = huggingface_hub.hf_hub_download(name, "config.json").split("/")[-2]
    pickled = pickle.dumps(encoder)
    assert folder.encode() in pickled
    assert b"snapshots" not in pickled
    assert_array_equal(pickle.loads(pickled).embed("a"), encoder.embed("a"))


def test_weights_in_memory_pickle_unless_they_have_changed():
    weights = {"w": np.array([2.0, 3.0])}
    model = fuselet.load_yaml(SCALE, weights=weights)
    y = model.run(x=[[1, 1]])["y"]
    assert_array_equal(pickle.loads(pickle.dumps(model)).run(x=[[1, 1]])["y"], y)
    weights["w"][1] = 4
    assert_array_equal(model.run(x=[[1, 1]])["y"], y)
    with pytest.raises(fuselet.Error, match="have changed"):
        pickle.dumps(model)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_after_a_run(method, run_python):
    program = """
import multiprocessing, sys
import numpy as np
import fuselet

model = fuselet.load("examples/llama_layer.yaml")
x = np.random.default_rng(0).normal(size=(64, 576))

def work(sent):
    return model.run(x=x)["y"], sent.run(x=x)["y"]

if __name__ == "__main__":
    y = model.run(x=x)["y"]
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print((np.array(pool.map(work, [model] * 3)) == y).all())
        try:
            pool.apply(model.run)
        except fuselet.Error as error:
            print(error)
"""
    assert run_python(program, method) == "True\nthe input 'x' is missing\n"


@pytest.mark.parametrize("order", ["torch, fuselet", "fuselet, torch"])
def test_one_process_with_pytorch(order, run_python):
    program = f"""
import {order}

x, weight = torch.randn(256, 512), torch.randn(512, 512)
for _ in range(3):
    ours = torch.from_numpy(fuselet.ops.Linear(weight)(x))
    assert torch.allclose(ours, x @ weight.T, atol=1e-3)
print((torch.tensor(1e-40) * 2).item() > 0)  # denormals are still on
"""
    assert run_python(program) == "True\n"
