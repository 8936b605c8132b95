"""Limits from measurements instead of guesses."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snugbatch import _arguments
from snugbatch._arguments.lengths import as_table
from snugbatch._core import tuning as _tuning
from snugbatch._tuning.devices import as_bytes

_Row = tuple[int, float, float]
_TimeModel = tuple[float | None, float, float]


@dataclass(frozen=True)
class BatchModel:
    """Memory or time as ``fixed + count * (per_sample + linear * longest + quadratic * longest**2)``.

    It can be a sampler's ``time_model`` or ``cost``.
    """

    #: What is needed with no batch at all, such as the weights' memory.
    fixed: float = 0
    #: What each sample adds, whatever its length.
    per_sample: float = 0
    #: What each sample adds for each unit of padded length.
    linear: float = 0
    #: What each sample adds for each unit of padded length squared.
    quadratic: float = 0

    def predict(self, count: float, longest: float) -> float:
        """The memory or time of ``count`` samples padded to ``longest``."""
        return self.fixed + count * (self.per_sample + longest * (self.linear + self.quadratic * longest))

    def __call__(self, shape: Any) -> float:
        return self.predict(shape.size, shape.longest())


@dataclass(frozen=True)
class TunedLimits:
    """A sampler's settings, for the lengths that they were tuned for: ``BatchSampler(lengths, **limits)``."""

    #: The budget for ``count * (overhead + longest + longest**2 / quadratic)``.
    max_padded: float
    #: The length at which attention needs as much memory as the rest, or None if no such term was found.
    quadratic: float | None
    #: What a sample needs whatever its length, in units of length.
    overhead: float
    #: The most samples in a batch. Probing sets it, for samples shorter than any that it tried.
    max_count: int | None
    #: Why the limits may be less safe or less tight than they could be. They are also issued as warnings.
    warnings: tuple[str, ...] = ()
    #: A time model from probing, or None if most trials took under a millisecond or the fit misses them by over 20%. It
    #: is not among the keys, since a wrong one would be trusted: pass it as ``time_model`` yourself.
    time_model: _TimeModel | None = field(default=None, compare=False)

    def keys(self) -> list[str]:
        """The names of the limits that are set, which is what ``**limits`` passes on."""
        names = ("max_padded", "quadratic", "overhead", "max_count")
        return [name for name in names if getattr(self, name) is not None]

    def __getitem__(self, name: str) -> Any:
        if name not in self.keys():
            raise KeyError(name)
        return getattr(self, name)


@dataclass(frozen=True)
class ModelFit:
    """A `BatchModel` fitted to measurements, by least squares on their relative errors and with no negative term."""

    #: The best guess, which is too low half of the time. A term that the measurements do not call for is 0.
    estimate: BatchModel
    #: The root mean square of the estimate's relative errors.
    error: float
    #: The largest of the estimate's relative errors.
    worst_error: float
    #: What the measurements leave in doubt.
    warnings: tuple[str, ...]
    #: The rows that were fitted.
    measurements: tuple[_Row, ...] = field(repr=False)

    @property
    def time_model(self) -> _TimeModel:
        """For a fit of time: the estimate as the (Q, X) that a sampler takes and a checkpoint can store."""
        return _tuning.time_model(self.measurements)


class MemoryFit(ModelFit):
    """A fit of memory, which also knows how high the truth may lie."""

    def upper_bound(self, count: int, longest: float) -> float:
        """The most that this batch may need, at 99.99% confidence. No measurement lies above it."""
        return _tuning.upper_bound(
            self.measurements, _arguments.integer("count", count, 0), _arguments.number("longest", longest)
        )

    def limits(
        self, lengths: ArrayLike, memory: float | str, headroom: float = _tuning.DEFAULT_HEADROOM
    ) -> TunedLimits:
        """The limits that are safe for these lengths and take the fewest batches. Doubts are issued as warnings.

        Args:
            lengths: The data's lengths, or just the shortest and the longest.
            memory: Bytes, or a size such as "24GiB". If the fixed part exceeds it, ModelTooLargeError is raised.
            headroom: The least part of ``memory`` that the fullest batch is expected to leave free; 3% by default.
        """
        found = _tuning.limits(
            self.measurements, one_axis(lengths), as_bytes("memory", memory), _arguments.number("headroom", headroom)
        )
        limits = _as_limits(found)
        warn_of(limits)
        return limits


class Trial(NamedTuple):
    """One batch shape that probing ran, and what came of it."""

    #: The number of samples.
    count: int  # type: ignore[assignment]
    #: The length that they were padded to.
    longest: float
    #: Whether the batch fitted in memory.
    fitted: bool
    #: The bytes used, if the function told.
    memory: float | None


class ProbeResult(NamedTuple):
    """What `probe` or `probe_torch` found."""

    #: The limits to give a sampler.
    limits: TunedLimits
    #: The batches that it tried, in the order that they ran.
    trials: tuple[Trial, ...]

    @property
    def time_model(self) -> _TimeModel | None:
        """The same as ``limits.time_model``."""
        return self.limits.time_model


def fit_memory(measurements: Iterable[Any]) -> MemoryFit:
    """Fits rows of ``(count, longest, bytes)``, or dicts with the keys count, longest and memory."""
    rows = _as_rows(measurements, "memory")
    terms, error, worst_error, doubts = _tuning.fit_memory(rows)
    return MemoryFit(BatchModel(*terms), error, worst_error, tuple(doubts), rows)


def fit_time(measurements: Iterable[Any]) -> ModelFit:
    """Fits rows of ``(count, longest, time)``, or dicts with those keys. Its ``time_model`` is for a sampler."""
    rows = _as_rows(measurements, "time")
    terms, error, worst_error, doubts = _tuning.fit_time(rows)
    return ModelFit(BatchModel(*terms), error, worst_error, tuple(doubts), rows)


def probe(
    run: Callable[[int, Any], bool | float | None],
    lengths: ArrayLike,
    *,
    memory: float | str | None = None,
    headroom: float = _tuning.DEFAULT_HEADROOM,
    max_count: int = _tuning.DEFAULT_MAX_COUNT,
) -> ProbeResult:
    """Finds limits in at most 60 trials. Raises ModelTooLargeError if not even the shortest sample fits.

    Args:
        run: ``run(count, longest)`` trains on one padded batch of that shape, and returns True or the bytes used, or
            False or None if memory ran out. ``longest`` is an int if all the lengths are whole. Each call is timed, for
            ``limits.time_model``, so it should wait for its device.
        lengths: The data's lengths, or just the shortest and the longest.
        memory: What a batch may use, in bytes or as a size such as "24GiB". Needed if ``run`` returns bytes.
        headroom: The part of ``memory`` to leave free, or else the part to take off the largest batches that fit;
            3% by default.
        max_count: No trial, and so no batch, has more samples than this; 65,536 by default.
    """
    found = probe_quietly(run, one_axis(lengths), memory, headroom, max_count)
    warn_of(found.limits)
    return found


def probe_quietly(
    run: Any,
    lengths: NDArray[np.float64],
    memory: Any,
    headroom: Any,
    max_count: Any,
    seconds: Callable[[], float | None] = lambda: None,
    only_these: bool = False,
) -> ProbeResult:
    """``seconds`` tells how long the latest step took, where ``run`` does more than the step.

    With ``only_these``, the lengths are ascending, and no others are tried.
    """
    _arguments.function("run", run)

    def ask(count: int, longest: float) -> bool | float:
        answer = _arguments.scalar(run(count, longest))
        if answer is None or isinstance(answer, bool):
            return bool(answer)
        if not isinstance(answer, int | float):
            raise TypeError(f"`run` must return bytes, True, False or None, got {type(answer).__name__}")
        return float(answer)

    limits, trials = _tuning.probe(
        lambda count, longest: (ask(count, longest), seconds()),
        lengths,
        None if memory is None else as_bytes("memory", memory),
        _arguments.number("headroom", headroom),
        _arguments.integer("max_count", max_count),
        only_these,
    )
    return ProbeResult(_as_limits(limits), tuple(Trial(*trial) for trial in trials))


def one_axis(lengths: Any) -> NDArray[np.float64]:
    table = as_table(lengths)
    if table.shape[1] != 1:
        raise ValueError(f"`lengths` has {table.shape[1]} axes, and the memory model has one; choose a column")
    return table.ravel()


def warn_of(limits: TunedLimits) -> None:
    for doubt in limits.warnings:
        warnings.warn(doubt, stacklevel=3)


def _as_limits(found: _tuning._Limits) -> TunedLimits:
    return TunedLimits(*found[:4], tuple(found[4]), found[5])


def _as_rows(measurements: Any, quantity: str) -> tuple[_Row, ...]:
    columns = ["count", "longest", quantity]
    expected = f"rows of (count, longest, {quantity})"
    if hasattr(measurements, "columns") and set(columns) <= set(measurements.columns):
        measurements = np.column_stack([measurements[column] for column in columns])
    if isinstance(measurements, str | bytes | Mapping) or not isinstance(measurements, Iterable):
        raise _arguments.wrong_type("measurements", expected, measurements)
    rows = []
    for index, row in enumerate(measurements):
        try:
            count, longest, value = (row[column] for column in columns) if isinstance(row, Mapping) else row
        except (KeyError, TypeError, ValueError):
            raise _arguments.wrong_type(f"measurements[{index}]", f"(count, longest, {quantity})", row) from None
        count, longest, value = (_arguments.number(f"measurements[{index}]", cell) for cell in (count, longest, value))
        if not (count.is_integer() and abs(count) <= 2**53):
            raise ValueError(f"measurement {index}: count must be a whole number of samples, got {count}")
        rows.append((int(count), longest, value))
    return tuple(rows)
