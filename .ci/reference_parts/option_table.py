"""Holds the tables of docs/options.md to the source: the C++ fields and defaults, the Python keywords and the flags."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from reference_parts.entry import ROOT, Page

PAGE = "docs/options.md"
OPTION_TABLE = "include/snugbatch/planning/option_table.hpp"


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
        if line.startswith("|") and any(codes):
            yield Row(number, *codes)


def cpp_defaults(cpp: Page) -> dict[str, str]:
    """Each field's default as the page spells it. It is empty where the field starts out unset."""
    defaults = {}
    for member in (*cpp.entry("runtime_limits").members, *cpp.entry("sampler_options").members):
        if found := re.fullmatch(rf"[^(]* {member.name}(?:\{{\}}| = (.*))?", member.signature):
            value = (found[1] or "").rpartition("::")[2].replace("'", "")
            defaults[member.name] = {"nullopt": "", "automatic": "auto"}.get(value, value)
    return defaults


def python_keywords(python: Page) -> set[str]:
    settings = ast.parse((ROOT / "python/snugbatch/_arguments/settings.py").read_text(encoding="utf-8"))
    shared = next(node for node in settings.body if isinstance(node, ast.ClassDef) and node.name == "Keywords")
    names = {ast.unparse(node.target) for node in shared.body if isinstance(node, ast.AnnAssign)}
    for sampler in ("BatchSampler", "StreamingSampler"):
        by_keyword = python.entry(sampler).signature.partition("*,")[2]
        names |= set(re.findall(r"^ +(\w+):", by_keyword, re.MULTILINE))
    return names


def table_flags(defaults: dict[str, str]) -> dict[str, str]:
    """The flag of each row of the library's table that has help, spelt as cli/flags/settings.cpp does."""
    flags = {}
    for row in re.findall(r"visit\(\{(.*?)\},\s*&fields::\w+\);", (ROOT / OPTION_TABLE).read_text("utf-8"), re.DOTALL):
        name, *texts = re.findall(r'"([^"]*)"', row)
        if texts:
            flags[name] = ("--no-" if defaults.get(name) == "true" else "--") + name.replace("_", "-")
    return flags


def faults(cpp: Page, python: Page) -> Iterator[str]:
    defaults, keywords, listed = cpp_defaults(cpp), python_keywords(python), list(rows())
    flags = table_flags(defaults)
    methods = {member.name for member in python.entry("BatchSampler").members}
    command = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "cli").rglob("*.cpp"))
    for row in listed:
        place = f"{PAGE}:{row.line}:"
        if row.cpp.isidentifier() and row.cpp not in defaults:
            yield f"{place} neither sampler_options nor runtime_limits has `{row.cpp}`"
        if row.python and re.split("[=(]", row.python)[0] not in (methods if "(" in row.python else keywords):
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
