"""What a trainer's loss is a mean over, and so what each batch counts for in its update."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import torch

from snugbatch._batches.batch import Batch
from snugbatch._trials.row_runs import IGNORED_LABEL
from snugbatch.frameworks._trainer.collating import Inputs

#: "sum" is no mean at all, and "plan" goes by the sampler's weights.
Over = Literal["labels", "samples", "tokens", "tokens after the first", "sum", "plan"]


class UnknownLossError(ValueError):
    """Nothing says what a batch counts for."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{reason}. So snugbatch cannot give the loss and the gradient of one large batch. Say what a sample "
            'counts for in the loss, in `batching` or in your sampler: weight="samples", weight="length", or '
            "`weights`. For an evaluation set of its own, make batching['weights'] a function of a sample"
        )


@dataclass(frozen=True)
class LossRule:
    over: Over
    #: The input that holds the labels, if any.
    labels: str | None = None
    #: The model predicts each label from the tokens before it, so that a row's first label is never used. None
    #: if no trial could run.
    shifts: bool | None = False
    #: The Trainer would tell the model the number of labels, as ``num_items_in_batch``.
    is_told_count: bool = False
    #: The loss is a sum divided by that number.
    divides_by_count: bool = False
    #: What a label of each class counts for, if not 1.
    class_weights: Any = None
    #: A sample's loss depends on the others in its batch, as with in-batch negatives.
    compares_samples: bool = False
    #: A rule that no trial could tell from this one, as both weigh the trials' samples alike, with its weights' ratio.
    rival: tuple[LossRule, float] | None = None

    @property
    def name(self) -> str:
        return {"plan": "a mean over the lengths", "sum": "a sum"}.get(self.over, f"a mean over the {self.over}")

    def has_token_labels(self, inputs: Inputs) -> bool:
        labels: Any = inputs.get(self.labels or "labels")
        is_table = torch.is_tensor(labels) and labels.ndim == 2
        return bool(is_table and not labels.is_floating_point() and labels.shape[1] > 1)

    def _counted_labels(self, inputs: Inputs) -> Any:
        labels: Any = inputs.get("shift_labels")
        if labels is None:
            labels = inputs[self.labels or "labels"]
            labels = labels[:, 1:] if self.shifts else labels
        return labels[labels != IGNORED_LABEL if labels.is_floating_point() else labels >= 0]

    def label_count(self, inputs: Inputs) -> int:
        return len(self._counted_labels(inputs))

    def count_to_tell(self, inputs: Inputs) -> Any:
        """The batch's own count, so that its loss is its own mean."""
        if not self.is_told_count or "labels" not in inputs:
            return None
        return torch.tensor(max(self.label_count(inputs), 1), device=inputs["labels"].device)

    def weight_of(self, inputs: Inputs, batch: Batch[Any]) -> float:
        if batch.filler:
            return 0
        if self.over == "labels" and self.labels in inputs:
            labels = self._counted_labels(inputs)
            return len(labels) if self.class_weights is None else float(self.class_weights[labels].sum())
        if self.over in ("tokens", "tokens after the first"):
            mask = inputs["attention_mask"]
            return int(mask.sum()) - (self.over != "tokens") * len(mask)
        return batch.weight if self.over == "plan" else len(batch)

    def checked_weight_of(self, inputs: Inputs, batch: Batch[Any]) -> float:
        """Raises at the first batch for which it matters whether this rule holds or its rival."""
        weight = self.weight_of(inputs, batch)
        if self.rival is not None:
            rival, ratio = self.rival
            if abs(rival.weight_of(inputs, batch) - ratio * weight) > 0.1 * ratio * weight:
                raise UnknownLossError(f"the first samples were too alike to tell {self.name} from {rival.name}")
        return weight

    def lacks_labels(self, inputs: Inputs) -> bool:
        return self.has_token_labels(inputs) and not self.label_count(inputs)

    def with_a_finite_loss(self, inputs: Inputs) -> Inputs:
        """A mean over no labels is NaN, even when scaled by 0. Such a batch gets labels, which its scale cancels."""
        if self.labels not in inputs or self.divides_by_count or self.label_count(inputs):
            return inputs
        keys = {self.labels, "shift_labels"} & set(inputs)
        return {**inputs, **{key: torch.zeros_like(inputs[key]) for key in keys}}


def no_labels(where: str) -> ValueError:
    return ValueError(
        f"{where} has no label that the loss counts: all are {IGNORED_LABEL}, so its loss would mean nothing. See "
        "whether truncation cuts the answers off, or a mask or a chat template marks none"
    )
