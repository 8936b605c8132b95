"""Measures the files that the command line names, as a manifest."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from snugbatch._manifest import Manifest, ReadError
from snugbatch._manifest.columns import Wanted
from snugbatch._measuring.audio_files import listing_of, names_audio
from snugbatch._measuring.files import is_folder_of_parquet, is_saved_dataset, is_table, open_paths
from snugbatch._measuring.measure import Measurer
from snugbatch._measuring.samples import Samples, samples_of
from snugbatch._measuring.text_files import ending_of

_IDS = ("id", "utt_id", "key")


def holds_audio(paths: Sequence[str], fields: Sequence[str]) -> bool:
    """Whether files that could not be read as lengths are to be measured. If not, the reader's error stands."""
    first = paths[0]
    if names_audio(first) or ending_of(first) == ".scp" or is_saved_dataset(first):
        return True
    if not (os.path.isfile(first) or os.path.isdir(first) or "*" in first):  # A pipe has been read already.
        return False
    try:
        is_parquet = ending_of(first) == ".parquet" or is_folder_of_parquet(first)
        if not (fields or is_table(first) or is_parquet):
            return bool(listing_of(first).paths)
        # A table of text may have lengths with a fault in them, which measuring its files instead would hide.
        if not fields and not is_parquet:
            return False
        samples, _ = samples_of(open_paths(paths[:1], True, False).data, None)
        columns = Measurer.of(None, None, None, False, None).columns_of(samples, fields or None)
        return any(column.kind in ("audio", "array file") for column in columns)
    except (OSError, ValueError, ImportError):
        return False


def measured_manifest(
    paths: Sequence[str], wanted: Wanted, tokenizer: str | None, jobs: int | None, cache: bool
) -> tuple[Manifest, list[list[str]]]:
    """Also the columns of labels. Samples with no id are numbered from 0."""
    measurer = Measurer.of(tokenizer, None, jobs, cache, None)
    data, ids = open_paths(paths, bool(wanted.fields), tokenizer is not None)
    samples, _ = samples_of(data, None)
    columns = measurer.columns_of(samples, wanted.fields or None)
    weights = np.array(_column(samples, wanted.weight_field), np.float64) if wanted.weight_field else None
    labels = [_texts(_column(samples, field)) for field in wanted.label_fields]
    if wanted.keep_ids and (ids is None or wanted.id_field):
        of_files = [column.field for column in columns if column.names_files]
        field = wanted.id_field or next((name for name in (*_IDS, *of_files) if name in samples.names()), None)
        ids = list(map(str, range(len(samples)))) if field is None else _column(samples, field)
    is_audio = columns[0].kind == "audio"
    names = [str(column.field) for column in columns] if len(columns) > 1 else ["duration" if is_audio else "length"]
    format = "audio" if is_audio else "tokenised text" if columns[0].kind in ("text", "chat") else "arrays"
    lengths = measurer.lengths_of(columns)
    return Manifest(lengths, weights, _texts(ids or []) if wanted.keep_ids else None, format, tuple(names)), labels


def _column(samples: Samples, field: Any) -> list[Any]:
    samples.check_field(field)
    values = samples.values(field, 0, len(samples))
    for index, value in enumerate(values):
        if value is None:
            raise ReadError(f"sample {index} has no {field!r}")
    return values


def _texts(values: Sequence[Any]) -> list[str]:
    """A file's name need not be valid text."""
    return [str(value).encode(errors="backslashreplace").decode() for value in values]
