"""What Hugging Face's data sets and streams do not say in public."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._private import Library
from snugbatch._private.callers import is_a

_DATASETS = Library("datasets")


def is_hugging_face_stream(source: object) -> bool:
    names = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__)
    return ("datasets", "IterableDataset") in names


def has_shuffle_buffer(stream: Any) -> bool:
    parts = [_DATASETS.get(stream, "_ex_iterable")]
    for part in parts:
        if is_a(part, "BufferShuffledExamplesIterable"):
            return True
        parts += [*getattr(part, "ex_iterables", ()), *filter(None, [getattr(part, "ex_iterable", None)])]
    return False


def is_split_by_node(stream: Any) -> bool:
    split = _DATASETS.get(stream, "_distributed")
    return split is not None and split.world_size > 1


def row_order(dataset: Any) -> NDArray[np.int64] | None:
    """Where each row is stored, or None if they are in order.

    `select`, `shuffle` and `filter` leave the rows in place and keep an order beside them. The public ways to it would
    gather every row's tokens just to count them.
    """
    indices = _DATASETS.get(dataset, "_indices")
    return None if indices is None else np.asarray(indices.column(0).to_numpy(), np.int64)


def fingerprint_of(dataset: Any) -> str:
    """It changes with each transformation, but not when a file beneath the data set does."""
    return str(_DATASETS.get(dataset, "_fingerprint"))
