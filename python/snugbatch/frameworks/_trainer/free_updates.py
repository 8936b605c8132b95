"""``update_samples``: the Trainer takes an update for one step, and all its batches are trained on in that one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from snugbatch._private import transformers as private
from snugbatch.frameworks._trainer.updates import ScaledBatch, Updates


class FreeUpdates:
    def __init__(self, trainer: Any, updates: Updates) -> None:
        if trainer.is_deepspeed_enabled:
            raise ValueError(
                "`update_samples` gives updates of any number of steps, but DeepSpeed's have a fixed number; "
                "use `gradient_accumulation_steps` in its place"
            )
        self._trainer, self._updates = trainer, updates

    def train_on(self, model: Any, first: ScaledBatch, train: Callable[[ScaledBatch], Any]) -> Any:
        """Returns the sum of the batches' scaled losses."""
        batch, losses = first, []
        while self._updates.waiting:
            with self._keeping_gradients(model):
                losses.append(train(batch))
            batch = self._updates.take(self._updates.waiting[0].inputs)
            self._count(batch.inputs)
        return sum(losses) + train(batch)

    @contextlib.contextmanager
    def _keeping_gradients(self, model: Any) -> Iterator[None]:
        accelerator = self._trainer.accelerator
        syncs_each = accelerator.gradient_state.plugin_kwargs.get("sync_each_batch", False)
        accelerator.sync_gradients = False
        try:
            with contextlib.nullcontext() if syncs_each else accelerator.no_sync(model):
                yield
        finally:
            accelerator.sync_gradients = True

    def _count(self, inputs: Any) -> None:
        """The Trainer counts only the batch that it has seen."""
        self._trainer.current_flos += float(self._trainer.floating_point_ops(inputs))
        private.count_input_tokens(self._trainer, inputs)
