"""The trainer's collator, with what snugbatch needs around it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from snugbatch._batches.batch import Batch, with_samples
from snugbatch._collators.collate import BOUNDARY_KEYS, PackingCollator, PaddingCollator, checked_by_trainer
from snugbatch._collators.plan_checks import check_lengths
from snugbatch._trials.row_runs import IGNORED_LABEL

Inputs = dict[str, Any]
Collate = Callable[[Any], Mapping[str, Any]]

#: Where a batch's `Place` travels, and where trainer_state.json holds the sampler's state.
KEY = "snugbatch"
_ONLY_IN_PACKED_ROWS = (*BOUNDARY_KEYS, "offsets")


def is_one_row(inputs: Mapping[str, Any]) -> bool:
    tokens: Any = inputs.get("input_ids")
    return bool(torch.is_tensor(tokens) and tokens.ndim == 2 and len(tokens) == 1)


@dataclass(frozen=True)
class Rejoined:
    """Lets the trainer's collator make each sample's tensors, and one of snugbatch's join them."""

    collate: Collate
    join: PackingCollator | PaddingCollator
    #: Whether samples without labels are to predict their own tokens.
    makes_labels: bool
    pads_on_left: bool = False
    #: The labels are a decoder's own sequence, which is padded on the right in any case.
    has_decoder: bool = False

    def __call__(self, samples: Sequence[Any]) -> Inputs:
        rows = [self._row_of(sample) for sample in samples]
        joined = self.join(with_samples(samples, rows))
        unwanted = ["offsets", "longest"] + ["labels"] * (not self.makes_labels and "labels" not in rows[0])
        joined = self._padded_on_left(joined) if self.pads_on_left else joined
        return {key: value for key, value in joined.items() if key not in unwanted}

    def _padded_on_left(self, inputs: Inputs) -> Inputs:
        mask = inputs["attention_mask"]
        if self.makes_labels:  # Only padding would come before a sample's first label.
            inputs["labels"][:, 0] = IGNORED_LABEL
        rows, columns = (
            torch.arange(len(mask))[:, None],
            (torch.arange(mask.shape[1]) + mask.sum(1, True)) % mask.shape[1],
        )
        moved = [key for key, value in inputs.items() if torch.is_tensor(value) and value.shape[:2] == mask.shape]
        moved = [key for key in moved if not (self.has_decoder and key.startswith(("labels", "decoder_")))]
        return inputs | {key: inputs[key][rows, columns] for key in moved}

    def _row_of(self, sample: Any) -> Inputs:
        inputs = self.collate([sample])
        if not is_one_row(inputs):
            wanted = "packing" if isinstance(self.join, PackingCollator) else "`max_shapes`"
            raise ValueError(
                f"{wanted} needs a collator that makes one row of `input_ids` of each sample, but "
                f"{type(self.collate).__name__} does not; use `max_padded` alone"
            )
        if isinstance(self.join, PackingCollator) and inputs.get("labels", inputs["input_ids"]).ndim != 2:
            raise ValueError("packing needs a label for each token, but these samples have one each; use `max_padded`")
        tokens = inputs["input_ids"].shape
        end = int(inputs["offsets"][-1]) if "offsets" in inputs else tokens[1]
        row = {}
        for key, value in inputs.items():
            if not torch.is_tensor(value) or key in _ONLY_IN_PACKED_ROWS:
                continue
            if value.shape[:2] == tokens:
                row[key] = value[0, :end]
            else:
                row[key] = value[0] if value.shape == (1,) or key == "labels" or key.startswith("decoder_") else value
        return row


@dataclass(frozen=True)
class Collator:
    """Turns raw samples into what the model is called with."""

    collate: Collate
    without_unused_columns: Callable[[Any], list[Any]]
    #: Keys that snugbatch's collators add, and this model does not take.
    unwanted: tuple[str, ...]

    def __call__(self, samples: Sequence[Any]) -> Inputs:
        inputs = self.collate(checked_by_trainer(with_samples(samples, self.without_unused_columns(samples))))
        return {key: value for key, value in inputs.items() if key not in self.unwanted}


@dataclass(frozen=True)
class Place:
    """A batch's facts, in a box that loaders and Accelerate leave alone. It holds raw samples, or their indices."""

    batch: Batch[Any]


@dataclass
class PlacingCollator:
    """Adds each batch's `Place` to its inputs, and checks the planned lengths against the real ones."""

    collator: Collator
    #: Lengths that were measured from the collator's output may be rounded up, which is no cause for a warning.
    lengths_are_given: bool
    #: For how many more batches the raw samples go along. A stream's cannot be fetched again.
    batches_with_samples: float

    def __call__(self, batch: Batch[Any]) -> Inputs:
        inputs = self.collator(batch)
        if not isinstance(self.collator.collate, Rejoined | PackingCollator | PaddingCollator):  # They check.
            readings = _lengths_in(batch, inputs)
            if readings:
                check_lengths(batch, *readings, warn=self.lengths_are_given)
        has_samples, self.batches_with_samples = self.batches_with_samples > 0, self.batches_with_samples - 1
        return {**inputs, KEY: Place(with_samples(batch, list(batch) if has_samples else batch.indices))}


def _lengths_in(samples: Sequence[Any], inputs: Inputs) -> list[list[int]]:
    """The samples' lengths as the model gets them, and then as a user might have counted them. Only for text."""
    tokens: Any = inputs.get("input_ids")
    mask: Any = inputs.get("attention_mask")
    if not torch.is_tensor(tokens):
        return []
    readings = []
    if torch.is_tensor(mask) and mask.ndim == 2 and len(mask) == len(samples):
        readings.append(mask.sum(1).tolist())
    for key in ("input_ids", "labels") if len(tokens) in (1, len(samples)) else ():
        column: list[Any] = [sample.get(key) if isinstance(sample, Mapping) else None for sample in samples]
        if all(isinstance(each, list | tuple) or getattr(each, "ndim", 0) == 1 for each in column):
            readings.append([len(each) for each in column])
        elif not readings:
            break
    return readings
