#!/usr/bin/env python3
"""Makes docs/reference/ from the source's comments. It needs Doxygen and the Python package griffe.

Usage: .ci/reference.py [--check]

With --check it writes nothing, and fails on a public name with no comment, on a page that is out of date, and where
docs/options.md differs from the source. reference_parts/cpp_names.py and python_names.py say what counts as a public
name and as its comment.
"""

import argparse
import sys

from reference_parts import cpp_names, option_table, python_names
from reference_parts.entry import ROOT, Page
from reference_parts.markdown import render


def missing_comments(page: Page) -> list[str]:
    faults = []
    for entry in page.entries:
        named = [(entry.name, entry), *((f"{each.name} of {entry.name}", each) for each in entry.members)]
        faults += [f"{each.file}:{each.line}: {name} has no comment" for name, each in named if each.lacks_comment]
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail on what is missing or stale")
    check = parser.parse_args().check

    cpp = cpp_names.page()
    python = python_names.page(cpp)
    faults = [*missing_comments(cpp), *missing_comments(python), *option_table.faults(cpp, python)]
    for page in (cpp, python):
        path, text = ROOT / page.file, render(page)
        if not check:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            faults.append(f"{page.file} is out of date; run `{sys.executable} .ci/reference.py` and commit the result")
    print(*faults, f"{len(cpp.entries)} C++ and {len(python.entries)} Python entries, {len(faults)} faults", sep="\n")
    return 1 if check and faults else 0


if __name__ == "__main__":
    sys.exit(main())
