"""Marks of samples, which tell equally long ones apart where their lengths cannot."""

from __future__ import annotations

import hashlib
import numbers
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

_IDS = ("id", "key", "__key__", "uid", "uuid", "sample_id", "utt_id", "utterance_id", "doc_id")
_TOKENS = ("input_ids", "token_ids", "tokens")
_PLACES_MARKED = 32
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def mark(value: str | bytes) -> str:
    return hashlib.blake2b(value if isinstance(value, bytes) else repr(value).encode(), digest_size=3).hexdigest()


def _field(sample: Any, name: str) -> Any:
    return sample.get(name) if isinstance(sample, Mapping) else getattr(sample, name, None)


def id_of(sample: Any) -> str | None:
    for name in _IDS:
        value = _field(sample, name)
        if value is not None and getattr(value, "shape", None) == ():
            value = value.item()
        if isinstance(value, str | bytes | numbers.Integral):
            return str(value)
    return None


def _as_token_ids(value: Any) -> bytes | None:
    if isinstance(value, list | tuple):
        if not value or not all(isinstance(each, numbers.Integral) for each in value):
            return None
    elif not getattr(value, "ndim", 0) or "int" not in str(getattr(value, "dtype", "")):
        return None
    return np.asarray(value.cpu() if hasattr(value, "cpu") else value).astype("<i8").tobytes()


def marks_of(sample: Any) -> dict[str, str]:
    """A short digest of the sample's "id" and of its "tokens", for those that it has."""
    parts = sample if isinstance(sample, tuple) else (sample,)
    tokens = (_as_token_ids(each) for each in (*(_field(sample, name) for name in _TOKENS), *parts))
    found = {"id": id_of(sample), "tokens": next(filter(None, tokens), None)}
    return {kind: mark(value) for kind, value in found.items() if value is not None}


def places_to_mark(count: int) -> list[int]:
    """A few indices that are spread evenly, but with no period that the data could share."""
    if count <= _PLACES_MARKED:
        return list(range(count))
    return sorted({int(turn * _GOLDEN_RATIO % 1 * count) for turn in range(_PLACES_MARKED - 1)} | {count - 1})


@contextmanager
def random_state_kept() -> Iterator[None]:
    """A job that looks at samples or tries a model must go on to draw the same numbers as one that does not."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]) if torch else nullcontext():
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
