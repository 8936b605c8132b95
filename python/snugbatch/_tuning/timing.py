"""Times real batches on every rank, for the time model and the ranks' speeds."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from snugbatch._tuning import BatchModel, fit_time
from snugbatch._tuning.budgets import levelled, rounded
from snugbatch._tuning.trial_batches import TrialBatches
from snugbatch._tuning.trial_steps import TrialSteps

#: After a pass to warm up, each batch is timed this often, or more often while that takes under so many seconds.
_FEWEST_PASSES, _MOST_PASSES, _SECONDS = 2, 9, 4.0
#: A rank is slower only by this factor, and on this part of the batches.
_SAME_SPEED, _MOST_BATCHES = 0.85, 0.75
#: A model that misses the times by this much is given up, if the other axes explain them.
_POOR_FIT = 0.2
#: DistributedDataParallel exchanges gradients in buckets of this many bytes.
_BUCKET = 25 * 2**20
#: The backward pass's part of a step. On an accelerator, the exchange is hidden behind it.
_BACKWARD = 2 / 3


class RankTimes(NamedTuple):
    #: For each batch, its time in each pass, and the best of its own times.
    seconds: NDArray[np.float64]
    best: NDArray[np.float64]
    optimizer: float


def time_batches(steps: TrialSteps, batches: Sequence[list[int]]) -> RankTimes:
    steps.meter.stop_watching()
    passes: list[list[Any]] = []
    end = time.perf_counter() + _SECONDS
    while len(passes) <= _FEWEST_PASSES or (len(passes) <= _MOST_PASSES and time.perf_counter() < end):
        passes.append([steps.time_of(indices) for indices in batches])
    seconds, own_seconds = np.array(passes[1:]).T
    return RankTimes(seconds, own_seconds.min(1), steps.time_of_optimizer())


def time_exchange(gradient_bytes: int, device: Any) -> float:
    """The seconds that averaging the gradients takes. All processes must call it."""
    bucket = torch.zeros(min(gradient_bytes, _BUCKET) // 4 + 1, device=device)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        torch.distributed.all_reduce(bucket)
        bucket[0].item()  # Waits for the device.
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:])) * max(gradient_bytes / _BUCKET, 1)


def speeds_of(times: Sequence[RankTimes]) -> list[float]:
    """All are 1 unless some rank is clearly and steadily slower."""
    best = np.array([rank.best for rank in times])
    fastest = best[best.sum(1).argmin()]
    is_steady = (fastest / best < (1 + _SAME_SPEED) / 2).mean(1) >= _MOST_BATCHES
    speeds = np.where(is_steady, fastest.sum() / best.sum(1), 1)
    return [rounded(speed, round, 2) for speed in levelled(speeds.tolist(), _SAME_SPEED)]


def time_model_of(
    times: Sequence[RankTimes],
    speeds: Sequence[float],
    timed: Sequence[list[int]],
    batches: TrialBatches,
    exchange: float,
    hides_exchange: bool,
) -> tuple[tuple[float | None, float, float], float] | None:
    """The (Q, X, F) of a rank of speed 1, and the seconds that its unit takes."""
    ranks, passes = list(zip(times, speeds, strict=True)), min(rank.seconds.shape[1] for rank in times)
    best = np.mean([speed * rank.best for rank, speed in ranks], axis=0)
    optimizer = float(np.mean([speed * rank.optimizer for rank, speed in ranks]))
    # The best times show the model's shape. A real step waits for whichever rank is unlucky, and that sets its scale.
    mean = np.max([speed * rank.seconds[:, :passes] for rank, speed in ranks], axis=0).mean(1)
    counts = [len(indices) for indices in timed]
    shapes = np.array([(np.mean if batches.packs else np.max)(batches.lengths[each], axis=0) for each in timed])
    shapes = np.maximum(shapes, 1e-9 * shapes.max())
    copies = 2 if len(timed) == 1 else 1  # A fit needs two rows.
    fit, on_all_axes = (
        fit_time(list(zip(counts, lengths, best, strict=True)) * copies) for lengths in (shapes[:, 0], shapes.sum(1))
    )
    if fit.error > max(_POOR_FIT, 1.5 * on_all_axes.error):
        message = "a time model goes by the first axis, and the step's time follows another; so none is used"
        warnings.warn(f"{message}. Put that axis first to get one", stacklevel=4)
        return None
    if fit.estimate.predict(1, shapes.max()) > fit.estimate.fixed:
        quadratic, overhead, fixed = fit.time_model
    else:  # The time does not grow with the batch at all.
        quadratic, overhead, fixed = None, 0.0, 100 * float((counts * shapes[:, 0]).max())
    work = BatchModel(fixed, overhead, 1, 1 / quadratic if quadratic else 0)
    unit = float(mean.sum() / sum(map(work.predict, counts, shapes[:, 0])))
    # Each trial was a whole update, without its exchange.
    accumulate = batches.keywords.get("accumulate", 1)
    exposed = max(exchange - hides_exchange * _BACKWARD * float(mean.max()), 0)
    fixed += (exposed / accumulate - min(optimizer, fixed * unit) * (1 - 1 / accumulate)) / unit
    terms = [rounded(term, round) for term in (overhead, max(fixed, shapes[:, 0].min() / 100))]
    return (quadratic and rounded(quadratic, round), terms[0], terms[1]), unit
