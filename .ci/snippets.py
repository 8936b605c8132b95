#!/usr/bin/env python3
"""Compiles and runs the code in the manual.

Usage: .ci/snippets.py [--only cpp|python|sh] [PAGE...]

A page's ```cpp blocks are joined into one main(), with their `#include` lines above it. Its ```python blocks are joined
into one script. Of its ```sh blocks, the lines that start with `snugbatch`, `echo` or `awk` are run. All of it
runs with this Python and the `snugbatch` beside it, in an empty folder, so a page has to make its own input.

`<!-- not run: reason -->` exempts the next block. The tutorials are left out, as their own tests follow them.

With no PAGE, it checks the links and the manual's length too, and runs the code of release 0.2's manual. Only that code
may have `<!-- setup: LANGUAGE code -->`, which readers did not see, and is given lengths.txt and pairs.tsv.
"""

import argparse
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import manual
from manual import ROOT

OLD_MANUAL = ROOT / "tests" / "manual_0_2.txt"
COMPILER = f"${{CXX:-c++}} -std=c++20 -pthread -I{shlex.quote(str(ROOT / 'include'))}"
UMBRELLA = "#include <snugbatch/snugbatch.hpp>"
LANGUAGES = ("cpp", "python", "sh")
ALIASES = {"c++": "cpp", "py": "python", "bash": "sh", "shell": "sh"}
BLOCK = re.compile(
    r"<!--\s*setup:\s*(?P<hidden_language>\S+)[ \t]*(?P<hidden>.*?)-->"
    r"|(?P<exempt><!--\s*not run:(?:(?!-->).)+-->\s*?)?^[ \t]*```(?P<language>[^\n]*)\n(?P<code>.*?)^[ \t]*```",
    re.DOTALL | re.MULTILINE,
)


class Block(NamedTuple):
    language: str
    line: int
    code: str
    hidden: bool


def blocks_of(text: str) -> Iterator[Block]:
    for found in BLOCK.finditer(text):
        hidden = found["hidden"] is not None
        code, name = ("hidden", "hidden_language") if hidden else ("code", "language")
        language = ALIASES.get(found[name].strip(), found[name].strip())
        if language in LANGUAGES and not found["exempt"]:
            yield Block(language, text.count("\n", 0, found.start(code)) + 1, textwrap.dedent(found[code]), hidden)


def precompile_umbrella(folder: Path) -> str:
    """The flags that start a page from the parsed library. Only clang gains much by that; others get none."""
    if "clang" not in os.environ.get("CXX", ""):
        return ""
    built = shlex.quote(str(folder / "umbrella.pch"))
    command = f"{COMPILER} -fpch-instantiate-templates -x c++-header - -o {built}"
    subprocess.run(command, shell=True, input=UMBRELLA + "\n", text=True, check=True)
    return f"-include-pch {built}"


def cpp_command(page: Path, blocks: list[Block], folder: Path, umbrella_flags: str) -> str:
    includes, body = [], []
    for block in blocks:
        body.append(f'#line {block.line} "{page}"')
        for line in block.code.splitlines():
            hoisted = line.lstrip().startswith("#include")
            includes += [line] * hoisted
            body.append("" if hoisted else line)
    source = "\n".join([*includes, "int main() {", *body, "}\n"])
    (folder / "page.cpp").write_text(source, encoding="utf-8")
    libraries = "-lsimdjson -lz" if "<snugbatch/io/" in source else ""
    return f"{COMPILER} {umbrella_flags if UMBRELLA in source else ''} page.cpp {libraries} && ./a.out"


def python_command(blocks: list[Block], folder: Path) -> str:
    source = ""
    for block in blocks:  # Padded, so that a traceback gives the page's line numbers.
        source += "\n" * (block.line - 1 - source.count("\n")) + block.code.rstrip() + "\n"
    (folder / "page.py").write_text(source, encoding="utf-8")
    return f"{shlex.quote(sys.executable)} page.py"


def commands_of(page: Path, blocks: list[Block], folder: Path, umbrella_flags: str) -> Iterator[tuple[int, str]]:
    """Shell commands in the page's order; a joined program stands where its first block does."""
    for block in blocks:
        alike = [other for other in blocks if other.language == block.language]
        if block.language == "sh" and block.hidden:
            yield block.line, block.code
        elif block.language == "sh":
            for found in re.finditer(r"^(?:\$ )?((?:snugbatch|echo|awk) (?:.*\\\n)*.*)", block.code, re.MULTILINE):
                yield block.line + block.code.count("\n", 0, found.start()), found[1]
        elif block is alike[0] and block.language == "cpp":
            yield block.line, cpp_command(page, alike, folder, umbrella_flags)
        elif block is alike[0]:
            yield block.line, python_command(alike, folder)


def write_samples(folder: Path) -> None:
    draw = random.Random(0)
    seconds = [min(30.0, max(0.5, draw.lognormvariate(1.9, 0.6))) for _ in range(5000)]
    (folder / "lengths.txt").write_text("".join(f"{each:.2f}\n" for each in seconds))
    pairs = [(round(4 * each), max(1, round(4 * each * draw.uniform(0.7, 1.4)))) for each in seconds]
    (folder / "pairs.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))


def check(page: Path, languages: list[str], umbrella_flags: str) -> bool:
    blocks = [block for block in blocks_of(page.read_text(encoding="utf-8")) if block.language in languages]
    is_old = page.resolve() == OLD_MANUAL
    if not is_old and any(block.hidden for block in blocks):
        print(f"{page}: readers cannot see a setup comment, so put its code on the page", flush=True)
        return False
    start = time.monotonic()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    with tempfile.TemporaryDirectory() as scratch:
        if is_old:
            write_samples(Path(scratch))
        for line, command in commands_of(page, blocks, Path(scratch), umbrella_flags):
            done = subprocess.run(
                ["timeout", "600", "bash", "-e", "-o", "pipefail", "-c", command],
                cwd=scratch,
                env={**os.environ, "PATH": path, "SNUGBATCH_CACHE": str(Path(scratch, "cache"))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
            )
            if done.returncode != 0:
                print(f"{page}:{line}: exit status {done.returncode} from: {command}\n{done.stderr[:6000]}", flush=True)
                return False
    print(f"{page}: {len(blocks)} blocks, {time.monotonic() - start:.0f} s", flush=True)
    return True


def is_left_out(page: Path) -> bool:
    return manual.is_reference(page) or page.name.startswith("tutorial")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=LANGUAGES, action="append")
    parser.add_argument("pages", nargs="*", type=Path)
    arguments = parser.parse_args()
    for page in arguments.pages:
        if not page.is_file():
            parser.error(f"there is no page {page}")
        if is_left_out(page):
            print(f"{page}: left out; see --help", flush=True)
    sound = bool(arguments.pages) or manual.check()
    pages = [page for page in arguments.pages or [OLD_MANUAL, *manual.all_pages()] if not is_left_out(page)]
    languages = arguments.only or list(LANGUAGES)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "1"))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        umbrella_flags = precompile_umbrella(Path(scratch)) if "cpp" in languages else ""
        passed = list(pool.map(lambda page: check(page, languages, umbrella_flags), pages))
    return 0 if sound and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
