"""Columns from Arrow tables, Hugging Face datasets and Parquet files. No row is decoded into Python objects."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._columns import Cells, ColumnReader, Path, label, number_in
from snugbatch._manifest import ReadError

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError as error:
    raise ImportError("reading Parquet needs pyarrow: pip install pyarrow") from error

# Few enough that long token lists stay small in memory.
_ROWS_AT_ONCE = 1024


def read_table(source: Any, reader: ColumnReader) -> str:
    """Reads a pyarrow Table or a Hugging Face Dataset, and returns which it was."""
    order = None
    if isinstance(source, pa.Table | pa.RecordBatch):
        table, kind = pa.table(source), "Arrow table"
    elif isinstance(source, dict):
        raise TypeError(f"`source` has the splits {list(source)}; pass one of them")
    elif hasattr(source, "_indices") and hasattr(source, "data"):
        # `select`, `shuffle` and `filter` leave the rows in place and keep an order beside them. Only this private
        # attribute gives it; the public ways would gather every row's tokens just to count them.
        if source._indices is not None:
            order = source._indices.column(0).to_numpy().astype(np.int64)
        table, kind = source.data.table, "Hugging Face Dataset"
    else:
        raise TypeError(
            f"`source` must be a Dataset or a Table, got {type(source).__name__}; for a stream, use StreamingSampler"
        )
    first_rows = np.arange(min(len(table), _ROWS_AT_ONCE)) if order is None else order[:_ROWS_AT_ONCE]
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
                for batch in file.iter_batches(_ROWS_AT_ONCE, columns=sorted(set(map(_parquet_name, needed)))):
                    reader.add(_ArrowTable(schema, batch.column))
        except (pa.ArrowException, OSError) as error:
            raise ReadError(f"{path}: the Parquet file is cut off or damaged ({error})", path) from error


def _start_of_column(file: Any, name: str) -> Any:
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=[name]):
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

    def cells(self, path: Path, *, firsts: bool = False, nonzeros: bool = False) -> Cells:
        values = self._at(path)
        rows, places = (None, None) if self._order is None else np.unique(self._order, return_inverse=True)
        nested = _is_list(values.type) and _is_list(values.type.value_type)
        most = _ROWS_AT_ONCE if nonzeros or nested else 1 << 20
        parts = [_cells_of(piece, chosen, firsts, nonzeros) for piece, chosen in _pieces(values, rows, most)]
        parts = parts or [_cells_of(pa.array([], values.type), np.arange(0), firsts, nonzeros)]
        joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
        return Cells(*(each if places is None else each[places] for each in joined))

    def values(self, path: Path, rows: slice) -> list[Any]:
        values = self._at(path)
        if self._order is None:
            return list(values[rows].to_pylist())
        chosen = self._order[rows]
        return [values[chosen[0]].as_py()] if len(chosen) == 1 else list(values.take(chosen).to_pylist())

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
            elif len(chosen := rows[slice(*np.searchsorted(rows, [start, start + size]))]) > 0:
                yield chunk.slice(offset, size), chosen - start
            start += size


def _cells_of(values: Any, rows: NDArray[np.int64], firsts: bool, nonzeros: bool) -> Cells:
    """Follows each row down through its first lists, by position alone. A position of -1 means that it has ended."""
    counted = np.zeros(len(rows), np.int64)
    if not _is_list(values.type):
        return Cells(_numbers(values.take(rows), texts=True), np.empty((len(rows), 0), np.int64), counted)
    sizes = []
    while True:
        all_sizes = pc.list_value_length(values).fill_null(-1).to_numpy().astype(np.int64)
        sizes.append(np.append(all_sizes, -1)[rows])
        innermost = not _is_list(_plain_type(values.type.value_type))
        if innermost and not (firsts or nonzeros):
            return Cells(np.full(len(rows), np.nan), np.column_stack(sizes), counted)
        starts = np.concatenate([[0], np.cumsum(np.maximum(all_sizes, 0))])
        values = _plain(values.flatten())
        if innermost and nonzeros:
            filled = all_sizes > 0
            counts = np.zeros(len(starts), np.int64)
            counts[:-1][filled] = np.add.reduceat(_is_nonzero(values), starts[:-1][filled], dtype=np.int64)
            counted = counts[rows]
        rows = np.where(sizes[-1] > 0, starts[rows], -1)
        if innermost:
            return Cells(_numbers(values.take(pa.array(rows, mask=rows < 0))), np.column_stack(sizes), counted)


def _holds_numbers(kind: Any) -> bool:
    return any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def _is_nonzero(values: Any) -> NDArray[np.bool_]:
    if _holds_numbers(values.type) or pa.types.is_boolean(values.type):
        return np.asarray(values.to_numpy(zero_copy_only=False) != 0)
    return np.ones(len(values), np.bool_)


def _numbers(values: Any, texts: bool = False) -> NDArray[np.float64]:
    if _holds_numbers(values.type):
        return np.asarray(pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if texts and (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
        return np.array([number_in(text or "") for text in values.to_pylist()], np.float64)
    return np.full(len(values), np.nan)
