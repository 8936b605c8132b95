"""Probing a PyTorch training step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from snugbatch import _arguments
from snugbatch._core import tuning as _tuning
from snugbatch._ranks.placement import Placement
from snugbatch._tuning import ProbeResult, one_axis, probe_quietly, warn_of
from snugbatch._tuning.step_meter import MOST_ROWS_ON_CUDA, StepMeter, check_trained


def probe_torch(
    step: Callable[[int, Any], object],
    lengths: ArrayLike,
    *,
    model: Any,
    optimizer: Any = None,
    memory: float | str | None = None,
    headroom: float = _tuning.DEFAULT_HEADROOM,
    max_count: int = min(_tuning.DEFAULT_MAX_COUNT, MOST_ROWS_ON_CUDA),
    accumulate: int | None = None,
    world_size: int | None = None,
) -> ProbeResult:
    """Finds limits, and a time model, by measuring real training steps: after a warm-up, two each of up to 60 shapes.

    Running out of memory ends only that trial. Afterwards the model, the optimiser, any scheduler or gradient scaler
    and the random numbers are as they were, with no gradients. Probe before wrapping the model for several processes:
    ranks would try other shapes.

    On CUDA it measures the allocator's peak reserved bytes. On the CPU it measures the parameters, buffers and
    optimiser state, plus the peak that the profiler sees, which KINETO_LOG_LEVEL=6 quiets. Between trials it collects
    garbage and empties the allocator's cache, so only a shape's second step is timed. It has not been run on a GPU.

    Args:
        step: ``step(count, longest)`` makes up a batch of that shape and runs forward, backward and the optimiser.
        lengths: The data's lengths, or just the shortest and the longest.
        model: The module that ``step`` trains, on the device to measure.
        optimizer: The optimiser that ``step`` uses, if any.
        memory: What training may use. On a GPU the default is all that is free after the warm-up; the CPU needs a
            value.
        headroom: The least part of ``memory`` to leave free; 3% by default.
        max_count: No trial, and so no batch, has more samples than this; by default 65,535, for CUDA's sake.
        accumulate: The steps in an update. Unless it is 1, the gradients stay in memory throughout each trial.
        world_size: The processes that will train, looked up as a sampler does. On several, room is left for
            DistributedDataParallel's copy of the gradients.
    """
    import torch

    check_trained(step, model, optimizer)
    checked_lengths = one_axis(lengths)
    accumulates = accumulate is None or _arguments.integer("accumulate", accumulate, 1) > 1
    is_wrapped = isinstance(model, torch.nn.parallel.DistributedDataParallel)
    meter = StepMeter(
        step, model, optimizer, accumulates, Placement(None, world_size).world_size() > 1 and not is_wrapped
    )
    with meter.left_as_found():
        if memory is None:
            shortest = float(checked_lengths.min()) if (checked_lengths % 1).any() else int(checked_lengths.min())
            memory = meter.available_memory(shortest)
        try:
            found = probe_quietly(meter.run, checked_lengths, memory, headroom, max_count, lambda: meter.last_seconds)
        except _tuning.ModelTooLargeError as error:
            if meter.last_failure is None:
                raise
            # Some of the failures that count as a lack of memory can have other causes.
            raise _tuning.ModelTooLargeError(f"{error}. The last trial failed with: {meter.last_failure}") from None
    warn_of(found.limits)
    return found
