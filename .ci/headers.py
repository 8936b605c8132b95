#!/usr/bin/env python3
"""Compiles each header alone. Usage: .ci/headers.py CLANG [FLAG...]

Most of the time would go on the same few headers, so those are precompiled. A header starts only from one that it
includes anyway, which hides no missing include.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from layers import HEADERS, all_headers, reached_from

# Largest first.
BASES = [
    "analysis/figures.hpp",
    "samplers/sampler.hpp",
    "io/detail/json_fields.hpp",
    "planning/planner.hpp",
    "planning/draw/draw.hpp",
    "core/plan.hpp",
    "planning/settings.hpp",
    "io/detail/text_input.hpp",
    "constraints/cost_models.hpp",
    "core/batch_shape.hpp",
    "core/errors.hpp",
]


def compiles(header: str, *flags: str) -> bool:
    command = [*sys.argv[1:], f"-I{HEADERS.parent}", *flags, "-"]
    passed = subprocess.run(command, input=f"#include <snugbatch/{header}>\n", text=True).returncode == 0
    if not passed:
        print(f"snugbatch/{header} does not compile alone", flush=True)
    return passed


def main() -> int:
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "1"))
    # It needs libtorch; its example includes it first.
    headers = [header for header in all_headers() if header != "adapters/libtorch.hpp"]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        built = {base: f"{folder}/{number}.pch" for number, base in enumerate(BASES) if base in headers}

        def precompile(base: str) -> bool:
            return compiles(base, "-fpch-instantiate-templates", "-x", "c++-header", "-o", built[base])

        def check(header: str) -> bool:
            reached = reached_from(header, set())
            start = next((["-include-pch", file] for base, file in built.items() if base in reached), [])
            return compiles(header, *start, "-fsyntax-only", "-x", "c++")

        passed = all(list(pool.map(precompile, built))) and all(list(pool.map(check, headers)))
    print(f"{len(headers)} headers")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
