"""What Lhotse's CutSampler keeps for its subclasses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from snugbatch._private import Library

_LHOTSE = Library("lhotse")


def filter_of(sampler: object) -> Callable[[Any], bool]:
    """All the predicates that ``filter`` was given, as one."""
    keeps: Callable[[Any], bool] = _LHOTSE.get(sampler, "_filter_fn")
    return keeps


def transforms_of(sampler: object) -> list[Any]:
    """The functions that ``map`` was given."""
    transforms: list[Any] = _LHOTSE.get(sampler, "_transforms")
    return transforms
