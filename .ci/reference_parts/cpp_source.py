"""Reads a declaration and its comment as they stand in a header that clang-format has laid out.

Doxygen's own forms will not do: it drops constraints, spaces out template arguments and takes `<chrono>` for HTML.
"""

import re
from functools import cache
from typing import NamedTuple

from reference_parts.entry import ROOT

WIDTH = 110


class Declaration(NamedTuple):
    signature: str
    comment: str
    #: Whether it stands directly below another, with no blank line or comment between them.
    follows_another: bool


@cache
def lines_of(file: str) -> list[str]:
    return (ROOT / file).read_text(encoding="utf-8").splitlines()


def code_of(line: str) -> str:
    return re.sub(r"\s*//.*", "", line)


def first_line(lines: list[str], line_of_name: int) -> int:
    """Goes up over the template's head and constraints, and a return type on a line of its own."""
    at = line_of_name
    while True:
        above = code_of(lines[at - 1]).strip()
        below = "".join(map(code_of, lines[at:line_of_name]))
        in_constraint = below.count(")") > below.count("(")
        if not in_constraint and (not above or above.startswith("#") or above.endswith((";", "{", "}", ":"))):
            return at
        at -= 1


def head_of(code: str, has_value: bool) -> str:
    """The code before a body, a constructor's initialisers or the semicolon. A variable's braces are its value."""
    depth = 0
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|= \{\}|[(){};]|(?<=[\s]):(?= [\w:]+[{(<])', code):
        if depth == 0 and (token[0] == ";" or (token[0] in "{:" and not has_value)):
            return code[: token.start()].rstrip()
        depth += (token[0] in "({") - (token[0] in ")}")
    return code


def last_break(line: str) -> int:
    """The last comma within the width that is outside template arguments, or 0."""
    commas = (found.start() for found in re.finditer(", ", line[:WIDTH]))
    return max((at for at in commas if line.count("<", 0, at) == line.count(">", 0, at)), default=0)


def tidied(head: str) -> str:
    """Without indentation and attributes, and with lines of parameters broken afresh."""
    head = re.sub(r"\[\[\w+\]\]\s*|\b(?:inline|friend) ", "", head)
    parts = re.split(r"\n(?=\s*requires\b)|(?<=[>)])\n(?!\s*[:=])", head)
    lines = []
    for part in (" ".join(each.split()).replace("( ", "(") for each in parts):
        line = f"  {part}" if part.startswith("requires") else part
        while len(line) > WIDTH and (comma := last_break(line)):
            lines.append(line[: comma + 1])
            line = "    " + line[comma + 2 :]
        lines.append(line)
    return "\n".join(lines)


def comment_of(lines: list[str], first: int, last: int) -> str:
    """The `///` lines above these, and a `///<` after them."""
    start = first
    while re.match(r"\s*///(?!<)|\s*// NOLINT", lines[start - 1]):
        start -= 1
    found = [line.strip()[4:] for line in lines[start:first] if line.strip().startswith("///")]
    if "///<" in lines[last]:
        found.append(lines[last].partition("///<")[2].strip())
        while lines[last + 1].strip().startswith("///<"):
            last += 1
            found.append(lines[last].partition("///<")[2].strip())
    return "\n".join(found)


def declaration(file: str, line: int, kind: str) -> Declaration:
    """`line` counts from 1, and `kind` is Doxygen's word for what is declared."""
    lines = lines_of(file)
    if kind == "define":
        without_value = " ".join(lines[line - 1].split()[:2])
        return Declaration(without_value, comment_of(lines, line - 1, line - 1), lines[line - 2].startswith("#"))
    first = first_line(lines, line - 1)
    code = "\n".join(map(code_of, lines[first : first + 40]))
    head = head_of(code, has_value=kind in ("variable", "typedef", "concept"))
    last = first + head.count("\n")
    signature = head if kind == "concept" else tidied(head)
    return Declaration(signature, comment_of(lines, first, last), lines[first - 1].strip().endswith((";", "}")))


def enumerator(file: str, line_of_enum: int, name: str) -> tuple[int, str]:
    """Its line, from 1, and its comment. Those that share a line with their enum have none."""
    lines = lines_of(file)
    at = next(at for at in range(line_of_enum - 1, len(lines)) if re.search(rf"\b{name}\b", code_of(lines[at])))
    return at + 1, comment_of(lines, at, at) if lines[at].strip().startswith(name) else ""
