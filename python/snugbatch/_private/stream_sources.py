"""What Hugging Face's streams and Lhotse's cuts do not say in public."""

from __future__ import annotations

from typing import Any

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


def origin_of(sample: Any) -> Any:
    """The token by which Lhotse's indexed manifests give a cut again. Without one, a resume only reads more."""
    return getattr(sample, "_graph_origin", None)
