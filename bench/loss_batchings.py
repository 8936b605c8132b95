"""The ways to batch that the loss benchmark compares. Each takes about as many updates for an epoch."""

from __future__ import annotations

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, Protocol

import numpy as np
import torch
from gpu_prices import TimeModel
from peer_samplers import cut_indices, cut_set, with_epoch

import snugbatch

RANKS = 4
#: Each batch of an update, as its rank, its samples and the factor of its mean loss.
Update = list[tuple[int, list[int], float]]


@dataclass(frozen=True)
class Job:
    lengths: list[int]
    updates_an_epoch: int
    #: Whether the loss is a mean over samples, and not over their length.
    by_samples: bool
    time_model: TimeModel

    def smallest_budget(self, batches: int, is_enough: Callable[[int], bool]) -> int:
        """So that all ways to batch see as much text in an update."""
        even = sum(self.lengths) // batches
        budgets = range(even, 4 * even + max(self.lengths), max(1, even // 200))
        return budgets[bisect_left(budgets, True, key=is_enough, hi=len(budgets) - 1)]

    def as_update(self, batches: list[list[int]]) -> Update:
        """Weighted as one large batch."""
        weights = [len(batch) if self.by_samples else sum(self.lengths[at] for at in batch) for batch in batches]
        return [(rank, batch, weights[rank] / sum(weights)) for rank, batch in enumerate(batches) if batch]


class Batching(Protocol):
    def updates(self, job: Job, seed: int) -> Iterator[Update]: ...


@dataclass(frozen=True)
class Planned:
    keywords: dict[str, Any] = field(default_factory=dict)

    def updates(self, job: Job, seed: int) -> Iterator[Update]:
        settings = {"world_size": RANKS, "rank": "all", "oversize": "alone", "seed": seed, "max_repeat": 0.05}
        settings |= {"weight": "samples" if job.by_samples else "length", **self.keywords}
        if "step_lengths" in settings:
            settings["time_model"] = job.time_model
        size = RANKS * self.keywords.get("accumulate", 1)
        batches = job.updates_an_epoch * size

        def at(budget: int) -> snugbatch.BatchSampler:
            return snugbatch.BatchSampler(job.lengths, max_padded=budget, **settings)

        sampler = at(job.smallest_budget(batches, lambda budget: len(at(budget)) <= batches))
        for epoch in count():
            each = ((batch.rank, list(batch), batch.loss_scale / RANKS) for batch in with_epoch(sampler, epoch))
            while update := list(islice(each, size)):
                yield update


class Shuffled:
    def updates(self, job: Job, seed: int) -> Iterator[Update]:
        random = np.random.default_rng(seed)
        while True:
            for update in np.array_split(random.permutation(len(job.lengths)), job.updates_an_epoch):
                yield job.as_update([batch.tolist() for batch in np.array_split(update, RANKS)])


class GroupedByLength:
    """Transformers' ``group_by_length``: batches of one size, dealt to the ranks in turn."""

    def updates(self, job: Job, seed: int) -> Iterator[Update]:
        from transformers.trainer_pt_utils import LengthGroupedSampler

        size = max(1, round(len(job.lengths) / job.updates_an_epoch / RANKS))
        sampler = LengthGroupedSampler(size, lengths=job.lengths, generator=torch.Generator().manual_seed(seed))
        while True:
            order = list(sampler)
            batches = [order[first : first + size] for first in range(0, len(order), size)]
            yield from (job.as_update(batches[first : first + RANKS]) for first in range(0, len(batches), RANKS))


@dataclass(frozen=True)
class Lhotse:
    sync_buckets: bool

    def updates(self, job: Job, seed: int) -> Iterator[Update]:
        from lhotse.dataset import DynamicBucketingSampler

        cuts = cut_set(job.lengths)
        settings = {"shuffle": True, "num_buckets": 30, "seed": seed, "sync_buckets": self.sync_buckets}

        def batches_of(budget: int, epoch: int, rank: int) -> list[list[int]]:
            sampler = DynamicBucketingSampler(cuts, max_duration=budget, world_size=RANKS, rank=rank, **settings)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Of samples that are over the budget alone.
                return [cut_indices(batch) for batch in with_epoch(sampler, epoch)]

        steps = job.updates_an_epoch
        budget = job.smallest_budget(steps * RANKS, lambda tried: len(batches_of(tried, 0, 0)) <= steps)
        for epoch in count():
            ranks = [batches_of(budget, epoch, rank) for rank in range(RANKS)]
            yield from (job.as_update(list(step)) for step in zip(*ranks, strict=True))


BATCHINGS: dict[str, Batching] = {
    "shuffled": Shuffled(),
    "default": Planned(),
    "mixed": Planned({"step_lengths": "mixed"}),
    "accumulate 4": Planned({"accumulate": 4}),
    "planner 2": Planned({"planner": 2}),
    "Lhotse": Lhotse(sync_buckets=True),
    "Lhotse, no sync": Lhotse(sync_buckets=False),
    "group_by_length": GroupedByLength(),
}
