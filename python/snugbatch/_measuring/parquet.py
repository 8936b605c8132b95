"""The rows of Parquet files, one group of one column at a time, so that audio of any size can be measured."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

from snugbatch._manifest import ReadError
from snugbatch._measuring import optional_library
from snugbatch._measuring.headers import versions_of
from snugbatch._measuring.samples import ColumnSamples


class ParquetSamples(ColumnSamples):
    def __init__(self, files: Sequence[str]) -> None:
        super().__init__(files)
        self.is_plain = False  # Each worker would read every group.
        self._versions = versions_of(files)
        self._parquet = optional_library("pyarrow.parquet", "datasets")
        #: Each group's file, its number there, and what the file says of it.
        self._groups: list[tuple[str, int, Any]] = []
        for file in files:
            try:
                metadata, schema = self._parquet.read_metadata(file), self._parquet.read_schema(file)
            except (OSError, ValueError) as error:
                raise ReadError(f"{file}: this cannot be read as Parquet: {error}", file) from None
            if file == files[0]:
                self._schema = schema
            if not schema.equals(self._schema):
                raise ReadError(f"{file}: its columns are not those of {files[0]}; measure each set alone", file)
            self._groups += [(file, number, metadata.row_group(number)) for number in range(metadata.num_row_groups)]
        self._starts = [0, *itertools.accumulate(group.num_rows for *_, group in self._groups)]
        self._latest: dict[str, tuple[int, Any]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def names(self) -> list[Any]:
        return list(self._schema.names)

    def stored(self, field: str | None) -> Any:
        return self._schema.field(field).type if field in self.names() else None

    def arrays(self, field: Any, start: int, stop: int) -> Any:
        import pyarrow

        chunks = []
        for at in range(bisect.bisect(self._starts, start) - 1, bisect.bisect_left(self._starts, stop)):
            if self._latest.get(field, (None,))[0] != at:
                with self._parquet.ParquetFile(self._groups[at][0]) as file:
                    self._latest[field] = at, file.read_row_group(self._groups[at][1], [field])[field]
            chunks += self._latest[field][1][max(start - self._starts[at], 0) : stop - self._starts[at]].chunks
        return pyarrow.chunked_array(chunks, self.stored(field))

    def _column(self, name: str, start: int, stop: int) -> list[Any]:
        return list(self.arrays(name, start, stop).to_pylist())

    def rows(self, start: int, stop: int) -> list[Any]:
        columns = [self._column(name, start, stop) for name in self.names()]
        return [dict(zip(self.names(), row, strict=True)) for row in zip(*columns, strict=True)]

    def contents(self) -> Any:
        return list(self.data), self._versions

    def embedded_audio(self, field: Any) -> Any:
        parts = (group.column(at) for *_, group in self._groups if group.num_rows for at in range(group.num_columns))
        counts = [part.statistics for part in parts if part.path_in_schema == f"{field}.bytes"]
        is_embedded = all(each is not None and each.has_null_count and not each.null_count for each in counts)
        return self.contents() if is_embedded else None
