"""What a trainer's loss is a mean over, and so what each batch counts for in its update."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import torch

from snugbatch._batch import Batch
from snugbatch._packing_check import IGNORED_LABEL
from snugbatch.frameworks._trainer.collating import Inputs

#: "sum" is no mean at all, and "plan" trusts the sampler's weights.
Over = Literal["labels", "samples", "tokens", "sum", "plan"]


@dataclass(frozen=True)
class LossRule:
    over: Over
    #: The input that holds the labels, if any.
    labels: str | None = None
    #: The model predicts each label from the tokens before it, so that a row's first label is never used.
    shifts: bool = False
    #: The Trainer would tell the model the number of labels, as ``num_items_in_batch``.
    is_told_count: bool = False
    #: The loss is a sum divided by that number.
    divides_by_count: bool = False
    #: What a label of each class counts for, if not 1.
    class_weights: Any = None

    def _counted_labels(self, inputs: Inputs) -> Any:
        labels: Any = inputs.get("shift_labels")
        if labels is None:
            labels = inputs[self.labels or "labels"]
            labels = labels[:, 1:] if self.shifts else labels
        return labels[labels != IGNORED_LABEL if labels.is_floating_point() else labels >= 0]

    def _label_count(self, inputs: Inputs) -> int:
        return len(self._counted_labels(inputs))

    def count_to_tell(self, inputs: Inputs) -> Any:
        """The batch's own count, so that its loss is its own mean."""
        if not self.is_told_count or "labels" not in inputs:
            return None
        return torch.tensor(max(self._label_count(inputs), 1), device=inputs["labels"].device)

    def weight_of(self, inputs: Inputs, batch: Batch[Any]) -> float:
        if batch.filler:
            return 0
        if self.over == "labels" and self.labels in inputs:
            labels = self._counted_labels(inputs)
            return len(labels) if self.class_weights is None else float(self.class_weights[labels].sum())
        if self.over == "tokens":
            return int(inputs["attention_mask"].sum())
        return batch.weight if self.over == "plan" else len(batch)

    def with_a_finite_loss(self, inputs: Inputs) -> Inputs:
        """A mean over no labels is NaN, even when scaled by 0. Such a batch gets labels, which its scale cancels."""
        if self.labels not in inputs or self.divides_by_count or self._label_count(inputs):
            return inputs
        keys = {self.labels, "shift_labels"} & set(inputs)
        return {**inputs, **{key: torch.zeros_like(inputs[key]) for key in keys}}
