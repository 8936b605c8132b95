"""Settings on which a sampler and a trainer must agree."""

from __future__ import annotations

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
