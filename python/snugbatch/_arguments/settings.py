"""The keywords that all samplers share."""

from __future__ import annotations

import difflib
import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypedDict

from snugbatch import _arguments
from snugbatch._arguments.labels import label_text
from snugbatch._core.samplers import BatchShape, keyword_checks

_RowTime = tuple[float | None, float] | tuple[float | None, float, float]


class Keywords(TypedDict, total=False):
    """They mirror the command line's flags and the C++ fields. None leaves a setting at its default."""

    max_padded: float | None
    max_total: float | None
    max_count: int | None
    quadratic: float | None
    overhead: float | None
    max_padded_per_axis: Sequence[float | None] | None
    max_total_per_axis: Sequence[float | None] | None
    cost: Callable[[BatchShape], float] | None
    max_cost: float | None
    time_model: Callable[[BatchShape], float] | Literal["linear"] | _RowTime | None
    earlier_cost: Callable[[BatchShape], float] | None
    earlier_time_model: Callable[[BatchShape], float] | None
    seed: int | None
    shuffle: bool | None
    buckets: str | Sequence[float] | None
    max_repeat: float | None
    oversize: Literal["error", "skip", "alone", "truncate", "split"] | None
    tail: Literal["split", "drop", "uneven"] | None
    accumulate: int | None
    size_multiple: int | None
    length_multiple: float | None
    max_shapes: int | None
    worst_first: bool | None
    weight: Literal["length", "samples"] | None
    weight_axis: int | None
    planner: int | None
    scale_by: Literal["auto", "update", "epoch"] | None
    partition_by: Literal["batch", "step"] | None
    proportions: Mapping[int, float] | Mapping[str, float] | None
    temperature: float | None
    proportions_by: Literal["samples", "length"] | None
    epoch_samples: int | None
    update_samples: int | None
    step_lengths: Literal["auto", "matched", "mixed"] | None
    rank_memory: Sequence[float] | None
    rank_speed: Sequence[float] | None
    ramp: tuple[float, int] | None
    curriculum: int | None
    min_count: int | None


class _CheckedModel:
    """A user's cost or time function, whose results are checked to be numbers."""

    def __init__(self, name: str, function: object) -> None:
        self._name = name
        self._function = _arguments.function(name, function)

    def __call__(self, shape: BatchShape) -> float:
        price = self._function(shape)
        return price if type(price) is float else _arguments.number(f"{self._name}(shape)", price)


def _time_model(name: str, value: Any) -> _CheckedModel | tuple[float | None, float, float | None]:
    """A function, or the Q, X and F of a batch that takes F + count * (X + d + d**2 / Q)."""
    if callable(value):
        return _CheckedModel(name, value)
    if isinstance(value, str) and value == "linear":
        return None, 0.0, None
    parts = list(value) if _arguments.is_ordered(value) else []
    if len(parts) not in (2, 3):
        raise _arguments.wrong_type(name, 'a function, "linear", (Q, X) or (Q, X, F)', value)
    quadratic = math.inf if parts[0] is None else _arguments.number(name, parts[0])
    fixed = _arguments.number(name, parts[2]) if len(parts) == 3 else None
    return None if quadratic == math.inf else quadratic, _arguments.number(name, parts[1]), fixed


def _budgets(name: str, value: Any) -> list[float | None]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise _arguments.wrong_type(name, "a list with a number or None for each axis", value)
    return [None if budget is None else _arguments.number(name, budget) for budget in value]


def _by_rank(name: str, value: Any) -> list[float]:
    if not _arguments.is_ordered(_arguments.scalar(value)):
        raise _arguments.wrong_type(name, "a list with a number for each rank, such as [1, 1, 0.5, 0.5]", value)
    return [_arguments.number(name, factor) for factor in value]


def _ramp(name: str, value: Any) -> tuple[float, int]:
    parts = list(value) if _arguments.is_ordered(_arguments.scalar(value)) else []
    if len(parts) != 2:
        raise _arguments.wrong_type(name, "a share of the budget and a number of updates, such as (0.25, 500)", value)
    return _arguments.number(f"{name}[0]", parts[0]), _arguments.integer(f"{name}[1]", parts[1])


def _buckets(name: str, value: Any) -> str | list[float]:
    if isinstance(value, str):
        return _arguments.text(name, value)
    if isinstance(value, bytes) or not isinstance(value, Iterable):
        raise _arguments.wrong_type(name, 'a policy such as "auto" or "mass:30", or a list of edges', value)
    return [_arguments.number(name, edge) for edge in value]


def _shares(name: str, value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping) or not value:
        raise _arguments.wrong_type(
            name, 'a dict from each label to its share, such as {"read": 0.7, "noisy": 0.3}', value
        )
    shares = {label_text(name, label): _arguments.number(name, share) for label, share in value.items()}
    if len(shares) < len(value):
        raise ValueError(f"`{name}` names a source both as an integer and as its digits; give it once")
    return dict(sorted(shares.items()))


def _weight(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _arguments.wrong_type(name, '"length" or "samples" (each sample\'s own weight goes in `weights`)', value)
    return _arguments.text(name, value)


_CHECK_NAMED: dict[str, Callable[[str, Any], Any]] = {
    "number": _arguments.number,
    "integer": _arguments.integer,
    "unsigned": partial(_arguments.integer, lowest=0, highest=2**64 - 1),
    "flag": _arguments.flag,
    "text": _arguments.text,
    "function": _CheckedModel,
    "budgets": _budgets,
    "by_rank": _by_rank,
    "ramp": _ramp,
    "shares": _shares,
    "buckets": _buckets,
}

#: From the library's table of options. The world size is an argument of its own.
_CHECKS = {name: _CHECK_NAMED[check] for name, check in keyword_checks().items() if name != "world_size"}
_CHECKS |= {"weight": _weight, "time_model": _time_model}
_CHECKS |= {"earlier_cost": _CheckedModel, "earlier_time_model": _CheckedModel}

#: The keywords that limit a batch, and that price it under those limits.
LIMITS = {"max_padded", "max_total", "max_padded_per_axis", "max_total_per_axis"}
LIMITS |= {"max_count", "max_cost", "cost", "quadratic", "overhead"}

#: The values of `oversize` that cut samples. The planner knows neither: it sees pieces as samples.
CUTTING = ("truncate", "split")

_OWN_ARGUMENTS = ("rank", "world_size", "sampler", "weights", "order", "partition", "source_labels", "keep_apart")
_KNOWN_ELSEWHERE_AS = {
    "batch_size": "`max_count`",
    "drop_last": '`tail="drop"`',
    "max_cuts": "`max_count`",
    "max_duration": "`max_padded`",
    "max_sentences": "`max_count`",
    "max_tokens": "`max_padded`",
    "num_buckets": "`buckets`",
    "num_replicas": "`world_size`",
    "quadratic_duration": "`quadratic`",
}


def checked(owner: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were set, as plain values of the types that the extension reads."""
    for name in keywords:
        if name not in _CHECKS:
            close = difflib.get_close_matches(name, {*_CHECKS, *_OWN_ARGUMENTS} - {name}, n=1)
            meant = _KNOWN_ELSEWHERE_AS.get(name) or (close and f"`{close[0]}`")
            raise TypeError(f"{owner} has no keyword `{name}`" + (f"; try {meant}" if meant else ""))
    return {name: _CHECKS[name](name, value) for name, value in keywords.items() if value is not None}


def check_max_length(max_length: object, keywords: Mapping[str, Any]) -> None:
    if max_length is not None and keywords.get("oversize") not in CUTTING:
        raise ValueError('`max_length` is what long samples are cut to, so it needs `oversize` "truncate" or "split"')


def has_functions(settings: Mapping[str, Any]) -> bool:
    return any(isinstance(value, _CheckedModel) for value in settings.values())


def for_extension(settings: Mapping[str, Any], world_size: int) -> dict[str, Any]:
    """The caller must keep ``settings`` alive, as the extension gets only weak references to its functions.

    The garbage collector cannot see into C++, so a strong one would leak any model that owns its sampler.
    """
    if settings.get("oversize") in CUTTING:
        raise ValueError(
            f'`oversize` "{settings["oversize"]}" changes samples, and this sampler has only their lengths; use a '
            "Loader, or plan the pieces that cut_long gives"
        )
    weak = {name: weakref.proxy(value) for name, value in settings.items() if isinstance(value, _CheckedModel)}
    return {**settings, **weak, "world_size": world_size}
