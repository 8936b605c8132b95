"""Lhotse's limits and constraint objects, as the planner's settings and a way to measure each cut."""

from __future__ import annotations

import math
import numbers
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from lhotse.dataset.sampling.base import SamplingConstraint, TimeConstraint, TokenConstraint
from lhotse.dataset.sampling.dynamic_bucketing import FixedBucketBatchSizeConstraint

from snugbatch import _arguments

#: Where the search for a batch size ends, if a constraint never says that a batch is full.
_MOST_CUTS = 10_000
#: A budget that no batch reaches. An axis counts for a batch's time only if it has one.
_NO_LIMIT = 1e300


@dataclass(frozen=True)
class Limits:
    settings: dict[str, Any]
    measure: Callable[[Any], Any]
    #: A constraint of the user's own, which is asked again about each finished batch.
    judge: Any = None
    #: Gives a cut's bucket, where a batch must keep to one.
    bucket_of: Callable[[Any], int] | None = None
    #: Gives a cut's length, where ``measure`` gives more than that.
    ruler: Callable[[Any], float] | None = None

    @property
    def length_of(self) -> Callable[[Any], float]:
        return self.ruler or self.measure

    def check(self, cuts: Sequence[Any]) -> None:
        if self.judge is None or len(cuts) == 1:
            return
        self.judge.reset()
        for cut in cuts:
            self.judge.add(cut)
        if self.judge.exceeded():
            raise ValueError(
                f"`constraint` {type(self.judge).__name__} is exceeded by the batch of {len(cuts)} cuts that starts "
                f"with {name_of(cuts[0])}, although it allows that many copies of each; write the limit as a `cost` "
                "for snugbatch.StreamingSampler, or use Lhotse's sampler"
            )


def name_of(cut: Any) -> str:
    return f"cut {cut.id!r}" if hasattr(cut, "id") else f"a {type(cut).__name__}"


def positive(name: str, value: Any) -> float | None:
    if value is None:
        return None
    number = _arguments.number(name, value)
    if not 0 < number < math.inf:
        raise ValueError(f"`{name}` must be a finite number above 0, got {value}")
    return number


def has_two_axes(constraint: Any) -> bool:
    """NeMo's buckets of a duration and a number of tokens, with a batch size for each."""
    return isinstance(constraint, FixedBucketBatchSizeConstraint) and np.ndim(constraint.max_seq_len_buckets) == 2


def checked_bins(bins: Any, constraint: Any) -> list[Any]:
    if has_two_axes(constraint):
        if not np.array_equal(np.asarray(bins, dtype=object), np.asarray(constraint.max_seq_len_buckets, dtype=object)):
            raise ValueError(f"`duration_bins` must be the buckets of `constraint`, or be left out; got {bins}")
        return list(bins)
    if isinstance(bins, str | bytes) or not isinstance(bins, Iterable):
        raise _arguments.wrong_type("duration_bins", "a list of numbers", bins)
    edges = [_arguments.number("duration_bins", edge) for edge in bins]
    if not all(edge >= 0 for edge in edges) or edges != sorted(edges):
        raise ValueError(f"`duration_bins` must be in ascending order and not negative, got {edges}")
    return edges


def _ruler(length_of: Callable[[Any], Any], scale: float) -> Callable[[Any], float]:
    def measure(cut: Any) -> float:
        length = length_of(cut)
        number = length if type(length) is float else float(length) if isinstance(length, numbers.Real) else math.nan
        if not 0 <= number < math.inf:
            raise ValueError(
                f"{name_of(cut)} has length {length!r}, which is not one finite number of at least 0; "
                "mend it, or leave it out with filter()"
            )
        return number * scale

    return measure


def _bucket_of(constraint: Any, cut: Any) -> int:
    """-1 if it fits none."""
    bucket = constraint.select_bucket(constraint.max_seq_len_buckets, example_len=constraint.measure_length(cut))
    return int(bucket) if bucket is not None and bucket < len(constraint.batch_sizes) else -1


def _capacity(constraint: Any, cut: Any) -> int:
    """How many copies of ``cut`` Lhotse would put in a batch without exceeding ``constraint``."""
    if isinstance(constraint, FixedBucketBatchSizeConstraint):
        bucket = _bucket_of(constraint, cut)
        return int(constraint.batch_sizes[bucket]) if bucket >= 0 else 0
    constraint.reset()
    for count in range(1, _MOST_CUTS):
        constraint.add(cut)
        if constraint.exceeded():
            return count - 1
        if constraint.close_to_exceeding():
            return count
    return _MOST_CUTS


class _LookedAt(BaseException):
    """Not an Exception, so that a constraint's own handler lets it through."""


class _BlankCut:
    """Shows whether a constraint looks at a cut other than through ``measure_length``."""

    def __getattribute__(self, name: str) -> Any:
        written = object.__getattribute__(self, "__dict__")
        if name not in written:
            raise _LookedAt
        return written[name]


class _Capacities:
    """Asking a constraint takes a call for each copy. Of one that goes by length alone, few lengths need be asked."""

    def __init__(self, constraint: Any) -> None:
        self._constraint = constraint
        self._by_length = not isinstance(constraint, FixedBucketBatchSizeConstraint)
        self._lengths: list[float] = []
        self._capacities: list[int] = []

    def __call__(self, cut: Any, length: float) -> int:
        if not self._by_length:
            return _capacity(self._constraint, cut)
        lengths, known = self._lengths, self._capacities
        at = bisect_left(lengths, length)
        if at < len(lengths) and (lengths[at] == length or (at > 0 and known[at - 1] == known[at])):
            return known[at]
        try:
            blind, measured = self._constraint.copy(), self._constraint.measure_length(cut)
            blind.measure_length = lambda cut: measured
            capacity = _capacity(blind, _BlankCut())
        except (_LookedAt, Exception):
            self._by_length = False
            return _capacity(self._constraint, cut)
        lengths.insert(at, length)
        known.insert(at, capacity)
        return capacity


def _by_buckets(constraint: Any) -> Limits:
    """Each batch keeps to one bucket, and within it to cuts that are alike on both axes."""
    longest, most_tokens = map(float, np.max(constraint.max_seq_len_buckets, axis=0))
    token_length = longest / most_tokens if 0 < longest < math.inf and 0 < most_tokens < math.inf else 1.0

    def measure(cut: Any) -> tuple[float, float, float]:
        length, tokens = constraint.measure_length(cut)
        capacity = _capacity(constraint, cut)
        return float(length), float(tokens) * token_length, 1 / capacity if capacity else 2.0

    return Limits({"max_padded_per_axis": [_NO_LIMIT, _NO_LIMIT, 1.0]}, measure, None, partial(_bucket_of, constraint))


def _by_capacity(constraint: Any) -> Limits:
    """A second axis holds the share of a batch that a cut takes, so no batch is larger than any of its cuts allows."""
    constraint = constraint.copy()
    length_of, capacity_of = _ruler(constraint.measure_length, 1.0), _Capacities(constraint)

    def measure(cut: Any) -> tuple[float, float]:
        length = length_of(cut)
        capacity = capacity_of(cut, length)
        return length, 1 / capacity if capacity else 2.0

    # The fixed sizes need no second look, and their class refuses a batch that runs over into a shorter bucket.
    judge = None if isinstance(constraint, FixedBucketBatchSizeConstraint) else constraint
    return Limits({"max_padded_per_axis": [_NO_LIMIT, 1.0]}, measure, judge, ruler=length_of)


def _budget(kind: str, names: tuple[str, str, str], values: tuple[Any, Any, Any]) -> dict[str, Any]:
    (budget_name, count_name, quadratic_name), (budget, count, quadratic) = names, values
    budget = None if isinstance(budget, float) and budget == math.inf else positive(budget_name, budget)
    quadratic = positive(quadratic_name, quadratic)
    if budget is None and count is None:
        raise ValueError(f"nothing limits the size of a batch; set `{budget_name}` or `{count_name}`")
    count = None if count is None else _arguments.integer(count_name, count, 1)
    return {kind: budget, "max_count": count, "quadratic": None if budget is None else quadratic}


def limits_of(max_duration: Any, max_cuts: Any, quadratic_duration: Any, constraint: Any, scale: float) -> Limits:
    names = ("max_duration", "max_cuts", "quadratic_duration")
    duration = _ruler(attrgetter("duration"), scale)
    if constraint is None:
        return Limits(_budget("max_padded", names, (max_duration, max_cuts, quadratic_duration)), duration)
    if not isinstance(constraint, SamplingConstraint):
        raise _arguments.wrong_type("constraint", "one of Lhotse's SamplingConstraint objects", constraint)
    if max_duration is not None or max_cuts is not None:
        raise ValueError("`constraint` takes the place of `max_duration` and `max_cuts`; give one or the other")
    # A subclass may count in its own way, so only these exact classes are read by their fields.
    if type(constraint) is TimeConstraint:
        # Lhotse has the field from 1.33 on.
        kind = "max_total" if getattr(constraint, "concatenate_cuts", False) else "max_padded"
        return Limits(_budget(kind, names, attrgetter(*names)(constraint)), duration)
    if type(constraint) is TokenConstraint:
        names = ("max_tokens", "max_examples", "quadratic_length")
        tokens = _ruler(constraint.measure_length, scale)
        return Limits(_budget("max_padded", names, attrgetter(*names)(constraint)), tokens)
    if scale != 1:
        raise ValueError(
            f"`length_scale` cannot stretch the cuts that a {type(constraint).__name__} measures; "
            "leave the room in the constraint's own limits"
        )
    return _by_buckets(constraint) if has_two_axes(constraint) else _by_capacity(constraint)
