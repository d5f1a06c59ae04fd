"""A peer runtime in a process of its own, which is stopped except during its turns."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

from scoreboard.accuracy import Expected
from scoreboard.errors import ScoreboardError
from scoreboard.runtimes import llama_build


@dataclass(frozen=True)
class Runtime:
    name: str
    version: Callable[[], str]
    flags: tuple[str, ...] = ()  # Environment variables that its process has set.


def _llama_cpp_version() -> str:
    extensions = import_module("scoreboard.runtimes.llama").vector_extensions()
    return f"of llama-cpp-python {llama_build.VERSION} ({' '.join(extensions)})"


PYTORCH = Runtime("PyTorch", partial(version, "torch"))
ONNX_RUNTIME = Runtime("ONNX Runtime", partial(version, "onnxruntime"))
OPENVINO = Runtime("OpenVINO", partial(version, "openvino"))
SENTENCE_TRANSFORMERS = Runtime("sentence-transformers", partial(version, "sentence-transformers"))
LLAMA_CPP = Runtime("llama.cpp", _llama_cpp_version)
LLAMA_CPP_AVX2 = Runtime(
    "llama.cpp for AVX2", lambda: "of the same source", (llama_build.AVX2_ONLY,)
)

ENVIRONMENT = {
    # Huge pages, and a heap that keeps freed memory: otherwise each pass pays page faults for its
    # large temporaries.
    "GLIBC_TUNABLES": ":".join(
        [
            "glibc.malloc.hugetlb=1",
            "glibc.malloc.mmap_max=0",
            f"glibc.malloc.trim_threshold={2**40}",
        ]
    ),
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's threads would spin beside the peer's.
    "ORT_DISABLE_TELEMETRY": "1",
}


class Peer:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # In a group of its own, a stopped worker is hung up on if the scoreboard is killed.
        self._process = subprocess.Popen(
            [sys.executable, "-m", "scoreboard.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT | dict.fromkeys(runtime.flags, "1"),
            process_group=0,
        )

    def prepare(
        self, module: str, case: object, threads: int, expected: Expected
    ) -> tuple[str, float | None]:
        """Replaces the previous case. Returns the fastest accurate setting and its error."""
        setting, error = self._request("prepare", module, case, threads, expected)
        return setting, error

    def median_ms(self, seconds: float) -> float:
        return float(self._request("median_ms", seconds))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _request(self, method: str, *arguments: object) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((method, arguments), process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError) as error:
            raise ScoreboardError(
                f"the {self._runtime.name} worker ended with status {process.wait()}"
            ) from error
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return reply
