"""Columns from pandas frames and from plain lists. Neither needs pyarrow, and a cell may be any list or tensor."""

from __future__ import annotations

import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.lengths import is_number
from snugbatch._core import io as _io
from snugbatch._manifest.columns import ColumnReader
from snugbatch._manifest.table import (
    RECORDS,
    ROWS_AT_ONCE,
    SENTENCES,
    UNEVEN_LISTS,
    VALUES,
    Cells,
    Lists,
    Path,
    number_in,
)

# The readers unwrap no deeper, and a list may hold itself.
_DEEPEST = 10


def read_frame(frame: Any, reader: ColumnReader) -> str:
    """Reads a pandas DataFrame by position, whatever its index, and returns the name of its format."""
    names = [".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return read_columns(names, [frame.iloc[:, at] for at in range(len(names))], "pandas frame", reader)


def read_records(records: Sequence[Mapping[Any, Any]], reader: ColumnReader) -> str:
    """Reads a list with a mapping for each sample, and returns the name of its format."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    columns = [[record.get(key) for record in records] for key in keys]
    return read_columns([str(key) for key in keys], columns, "records", reader)


def read_columns(names: list[str], columns: Sequence[Any], kind: str, reader: ColumnReader) -> str:
    """Reads columns that are pandas Series or lists, and returns `kind`."""
    table = _ObjectTable(names, columns)
    reader.open(f"<{kind}>", table)
    reader.add(table)
    return kind


def is_list(value: Any) -> bool:
    """Whether a cell holds several values: a list, a tuple, an array or a tensor."""
    return isinstance(value, list | tuple | array.array) or getattr(value, "ndim", 0) > 0


class _ObjectTable:
    def __init__(self, names: list[str], columns: Sequence[Any]) -> None:
        self._names = names
        self._columns = columns

    def keys(self, path: Path) -> list[str]:
        if not path:
            return self._names
        first = self._first(path)
        return [key for key in first if isinstance(key, str)] if isinstance(first, Mapping) else []

    def holds_lists(self, path: Path) -> bool:
        return is_list(self._first(path))

    def cells(self, path: Path, *, firsts: bool = False, uncounted: float | None = None) -> Cells:
        column = self._column(path)
        if len(path) == 1 and getattr(getattr(column, "dtype", None), "kind", "O") in "iuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            zeros = np.zeros(len(numbers), np.int64)
            return Cells(numbers, np.empty((len(numbers), 0), np.int64), zeros, zeros)
        values = self.values(path, slice(None))
        numbers = np.full(len(values), np.nan)
        counted = np.zeros(len(values), np.int64)
        contents = np.full(len(values), VALUES, np.int64)
        levels: list[Any] = []
        for row, value in enumerate(values):
            depth, innermost = 0, None
            while depth < _DEEPEST and is_list(value):
                if depth == len(levels):
                    levels.append(np.full(len(values), -1))
                levels[depth][row] = len(value)
                if _is_uneven(value):
                    contents[row] = UNEVEN_LISTS
                depth, innermost, value = depth + 1, value, value[0] if len(value) > 0 else None
            if depth > 0 and contents[row] == VALUES:
                contents[row] = _content_like(value)
            if uncounted is not None and innermost is not None:
                counted[row] = _count_except(innermost, uncounted)
            if depth == 0 or firsts:
                numbers[row] = number_in(value) if depth == 0 and isinstance(value, str) else _as_number(value)
        return Cells(numbers, np.column_stack([np.empty((len(values), 0), np.int64), *levels]), counted, contents)

    def lists(self, paths: Sequence[Path]) -> Iterator[tuple[NDArray[np.int64], list[Lists]]]:
        size = len(self._columns[0])
        for start in range(0, size, ROWS_AT_ONCE):
            rows = slice(start, min(start + ROWS_AT_ONCE, size))
            yield np.arange(rows.start, rows.stop), [_joined(self.values(path, rows)) for path in paths]

    def values(self, path: Path, rows: slice) -> list[Any]:
        column = self._column(path)
        if hasattr(column, "iloc"):
            part = column.iloc[rows]
            values = [None if missing else value for value, missing in zip(part.tolist(), part.isna(), strict=True)]
        else:
            values = list(column[rows])
        for step in path[1:]:
            values = [_inside(value, step) for value in values]
        return values

    def _column(self, path: Path) -> Any:
        return self._columns[self._names.index(str(path[0]))]

    def _first(self, path: Path) -> Any:
        """The first value that is not missing."""
        for rows in (slice(16), slice(None)):
            for value in self.values(path, rows):
                if value is not None:
                    return value
        return None


def _inside(value: Any, step: str | int) -> Any:
    if isinstance(step, str):
        return value.get(step) if isinstance(value, Mapping) else None
    return value[step] if is_list(value) and step < len(value) else None


def _as_number(value: Any) -> float:
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic):
        value = value.item()
    try:
        return float(value) if is_number(value) else float("nan")
    except OverflowError:
        return float("inf")


def _is_uneven(value: Any) -> bool:
    if getattr(value, "ndim", 1) > 1 or len(value) < 2 or not is_list(value[0]):
        return False
    return any(not is_list(inner) or len(inner) != len(value[0]) for inner in value)


def _content_like(first: Any) -> int:
    if isinstance(first, str) and _io.is_sentence(first.encode(errors="replace").decode()):
        return SENTENCES
    return RECORDS if isinstance(first, Mapping) else VALUES


def _count_except(values: Any, uncounted: float) -> int:
    if isinstance(values, list | tuple | array.array):
        return len(values) - values.count(int(uncounted))
    return int((values != uncounted).sum())


def _joined(values: Sequence[Any]) -> Lists:
    rows = [None if value is None else _flat_numbers(value) for value in values]
    sizes = np.array([-1 if row is None else len(row) for row in rows], np.int64)
    return Lists(np.concatenate([np.empty(0), *(row for row in rows if row is not None)]), sizes)


def _flat_numbers(value: Any) -> NDArray[np.float64]:
    """One NaN for anything but a list of numbers, alone in any further brackets."""
    for _ in range(_DEEPEST):
        if is_list(value) and len(value) == 1 and is_list(value[0]):
            value = value[0]
    try:
        numbers = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        return np.full(1, np.nan)
    return numbers if numbers.ndim == 1 else np.full(1, np.nan)
