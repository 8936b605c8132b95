#!/usr/bin/env python3
"""Checks that each mistake in misuse.cpp gives one short, worded error. Usage: .ci/misuse.py COMPILER..."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().with_suffix(".cpp")
MOST_LINES = 20


def faults_of(compiler: str) -> Iterator[str]:
    include = SOURCE.parent.parent / "include"
    all_errors = "-ferror-limit=0" if "clang" in compiler else "-fmax-errors=0"
    command = [compiler, "-std=c++20", "-fsyntax-only", "-w", all_errors, f"-I{include}", str(SOURCE)]
    output = subprocess.run(command, capture_output=True, text=True).stderr
    unexplained = re.findall(r"^\S+ error: .*", output, re.MULTILINE)
    expected = re.findall(r"^\s*// error: (.*)", SOURCE.read_text(), re.MULTILINE)
    for words in sorted(expected, key=len, reverse=True):
        matching = [error for error in unexplained if "snugbatch: " in error and words in error]
        if matching:
            unexplained.remove(matching[0])
        else:
            yield f"no error says '{words}'"
    yield from (f"an error too many: {error}" for error in unexplained)

    # One file holds all the mistakes, since parsing the headers is most of the time.
    lines = output.count("\n") / len(expected)
    print(f"{compiler}: {len(expected)} mistakes, {lines:.1f} lines of output each")
    if lines > MOST_LINES:
        yield f"more than {MOST_LINES} lines a mistake:\n{output[:8000]}"


if __name__ == "__main__":
    faults = [f"{compiler}: {fault}" for compiler in sys.argv[1:] or ["c++"] for fault in faults_of(compiler)]
    sys.exit("\n".join(faults) or None)
