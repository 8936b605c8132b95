#!/usr/bin/env python3
"""Compares the README's snippet, in both modes, with a file that only includes all of range-v3.

Usage: bench/compile_time.py [COMPILER [FLAG...]]

It gives the median of three compilations, in processor time, and the most memory that any took.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_RATIO = 3
MOST_MEGABYTES = 350


def readme_program() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    found = re.search(r"```cpp\n((?:#include [^\n]*\n)+)(.*?)```", readme, re.DOTALL)
    if not found:
        sys.exit("README.md has no C++ snippet")
    includes, snippet = found.groups()
    return f"{includes}int main() {{\n{snippet}}}\n"


def cost_of(command: list[str], program: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.cpp").write_text(program, encoding="utf-8")
        compiler = subprocess.Popen([*command, "-std=c++20", f"-I{ROOT / 'include'}", "-c", "program.cpp"], cwd=folder)
        _, status, usage = os.wait4(compiler.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    command = sys.argv[1:] or ["c++", "-O2"]
    cases = {
        "range-v3": (command, "#include <range/v3/all.hpp>\nint main() {}\n"),
        "compiled": ([*command, "-DSNUGBATCH_COMPILED"], readme_program()),
        "header-only": (command, readme_program()),
    }
    rounds = [{name: cost_of(*case) for name, case in cases.items()} for _ in range(3)]
    seconds = {name: statistics.median(costs[name][0] for costs in rounds) for name in cases}
    megabytes = {name: max(costs[name][1] for costs in rounds) for name in cases}
    for name in cases:
        ratio = seconds[name] / seconds["range-v3"]
        print(f"{name:12} {seconds[name]:5.1f} s {ratio:5.1f} times {megabytes[name]:5.0f} MB")
    print(f"The target for compiled mode is {MOST_RATIO} times, within {MOST_MEGABYTES} MB.")
    return int(seconds["compiled"] > MOST_RATIO * seconds["range-v3"] or megabytes["compiled"] > MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
