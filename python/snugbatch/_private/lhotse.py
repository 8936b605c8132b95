"""What Lhotse's samplers and cuts do not say in public."""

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


def origin_of(sample: Any) -> Any:
    """The token by which Lhotse's indexed manifests give a cut again. Without one, a resume only reads more."""
    return getattr(sample, "_graph_origin", None)
