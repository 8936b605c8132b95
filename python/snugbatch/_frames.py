"""Columns from pandas frames and from plain lists. Neither needs pyarrow, and a cell may be any list or tensor."""

from __future__ import annotations

import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from snugbatch._columns import Cells, ColumnReader, Path, is_number, number_in

# The readers unwrap no deeper, and a list may hold itself.
_DEEPEST = 10


def read_frame(frame: Any, reader: ColumnReader) -> str:
    """Reads a pandas DataFrame by position, whatever its index, and returns the name of its format."""
    names = [".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return read_columns(names, [frame.iloc[:, at] for at in range(len(names))], "pandas frame", reader)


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

    def cells(self, path: Path, *, firsts: bool = False, nonzeros: bool = False) -> Cells:
        column = self._column(path)
        if len(path) == 1 and getattr(getattr(column, "dtype", None), "kind", "O") in "iuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            return Cells(numbers, np.empty((len(numbers), 0), np.int64), np.zeros(len(numbers), np.int64))
        values = self.values(path, slice(None))
        numbers = np.full(len(values), np.nan)
        counted = np.zeros(len(values), np.int64)
        levels: list[Any] = []
        for row, value in enumerate(values):
            depth, innermost = 0, None
            while depth < _DEEPEST and is_list(value):
                if depth == len(levels):
                    levels.append(np.full(len(values), -1))
                levels[depth][row] = len(value)
                depth, innermost, value = depth + 1, value, value[0] if len(value) > 0 else None
            if nonzeros and innermost is not None:
                counted[row] = _count_nonzero(innermost)
            if depth == 0 or firsts:
                numbers[row] = number_in(value) if depth == 0 and isinstance(value, str) else _as_number(value)
        return Cells(numbers, np.column_stack([np.empty((len(values), 0), np.int64), *levels]), counted)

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


def _count_nonzero(mask: Any) -> int:
    return len(mask) - mask.count(0) if isinstance(mask, list | tuple | array.array) else int((mask != 0).sum())
