"""Reads stretches of samples, or of one of their columns, from whatever holds them."""

from __future__ import annotations

import difflib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from snugbatch import _arguments
from snugbatch._measuring.headers import versions_of
from snugbatch._private.callers import is_a
from snugbatch._private.datasets import fingerprint_of, row_order

_ROWS_AT_ONCE = 4096


class Samples:
    """Any sequence, or a map-style data set."""

    def __init__(self, data: Any) -> None:
        self.data = data
        #: Whether reading it is known to open no file.
        self.is_plain = type(data) in (list, tuple, np.ndarray)

    def __len__(self) -> int:
        return len(self.data)

    def rows(self, start: int, stop: int) -> list[Any]:
        return [self.data[index] for index in range(start, stop)]

    def names(self) -> list[Any]:
        """Empty if the samples are the values themselves."""
        first = self.data[0] if len(self) else None
        return list(first) if isinstance(first, Mapping) else []

    def values(self, field: str | None, start: int, stop: int) -> list[Any]:
        """None where a sample has no such field."""
        rows = self.rows(start, stop)
        return rows if field is None else [_value_at(row, field) for row in rows]

    def stored(self, field: str | None) -> Any:
        """The column's Arrow type, where `arrays` can give it with no Python object for each number."""
        return None

    def arrays(self, field: Any, start: int, stop: int) -> Any:
        raise NotImplementedError

    def contents(self) -> Any:
        """What stands for the samples in an identity."""
        return self.data

    def embedded_audio(self, field: Any) -> Any:
        """What stands for a column in an identity, if it is known without a look at it to name no other file."""
        return None

    def check_field(self, field: str) -> None:
        names = [str(name) for name in self.names()]
        if names and field not in names and field.partition(".")[0] not in names:
            by_folded = {name.casefold(): name for name in names}
            close = difflib.get_close_matches(field.casefold(), by_folded, n=1)
            advice = f"try {by_folded[close[0]]!r}" if close else f"its columns are {', '.join(names)}"
            raise ValueError(f"the data has no column {field!r}; {advice}")


class ColumnSamples(Samples):
    """A table, of which one column can be read without the others."""

    def _column(self, name: str, start: int, stop: int) -> list[Any]:
        raise NotImplementedError

    def values(self, field: str | None, start: int, stop: int) -> list[Any]:
        assert field is not None
        column = field if field in self.names() else field.partition(".")[0]
        if column not in self.names():
            return [None] * (stop - start)
        values = self._column(column, start, stop)
        return values if column == field else [_value_at(value, field[len(column) + 1 :]) for value in values]


class ArrowSamples(ColumnSamples):
    """A Hugging Face data set without a transform. Its audio is never decoded, unless a function is given its rows."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.is_plain = True
        self._views: dict[tuple[str, str | None], Any] = {}

    def _view(self, column: str, format: str | None) -> Any:
        if (column, format) not in self._views:
            self._views[column, format] = self.data.with_format(format, columns=[column])
        return self._views[column, format]

    def rows(self, start: int, stop: int) -> list[Any]:
        if self.data.format["type"] is None and not self._holds_media():
            return list(self.data.__getitems__(list(range(start, stop))))
        return super().rows(start, stop)

    def names(self) -> list[Any]:
        return list(self.data.column_names)

    def _column(self, name: str, start: int, stop: int) -> list[Any]:
        return list(self._view(name, None)[start:stop][name])

    def stored(self, field: str | None) -> Any:
        return self.data.data.schema.field(field).type if field in self.names() else None

    def arrays(self, field: Any, start: int, stop: int) -> Any:
        return self._view(field, "arrow")[start:stop][field]

    def _holds_media(self) -> bool:
        return any(
            "path: string" in str(field.type) and "bytes: " in str(field.type) for field in self.data.data.schema
        )

    def contents(self) -> Any:
        # Decoding may open any file, which the module stands for: an identity that holds one is not complete.
        if self._holds_media():
            return self.storage(), str(self.data.format), os
        return self._digest(self.names()), str(self.data.features), str(self.data.format)

    def storage(self) -> Any:
        """Stands for data that is too large to read through, if it is all in files."""
        blocks = [block for row in getattr(self.data.data, "blocks", [[self.data.data]]) for block in row]
        if not all(is_a(block, "MemoryMappedTable") for block in blocks):
            return self._digest(self.names())
        files = [block.path for block in blocks]
        return fingerprint_of(self.data), files, versions_of(files), row_order(self.data)

    def _digest(self, columns: Sequence[str]) -> bytes:
        digest = hashlib.sha256()
        for table in self.data.with_format("arrow", columns=list(columns)).iter(batch_size=256):
            for batch in table.combine_chunks().to_batches():
                digest.update(batch.serialize())
        return digest.digest()


def stretches_of(count: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + _ROWS_AT_ONCE, count)) for start in range(0, count, _ROWS_AT_ONCE))


def _value_at(row: Any, field: str) -> Any:
    if isinstance(row, Mapping) and field in row:
        return row[field]
    for name in field.split("."):
        if isinstance(row, list | tuple) and name.isdecimal():
            row = row[int(name)] if int(name) < len(row) else None
        else:
            row = row.get(name) if isinstance(row, Mapping) else getattr(row, name, None)
    return row


def samples_of(data: Any, field: Any) -> tuple[Samples, Any]:
    """Also the field, which a column of a Hugging Face data set knows itself."""
    if isinstance(data, Samples):
        return data, field
    if is_a(data, "Column") and hasattr(data, "column_name"):
        if field is not None or not is_a(data.source, "DatasetInfoMixin"):
            return Samples(list(data)), field
        data, field = data.source, data.column_name
    if is_a(data, "DatasetDict") or is_a(data, "IterableDatasetDict"):
        raise TypeError(f"`data` holds the splits {', '.join(map(str, data))}; give one of them")
    if is_a(data, "IterableDataset"):
        raise TypeError("a stream is not measured in advance; give the Loader a function for a sample's length")
    if is_a(data, "DatasetInfoMixin") and data.format["type"] != "custom":
        return ArrowSamples(data), field
    if hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif hasattr(data, "iloc"):
        data = data.to_dict("records") if hasattr(data, "columns") else data.tolist()
    elif isinstance(data, Mapping):
        if not all(_arguments.is_ordered(column) for column in data.values()):
            raise _arguments.wrong_type("data", "samples, or a dict with a list for each column", data)
        data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    elif isinstance(data, Set) or not (hasattr(data, "__getitem__") or isinstance(data, Iterable)):
        raise _arguments.wrong_type("data", "a path, or samples in an order", data)
    elif not hasattr(data, "__len__") or not hasattr(data, "__getitem__") or is_a(data, "CutSet"):
        data = list(data)
    return Samples(data), field
