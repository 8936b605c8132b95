from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Rows: TypeAlias = Sequence[tuple[int, float, float]]
_Fit: TypeAlias = tuple[tuple[float, float, float, float], float, float, list[str]]
_TimeModel: TypeAlias = tuple[float | None, float, float]
_Limits: TypeAlias = tuple[float, float | None, float, int | None, list[str], _TimeModel | None]

DEFAULT_HEADROOM: float
DEFAULT_MAX_COUNT: int

class ModelTooLargeError(ValueError):
    """The model is too big for the memory before any batch is added. The message lists what can help."""

def fit_memory(rows: _Rows, /) -> _Fit: ...
def fit_time(rows: _Rows, /) -> _Fit: ...
def time_model(rows: _Rows, /) -> _TimeModel: ...
def upper_bound(rows: _Rows, count: float, longest: float, /) -> float: ...
def limits(rows: _Rows, lengths: NDArray[np.float64], memory: float, headroom: float, /) -> _Limits: ...
def probe(
    run: Callable[[int, float], tuple[bool | float, float | None]],
    lengths: NDArray[np.float64],
    memory: float | None,
    headroom: float,
    max_count: int,
    only_these: bool = False,
) -> tuple[_Limits, list[tuple[int, float, bool, float | None]]]: ...
def parse_bytes(text: str, /) -> float: ...
def check_fits(fixed: float, memory: float, /) -> None: ...
def pick_device(fixed: float, devices: Sequence[tuple[str, float]], /) -> tuple[str, bool, str]: ...
