"""Runs clang-tidy on every C++ file, or on those under the paths given.

Nearly all of clang-tidy's time goes into system headers, so it reads the merged files of a unity
build, which pay for those once for each target. File-local names must differ within a target.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checkout import ROOT, sources

BUILD = ROOT / "build" / "lint"
# The kernels are compiled once for each instruction set. One with real vectors stands for all.
KERNEL_TARGETS = re.compile(r"/fuselet_(avx2|neon)\.dir/")


def members(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())}


def units_for(wanted: set[Path]) -> list[Path]:
    """Returns translation units that hold all of `wanted`, the largest first."""
    binding = any(path.is_relative_to(ROOT / "python") for path in wanted)  # it needs nanobind
    options = [f"-DFUSELET_PYTHON={binding}", f"-DPython_EXECUTABLE={sys.executable}"]
    configure = ["cmake", "--preset=lint", "--no-warn-unused-cli", *options]
    subprocess.run(configure, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    compiled = {Path(command["file"]) for command in commands}
    units = []
    for unit in sorted(compiled, key=lambda each: (not KERNEL_TARGETS.search(str(each)), each)):
        if members(unit) & wanted:
            units.append(unit)
            wanted = wanted - members(unit)
    # For a file that no target builds, clang-tidy borrows a neighbour's flags.
    return sorted([*units, *wanted], key=lambda unit: -len(members(unit)))


def passes(unit: Path) -> bool:
    command = ["clang-tidy-19", f"--config-file={ROOT}/.clang-tidy", f"-p={BUILD}", "--quiet"]
    done = subprocess.run([*command, str(unit)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main(paths: list[str]) -> None:
    wanted = {path for path in sources(*paths) if path.suffix == ".cpp"}
    if not wanted:
        sys.exit(f"there is no C++ source under {' '.join(paths)}")
    units = units_for(wanted)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, units)).count(False)
    print(f"clang-tidy read {len(wanted)} files in {len(units)} units, of which {failures} failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main(sys.argv[1:])
