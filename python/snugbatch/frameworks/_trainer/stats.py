"""`Loader.stats`' figures, for a trainer's logs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from time import perf_counter
from typing import Any

import transformers

from snugbatch._loader.collating import room_taken
from snugbatch._loader.meter import Meter
from snugbatch._tuning.tuned import Tuned
from snugbatch.frameworks._trainer.collating import Inputs, Place


class Stats(transformers.TrainerCallback):  # type: ignore[misc]
    """Of this process. The time between updates, which goes to evaluating and saving, is left out."""

    def __init__(self, tuned: Tuned | None) -> None:
        self._tuned = tuned
        self._since_log, self._whole_run = Meter(), Meter()
        self._predicted: list[float | None] = []
        self._began = 0.0

    def begin_update(self, batches: Sequence[Inputs], places: Sequence[Place], seconds_waited: float) -> None:
        self._predicted = []
        for inputs, place in zip(batches, places, strict=True):
            batch = place.batch
            lengths = [end - start for start, end in pairwise(batch.offsets)]
            total, longest = sum(lengths), max(lengths)
            room = room_taken(inputs, batch, total, longest, batch.packed)
            self._predicted.append(self._tuned.seconds(batch.rank, batch.packed, lengths) if self._tuned else None)
            for meter in (self._since_log, self._whole_run):
                meter.add_batch(len(batch), total, room, seconds_waited / len(batches))
        self._began = perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        seconds = perf_counter() - self._began
        for predicted in self._predicted:
            for meter in (self._since_log, self._whole_run):
                meter.add_step(seconds / len(self._predicted), predicted)

    def for_log(self, logs: dict[str, float]) -> dict[str, float]:
        """A log of the loss gets the figures since the last one, and the closing log those of the whole run."""
        meter = self._whole_run if "train_runtime" in logs else self._since_log if "loss" in logs else Meter()
        if meter is self._since_log:
            self._since_log = Meter()
        return meter.figures() if meter.steps else {}
