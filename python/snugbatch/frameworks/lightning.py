"""Exact resumption under Lightning, on any number of devices."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from snugbatch import _arguments
from snugbatch._batch_sampler import BatchSampler
from snugbatch._callers import is_a
from snugbatch._core.samplers import CheckpointError
from snugbatch._packing_check import is_sharded
from snugbatch._packing_verdict import check_packing
from snugbatch._rank_check import compare_ranks
from snugbatch._streaming_dataset import StreamingDataset
from snugbatch.frameworks import _lightning_loop
from snugbatch.frameworks._checks import check_accumulation, has_free_updates, training_sampler
from snugbatch.frameworks._versions import check_version

__all__ = ["SamplerCallback"]

check_version("lightning")

_KEY = "snugbatch"
#: The epoch's batches up to the last update, and whether they were all. Where a short loader starts again beside a long
#: one, no sampler's state tells that.
_PROGRESS_KEY = "snugbatch_progress"


class SamplerCallback(Callback):  # type: ignore[misc]
    """Keeps a training sampler's position in Lightning's checkpoints, and Lightning's counters in step with it.

    A resumed run goes on after the last update of the checkpoint, whichever hook saved it, with any DataLoader and any
    number of workers. The world size, the limits and the accumulation may have changed. Each of several training
    loaders takes a callback of its own, in the same order in every run. Before training, the ranks' samplers are
    compared as by `check_ranks`.

    A run that ``max_steps`` stopped goes on in the same epoch. For a stream that is ``sharded``, it saves a state for
    each rank. Lightning calls the methods; you need not.

    Args:
        sampler: The training loader's `BatchSampler`, `StreamingDataset` or Lhotse sampler of snugbatch.
        state_of: Finds in a collated batch the ``state_dict()`` that the collator took from its `Batch`. Only a
            `StreamingDataset` needs it, as its position is known only to whoever reads it.
    """

    def __init__(self, sampler: Any, *, state_of: Callable[[Any], dict[str, Any]] | None = None) -> None:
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
        self._was_loaded = self._reads_own_shard = False
        #: Batches of a resumed epoch that Lightning is not told of, since it starts updates at multiples of a count.
        self._uncounted = 0
        #: The user's values of Trainer settings that are changed for the length of a resumed epoch.
        self._own_limit: float | None = None
        self._own_reload: int | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Checks that the sampler suits the trainer's accumulation, and that the ranks' samplers agree."""
        sampler, cursor = self._sampler, self._sampler._cursor
        if pl_module.automatic_optimization and has_free_updates(sampler):
            raise ValueError(
                "`update_samples` gives updates of any number of steps, but Lightning's have a fixed number; use "
                "`accumulate`, or set automatic_optimization = False and step the optimiser where batch.ends_update"
            )
        if pl_module.automatic_optimization and not self._is_of_cuts:
            check_accumulation(sampler, "accumulate_grad_batches", trainer.accumulate_grad_batches)
        # These epochs differ in length, which Lightning reads only when it loads the loader.
        if has_free_updates(sampler) or (isinstance(sampler, BatchSampler) and sampler._kind == "random"):
            trainer.reload_dataloaders_every_n_epochs = 1
        if not self._was_loaded and cursor.origin is not None:  # The user has loaded a state by hand.
            self._uncounted = cursor.origin.step
        elif not self._was_loaded:
            sampler.set_epoch(trainer.current_epoch)
        self._was_loaded = False
        ranks = (trainer.distributed_sampler_kwargs or {}).get("num_replicas", trainer.world_size)
        self._reads_own_shard = compare_ranks(sampler, replicas=max(trainer.world_size // ranks, 1))

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Only warns of a model that mixes packed samples, since the module may call it in a way that does not."""
        model = next((module for module in pl_module.modules() if is_a(module, "PreTrainedModel")), None)
        if self._packs() and model is not None and not is_sharded(pl_module):
            with contextlib.suppress(TypeError, ValueError, NotImplementedError):  # It is no language model.
                check_packing(model)

    def _packs(self) -> bool:
        if isinstance(self._sampler, StreamingDataset):
            return bool(self._sampler._settings.get("packing"))
        return isinstance(self._sampler, BatchSampler) and self._sampler._kind == "packing"

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """Notes the position after each update."""
        accumulate = (
            trainer.accumulate_grad_batches if self._is_of_cuts else self._sampler._settings.get("accumulate", 1)
        )
        if pl_module.automatic_optimization and (batch_idx + 1) % accumulate and not trainer.is_last_batch:
            return
        batches, loaders = batch_idx + 1 + self._uncounted, trainer.train_dataloader
        is_combined = isinstance(loaders, list | tuple | Mapping) and len(loaders) > 1
        self._progress = {"batches": batches, "combined": is_combined, "ended": trainer.is_last_batch}
        if self._state_of is None:
            self._trained = self._sampler.state_dict(consumed=None if is_combined else batches)
        else:  # A loader that has run out before the others gives None, and its position stays.
            self._trained = self._state_of(batch) or self._trained

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Moves the sampler on to the next epoch."""
        # Lightning reads the length of a reloaded loader, and starts its workers, before it sets the epoch.
        self._sampler.set_epoch(self._sampler.epoch + 1)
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
        callbacks, loop = _callbacks_of(trainer), checkpoint["loops"]["fit_loop"]
        if self is not callbacks[0]:
            return
        # A stateful loader's own position may be inside an update, or ahead of training.
        loop["state_dict"].pop("combined_loader", None)
        positions = [each._load(trainer, checkpoint) for each in callbacks]
        known = [position for position in positions if position is not None]
        progress = self._progress or {"combined": False, "ended": _lightning_loop.has_trained_on_last_batch(loop)}
        if not known or progress["ended"] or (known[0].finished and not progress["combined"]):
            epoch = known[0].epoch + 1 if known else loop["epoch_progress"]["current"]["processed"]
            _lightning_loop.start_epoch(loop, epoch)
            for each in callbacks:
                each._sampler.set_epoch(epoch)
            return
        epoch, step = known[0].epoch, progress["batches"] if progress["combined"] else known[0].step
        for each, position in zip(callbacks, positions, strict=True):
            if position is None:
                warnings.warn(
                    f"the checkpoint has no position for {each._key(trainer)}, which starts its epoch again",
                    stacklevel=2,
                )
            each._sampler.set_epoch(epoch)
            each._uncounted = step % trainer.accumulate_grad_batches
        _lightning_loop.continue_epoch(loop, epoch, step - self._uncounted)
        self._read_lengths_again(trainer, [each._sampler for each in callbacks])

    def _load(self, trainer: Trainer, checkpoint: dict[str, Any]) -> Any:
        """The restored position, if the checkpoint has one."""
        state = checkpoint.get(self._key(trainer))
        if isinstance(state, list):
            if len(state) != trainer.world_size:
                raise CheckpointError(
                    f"the checkpoint has positions in {len(state)} shards, one for each process, but there are now "
                    f"{trainer.world_size} processes; resume on as many, or load only the weights"
                )
            state = state[trainer.global_rank]
        self._trained, self._progress, self._was_loaded = state, checkpoint.get(_PROGRESS_KEY), True
        if state is None:
            return None
        self._sampler.load_state_dict(state)
        return self._sampler._cursor.outrun or self._sampler._cursor.origin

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
