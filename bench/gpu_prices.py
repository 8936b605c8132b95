"""Prices batches by published times of GPU kernels, which are not part of the project.

SNUGBATCH_SHARED names the folder that holds them, with gpu_time.py.
"""

from __future__ import annotations

import os
import runpy
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

import snugbatch

#: The milliseconds of a batch, from its count and its longest length.
Timer = Callable[[float, float], float]
TimeModel = tuple[float | None, float, float]


def shared_folder() -> Path:
    if not os.environ.get("SNUGBATCH_SHARED"):
        sys.exit("set SNUGBATCH_SHARED to the folder that holds gpu_time.py and data/")
    return Path(os.environ["SNUGBATCH_SHARED"])


def timer_of(table: str, tokens_a_length: float) -> Timer:
    return cache(runpy.run_path(str(shared_folder() / "gpu_time.py"))["timer"](table, tokens_a_length))


def fitted_time_model(timer: Timer, lengths: Sequence[float], budget: float) -> TimeModel:
    """As a user would measure it: full and part-filled batches, at lengths from across the data."""
    measured = np.quantile([length for length in lengths if length > 0], [0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999])
    shapes = {(max(1, int(budget * fill / length)), length) for length in measured for fill in (0.2, 0.4, 0.6, 0.8, 1)}
    return snugbatch.fit_time([(count, length, timer(count, length)) for count, length in sorted(shapes)]).time_model


def time_of_steps(timer: Timer, lengths: Sequence[float], steps: Iterable[Iterable[Sequence[int]]]) -> float:
    """Each step lasts as long as its slowest batch."""
    return sum(max(timer(len(batch), max(lengths[at] for at in batch)) for batch in step if batch) for step in steps)
