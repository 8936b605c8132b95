"""What the ``snugbatch`` command cannot read in C++: Parquet, audio and text. bindings/command.cpp calls this."""

from __future__ import annotations

import os
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snugbatch._manifest import Manifest
from snugbatch._manifest.columns import ColumnReader, Wanted
from snugbatch._manifest.sources import holds_parquet
from snugbatch._measuring.command import holds_audio, measured_manifest


class HostInput(NamedTuple):
    """What was read. Whatever may hold a file's name is bytes."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]
    ids: list[str]
    fields: tuple[str, ...]
    labels: list[list[str]]
    warnings: list[bytes]
    #: Each file's name and rows.
    files: list[tuple[bytes, int]]
    format: str


def read_parquet(
    files: list[bytes],
    fields: list[str],
    has_text_options: bool,
    weight_field: str,
    keep_ids: bool,
    id_field: str,
    label_fields: list[str],
) -> HostInput | None:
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
    return _host_input(reader.manifest("Parquet"), reader.labels, reader.warnings, reader.sources)


def measure(
    files: list[bytes],
    fields: list[str],
    has_text_options: bool,
    weight_field: str,
    keep_ids: bool,
    id_field: str,
    label_fields: list[str],
    is_asked_for: bool,
    tokenizer: str,
    jobs: int | None,
    cache: bool,
) -> HostInput | None:
    """Where nothing asks for it, the files could not be read as lengths, and it gives None unless they hold audio."""
    paths = [os.fsdecode(file) for file in files]
    if not (is_asked_for or tokenizer) and (has_text_options or not holds_audio(paths, fields)):
        return None
    if has_text_options:
        raise ValueError("`format` and `decimal` apply only to files of lengths; leave them out")
    with warnings.catch_warnings(record=True) as doubts:
        wanted = Wanted(fields, weight_field, id_field, keep_ids or bool(id_field), label_fields)
        read, labels = measured_manifest(paths, wanted, tokenizer or None, jobs, cache)
    name = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
    messages = [str(doubt.message) for doubt in doubts if doubt.category is UserWarning]
    return _host_input(read, labels, messages, [(name, len(read.lengths))])


def _host_input(
    read: Manifest, labels: list[list[str]], messages: list[str], files: list[tuple[str, int]]
) -> HostInput:
    return HostInput(
        read.lengths.ravel(),
        np.empty(0) if read.weights is None else read.weights,
        read.ids or [],
        read.fields,
        labels,
        [os.fsencode(message) for message in messages],
        [(os.fsencode(name), rows) for name, rows in files],
        read.format,
    )
