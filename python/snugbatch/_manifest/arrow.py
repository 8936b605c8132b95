"""Columns from Arrow tables, Hugging Face datasets and Parquet files. No row is decoded into Python objects."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._core import io as _io
from snugbatch._manifest import ReadError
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
    label,
    number_in,
)
from snugbatch._private.datasets import row_order

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError as error:
    raise ImportError("reading Parquet needs pyarrow: pip install pyarrow") from error


def read_table(source: Any, reader: ColumnReader) -> str:
    """Reads a pyarrow Table or a Hugging Face Dataset, and returns which it was."""
    order = None
    if isinstance(source, pa.Table | pa.RecordBatch):
        table, kind = pa.table(source), "Arrow table"
    elif isinstance(source, dict):
        raise TypeError(f"`source` has the splits {list(source)}; pass one of them")
    elif hasattr(source, "num_rows") and hasattr(source, "data"):
        table, kind, order = source.data.table, "Hugging Face Dataset", row_order(source)
    else:
        raise TypeError(
            f"`source` must be a Dataset or a Table, got {type(source).__name__}; for a stream, use StreamingSampler"
        )
    first_rows = np.arange(min(len(table), ROWS_AT_ONCE)) if order is None else order[:ROWS_AT_ONCE]
    reader.open(f"<{kind}>", _ArrowTable(table.schema, table.column, first_rows))
    reader.add(_ArrowTable(table.schema, table.column, order))
    return kind


def as_table(column: Any, name: str) -> Any:
    """A table of one pyarrow array."""
    return pa.table({name: column})


def read_parquet(paths: Sequence[str], reader: ColumnReader) -> None:
    """Reads the files in order, and of each only the columns that are needed."""
    for path in paths:
        try:
            with open(path, "rb") as stream, pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as file:
                schema = file.schema_arrow
                needed = reader.open(path, _ArrowTable(schema, functools.partial(_start_of_column, file)))
                for batch in file.iter_batches(ROWS_AT_ONCE, columns=sorted(set(map(_parquet_name, needed)))):
                    reader.add(_ArrowTable(schema, batch.column))
        except (pa.ArrowException, OSError) as error:
            raise ReadError(f"{path}: the Parquet file is cut off or damaged ({error})", path) from error


def _start_of_column(file: Any, name: str) -> Any:
    for batch in file.iter_batches(ROWS_AT_ONCE, columns=[name]):
        return batch.column(name)
    return pa.array([], file.schema_arrow.field(name).type)


def _parquet_name(path: Path) -> str:
    """Names struct fields in full, so that the audio beside a duration is never loaded."""
    return label(next((path[:at] for at, step in enumerate(path) if isinstance(step, int)), path))


class _ArrowTable:
    """The rows at `order`, or all, of the columns that `column` gives by name."""

    def __init__(self, schema: Any, column: Callable[[str], Any], order: NDArray[np.int64] | None = None) -> None:
        self._schema = schema
        self._column = column
        self._order = order

    def keys(self, path: Path) -> list[str]:
        if not path:
            return list(self._schema.names)
        kind = self._type_at(path)
        return [child.name for child in kind] if pa.types.is_struct(kind) else []

    def holds_lists(self, path: Path) -> bool:
        return _is_list(self._type_at(path))

    def cells(self, path: Path, *, firsts: bool = False, uncounted: float | None = None) -> Cells:
        values = self._at(path)
        rows, places = (None, None) if self._order is None else np.unique(self._order, return_inverse=True)
        nested = _is_list(values.type) and _is_list(values.type.value_type)
        most = ROWS_AT_ONCE if uncounted is not None or nested else 1 << 20
        parts = [_cells_of(piece, its_rows, firsts, uncounted) for piece, its_rows in _pieces(values, rows, most)]
        parts = parts or [_cells_of(pa.array([], values.type), np.arange(0), firsts, uncounted)]
        joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
        return Cells(*(each if places is None else each[places] for each in joined))

    def lists(self, paths: Sequence[Path]) -> Iterator[tuple[NDArray[np.int64], list[Lists]]]:
        columns = [self._at(path) for path in paths]
        order = np.arange(len(columns[0])) if self._order is None else self._order
        positions = np.argsort(order, kind="stable")
        # Taking rows from a whole column would first join all of its chunks.
        for block in np.split(positions, np.flatnonzero(np.diff(order[positions] // ROWS_AT_ONCE)) + 1):
            if len(block) > 0:
                first, rows = order[block[0]], order[block]
                yield block, [_joined(column.slice(first, ROWS_AT_ONCE).take(rows - first)) for column in columns]

    def values(self, path: Path, rows: slice) -> list[Any]:
        values = self._at(path)
        if self._order is None:
            return list(values[rows].to_pylist())
        stored_rows = self._order[rows]
        return [values[stored_rows[0]].as_py()] if len(stored_rows) == 1 else list(values.take(stored_rows).to_pylist())

    def _type_at(self, path: Path) -> Any:
        kind = _plain_type(self._schema[self._schema.names.index(path[0])].type)
        for step in path[1:]:
            kind = _plain_type(kind[step].type if isinstance(step, str) else kind.value_type)
        return kind

    def _at(self, path: Path) -> Any:
        """The column at `path`, with a null where a row lacks it."""
        values = _plain(self._column(str(path[0])))
        for step in path[1:]:
            if isinstance(step, str):
                values = _plain(pc.struct_field(values, [step]))
            else:
                values = _plain(pc.list_element(pc.list_slice(values, step, step + 1, return_fixed_size_list=True), 0))
        return values


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def _plain_type(kind: Any) -> Any:
    if isinstance(kind, pa.BaseExtensionType):
        kind = kind.storage_type
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _plain(values: Any) -> Any:
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def _pieces(values: Any, rows: NDArray[np.int64] | None, most: int) -> Iterator[tuple[Any, NDArray[np.int64]]]:
    """Stretches of at most `most` values, each with those of the sorted `rows` that lie in it, if any do."""
    start = 0
    for chunk in values.chunks if isinstance(values, pa.ChunkedArray) else [values]:
        for offset in range(0, len(chunk), most):
            size = min(most, len(chunk) - offset)
            if rows is None:
                yield chunk.slice(offset, size), np.arange(size)
            elif len(inside := rows[slice(*np.searchsorted(rows, [start, start + size]))]) > 0:
                yield chunk.slice(offset, size), inside - start
            start += size


def _cells_of(values: Any, rows: NDArray[np.int64], firsts: bool, uncounted: float | None) -> Cells:
    """Follows each row down through its first lists, by position alone. A position of -1 means that it has ended."""
    counted = np.zeros(len(rows), np.int64)
    contents = np.full(len(rows), VALUES, np.int64)
    if not _is_list(values.type):
        return Cells(_numbers(values.take(rows), texts=True), np.empty((len(rows), 0), np.int64), counted, contents)
    sizes = []
    while _is_list(values.type):
        all_sizes = _sizes(values)
        sizes.append(np.append(all_sizes, -1)[rows])
        if _holds_numbers(values.type.value_type) and not firsts and uncounted is None:
            return Cells(np.full(len(rows), np.nan), np.column_stack(sizes), counted, contents)
        values = _plain(values.flatten())
        if _is_list(values.type):
            inner = _sizes(values)
            uneven = _reduced(np.minimum, inner, all_sizes) != _reduced(np.maximum, inner, all_sizes)
            contents[uneven[rows]] = UNEVEN_LISTS
        elif uncounted is not None:
            counted = _reduced(np.add, _differs(values, uncounted), all_sizes)[rows]
        rows = np.where(sizes[-1] > 0, _starts(all_sizes)[rows], -1)
    first = values.take(pa.array(rows, mask=rows < 0))
    undecided = (rows >= 0) & (contents == VALUES)
    if pa.types.is_struct(first.type):
        contents[undecided] = RECORDS
    elif _holds_text(first.type):
        contents[undecided & np.array([_io.is_sentence(text or "") for text in first.to_pylist()], bool)] = SENTENCES
    return Cells(_numbers(first), np.column_stack(sizes), counted, contents)


def _sizes(lists: Any) -> NDArray[np.int64]:
    return np.asarray(pc.list_value_length(lists).fill_null(-1).to_numpy(), np.int64)


def _starts(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(np.maximum(sizes, 0))]).astype(np.int64)


def _reduced(operation: np.ufunc, elements: NDArray[Any], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The result for each list of these sizes. It is 0 for an empty one, and at the position -1."""
    results = np.zeros(len(sizes) + 1, np.int64)
    results[:-1][sizes > 0] = operation.reduceat(elements, _starts(sizes)[:-1][sizes > 0], dtype=np.int64)
    return results


def _joined(values: Any) -> Lists:
    """A row that is no list of numbers, alone in any further brackets, gets NaN."""
    if not _is_list(values.type):
        present = values.is_valid().to_numpy(zero_copy_only=False)
        return Lists(np.full(present.sum(), np.nan), np.where(present, 1, -1).astype(np.int64))
    sizes = _sizes(values)
    values = _plain(pc.list_flatten(values))
    while _is_list(values.type):
        if (sizes > 1).any():
            return Lists(np.full(len(values), np.nan), sizes)
        sizes = np.where(sizes > 0, _reduced(np.add, np.maximum(_sizes(values), 0), sizes)[:-1], sizes)
        values = _plain(pc.list_flatten(values))
    return Lists(_numbers(values.cast(pa.int8()) if pa.types.is_boolean(values.type) else values), sizes)


def _holds_numbers(kind: Any) -> bool:
    return any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def _holds_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _differs(values: Any, number: float) -> NDArray[np.bool_]:
    if _holds_numbers(values.type) or pa.types.is_boolean(values.type):
        return np.asarray(values.to_numpy(zero_copy_only=False) != number)
    return np.ones(len(values), np.bool_)


def _numbers(values: Any, texts: bool = False) -> NDArray[np.float64]:
    if _holds_numbers(values.type):
        return np.asarray(pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if texts and _holds_text(values.type):
        return np.array([number_in(text or "") for text in values.to_pylist()], np.float64)
    return np.full(len(values), np.nan)
