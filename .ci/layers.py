#!/usr/bin/env python3
"""Holds the headers to their order: a folder includes only from itself and from the folders before it.

It also checks that compiled mode keeps the engine out of the public headers, and builds all of it.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

HEADERS = Path(__file__).resolve().parent.parent / "include" / "snugbatch"
UMBRELLA = "snugbatch.hpp"
CORE = [
    "version.hpp",
    "core",
    "constraints",
    "buckets",
    "planning",
    "checkpoint",
    "streams",
    "samplers",
    "collating",
    "dispatch",
    "analysis",
    "cluster",
    "tuning",
    "numerics",
]
# The opt-in folders come after the umbrella, which therefore cannot include them.
OPT_IN = ["io", "adapters"]
ORDER = [*CORE, UMBRELLA, *OPT_IN]
ENGINE = tuple(f"planning/{stage}/" for stage in ("draw", "form", "level", "order", "assemble"))


def all_headers() -> list[str]:
    return sorted(path.relative_to(HEADERS).as_posix() for path in HEADERS.rglob("*.hpp"))


def layer_of(header: str) -> str:
    return header.partition("/")[0]


def includes_of(header: str) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)', (HEADERS / header).read_text(encoding="utf-8"), re.MULTILINE)


def faults_in(header: str) -> Iterator[str]:
    layer = layer_of(header)
    if layer not in ORDER:
        yield f"'{layer}' has no place in the order; give it one in .ci/layers.py"
        return
    for included in includes_of(header):
        if included.startswith("snugbatch/"):
            if layer_of(included.removeprefix("snugbatch/")) not in ORDER[: ORDER.index(layer) + 1]:
                yield f"includes <{included}>, which does not come before '{layer}'"
        elif included == "range/v3/all.hpp":
            yield "includes all of range-v3; name the narrow headers"
        elif "." in included and not included.startswith(("range/v3/", "sys/", "unistd.h")) and layer not in OPT_IN:
            yield f"includes {included}, but may use only <snugbatch/...>, range-v3 and the system's headers"


def reached_from(header: str, reached: set[str], compiled: bool = False) -> set[str]:
    if header not in reached and not (compiled and header.endswith("_impl.hpp")):
        reached.add(header)
        for included in includes_of(header):
            if included.startswith("snugbatch/"):
                reached_from(included.removeprefix("snugbatch/"), reached, compiled)
    return reached


def faults_of_compiled_mode(headers: list[str]) -> Iterator[str]:
    for header in sorted(reached_from(UMBRELLA, set(), compiled=True)):
        if header.startswith(ENGINE):
            yield f"{header}: {UMBRELLA} includes it in compiled mode too; include it only from an _impl.hpp"
    sources = "".join(path.read_text(encoding="utf-8") for path in (HEADERS.parent.parent / "src").glob("*.cpp"))
    for header in headers:
        if header.endswith("_impl.hpp") and f"<snugbatch/{header}>" not in sources:
            yield f"{header}: no file of src/ includes it"


def main() -> int:
    headers = all_headers()
    faults = [f"{header}: {fault}" for header in headers for fault in faults_in(header)]
    reached = reached_from(UMBRELLA, set())
    faults += [
        f"{each}: {UMBRELLA} leaves it out" for each in headers if layer_of(each) in CORE and each not in reached
    ]
    faults += faults_of_compiled_mode(headers)
    print("\n".join(f"include/snugbatch/{fault}" for fault in faults) or f"{len(headers)} headers keep the order")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
