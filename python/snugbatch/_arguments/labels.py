"""Labels of samples, integers or strings, in the form that the extension reads."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch import _arguments
from snugbatch._ranks.check import digest_of


def label_text(name: str, label: Any) -> str:
    """An integer is the same label as its digits."""
    if isinstance(label, str):
        return _arguments.text(name, label)
    if isinstance(label := _arguments.scalar(label), numbers.Integral):
        return str(int(label))
    raise _arguments.wrong_type(name, "made of integers or strings", label)


class Labels:
    """Numbers from 0 for the labels, in the order in which they first appear, and each one's text."""

    codes: NDArray[np.uint32]
    names: list[str]

    def __init__(self, name: str, labels: Any) -> None:
        if isinstance(labels, Labels):
            self.codes, self.names = labels.codes, labels.names
            return
        if not _arguments.is_ordered(labels):
            raise _arguments.wrong_type(name, "a list with an integer or a string for each sample", labels)
        if hasattr(labels, "__array__"):
            labels = np.asarray(labels)
            if labels.ndim != 1:
                raise ValueError(f"`{name}` must have one label for each sample, but has the shape {labels.shape}")
            if labels.dtype.kind in "iu" and len(labels) and int(labels.max()) - int(labels.min()) < len(labels):
                self._from_small_integers(labels)
                return
            labels = labels.tolist()
        self._from_any(name, list(labels))

    def _from_small_integers(self, labels: NDArray[Any]) -> None:
        lowest = int(labels.min())
        offsets = labels - labels.dtype.type(lowest) if labels.itemsize == 8 else labels.astype(np.int64) - lowest
        first = np.full(int(offsets.max()) + 1, len(labels))
        np.minimum.at(first, offsets, np.arange(len(labels)))
        used = np.argsort(first)[: np.count_nonzero(first < len(labels))]
        code_of = np.zeros(len(first), dtype=np.uint32)
        code_of[used] = np.arange(len(used))
        self.codes, self.names = code_of[offsets], [str(lowest + offset) for offset in used.tolist()]

    def _from_any(self, name: str, labels: list[Any]) -> None:
        # 1.0 would pass for 1 as a key, and two tensors of one value would not for each other.
        if not set(map(type, labels)) <= {str, int}:
            labels = [label_text(name, label) for label in labels]
        by_name: dict[str, int] = {}
        code_of = {each: by_name.setdefault(label_text(name, each), len(by_name)) for each in dict.fromkeys(labels)}
        self.codes = np.fromiter(map(code_of.__getitem__, labels), np.uint32, len(labels))
        self.names = list(by_name)

    def __repr__(self) -> str:
        """Ranks compare this."""
        return f"{len(self.names)} labels, {digest_of(self.codes)}, {digest_of(list(''.join(self.names).encode()))}"
