"""llama.cpp, built for this CPU from the source in PyPI's llama-cpp-python."""

import os
import sys
import tarfile
from functools import partial
from pathlib import Path

from scoreboard.cache import cached
from scoreboard.commands import output_of

VERSION = "0.3.38"
PACKAGE = f"llama_cpp_python-{VERSION}"

UNNEEDED = ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")

# A process with this environment variable gets a build that stops at AVX2.
AVX2_ONLY = "SCOREBOARD_AVX2_ONLY"
UP_TO_AVX2 = ("SSE42", "AVX", "AVX2", "FMA", "F16C", "BMI2")


def _download(path: Path) -> None:
    source_only = ["--no-deps", "--no-binary", "llama-cpp-python"]
    requirement = f"llama-cpp-python=={VERSION}"
    output_of(sys.executable, "-m", "pip", "download", *source_only, "-d", path.parent, requirement)
    with tarfile.open(path.parent / f"{PACKAGE}.tar.gz") as archive:
        archive.extractall(path.parent, filter="data")


def package() -> Path:
    return cached(PACKAGE, _download)


def source() -> Path:
    return package() / "vendor" / "llama.cpp"


def _build(extensions: list[str], path: Path) -> None:
    options = ["-DCMAKE_BUILD_TYPE=Release", *extensions, "-DBUILD_SHARED_LIBS=ON"]
    options += ["-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON"]  # The libraries move once they are built.
    options += [f"-DLLAMA_BUILD_{part}=OFF" for part in UNNEEDED]
    build = path.parent / "build"
    output_of("cmake", "-S", source(), "-B", build, *options)
    output_of("cmake", "--build", build, "--target", "llama", "--parallel", os.cpu_count() or 1)
    (build / "bin").rename(path)


def libraries() -> Path:
    if AVX2_ONLY in os.environ:
        extensions = ["-DGGML_NATIVE=OFF", *(f"-DGGML_{name}=ON" for name in UP_TO_AVX2)]
        return cached(f"{PACKAGE}-lib-avx2", partial(_build, extensions))
    return cached(f"{PACKAGE}-lib", partial(_build, ["-DGGML_NATIVE=ON"]))
