"""Finds the columns that a field names. The rules are those of the C++ readers, and a fault is a `ValueError`."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from snugbatch._core import io as _io
from snugbatch._manifest.table import Path, Table, label


class LengthField(NamedTuple):
    """Where a length or a weight comes from."""

    name: str
    #: One path, but for a span its end and its start, and for the loss's tokens the columns that decide them.
    paths: tuple[Path, ...]
    kind: Literal["value", "elements", "span", "loss tokens"] = "value"


def length_field(head: Table, field: str | Path, setting: str) -> LengthField:
    """A column that has the whole name comes before a field that is worked out from others."""
    if not isinstance(field, str):
        return LengthField(label(field), (field,))
    if _find(head, field) is None:
        counted = _io.counted_list(field)
        if counted and (path := _find(head, counted)) and head.holds_lists(path):
            return LengthField(f"{label(path)}.length", (path,), "elements")
        for end_name, start_name in _io.differences_in(field):
            if (end := _find(head, end_name)) and (start := _find(head, start_name)):
                _io.check_subtractable(label(end), label(start))
                return LengthField(f"{label(end)} - {label(start)}", (end, start), "span")
        paths = tuple((name,) for name in _io.loss_columns() if name in head.keys(()))
        if _io.names_loss_tokens(field) and paths:
            return LengthField(field, paths, "loss tokens")
    path = path_of(head, field, setting)
    return LengthField(label(path), (path,))


def path_of(head: Table, field: str, setting: str) -> Path:
    """The path of a column's name or number, or of a dotted path."""
    path, choices = _follow(head, field)
    if path is None:
        advice = f"; set `{setting}` to one of {', '.join(map(repr, choices))}" if choices else ""
        raise ValueError(f"there is no column {field!r}, or more than one{advice}")
    return path


def _find(head: Table, field: str) -> Path | None:
    return _follow(head, field)[0]


def _follow(head: Table, field: str) -> tuple[Path | None, list[str]]:
    """The path, or else the names that were there in place of its missing step."""
    names = head.keys(())
    if field not in names and field.isdecimal() and 1 <= int(field) <= len(names):
        field = names[int(field) - 1]
    path: Path = ()
    for step in [field] if _io.find_named(names, field) else re.findall(r"[^.\[\]]+", field) or [field]:
        names = head.keys(path)
        found = _io.find_named(names, step)
        if path and step.isdecimal() and head.holds_lists(path):
            path += (int(step),)
        elif len(found) == 1:
            path += (names[found[0]],)
        else:
            return None, names
    return path, []
