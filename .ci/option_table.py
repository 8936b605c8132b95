"""Holds docs/reference/options.md to the source: the C++ fields and defaults, the Python keywords and the flags."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from manual import ROOT

PAGE = "docs/reference/options.md"
OPTION_TABLE = "include/snugbatch/planning/option_table.hpp"
STRUCTS = {
    "include/snugbatch/constraints/runtime_limits.hpp": "runtime_limits",
    "include/snugbatch/planning/options.hpp": "sampler_options",
}


class Row(NamedTuple):
    line: int
    cpp: str
    python: str
    flag: str
    default: str


def rows() -> Iterator[Row]:
    """Each cell is cut down to its first piece of code, and is empty if it has none."""
    for number, line in enumerate((ROOT / PAGE).read_text(encoding="utf-8").splitlines(), 1):
        codes = [[*re.findall(r"`([^`]+)`", cell), ""][0] for cell in line.split("|")[1:5]]
        if line.count("|") == 6 and any(codes):
            yield Row(number, *codes)


def cpp_defaults() -> dict[str, str]:
    """Each field's default as the page spells it. It is empty where the field starts out unset."""
    defaults = {}
    for header, struct in STRUCTS.items():
        body = (ROOT / header).read_text(encoding="utf-8").partition(f"struct {struct} {{")[2].partition("\n};")[0]
        for name, given in re.findall(r"^  \w[^(\n]* (\w+)(?:\{\}| = (.*));$", body, re.MULTILINE):
            value = given.rpartition("::")[2].replace("'", "")
            defaults[name] = {"nullopt": "", "automatic": "auto"}.get(value, value)
    return defaults


def python_class(file: str, name: str) -> list[ast.stmt]:
    module = ast.parse((ROOT / "python/snugbatch" / file).read_text(encoding="utf-8"))
    return next(node.body for node in module.body if isinstance(node, ast.ClassDef) and node.name == name)


def python_keywords() -> set[str]:
    shared = python_class("_arguments/settings.py", "Keywords")
    names = {ast.unparse(node.target) for node in shared if isinstance(node, ast.AnnAssign)}
    for file, sampler in (("_batches/sampler.py", "BatchSampler"), ("_streams/sampler.py", "StreamingSampler")):
        for node in python_class(file, sampler):
            if isinstance(node, ast.FunctionDef) and node.name == "__init__":
                names |= {argument.arg for argument in node.args.kwonlyargs}
    return names


def table_flags(defaults: dict[str, str]) -> dict[str, str]:
    """The flag of each row of the library's table that has help, spelt as cli/flags/settings.cpp does."""
    flags = {}
    for row in re.findall(r"visit\(\{(.*?)\},\s*&fields::\w+\);", (ROOT / OPTION_TABLE).read_text("utf-8"), re.DOTALL):
        name, *texts = re.findall(r'"([^"]*)"', row)
        if texts:
            flags[name] = ("--no-" if defaults.get(name) == "true" else "--") + name.replace("_", "-")
    return flags


def faults() -> Iterator[str]:
    defaults, keywords, listed = cpp_defaults(), python_keywords(), list(rows())
    flags = table_flags(defaults)
    command = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "cli").rglob("*.cpp"))
    for row in listed:
        place = f"{PAGE}:{row.line}:"
        if row.cpp.isidentifier() and row.cpp not in defaults:
            yield f"{place} neither sampler_options nor runtime_limits has `{row.cpp}`"
        if row.python and "(" not in row.python and row.python.partition("=")[0] not in keywords:
            yield f"{place} Python's samplers have no `{row.python}`"
        if row.cpp in keywords and row.python != row.cpp:
            yield f"{place} the Python keyword is `{row.cpp}`"
        if row.cpp in flags and row.flag != flags[row.cpp]:
            yield f"{place} the flag is `{flags[row.cpp]}`"
        if row.cpp not in flags and row.flag and f'"{row.flag}"' not in command:
            yield f"{place} the command has no flag `{row.flag}`"
        if defaults.get(row.cpp) and row.default != defaults[row.cpp]:
            yield f"{place} the default is `{defaults[row.cpp]}`"
    for name in sorted(defaults.keys() - {row.cpp for row in listed}):
        yield f"{PAGE} has no row for the C++ field `{name}`"
    for name in sorted(keywords - {row.python.partition("=")[0] for row in listed}):
        yield f"{PAGE} has no row for the Python keyword `{name}`"
