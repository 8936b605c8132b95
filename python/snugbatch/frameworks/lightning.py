"""Exact resumption under Lightning, on any number of devices."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from snugbatch import _arguments
from snugbatch._batches.sampler import BatchSampler
from snugbatch._collators.packing_verdict import Verdict, latest_verdict, record
from snugbatch._core.samplers import CheckpointError
from snugbatch._private import lightning_counters, lightning_loop
from snugbatch._private.callers import is_a
from snugbatch._ranks.check import compare_ranks
from snugbatch._resuming.unwatched_lightning import epochs_differ_in_length, unknown_position
from snugbatch._streams.dataset import StreamingDataset
from snugbatch.frameworks._checks import check_accumulation, has_free_updates, training_sampler
from snugbatch.frameworks._lightning_packing import language_model, packs, refuse_leaks
from snugbatch.frameworks._lightning_workers import FollowedLoader, WorkerPositions
from snugbatch.frameworks._versions import check_version

__all__ = ["SamplerCallback"]

check_version("lightning")

_KEY = "snugbatch"
#: The epoch's batches up to the last update, and whether they were all. Where a short loader starts again beside a long
#: one, no sampler's state tells that.
_PROGRESS_KEY = "snugbatch_progress"
_AWAITED = Verdict(None)


class SamplerCallback(Callback):  # type: ignore[misc]
    """Keeps a training sampler's position in Lightning's checkpoints, and Lightning's counters in step with it.

    A resumed run goes on after the last update of the checkpoint, whichever hook saved it, with any DataLoader and any
    number of workers. The world size, the limits and the accumulation may have changed. Each of several training
    loaders takes a callback of its own, in the same order in every run. Before training, the ranks' samplers are
    compared as by `check_ranks`, and if the sampler packs, the module's Transformers model is checked as by
    `check_packing`.

    A run that ``max_steps`` stopped goes on in the same epoch. For a stream that is ``sharded``, it saves a state for
    each rank. Lightning calls the methods; you need not.

    Args:
        sampler: The training loader's `BatchSampler`, `StreamingDataset` or Lhotse sampler of snugbatch.
        state_of: Finds in a collated batch the ``state_dict()`` that the collator took from its `Batch`. Only a
            `StreamingDataset` needs it, as its position is known only to whoever reads it.
        check_packing: False says that the module keeps packed samples apart by itself.
    """

    def __init__(
        self, sampler: Any, *, state_of: Callable[[Any], dict[str, Any]] | None = None, check_packing: bool = True
    ) -> None:
        self._is_of_cuts = is_a(sampler, "ResumableCutSampler")  # Its module needs Lhotse.
        self._sampler: Any = sampler if self._is_of_cuts else training_sampler("sampler", sampler)
        if state_of is None and isinstance(sampler, StreamingDataset):
            raise ValueError(
                "a stream needs `state_of`: keep batch.state_dict() in what the collator returns, and pass a function "
                "that finds it there"
            )
        self._state_of = None if state_of is None else _arguments.function("state_of", state_of)
        sampler._cursor.trainer_keeps_position = True
        self._trained: dict[str, Any] | None = None
        self._progress: dict[str, Any] | None = None
        self._in_workers = WorkerPositions(sampler)
        self._checks_packing = check_packing and packs(sampler)
        #: What `PackingCollator` went by before it was told to rely on this callback's check, until that has run.
        self._earlier_verdict: Verdict | None = None
        #: The epoch that this fit's checkpoint goes on in, if there is one.
        self._loaded_epoch: int | None = None
        self._resumes_inside_epoch = self._reads_own_shard = False
        #: Batches of a resumed epoch that Lightning is not told of, since it starts updates at multiples of a count.
        self._uncounted = 0
        #: The user's values of Trainer settings that are changed for the length of a resumed epoch.
        self._own_limit: float | None = None
        self._own_reload: int | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Checks that the sampler suits the trainer, and prepares for loaders that start before training does."""
        strategy, sampler = trainer.strategy, self._sampler
        if is_a(strategy, "DeepSpeedStrategy") and strategy.config is not None:
            # It is only logged, and Lightning would ask the sampler for a fixed size.
            strategy.config.setdefault("train_micro_batch_size_per_gpu", 1)
        if stage != "fit":
            return
        if pl_module.automatic_optimization and has_free_updates(sampler):
            raise ValueError(
                "`update_samples` gives updates of any number of steps, but Lightning's have a fixed number; use "
                "`accumulate`, or set automatic_optimization = False and step the optimiser where batch.ends_update"
            )
        if pl_module.automatic_optimization and not self._is_of_cuts:
            check_accumulation(sampler, "accumulate_grad_batches", trainer.accumulate_grad_batches)
        if epochs_differ_in_length(sampler):  # Lightning reads the length only when it loads the loader.
            trainer.reload_dataloaders_every_n_epochs = 1
        self._loaded_epoch, self._resumes_inside_epoch = None, False
        if sampler._cursor.origin is None:
            sampler.set_epoch(trainer.current_epoch)
        lightning_loop.around_training(trainer, _training)
        if self._is_of_cuts:
            strategy.process_dataloader = partial(_followed, trainer)
        if self._checks_packing:  # Workers may collate before the model can be run.
            self._earlier_verdict = latest_verdict()
            record(_AWAITED)

    def _has_moved(self) -> bool:
        return self._loaded_epoch is not None or self._sampler._cursor.origin is not None

    def _move_again(self) -> None:
        """Brings back a position that a loader's early start has used up."""
        self._in_workers.forget()
        if self._is_of_cuts:  # IterableDatasetWrapper would go on with the pass that it has begun.
            iter(self._sampler)
        if self._resumes_inside_epoch:
            self._restore()
        self._sampler.set_epoch(self._sampler.epoch if self._loaded_epoch is None else self._loaded_epoch)

    def _before_training(self, trainer: Trainer) -> None:
        origin = self._sampler._cursor.origin
        if self._loaded_epoch is None and origin is not None:  # The user has loaded a state by hand.
            self._uncounted = origin.step
        ranks = (trainer.distributed_sampler_kwargs or {}).get("num_replicas", trainer.world_size)
        self._reads_own_shard = compare_ranks(self._sampler, replicas=max(trainer.world_size // ranks, 1))

    def _withdraw_verdict(self) -> bool:
        """Whether collators were let through for a check that has not passed."""
        earlier, self._earlier_verdict = self._earlier_verdict, None
        if earlier is not None and earlier is not _AWAITED:  # Else another callback has the one from before.
            record(earlier)
        return earlier is not None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Raises if the sampler packs, and packed samples see each other in the module's Transformers model."""
        self._in_workers.refuse_unread_state()
        if len(lightning_loop.loaders(trainer)) <= len(_callbacks_of(trainer)):
            warnings.filterwarnings("ignore", ".* your dataloader is not resumable")
        if self._withdraw_verdict():
            refuse_leaks(trainer, self._sampler)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        """Leaves packing unchecked if training failed before the check."""
        self._withdraw_verdict()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """Notes the position after each update."""
        from_workers = self._in_workers.after_batches.popleft() if self._in_workers.after_batches else None
        accumulate = (
            trainer.accumulate_grad_batches if self._is_of_cuts else self._sampler._settings.get("accumulate", 1)
        )
        if pl_module.automatic_optimization and (batch_idx + 1) % accumulate and not trainer.is_last_batch:
            return
        batches, loaders = batch_idx + 1 + self._uncounted, trainer.train_dataloader
        is_combined = isinstance(loaders, list | tuple | Mapping) and len(loaders) > 1
        self._progress = {"batches": batches, "combined": is_combined, "ended": trainer.is_last_batch}
        if any(map(self._in_workers.follows, lightning_loop.loaders(trainer))):
            self._trained = from_workers or self._trained
        elif self._state_of is None:
            self._trained = self._sampler.state_dict(consumed=None if is_combined else batches)
        else:  # A loader that has run out before the others gives None, and its position stays.
            self._trained = self._state_of(batch) or self._trained

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Moves the sampler on to the next epoch."""
        # Lightning reads the length of a reloaded loader, and starts its workers, before it sets the epoch.
        self._sampler.set_epoch(self._sampler.epoch + 1)
        self._in_workers.forget()
        self._uncounted = 0
        if self._own_limit is not None:
            trainer.limit_train_batches, self._own_limit = self._own_limit, None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Puts back the trainer's setting for reloading loaders, if a resume had to change it."""
        if self._own_reload is not None:
            trainer.reload_dataloaders_every_n_epochs, self._own_reload = self._own_reload, None

    def _key(self, trainer: Trainer) -> str:
        number = _callbacks_of(trainer).index(self)
        return f"{_KEY}_{number}" if number else _KEY

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """Adds the position after the last update to the checkpoint."""
        saved: Any = self._trained
        if self._reads_own_shard:  # Lightning keeps only the first process's checkpoint.
            saved = [None] * trainer.world_size
            torch.distributed.all_gather_object(saved, self._trained)
        checkpoint[self._key(trainer)] = saved
        checkpoint[_PROGRESS_KEY] = self._progress

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """Restores the position. The first callback does it for all, as they share Lightning's counters."""
        callbacks = _callbacks_of(trainer)
        if self is not callbacks[0] or trainer.state.fn != "fit":
            return
        loop = lightning_counters.counters_in(checkpoint)
        lightning_counters.forget_loaders(loop)
        positions = [each._load(trainer, checkpoint) for each in callbacks]
        known = [position for position in positions if position is not None]
        progress = self._progress or {"combined": False, "ended": lightning_counters.has_trained_on_last_batch(loop)}
        if not known or progress["ended"] or (known[0].finished and not progress["combined"]):
            epoch = known[0].epoch + 1 if known else lightning_counters.next_epoch(loop)
            lightning_counters.start_epoch(loop, epoch)
            for each in callbacks:
                each._in_workers.forget()
                each._go_on_in(epoch, is_inside=False)
            return
        epoch, step = known[0].epoch, progress["batches"] if progress["combined"] else known[0].step
        for each in callbacks:
            each._go_on_in(epoch, is_inside=each._trained is not None)
            each._uncounted = step % trainer.accumulate_grad_batches
        lightning_counters.continue_epoch(loop, epoch, step - self._uncounted)
        self._read_lengths_again(trainer, [each._sampler for each in callbacks])

    def _go_on_in(self, epoch: int, is_inside: bool) -> None:
        self._loaded_epoch, self._resumes_inside_epoch = epoch, is_inside
        self._sampler.set_epoch(epoch)

    def _load(self, trainer: Trainer, checkpoint: dict[str, Any]) -> Any:
        """The restored position, if the checkpoint has one."""
        key = self._key(trainer)
        state = checkpoint.get(key)
        unfinished = lightning_counters.unfinished_epoch(lightning_counters.counters_in(checkpoint))
        if key not in checkpoint and unfinished:
            if self._sampler._cursor.origin is None:
                raise unknown_position("it was saved without this sampler's SamplerCallback", *unfinished)
            state = self._sampler.state_dict()
        if isinstance(state, list):
            if len(state) != trainer.world_size:
                raise CheckpointError(
                    f"the checkpoint has positions in {len(state)} shards, one for each process, but there are now "
                    f"{trainer.world_size} processes; resume on as many, or load only the weights"
                )
            state = state[trainer.global_rank]
        self._trained, self._progress = state, checkpoint.get(_PROGRESS_KEY)
        return self._restore()

    def _restore(self) -> Any:
        if self._trained is None:
            return None
        if "workers" in self._trained:
            return self._in_workers.load(self._trained)
        self._sampler.load_state_dict(self._trained)
        return self._sampler._cursor.finished_earlier or self._sampler._cursor.origin

    def _read_lengths_again(self, trainer: Trainer, samplers: list[Any]) -> None:
        """The length is read once, but that of a replanned epoch is not that of the later ones."""
        lengths = [len(sampler) for sampler in samplers if isinstance(sampler, BatchSampler)]
        if not lengths:
            return
        self._own_reload, trainer.reload_dataloaders_every_n_epochs = trainer.reload_dataloaders_every_n_epochs, 1
        if self._uncounted and trainer.limit_train_batches == 1.0 and isinstance(trainer.limit_train_batches, float):
            self._own_limit, trainer.limit_train_batches = 1.0, max(lengths) - self._uncounted


def _callbacks_of(trainer: Trainer) -> list[SamplerCallback]:
    return [callback for callback in trainer.callbacks if isinstance(callback, SamplerCallback)]


@contextlib.contextmanager
def _training(trainer: Trainer) -> Iterator[None]:
    """``estimated_stepping_batches`` starts the loaders early, and under some strategies before any state is loaded."""
    callbacks = _callbacks_of(trainer)
    # Of a model that the callback cannot check, the collator asks for check_packing.
    is_unchecked = any(each._checks_packing for each in callbacks) and language_model(trainer.lightning_module) is None
    withdrawn = [each._withdraw_verdict() for each in callbacks if is_unchecked]
    if lightning_loop.loaders(trainer) and (any(withdrawn) or any(each._has_moved() for each in callbacks)):
        lightning_loop.stop_loaders(trainer)
        for each in callbacks:
            each._move_again()
    for each in callbacks:
        each._before_training(trainer)
    with warnings.catch_warnings():  # Undoes the filter that on_train_start adds.
        yield


def _followed(trainer: Trainer, loader: Any) -> Any:
    loader = type(trainer.strategy).process_dataloader(trainer.strategy, loader)
    positions = next((each._in_workers for each in _callbacks_of(trainer) if each._in_workers.reads(loader)), None)
    return loader if positions is None or not trainer.training else FollowedLoader(loader, positions)
