"""Tells what kind of thing the `source` of `read_lengths` is, and hands columns to the module that can read them."""

from __future__ import annotations

import os
import re
import reprlib
import stat
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.lengths import is_number
from snugbatch._core import io as _io
from snugbatch._manifest import Manifest, ReadError, frames
from snugbatch._manifest.columns import TEXT_ADVICE, ColumnReader, Wanted
from snugbatch._manifest.table import Path, label

_PATH_TYPES = (str, bytes, os.PathLike)
# What a column with no name of its own is called.
_UNNAMED = "value"
_MOST_AXES = 4


def _library_of(source: Any) -> str:
    """Tells without importing any of them."""
    modules = (kind.__module__.partition(".")[0] for kind in type(source).__mro__)
    library = next((module for module in modules if module in ("datasets", "pyarrow", "pandas")), "")
    # Groups and chunked readers can be iterated too, but not over samples.
    return "" if library == "pandas" and not hasattr(source, "to_numpy") else library


def _holds_records(source: Any) -> bool:
    return isinstance(source, list | tuple) and len(source) > 0 and all(isinstance(row, Mapping) for row in source)


def read_columns(source: Any, paths: list[str] | None, wanted: Wanted) -> tuple[Manifest, list[str]]:
    """Reads the Parquet files at `paths`, or without those `source` itself. Also returns the warnings."""
    records = paths is None and _holds_records(source)
    column = None if paths is not None or records else _as_column(source)
    if column is not None:
        source, path = column
        within = all(str(field).startswith(f"{label(path)}.") for field in wanted.fields)
        if not within or wanted.weight_field or wanted.id_field:
            raise ValueError("`source` is one column already; name no field, or pass the whole frame or dataset")
        wanted = Wanted(wanted.fields or [path])
    reader = ColumnReader(wanted)
    if paths is None and _library_of(source) not in ("datasets", "pyarrow"):
        if records:
            kind = frames.read_records(source, reader)
        elif column is None:
            kind = frames.read_frame(source, reader)
        else:
            kind = frames.read_columns([str(path[0])], [source], "column", reader)
    else:
        from snugbatch._manifest import arrow

        if paths is None:
            kind = arrow.read_table(source, reader)
        else:
            kind = "Parquet"
            arrow.read_parquet(paths, reader)
    manifest = reader.manifest(kind)
    if column is not None and wanted.fields == [(_UNNAMED,)] and _could_be_lengths(source, manifest.lengths):
        raise ReadError(
            f"<{kind}>: every sample is a list of {manifest.lengths[0]:g}, which could be its tokens or its lengths; "
            f"pass lengths straight to the sampler, or for tokens set `field` to {_UNNAMED}.length",
            f"<{kind}>",
        )
    return manifest, reader.warnings


def _as_column(source: Any) -> tuple[Any, Path] | None:
    """What holds `source` and its path there, if it is one column."""
    library = _library_of(source)
    if library == "datasets" and hasattr(source, "column_name"):
        dataset, path = source, list[str | int]()
        while hasattr(dataset, "column_name"):
            path.insert(0, dataset.column_name)
            dataset = dataset.source
        if hasattr(dataset, "format") and dataset.format["type"] == "custom":  # Only iterating runs the transform.
            return list(source), (source.column_name,)
        return dataset, tuple(path)
    if library == "pyarrow" and hasattr(source, "null_count"):
        from snugbatch._manifest import arrow

        return arrow.as_table(source, _UNNAMED), (_UNNAMED,)
    if library == "pandas" and not hasattr(source, "columns"):
        series = source if hasattr(source, "iloc") else list(source)
        return series, (source.name if isinstance(getattr(source, "name", None), str) else _UNNAMED,)
    return None if library else (list(source), (_UNNAMED,))


def _could_be_lengths(column: Any, counts: NDArray[np.float64]) -> bool:
    """Whether a column without a name holds short lists of one size, as [[3], [5]] or a pair of lengths does."""
    if len(counts) < 2 or not 1 <= counts[0] <= _MOST_AXES or (counts != counts[0]).any():
        return False
    return frames.is_list(column[_UNNAMED][0].as_py() if _library_of(column) == "pyarrow" else next(iter(column)))


def paths_of(source: Any) -> list[str] | None:
    """The files that `source` stands for, or None if it holds the samples itself."""
    library = _library_of(source)
    if (
        library in ("datasets", "pyarrow")
        or (library == "pandas" and hasattr(source, "columns"))
        or _holds_records(source)
    ):
        return None
    entries = [source] if isinstance(source, _PATH_TYPES) else None
    # A set has no order that every rank would agree on, and an open file would give its lines.
    if entries is None and isinstance(source, Iterable) and not isinstance(source, Mapping | Set):
        entries = None if hasattr(source, "read") else _all_paths(source)
    if entries and not isinstance(source, _PATH_TYPES) and _are_texts(entries):
        if library == "pandas":
            return None
        raise TypeError(f"`source` names no files, but holds text, such as {reprlib.repr(entries[0])}{TEXT_ADVICE}")
    if entries is not None and (entries or library != "pandas"):
        return [os.fsdecode(path) for path in _io.expand_paths([os.fsencode(entry) for entry in entries])]
    # A matrix is left out, since its rows could be padded tokens or the lengths on several axes.
    listed = isinstance(source, list | tuple) or (isinstance(source, np.ndarray) and source.ndim == 1)
    if library == "pandas" or (listed and frames.is_list(source[0]) and not _library_of(source[0])):
        return None
    advice = "; numbers are lengths already, so pass them to the sampler" if listed and is_number(source[0]) else ""
    raise TypeError(
        "`source` must be a path, a list of paths or of dicts, a pandas frame, a Hugging Face Dataset, a pyarrow Table "
        f"or a column of one, got {reprlib.repr(source)}{advice}"
    )


def _all_paths(entries: Iterable[Any]) -> list[Any] | None:
    """None as soon as one is not a path."""
    paths = []
    for entry in entries:
        if not isinstance(entry, _PATH_TYPES):
            return None
        paths.append(entry)
    return paths


def _are_texts(entries: Sequence[Any]) -> bool:
    """Whether strings are the samples themselves: none of the first exists, and not all look like a file's name."""
    first = entries[:16]
    if not all(isinstance(entry, str) for entry in first) or any(e == "-" or os.path.lexists(e) for e in first):
        return False
    if len(entries) == 1 and re.fullmatch(r"\S{1,64}", first[0]):
        return False
    return not all(
        re.fullmatch(r"[^\n]{0,1024}\.[A-Za-z]\w{0,7}|\S{0,1024}[/*{]\S{0,255}|\S*_OP_\S*", e) for e in first
    )


def holds_parquet(paths: Sequence[str]) -> bool:
    """Whether the files are Parquet. Either all are, or none."""
    parquet = [_is_parquet(path) for path in paths]
    if any(parquet) and not all(parquet):
        raise ValueError("`source` mixes Parquet and text files; read each kind alone, and join the arrays")
    return any(parquet)


def _is_parquet(path: str) -> bool:
    """Raises the usual `OSError` for a file that cannot be opened. A pipe is left untouched."""
    if path == "-":
        return False
    if not stat.S_ISREG(os.stat(path).st_mode):
        return False
    with open(path, "rb") as file:
        start = os.pread(file.fileno(), 64, 0)  # /dev/stdin may share its position with the real read.
    return start.startswith(b"PAR1") and any(byte < 9 or 13 < byte < 32 for byte in start)
