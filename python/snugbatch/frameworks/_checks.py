"""Settings on which a sampler and a trainer must agree."""

from __future__ import annotations

import math
from typing import Any

from snugbatch import _arguments
from snugbatch._batches.sampler import BatchSampler
from snugbatch._streams.dataset import StreamingDataset

TrainingSampler = BatchSampler | StreamingDataset[Any]


def training_sampler(name: str, sampler: object) -> TrainingSampler:
    if not isinstance(sampler, BatchSampler | StreamingDataset):
        raise _arguments.wrong_type(name, "a snugbatch BatchSampler or StreamingDataset", sampler)
    if sampler._placement.every_rank:
        raise ValueError(f'`{name}` has rank="all", so each process would train on every batch; leave `rank` out')
    if sampler._settings.get("tail") == "uneven":
        raise ValueError(f'`{name}` has tail="uneven", so ranks would wait for each other; use "split" or "drop"')
    return sampler


def has_free_updates(sampler: object) -> bool:
    """Whether an update takes as many steps as it needs."""
    return isinstance(sampler, BatchSampler) and "update_samples" in sampler._settings


def check_accumulation(sampler: TrainingSampler, setting: str, steps: int) -> None:
    if has_free_updates(sampler) and steps != 1:
        raise ValueError(f"`update_samples` sets the size of an update, so `{setting}` must be 1, got {steps}")
    planned = sampler._settings.get("accumulate", 1)
    if planned != steps:
        raise ValueError(
            f"the sampler plans updates with `accumulate`={planned} but the trainer has `{setting}`={steps}, "
            "so loss scales and checkpoints would be wrong; give both the same number"
        )


def longest_row(sampler: TrainingSampler) -> int | None:
    """The most tokens that a packed batch can have, if anything bounds them."""
    limits = sampler._settings
    bounds = [limits.get("max_total"), limits.get("max_total_per_axis", [None])[0], limits.get("max_padded")]
    bounds = [bound and bound * max(limits.get("rank_memory") or [1]) for bound in bounds]
    if isinstance(sampler, BatchSampler):
        lengths = sampler._planner().lengths()[:, 0]
        bounds += [lengths.sum(), limits.get("max_count", 0) * lengths.max(initial=0)]
    return min((int(bound) for bound in bounds if bound and bound < math.inf), default=None)
