#!/usr/bin/env python3
"""Builds the manual and both references as one site, with Doxygen and MkDocs. docs/site/ has their settings.

Usage: .ci/reference.py FOLDER     The site is then at FOLDER/html/index.html. `.ci/run reference` installs the tools.

It fails on a broken link, on a public name with no comment, and where the table of options differs from the source.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import griffe
import option_table
from manual import ROOT

SETTINGS = ROOT / "docs" / "site"
#: Doxygen remarks on these, which users never name: friends, constructors from `detail`, iterators, traits and guides.
LIBRARYS_OWN = re.compile(r"\(friend\)|Member \w+\(.*detail::.* of (class|struct)|::iterator |enable_\w+<|\) -> \w+<")
#: The Python classes of these files mirror C++ structs, whose comments describe the fields.
MIRRORS = ("_cluster_data.py", "score.py")


def shares_comment(file: str, line: int, name: str) -> bool:
    """Whether it stands in one block with an overload, or below a comment that names it."""
    above = "\n".join(Path(file).read_text(encoding="utf-8").splitlines()[: line - 1])
    block = above.rpartition("\n\n")[2] if not above.endswith("\n") else ""
    return "///" in block and re.search(rf"[ `]{re.escape(name)}[(`]", block) is not None


def run_doxygen(folder: Path) -> Iterator[str]:
    settings = (SETTINGS / "Doxyfile").read_text(encoding="utf-8") + f'HTML_OUTPUT = "{folder}"\n'
    ran = subprocess.run(["doxygen", "-"], input=settings, cwd=ROOT, text=True, stderr=subprocess.PIPE, check=True)
    for warning in ran.stderr.splitlines():
        bare = re.match(r"(.+?):(\d+): warning: Member ([^ (]+).* is not documented", warning)
        if not LIBRARYS_OWN.search(warning) and not (bare and shares_comment(bare[1], int(bare[2]), bare[3])):
            yield warning


def without_docstring(thing: griffe.Object | griffe.Alias, described: str = "") -> Iterator[str]:
    """An attribute may instead be named in its class's docstring, or be an argument of the constructor."""
    is_described = thing.is_attribute and (thing.filepath.name in MIRRORS or re.search(rf"\b{thing.name}\b", described))
    if not thing.docstring and not is_described:
        yield f"{thing.filepath}: {thing.path} has no docstring"
    if thing.is_class:
        described = " ".join(each.docstring.value for each in [thing, *thing.mro()] if each.docstring)
        if "dataclass" not in thing.labels:
            described += " " + " ".join(each.name for each in thing.parameters)
        for name, member in thing.all_members.items():
            if not name.startswith("_"):
                yield from without_docstring(member, described)


def check_docstrings() -> Iterator[str]:
    extensions = griffe.load_extensions("griffe_sphinx")
    package = griffe.load("snugbatch", search_paths=[ROOT / "python"], allow_inspection=False, extensions=extensions)
    for path in re.findall(r"^::: (\S+)", (SETTINGS / "python.md").read_text(encoding="utf-8"), re.MULTILINE):
        listed = package.modules_collection[path]
        for thing in [listed[str(name)] for name in listed.exports] if listed.is_module else [listed]:
            yield from without_docstring(thing)


def run_mkdocs(folder: Path) -> Iterator[str]:
    source = folder / "source"
    shutil.copytree(ROOT / "docs", source / "docs", ignore=shutil.ignore_patterns("site"))
    shutil.copytree(ROOT / "examples", source / "examples")
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "LICENSE", SETTINGS / "python.md"):
        shutil.copy(page, source)
    for settings in ("mkdocs.yml", "fence_examples.py"):
        shutil.copy(SETTINGS / settings, folder)
    environment = {**os.environ, "SNUGBATCH_PYTHON_SOURCE": str(ROOT / "python")}
    if subprocess.run([sys.executable, "-m", "mkdocs", "build"], cwd=folder, env=environment).returncode != 0:
        yield "MkDocs failed, for the reasons above"


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    shutil.rmtree(folder / "source", ignore_errors=True)
    (folder / "source").mkdir(parents=True)
    faults = [*run_doxygen(folder / "source" / "cpp"), *check_docstrings(), *run_mkdocs(folder), *option_table.faults()]
    print(*faults, f"{folder / 'html' / 'index.html'}: {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
