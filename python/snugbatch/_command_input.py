"""Parquet for the ``snugbatch`` command, whose C++ readers have none. python/bindings/io.cpp calls this."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snugbatch._manifest.columns import ColumnReader, Wanted
from snugbatch._manifest.sources import holds_parquet


class ParquetInput(NamedTuple):
    """What was read. Whatever may hold a file's name is bytes."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]
    ids: list[str]
    fields: tuple[str, ...]
    labels: list[list[str]]
    warnings: list[bytes]
    #: Each file's name and rows.
    files: list[tuple[bytes, int]]


def read_parquet(
    files: list[bytes],
    fields: list[str],
    has_text_options: bool,
    weight_field: str,
    keep_ids: bool,
    id_field: str,
    label_fields: list[str],
) -> ParquetInput | None:
    """None if the files are not Parquet, or if one cannot be opened: the C++ readers then say why."""
    paths = [os.fsdecode(file) for file in files]
    try:
        if not holds_parquet(paths):
            return None
    except OSError:
        return None
    except ValueError:
        raise ValueError("the files mix Parquet and text; convert them to one kind") from None
    if has_text_options:
        raise ValueError("`format` and `decimal` apply only to text files; leave them out")
    from snugbatch._manifest import arrow

    reader = ColumnReader(Wanted(fields, weight_field, id_field, keep_ids or bool(id_field), label_fields))
    arrow.read_parquet(paths, reader)
    read = reader.manifest("Parquet")
    return ParquetInput(
        read.lengths.ravel(),
        np.empty(0) if read.weights is None else read.weights,
        read.ids or [],
        read.fields,
        reader.labels,
        [os.fsencode(warning) for warning in reader.warnings],
        [(os.fsencode(name), rows) for name, rows in reader.sources],
    )
