"""``auto_find_batch_size``: when memory runs out, batches are trained on in pieces under a lower budget.

The Trainer would start all over. Here the updates, their samples and their gradients stay as they were planned.
"""

from __future__ import annotations

import contextlib
import math
import warnings
from typing import Any

import numpy as np
from accelerate.utils.memory import clear_device_cache
from numpy.typing import NDArray

from snugbatch._private import transformers as private
from snugbatch._private.out_of_memory import is_out_of_memory
from snugbatch._trials.left_as_found import temporarily
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.ranks import over_processes
from snugbatch.frameworks._trainer.source import Source
from snugbatch.frameworks._trainer.updates import ScaledBatch, Updates

#: A little over half, so that a full batch makes two pieces and not three.
_LOWERING = 0.6
#: In place of a lower budget, where the failed piece is a single sample.
_HOPELESS = -1.0
#: Its inputs, its scale, its samples that count, and the budget to go on with if it fails.
_Piece = tuple[Inputs, float, int, float]


class _OutOfMemory(Exception):
    """On some process. Its argument is the budget that all of them go on with."""


class LowerBudget:
    """Processes tell each other of a failure after each piece, and before each gathering that the loss does."""

    def __init__(self, trainer: Any, source: Source, updates: Updates) -> None:
        self._trainer, self._source, self._updates = trainer, source, updates
        self._is_shared = trainer.args.world_size > 1
        self.budget: float | None = None
        self._failure = "another process ran out of memory"
        self._has_new_gradients = False

    def train_on(self, model: Any, batch: ScaledBatch) -> Any:
        again: list[ScaledBatch] = []
        while True:
            self._has_new_gradients = self._is_shared or bool(again)
            try:
                # Gradients are exchanged apart, below: a process that failed during the exchange could not rejoin it.
                with self._trainer.accelerator.no_sync(model):
                    losses = [self._in_pieces(model, each) for each in (*again, batch)]
                break
            except _OutOfMemory as failure:
                self._lower_to(failure.args[0])
            if self._has_new_gradients:
                model.zero_grad()
                again = self._updates.done[:-1]
            if hasattr(model, "require_forward_param_sync"):  # As the forward passes that did end have left it.
                model.require_forward_param_sync = False
            clear_device_cache(garbage_collection=True)
        if self._is_shared and self._trainer.accelerator.sync_gradients:
            self._updates.backward(model, self._smallest_piece(batch)[0], 0.0, 0)
        return losses[-1]

    def _lower_to(self, budget: float) -> None:
        if budget == _HOPELESS:
            raise RuntimeError(f"not even one sample fits in memory, so no lower budget can help: {self._failure}")
        self.budget = budget
        warnings.warn(
            f"memory ran out, so batches are now trained on in pieces under a budget of {budget:g}", stacklevel=2
        )

    def _in_pieces(self, model: Any, batch: ScaledBatch) -> Any:
        pieces = self._pieces_of(batch)
        (most,) = over_processes(self._trainer, [len(pieces)], "MAX")
        if most > len(pieces):
            pieces += [self._smallest_piece(batch)] * (int(most) - len(pieces))
        return sum(self._attempt(model, *piece) for piece in pieces)

    def _attempt(self, model: Any, inputs: Inputs, scale: float, samples: int, budget_if_failed: float) -> Any:
        budget, loss = math.inf, None
        try:
            with self._noting_gradients():
                loss = self._updates.backward(model, inputs, scale, samples, before_gathering=self._agree)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            budget, self._failure = budget_if_failed, repr(error)
        self._agree(budget)
        return loss

    def _noting_gradients(self) -> contextlib.AbstractContextManager[None]:
        """A failure before any backward pass leaves the earlier batches' gradients good."""
        backward = self._trainer.accelerator.backward

        def noted(*arguments: Any, **keywords: Any) -> Any:
            self._has_new_gradients = True
            return backward(*arguments, **keywords)

        return temporarily(self._trainer.accelerator, backward=noted)

    def _agree(self, budget: float = math.inf) -> None:
        (lowest,) = over_processes(self._trainer, [budget], "MIN")
        if lowest < math.inf:
            raise _OutOfMemory(lowest)

    def _pieces_of(self, batch: ScaledBatch) -> list[_Piece]:
        """The largest comes first."""
        packed, lengths = batch.place.batch.packed, self._source.lengths_at(batch.place)
        if self.budget is None or _size(lengths, packed) <= self.budget or len(lengths) == 1:
            return [(batch.inputs, batch.scale, batch.samples, _lowered(lengths, packed))]
        limit = {"sampler": "packing", "max_total": self.budget} if packed else {"max_padded": self.budget}
        pieces = self._source.samples_at(batch.place).batches(oversize="alone", **limit)
        pieces.sort(key=lambda piece: -_size(lengths[piece.indices], packed))
        collated = list(map(self._source.collator, pieces))
        rule = self._updates.found_rule()
        weights = list(map(rule.weight_of, collated, pieces))
        shares = [1.0 if rule.over == "sum" else weight / (sum(weights) or 1) for weight in weights]
        return [
            (
                private.on_device(self._trainer, inputs),
                batch.scale * share,
                len(piece) * bool(batch.samples),
                _lowered(lengths[piece.indices], packed),
            )
            for inputs, share, piece in zip(collated, shares, pieces, strict=True)
        ]

    def _smallest_piece(self, batch: ScaledBatch) -> _Piece:
        """It counts for nothing, and only keeps the processes in step."""
        samples = self._source.samples_at(batch.place)
        shortest = samples[[int(samples.lengths.sum(1).argmin())]]
        return private.on_device(self._trainer, self._source.collator(shortest.as_batch())), 0.0, 0, _HOPELESS


def _size(lengths: NDArray[np.float64], packed: bool) -> float:
    return float(lengths.sum() if packed else len(lengths) * lengths.max(0).sum())


def _lowered(lengths: NDArray[np.float64], packed: bool) -> float:
    return _LOWERING * _size(lengths, packed) if len(lengths) > 1 and lengths.any() else _HOPELESS
