"""Lengths from manifests, Parquet files, frames and Hugging Face datasets."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch import _arguments
from snugbatch._core import io as _io
from snugbatch._manifest import Manifest, sources
from snugbatch._manifest.columns import Wanted

_Field = str | int


def read_lengths(
    source: Any,
    field: _Field | Sequence[_Field] | None = None,
    *,
    format: str = "auto",
    decimal: str = "auto",
) -> NDArray[np.float64]:
    """The samples' lengths, in the source's order and unit: one number each, or with several axes one row.

    `source` is a path ("-" for standard input), a pattern such as ``part_*.jsonl``, a folder of shards, or a list of
    those. It may also be a list of dicts, a pandas frame, a Hugging Face `Dataset` or a pyarrow `Table`, or one column
    of these, such as ``dataset["input_ids"]``. A frame is read by position: index `i` of a batch is ``frame.iloc[i]``.

    A file's format is told from its content. `field` is a column's name or number (from 1) or a dotted path, or
    a list of those with one for each axis; an array counts as its length. Without `field`, token ids are counted
    without the padding that an attention mask marks; ids that are named, or passed as a column, count in full.
    `format` and `decimal` settle a text file that could be read in two ways; the error says when one is needed.

    Some fields are worked out. ``"end - start"`` subtracts one field from another, and ``"messages.length"`` counts a
    list whatever it holds. ``"predicted_tokens"`` gives a sampler's `weights` for a causal language model: the tokens
    that count in the loss by ``labels``, ``attention_mask``, ``completion_mask`` and ``assistant_masks``, which a
    sample's first never does. ``"labelled_tokens"`` is the same for models that do not shift their labels.

    A fault in the data raises `ReadError`, and so does data that could be read in two ways. A line that is not taken
    as a sample, such as a title, gives a warning.
    """
    return _read(source, field, format, decimal, None, False, None).lengths


def read_manifest(
    source: Any,
    field: _Field | Sequence[_Field] | None = None,
    *,
    format: str = "auto",
    decimal: str = "auto",
    weight_field: _Field | None = None,
    keep_ids: bool = False,
    id_field: _Field | None = None,
) -> Manifest:
    """Like `read_lengths`, but also gives the format and fields that were read, and the weights and ids if asked."""
    return _read(source, field, format, decimal, weight_field, keep_ids, id_field)


def _read(
    source: Any, field: Any, format: str, decimal: str, weight_field: Any, keep_ids: bool, id_field: Any
) -> Manifest:
    listed = [] if field is None else field if isinstance(field, list | tuple) else [field]
    fields = [_field_name(entry, "field") for entry in listed]
    weight_name = "" if weight_field is None else _field_name(weight_field, "weight_field")
    id_name = "" if id_field is None else _field_name(id_field, "id_field")
    format, decimal = _arguments.text("format", format), _arguments.text("decimal", decimal)

    paths = sources.paths_of(source)
    if paths is None or sources.holds_parquet(paths):
        if (format, decimal) != ("auto", "auto"):
            raise ValueError("`format` and `decimal` apply only to text files; leave them out")
        wanted = Wanted(fields, weight_name, id_name, bool(keep_ids or id_name))
        manifest, doubts = sources.read_columns(source, paths, wanted)
    else:
        read = _io.read(list(map(os.fsencode, paths)), fields, format, decimal, weight_name, bool(keep_ids), id_name)
        lengths = read.values if read.axes == 1 else read.values.reshape(-1, read.axes)
        weights, doubts = read.weights if weight_name else None, read.warnings
        manifest = Manifest(lengths, weights, read.ids or None, read.format, tuple(read.fields))
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
    return manifest


def _field_name(field: Any, setting: str) -> str:
    if isinstance(field, bool) or not isinstance(field, str | numbers.Integral):
        raise _arguments.wrong_type(setting, "a column's name or number", field)
    if field == "":
        raise ValueError(f"`{setting}` is empty; give a column's name or number, or a dotted path")
    return str(field)
