"""Keeps the Trainer's epochs and counters in step with the sampler, whose epochs may differ in length."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections import deque
from collections.abc import Iterator
from itertools import chain, count, islice, pairwise
from typing import Any

import transformers

from snugbatch._batches.sampler import BatchSampler
from snugbatch._trials.left_as_found import temporarily
from snugbatch.frameworks._checks import TrainingSampler, has_free_updates
from snugbatch.frameworks._trainer.collating import KEY


class _LongestEpoch:
    """The sampler's batches, with a length that no epoch exceeds: some releases read it before they set the epoch."""

    def __init__(self, sampler: TrainingSampler) -> None:
        self.sampler = sampler
        self.length: int | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.sampler)

    def __len__(self) -> int:
        return self.length or len(self.sampler)


class Schedule(transformers.TrainerCallback):  # type: ignore[misc]
    """One call of ``train``.

    The Trainer takes every epoch to have the same number of updates, and works a checkpoint's epoch out from that. So
    it is told the most that any epoch has, is stopped when one runs out, and has its epoch numbers translated.
    """

    def __init__(self, sampler: TrainingSampler, args: Any, saved: Any, until_training: contextlib.ExitStack) -> None:
        """``saved`` is a checkpoint's TrainerState, or None."""
        self._sampler, self._args = sampler, args
        self._earlier_updates: int = saved.global_step if saved else 0
        self._restored = saved.stateful_callbacks.get(KEY) if saved else None
        sampler._cursor.move_to(0)  # A second call starts afresh.
        if isinstance(sampler, BatchSampler) and sampler._loaded is not None:
            sampler._loaded = sampler._counting_on = sampler._latest = None
        if self._restored is not None:
            sampler.load_state_dict(self._restored)
            if self._restored["finished"]:
                sampler.set_epoch(self._restored["epoch"] + 1)
                self._restored = None
        else:
            sampler.set_epoch(int(saved.epoch or 0) if saved else 0)
            if saved:
                message = (
                    f"the checkpoint has no snugbatch position, so epoch {sampler.epoch} starts from its beginning"
                )
                warnings.warn(message, stacklevel=3)
        self.batches = _LongestEpoch(sampler)
        self._first_epoch = sampler.epoch
        #: The sampler's epoch less the Trainer's.
        self._epoch_offset = 0
        self._epochs: int | None = None
        self._read_ahead: deque[Any] = deque()
        self._updates_done = self._updates_in_epoch = self._updates_at_start = 0
        #: Changes to the arguments that steer the Trainer's start, and that no log or checkpoint is to show.
        self.until_training = until_training

    @property
    def _first_step(self) -> int:
        return int(self._restored["step"]) if self._restored and self._sampler.epoch == self._first_epoch else 0

    def resumes_inside_epoch(self) -> bool:
        return self._first_step > 0 and self._updates_done == 0

    def read_ahead(self, batches: Iterator[Any], number: int) -> list[Any]:
        """The next batches, which the updates still get."""
        self._read_ahead.extend(islice(batches, number))
        return list(self._read_ahead)

    def next_update(self, batches: Iterator[Any]) -> list[Any]:
        batches = chain((self._read_ahead.popleft() for _ in range(len(self._read_ahead))), batches)
        if not has_free_updates(self._sampler):
            return list(islice(batches, self._args.gradient_accumulation_steps))
        update = []
        for batch in batches:
            update.append(batch)
            if KEY not in batch or batch[KEY].batch.ends_update:
                break
        return update

    def _updates_before(self) -> int:
        """Of a resumed epoch."""
        if isinstance(self._sampler, BatchSampler) and has_free_updates(self._sampler):
            return max(self._sampler.updates - self._updates_left(), 0)
        return math.ceil(self._first_step / int(self._args.gradient_accumulation_steps))

    def _updates_left(self) -> int:
        if not isinstance(self._sampler, BatchSampler):
            return int(self._args.max_steps)  # An upper bound, as the Trainer itself takes for a stream.
        if has_free_updates(self._sampler):
            opened: Any = self._sampler._open(self._sampler.epoch, self._sampler._cursor.origin)
            plan = opened.plan
            return int(plan.updates_before(plan.end_position // plan.world_size) - plan.updates_before(plan.first_step))
        return int((len(self._sampler) - self._first_step) // self._args.gradient_accumulation_steps)

    def _updates_of_later_epochs(self, sampler: BatchSampler) -> Iterator[int]:
        totals = map(sampler.total_updates, count(sampler.epoch + 1))
        return (max(after - before, 1) for before, after in pairwise(totals))

    def _plan(self, sampler: BatchSampler) -> tuple[list[int], int]:
        """The updates of each epoch to come, and the count at which training ends."""
        args, later = self._args, self._updates_of_later_epochs(sampler)
        epochs, total = [self._updates_left()], self._earlier_updates + self._updates_left()
        if args.max_steps > 0:
            while total < args.max_steps:
                epochs.append(next(later))
                total += epochs[-1]
            return (epochs if self._earlier_updates < args.max_steps else []), args.max_steps
        last = math.ceil(args.num_train_epochs)
        if sampler.epoch >= last:
            return [], self._earlier_updates
        epochs += [next(later) for _ in range(sampler.epoch + 1, last)]
        in_last_epoch = epochs[-1] if len(epochs) > 1 else self._updates_before() + self._updates_left()
        # A fractional number of epochs ends early.
        return epochs, self._earlier_updates + sum(epochs) - math.floor((last - args.num_train_epochs) * in_last_epoch)

    def corrected(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """Mends ``set_initial_training_values``. The entries that change have one place in all releases."""
        # The sampler starts where it stopped, so nothing is to be skipped.
        self.until_training.enter_context(temporarily(self._args, ignore_data_skip=True))
        if not isinstance(self._sampler, BatchSampler):
            self._epoch_offset = self._first_epoch - self._earlier_updates // values[1]
            return values
        epochs, total = self._plan(self._sampler)
        most = max([1, *epochs])
        first = self._earlier_updates // most
        self._epoch_offset, self._epochs = self._first_epoch - first, self._first_epoch + len(epochs)
        self.batches.length = most * self._args.gradient_accumulation_steps
        return first + len(epochs), most, *values[2:5], self.batches.length, total

    def follow(self, loader: Any) -> None:
        def start(trainers_epoch: int) -> None:
            loader.iteration = trainers_epoch  # Accelerate calls again with this number when the pass begins.
            self._sampler.set_epoch(trainers_epoch + self._epoch_offset)
            if self._first_step and self._sampler._cursor.origin is None:  # Someone has looked through the loader.
                self._sampler.load_state_dict(self._restored or {})

        loader.set_epoch = start

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.until_training.close()
        state.num_train_epochs = state.num_train_epochs if self._epochs is None else self._epochs

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._updates_done = 0
        self._read_ahead.clear()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._updates_done == 0:
            self._updates_at_start = self._updates_before()
            self._updates_in_epoch = self._updates_at_start + self._updates_left()
        self._updates_done += 1
        state.epoch = self._sampler.epoch + (self._updates_at_start + self._updates_done) / self._updates_in_epoch

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        was_stopped = control.should_epoch_stop or control.should_training_stop
        if isinstance(self._sampler, BatchSampler) and not was_stopped and self._updates_done < self._updates_left():
            raise RuntimeError(
                f"the trainer ended epoch {self._sampler.epoch} after {self._updates_done} of its "
                f"{self._updates_left()} updates, so samples would be lost; snugbatch cannot serve its loop under "
                f"transformers {transformers.__version__}"
            )
