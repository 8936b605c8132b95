"""Turns whatever holds the lengths into the array that the planner reads."""

from __future__ import annotations

import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch import _arguments
from snugbatch._core import samplers as _samplers

_MOST_SAMPLES = 4_000_000_000


def as_table(lengths: Any, name: str = "lengths") -> NDArray[np.float64]:
    """A C-contiguous array with a row for each sample and a column for each axis. It may share the input's memory."""
    array = _as_array(lengths, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"`{name}` must have one number or one row for each sample, got the shape {array.shape}")
    if array.ndim == 2 and not 1 <= array.shape[1] <= 4:
        raise ValueError(
            f"`{name}` must have a row for each sample and 1 to 4 columns, got the shape {array.shape}; "
            "join one array for each axis with numpy.column_stack"
        )
    table = np.ascontiguousarray(array, dtype=np.float64)
    return np.require(table if table.ndim == 2 else table[:, np.newaxis], requirements="A")


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if isinstance(values, str | bytes | os.PathLike | Mapping | Set) or not _is_collection(values):
        raise _arguments.wrong_type(name, "a list or an array of numbers", values)
    _refuse_too_many(values, name)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"`{name}` has masked entries; fill them, or leave those samples out")
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    if hasattr(values, "detach"):
        # A tensor may be on a GPU, or of a type that NumPy lacks.
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    elif not hasattr(values, "__array__") and not isinstance(values, Sequence):
        values = list(values)
    if type(values) is list:
        plain = np.empty(len(values))
        if _samplers.copy_numbers(values, plain):
            return plain
    try:
        array = np.asarray(values)
    except ValueError:
        raise _first_misfit(values, name) from None
    if array.dtype.kind in "iuf":
        return array
    if array.dtype.kind != "O" or array.ndim == 0:
        raise _first_misfit(values, name)
    # Columns of lists, fractions and huge integers all arrive as objects.
    rows = array.tolist()
    if not all(is_number(entry) for row in rows for entry in _entries(row)):
        raise _first_misfit(rows, name)
    try:
        return np.array(rows, dtype=np.float64)
    except OverflowError:
        raise ValueError(f"`{name}` holds a number that is too large for a float") from None
    except ValueError:
        raise _first_misfit(rows, name) from None


def _is_collection(values: Any) -> bool:
    return (isinstance(values, Iterable) or hasattr(values, "__array__")) and getattr(values, "ndim", 1) != 0


def _refuse_too_many(values: Any, name: str) -> None:
    try:
        too_many = len(values) > _MOST_SAMPLES
    except OverflowError:
        too_many = True
    except TypeError:
        return
    if too_many:
        raise ValueError(f"`{name}` has more than {_MOST_SAMPLES} samples; use StreamingSampler")


def is_number(value: Any) -> bool:
    """True and False are not."""
    is_other = isinstance(value, bool | complex | np.complexfloating | np.timedelta64)
    return isinstance(value, numbers.Number) and not is_other


def _entries(row: Any) -> list[Any]:
    return list(row) if isinstance(row, list | tuple) or getattr(row, "ndim", 0) > 0 else [row]


def _first_misfit(values: Iterable[Any], name: str) -> Exception:
    axes = None
    for index, row in enumerate(values):
        entries = _entries(row)
        if not all(map(is_number, entries)):
            return TypeError(f"`{name}` must hold numbers, but sample {index} is {reprlib.repr(row)}")
        axes = len(entries) if axes is None else axes
        if len(entries) != axes:
            return ValueError(
                f"`{name}` has {axes} numbers for sample 0 but {len(entries)} for sample {index}; "
                "pass each sample's length, not the sample"
            )
    return _arguments.wrong_type(name, "all numbers or all rows of numbers", values)


def as_weights(weights: Any, samples: int) -> NDArray[np.float64]:
    """Empty for None."""
    if weights is None:
        return np.empty(0)
    table = as_table(weights, "weights")
    if table.shape != (samples, 1):
        raise ValueError(f"`weights` must have one number for each of the {samples} samples, got {table.size}")
    return table.reshape(-1)
