"""Exact resumption under Lightning, on any number of devices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from snugbatch import _arguments
from snugbatch._batch_sampler import BatchSampler
from snugbatch.frameworks._checks import TrainingSampler, check_accumulation, training_sampler

__all__ = ["SamplerCallback"]

_KEY = "snugbatch"


class SamplerCallback(Callback):  # type: ignore[misc]
    """Keeps the training sampler's position in Lightning's checkpoints, and Lightning's counters in step with it.

    A resumed run goes on after the last update of the checkpoint, whichever hook saved it, with any DataLoader and any
    number of workers. The world size, the limits and the accumulation may have changed.

    Args:
        sampler: The training loader's `BatchSampler` or `StreamingDataset`.
        state_of: Finds in a collated batch the ``state_dict()`` that the collator took from its `Batch`. Only a stream
            needs it, as its position is known only to whoever reads it.
    """

    def __init__(self, sampler: TrainingSampler, *, state_of: Callable[[Any], dict[str, Any]] | None = None) -> None:
        self._sampler = training_sampler("sampler", sampler)
        if state_of is None and not isinstance(sampler, BatchSampler):
            raise ValueError(
                "a stream needs `state_of`: keep batch.state_dict() in what the collator returns, and pass a function "
                "that finds it there"
            )
        self._state_of = None if state_of is None else _arguments.function("state_of", state_of)
        sampler._cursor.trainer_keeps_position = True
        self._trained: dict[str, Any] | None = None
        #: Batches of a resumed epoch that Lightning is not told of, since it starts updates at multiples of a count.
        self._uncounted = 0
        #: The user's values of Trainer settings that are changed for the length of a resumed epoch.
        self._own_limit: float | None = None
        self._own_reload: int | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if pl_module.automatic_optimization:
            check_accumulation(self._sampler, "accumulate_grad_batches", trainer.accumulate_grad_batches)
        # This baseline's epochs differ in length, which Lightning reads only when it loads the loader.
        if isinstance(self._sampler, BatchSampler) and self._sampler._kind == "random":
            trainer.reload_dataloaders_every_n_epochs = 1

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._state_of is None:
            self._trained = self._sampler.state_dict(consumed=batch_idx + 1 + self._uncounted)
        else:
            self._trained = self._state_of(batch)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning reads the length of a reloaded loader, and starts its workers, before it sets the epoch.
        self._sampler.set_epoch(trainer.current_epoch + 1)
        self._uncounted = 0
        if self._own_limit is not None:
            trainer.limit_train_batches, self._own_limit = self._own_limit, None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._own_reload is not None:
            trainer.reload_dataloaders_every_n_epochs, self._own_reload = self._own_reload, None

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint[_KEY] = self._trained

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        loop = checkpoint["loops"]["fit_loop"]
        # A stateful loader's own position may be inside an update, or ahead of training.
        loop["state_dict"].pop("combined_loader", None)
        self._trained = state = checkpoint.get(_KEY)
        if state is None:
            self._start_epoch(loop, loop["epoch_progress"]["current"]["processed"])
            return
        self._sampler.load_state_dict(state)
        if state["finished"] or loop["epoch_loop.batch_progress"]["is_last_batch"]:
            self._start_epoch(loop, state["epoch"] + 1)
        else:
            self._continue_epoch(trainer, loop, state["epoch"], state["step"])

    def _start_epoch(self, loop: dict[str, Any], epoch: int) -> None:
        """Lightning would compare the old count of batches with the new length to see that an epoch was over."""
        self._sampler.set_epoch(epoch)
        _set_epochs(loop, begun=epoch, ended=epoch)
        batches = loop["epoch_loop.batch_progress"]
        batches["current"] = dict.fromkeys(batches["current"], 0)
        batches["total"]["completed"] = batches["total"]["processed"]
        batches["is_last_batch"] = False

    def _continue_epoch(self, trainer: Trainer, loop: dict[str, Any], epoch: int, step: int) -> None:
        """Lightning counts an epoch as over when ``max_steps`` stops it, and a half-done update as done."""
        _set_epochs(loop, begun=epoch + 1, ended=epoch)
        self._uncounted = step % trainer.accumulate_grad_batches
        batches = loop["epoch_loop.batch_progress"]
        surplus = batches["current"]["processed"] - (step - self._uncounted)
        batches["current"] = {stage: count - surplus for stage, count in batches["current"].items()}
        if not isinstance(self._sampler, BatchSampler):
            return

        # The length is read once, but that of a replanned epoch is not that of the later ones.
        self._own_reload, trainer.reload_dataloaders_every_n_epochs = trainer.reload_dataloaders_every_n_epochs, 1
        if self._uncounted and trainer.limit_train_batches == 1.0 and isinstance(trainer.limit_train_batches, float):
            self._own_limit, trainer.limit_train_batches = 1.0, len(self._sampler) - self._uncounted


def _set_epochs(loop: dict[str, Any], begun: int, ended: int) -> None:
    for scope in ("total", "current"):
        loop["epoch_progress"][scope] = {"ready": begun, "started": begun, "processed": ended, "completed": ended}
