"""One walk over a planned epoch."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from snugbatch._batches.batch import LazyState, budgets_in
from snugbatch._batches.dataset import BatchDataset
from snugbatch._batches.dataset_order import (
    MARKED_AMONG,
    Marks,
    check_order,
    check_size,
    is_plain_data,
    read_marks,
    read_marks_in_worker,
)
from snugbatch._core import samplers as _samplers
from snugbatch._private.loaders import LoaderIterator
from snugbatch._ranks.check import digest_of
from snugbatch._ranks.placement import Rank
from snugbatch._resuming.state import State, check_consumed

_BATCHES_COMPARED = 1000


class EpochPass:
    """A walk over a planned epoch. Positions count all ranks' batches from the epoch's start, step by step."""

    def __init__(
        self, plan: _samplers.Epoch, every_rank: bool, settings: dict[str, Any], samples: int, origin: State | None
    ) -> None:
        self.plan = plan
        self._samples = samples
        self._settings = settings  # Keeps the plan's cost functions alive for batches that outlive the sampler.
        self._world_size = plan.world_size
        self._batches_a_step = plan.world_size if every_rank else 1
        self._positions_a_batch = plan.world_size // self._batches_a_step
        self.yielded = plan.first_step * self._batches_a_step
        self.ended = False
        self._name = secrets.token_hex(8)
        # Between epochs, a new order loses nothing.
        self._saved_marks = origin.samples if origin and origin.step and not origin.finished else None
        if origin and self._saved_marks and (earlier := _samplers.samples_in(origin.checkpoint)) != samples:
            self._saved_marks = {MARKED_AMONG: earlier, **self._saved_marks}
        #: Set once it is known which data set the batches index, if that may be read.
        self.read_marks: Callable[[], Marks] | None = None
        self._marks: Marks | None = None

    def positions(self, rank: Rank) -> range:
        first = self.plan.first_step * self._world_size
        if rank == "all":
            return range(first, self.plan.end_position)
        return range(first + rank, self.plan.end_position, self._world_size)

    def meet(self, loader: LoaderIterator, sampler: object) -> None:
        """Checks the data set of the loader that reads this pass. A `BatchDataset` checks its order by itself."""
        dataset = loader.dataset()
        if isinstance(dataset, BatchDataset):
            dataset = dataset.dataset
            check_size(dataset, self._samples)
            if is_plain_data(dataset) or not loader.has_workers:
                self.read_marks = partial(read_marks, dataset, self._samples)
            else:
                self.read_marks = partial(read_marks_in_worker, dataset, self._samples, loader.worker_options())
        elif loader.has_as_batch_sampler(sampler):
            check_size(dataset, self._samples)
            if is_plain_data(dataset):
                self.read_marks = partial(read_marks, dataset, self._samples)
                if self._saved_marks:
                    check_order(self._saved_marks, dataset, self._samples, self.marks)

    def marks(self) -> Marks:
        if self._marks is None and self.read_marks is not None:
            self._marks = self.read_marks()
        return self._marks or {}

    def state(self, consumed: int | None) -> State:
        return replace(self._bare_state(consumed), samples=self.marks() or self._saved_marks)

    def _bare_state(self, consumed: int | None) -> State:
        if consumed is None:
            return self._state_after(self.plan.end_position if self.ended else self.yielded * self._positions_a_batch)
        lowest = self.plan.first_step * self._batches_a_step
        highest = -(-self.plan.end_position // self._positions_a_batch)
        check_consumed(consumed, lowest, highest)
        return self._state_after(consumed * self._positions_a_batch)

    def _state_after(self, positions: int) -> State:
        plan = self.plan
        if positions >= plan.end_position:
            return State.of(plan.state(-(-plan.end_position // self._world_size)), finished=True)
        return State.of(plan.state(positions // self._world_size), finished=False)

    def _done_after(self, position: int) -> int:
        return position + 1 if self._batches_a_step > 1 else (position // self._world_size + 1) * self._world_size

    def digest(self) -> str:
        """A user's function can be compared only by what it leads to."""
        sampled = [index for at in self.positions("all")[:_BATCHES_COMPARED] for index in self.plan.indices(at)]
        return f"{self.plan.end_position} batches, samples {digest_of(sampled)}"

    def _state_of_batch(self, position: int) -> dict[str, Any]:
        return replace(self._state_after(self._done_after(position)), samples=self._saved_marks).as_dict()

    def facts(self, position: int) -> dict[str, Any]:
        state = LazyState(partial(self._state_of_batch, position))
        ranks = min(self._world_size, self.plan.end_position - position + position % self._world_size)
        own = {"indices": self.plan.indices(position), "state": state, "ranks": ranks, "samples": self._samples}
        own |= {"walk": self._name, "saved_marks": self._saved_marks}
        return {**self.plan.facts(position), **own, "budgets": budgets_in(self._settings)}
