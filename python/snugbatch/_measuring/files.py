"""The samples that a path stands for: audio files, the rows of a table, or a saved data set."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from snugbatch._core import io as _io
from snugbatch._manifest import ReadError
from snugbatch._manifest.sources import holds_parquet
from snugbatch._measuring import optional_library, text_files
from snugbatch._measuring.audio_files import listing_of, located, names_audio
from snugbatch._measuring.parquet import ParquetSamples


class Opened(NamedTuple):
    data: Any
    #: Only of audio files.
    ids: list[str] | None = None


def is_saved_dataset(path: str) -> bool:
    return any(os.path.isfile(os.path.join(path, name)) for name in ("state.json", "dataset_dict.json"))


def is_folder_of_parquet(path: str) -> bool:
    return bool(glob.glob(os.path.join(glob.escape(path), "*.parquet")))


def is_table(path: str) -> bool:
    return text_files.ending_of(path) in (*text_files.TABLE_ENDINGS, ".parquet", ".arrow")


def _tables_in(path: str, has_field: bool) -> list[str]:
    """Empty unless it stands for tables. Without a field, a folder does only if it holds Parquet."""
    if not os.path.isdir(path) and not is_table(path):
        return [path] if has_field and not names_audio(path) else []
    if os.path.isdir(path) and not has_field and not is_folder_of_parquet(path):
        return []
    return [os.fsdecode(file) for file in _io.expand_paths([os.fsencode(path)])]


def open_paths(paths: Sequence[str], has_field: bool, has_tokenizer: bool) -> Opened:
    paths = [os.path.expanduser(path) for path in paths]
    if any(map(is_saved_dataset, paths)):
        datasets = optional_library("datasets", "datasets")
        parts = [datasets.load_from_disk(path) for path in paths]
        return Opened(parts[0] if len(parts) == 1 else datasets.concatenate_datasets(parts))
    tables = [_tables_in(path, has_field or (has_tokenizer and os.path.isdir(path))) for path in paths]
    if all(tables):
        return Opened(_rows_of([file for files in tables for file in files]))
    if any(tables):
        raise ValueError("the files are of several kinds; measure each kind alone")
    if has_tokenizer:
        return Opened([line for path in paths for line in text_files.lines_of(path)])
    listings = [listing_of(path) for path in paths]
    return Opened([path for each in listings for path in each.paths], [name for each in listings for name in each.ids])


def _rows_of(files: list[str]) -> Any:
    if holds_parquet(files):
        return ParquetSamples(files)
    if files[0].endswith(".arrow"):
        datasets = optional_library("datasets", "datasets")
        return datasets.concatenate_datasets([datasets.Dataset.from_file(file) for file in files])
    rows = []
    for file in files:
        rows += _with_audio_located(text_files.rows_of(file), file)
    if not rows:
        raise ReadError(f"{files[0]}: this table has no samples", files[0])
    return rows


def _with_audio_located(rows: list[dict[str, Any]], file: str) -> list[dict[str, Any]]:
    for name, first in rows[0].items() if rows else ():
        if isinstance(first, str) and (names_audio(first.strip()) or first.endswith(".npy")):
            naming = [row for row in rows if isinstance(row.get(name), str) and row[name].strip()]
            for row, path in zip(naming, located([row[name].strip() for row in naming], file), strict=True):
                row[name] = path if os.path.lexists(path) else row[name]
    return rows
