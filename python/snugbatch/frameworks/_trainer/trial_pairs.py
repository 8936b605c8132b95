"""The samples on which a trainer's loss is tried, and the small batches that are made of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from snugbatch._batches.batch import Batch
from snugbatch._private import transformers as private
from snugbatch._trials.row_runs import IGNORED_LABEL
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.loss_rule import LossRule
from snugbatch.frameworks._trainer.source import Samples, Source


class Pool:
    """Samples from the whole range of lengths, shortest first."""

    def __init__(self, trainer: Any, source: Source, samples: Samples) -> None:
        self._trainer, self._source, self.samples = trainer, source, samples

    def _on_host(self, positions: Sequence[int]) -> Inputs:
        with own_random_numbers(torch.device("cpu"), seed=0):
            return self._source.collator(self.samples[positions].as_batch())

    def collated(self, positions: Sequence[int], rule: LossRule) -> Inputs:
        inputs = dict(private.on_device(self._trainer, self._on_host(positions)))
        if rule.has_token_labels(inputs):  # Prompts and masks may leave a short sample with no label.
            inputs[str(rule.labels)] = labels = inputs[str(rule.labels)].clone()
            for row, at in zip(labels, positions, strict=False):
                if not (row[1:] >= 0).any():
                    row[: 2 + at % 3] = 0
        return inputs

    @cached_property
    def singles(self) -> list[Inputs]:
        return [self._on_host([at]) for at in range(len(self.samples.items))]

    @cached_property
    def batches_of_one(self) -> list[Batch[Any]]:
        return [self.samples[[at]].as_batch() for at in range(len(self.samples.items))]

    def weights(self, rule: LossRule) -> Any:
        on_device = (private.on_device(self._trainer, inputs) for inputs in self.singles)
        return np.array(list(map(rule.weight_of, on_device, self.batches_of_one)), dtype=float)

    @cached_property
    def may_meet(self) -> Any:
        """For each two samples, whether the partition lets them share a batch."""
        labels = np.array(self.samples.partition or [0] * len(self.samples.items))
        return labels[:, None] == labels

    @cached_property
    def fit_together(self) -> Any:
        """For each two samples, whether they may meet and keep to the limits."""
        fits = np.array([self._source.fits(self.samples[[at, at]]) for at in range(len(self.samples.items))])
        return self.may_meet & fits[:, None] & fits

    def shortest_two(self) -> tuple[int, int]:
        """One sample twice, if no two may meet."""
        first, second = next(iter(np.argwhere(np.triu(self.may_meet, 1)).tolist()), (0, 0))
        return first, second


class Pair:
    """Two samples. Where it can be, each batch is cut from one collation, which keeps its padding and its masks."""

    def __init__(self, pool: Pool, positions: tuple[int, int], rule: LossRule) -> None:
        self._pool, self._positions, self._rule = pool, positions, rule
        self._inputs = pool.collated(positions, rule)
        self._blocks = _blocks_in(self._inputs)
        if self._blocks > 1 and not _are_equal(self._rows((1, 0)), pool.collated(positions[::-1], rule)):
            self._blocks = 0

    def _rows(self, members: Sequence[int]) -> Inputs:
        def rows_of(value: Any) -> Any:
            return value[[first + member for first in range(0, len(value), 2) for member in members]]

        return {key: rows_of(value) if _has_rows(value) else value for key, value in self._inputs.items()}

    def batch(self, *members: int) -> Inputs:
        """0 stands for the first sample, and 1 for the second."""
        if self._blocks:
            return self._rows(members)
        return self._pool.collated([self._positions[member] for member in members], self._rule)

    def share(self, rule: LossRule) -> float:
        """The first sample's part of the pair's loss, if the rule holds."""
        first, second = (
            rule.weight_of(self.batch(member), self._pool.batches_of_one[at])
            for member, at in enumerate(self._positions)
        )
        return first / (first + second) if first + second else 0.5

    def cut_labels(self) -> bool:
        """Leaves the second sample one label, and all its tokens. False if it cannot be done."""
        if self._blocks != 1 or not self._rule.has_token_labels(self._inputs) or "shift_labels" in self._inputs:
            return False
        name = str(self._rule.labels)
        self._inputs[name] = labels = self._inputs[name].clone()
        counted = labels[1, 1 if self._rule.shifts else 0 :]
        counted[(counted >= 0).cumsum(0) > 1] = IGNORED_LABEL
        return True

    def cut_tokens(self) -> bool:
        """Masks the last two thirds of the first sample. False if it cannot be done."""
        if not self._blocks or not torch.is_tensor(self._inputs.get("attention_mask")):
            return False
        self._inputs["attention_mask"] = mask = self._inputs["attention_mask"].clone()
        for row in mask[::2].flatten(0, -2) if mask.ndim == 2 else ():
            row[row.cumsum(0) > max(int(row.sum()) // 3, 2)] = 0
        return bool(mask.ndim == 2)


def _has_rows(value: Any) -> bool:
    return bool(torch.is_tensor(value) and value.ndim)


def _blocks_in(inputs: Inputs) -> int:
    """The most rows that a tensor has for each of two samples, as a preference pair has two. 0 if some has none."""
    if any(isinstance(value, list | tuple | Mapping) for value in inputs.values()):
        return 0
    rows = [len(value) for value in inputs.values() if _has_rows(value)]
    return max(rows, default=0) // 2 if all(count % 2 == 0 for count in rows) else 0


def _are_equal(inputs: Inputs, others: Inputs) -> bool:
    return all(torch.equal(value, others[key]) for key, value in inputs.items() if torch.is_tensor(value))
