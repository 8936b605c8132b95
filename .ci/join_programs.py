#!/usr/bin/env python3
"""Prints several programs as one source, since most of clang-tidy's time goes on the headers that they share.

Usage: .ci/join_programs.py SOURCE...
"""

import re
import sys
from pathlib import Path


def includes_of(source: Path) -> list[str]:
    found = re.findall(r'^#include ([<"])(.+?)[>"]', source.read_text(encoding="utf-8"), re.MULTILINE)
    beside = {name: path for mark, name in found if mark == '"' and (path := source.parent / name).exists()}
    return [f"#include <{beside.get(name, name)}>" for _, name in found]


if __name__ == "__main__":
    sources = [Path(name).resolve() for name in sys.argv[1:]]
    # With the headers out of the way, each program can have a namespace of its own.
    print(*dict.fromkeys(line for source in sources for line in includes_of(source)), sep="\n")
    for number, source in enumerate(sources):
        print(f'namespace program_{number} {{\n#include "{source}"\n}}')
