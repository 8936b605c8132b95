"""Sums and means over batches and ranks that neither overflow nor lose their small terms."""

from __future__ import annotations

import math
import struct
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snugbatch import _arguments
from snugbatch._core import numerics as _numerics

Accumulation = Literal["safe", "plain"]
_Self = TypeVar("_Self", bound="_Running")


def _as_array(name: str, values: Any) -> tuple[NDArray[Any], str]:
    """The values in their own type, and that type's name. NumPy has no bfloat16, so those come as their bits."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if str(values.dtype) == "torch.bfloat16":
            return (values.float().numpy().view(np.uint32) >> 16).astype(np.uint16), "bfloat16"
    elif np.ma.is_masked(values):
        raise ValueError(f"`{name}` has masked entries; pass its compressed() form")
    elif isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        import torch

        return _as_array(name, torch.stack(list(values)))
    elif hasattr(values, "__next__"):
        return _as_array(name, list(values))
    array = np.asarray(values)
    if not hasattr(_numerics, f"sum_{array.dtype.name}"):
        raise _arguments.wrong_type(name, "floats or integers of up to 64 bits", values)
    return array.astype(array.dtype.newbyteorder("="), copy=False), array.dtype.name


def _as_doubles(name: str, values: Any) -> NDArray[np.float64]:
    array, dtype = _as_array(name, values)
    if dtype == "bfloat16":
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float64)


class _Running:
    _kind: str

    def __init__(self, accumulation: Accumulation | None = None) -> None:
        if accumulation not in ("safe", "plain", None):
            raise ValueError(f'`accumulation` must be "safe", "plain" or None, got {accumulation!r}')
        self._safe = _numerics.default_is_safe() if accumulation is None else accumulation == "safe"
        self._states: dict[str, bytes] = {}  # One for each type of value seen.
        self._layout = 2

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update(stored, _layout=2)
        if "_layout" not in stored:  # Up to 0.2, the sum of 16-bit floats was stored as a float32.
            for dtype in self._states.keys() & {"float16", "bfloat16"}:
                state = self._states[dtype]
                self._states[dtype] = struct.pack("d8s", *struct.unpack_from("f8s", state)) + state[16:]

    def merge(self: _Self, other: _Self) -> None:
        """Takes in all that ``other`` holds, such as another rank's, from ``all_gather_object``."""
        if not isinstance(other, _Running) or other._kind != self._kind:
            raise _arguments.wrong_type("other", f"a {type(self).__name__}", other)
        merged = {dtype: self._core(dtype).merge(self._state(dtype), state) for dtype, state in other._states.items()}
        self._states = self._states | merged

    def _core(self, dtype: str) -> Any:
        return getattr(_numerics, f"{self._kind}_{dtype}")

    def _state(self, dtype: str) -> bytes:
        return self._states.get(dtype) or bytes(self._core(dtype).start(self._safe))

    def _add(self, values: NDArray[Any], dtype: str, weights: NDArray[np.float64] | None = None) -> None:
        if values.size > 0:
            state = self._core(dtype).add(self._state(dtype), values.ravel().view(np.uint8), weights)
            self._states = self._states | {dtype: state}

    def _results(self) -> list[Any]:
        return [self._core(dtype).result(state) for dtype, state in sorted(self._states.items())]


class RunningSum(_Running):
    """A sum over batches. It pickles, so ranks can gather one another's and merge them.

    With ``accumulation="safe"``, smaller floats add up in float64, float64 with compensation, and integers in 64
    bits. With ``"plain"``, values add up one by one in their own type. The default is "safe", unless the environment
    variable SNUGBATCH_SAFE_ACCUMULATION is 0.
    """

    _kind = "sum"

    def add(self, values: ArrayLike) -> None:
        """Adds a number, or every element of a list, array or tensor. A tensor makes this wait for its device."""
        self._add(*_as_array("values", values))

    def sum(self) -> int | float:
        """The sum so far. Raises OverflowError if a safe sum of integers needs more than 64 bits."""
        total: int | float = sum(self._results())
        return total


class RunningMean(_Running):
    """A mean over batches, such as the loss for each token. It adds up, pickles and merges as RunningSum does."""

    _kind = "mean"

    def add(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Counts each value by its weight; one weight may stand for all. A weight of 0 leaves out even a NaN."""
        array, dtype = _as_array("values", values)
        if weights is None:
            self._add(array, dtype)
            return
        each = _as_doubles("weights", weights)
        if each.size != 1 and each.shape != array.shape:
            raise ValueError(f"`weights` must be one number or have the values' shape {array.shape}, got {each.shape}")
        if "int" in dtype:
            array, dtype = array.astype(np.float64), "float64"
        self._add(array, dtype, np.ascontiguousarray(np.broadcast_to(each.ravel(), array.size)))

    def weight(self) -> float:
        """The sum of the weights; a value added without one counts 1."""
        return math.fsum(weight for _, weight in self._results())

    def mean(self) -> float:
        """The mean so far. It is NaN while the weight is 0."""
        total = self.weight()
        return sum(mean * (weight / total) for mean, weight in self._results() if weight > 0) if total else math.nan


def sum_of(values: ArrayLike, *, accumulation: Accumulation | None = None) -> int | float:
    """The sum of a list, array or tensor, added up as by RunningSum."""
    total = RunningSum(accumulation)
    total.add(values)
    return total.sum()


def mean_of(values: ArrayLike, weights: ArrayLike | None = None, *, accumulation: Accumulation | None = None) -> float:
    """The mean of a list, array or tensor, added up as by RunningMean."""
    total = RunningMean(accumulation)
    total.add(values, weights)
    return total.mean()
