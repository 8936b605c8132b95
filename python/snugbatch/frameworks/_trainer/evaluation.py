"""The Trainer's evaluation loop over batches of any size, with each sample once and in the order of the data set."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from accelerate.utils import recursively_apply
from transformers import EvalPrediction

from snugbatch._batches.batch import Batch
from snugbatch._private import trl as private
from snugbatch._trials.left_as_found import temporarily
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.loss_rule import LossRule, UnknownLossError, no_labels
from snugbatch.frameworks._trainer.metrics import Metrics
from snugbatch.frameworks._trainer.patching import as_if_alone, gather_ragged
from snugbatch.frameworks._trainer.ranks import Ranks, over_processes

#: Added to a sample's index, it sorts a rejected row after all chosen ones.
_REJECTED = 1 << 40


class Evaluation:
    """One run of the loop. ``rule_for(model, compute_loss, inputs)`` is asked once, if there is a loss at all."""

    def __init__(
        self, trainer: Any, batches: Iterator[Batch[int]], rule_for: Callable[..., LossRule], needs_loss: bool
    ) -> None:
        self._trainer, self._rule_for = trainer, rule_for
        self._prediction_step, self._compute_loss = trainer.prediction_step, trainer.compute_loss
        self._compute_metrics = trainer.compute_metrics
        self._batches, self._needs_loss = batches, needs_loss
        self._noted = Metrics(trainer, "eval")
        #: False if the loss is of an unknown kind, and predictions are to be had without it.
        self._has_loss = True
        self._is_replica = trainer.args.process_index % Ranks.of(trainer).replicas > 0
        self._rule: LossRule | None = None
        #: False while the step's results are a filler's, or a repeat of another process's.
        self._counts = False
        self._order: list[int] = []
        #: TRL gives a batch's chosen rows, and then its rejected ones.
        self._has_pairs = private.notes_metrics(trainer)
        self._order_of_pairs: list[int] = []
        self._losses: list[Any] = []
        self._loss_sum = self._weight = 0.0

    def run(self, loop: Callable[[], Any], metric_key_prefix: str) -> Any:
        patches = {"prediction_step": self._step, "compute_loss": self._own_mean, "gather_function": self._gather}
        with temporarily(self._trainer, **patches, compute_metrics=self._compute_metrics and self._metrics):
            output = loop()
        self._noted.publish()
        if self._rule is not None and self._has_loss:
            loss_sum, weight = over_processes(self._trainer, [self._loss_sum, self._weight])
            if self._needs_loss and not weight:
                raise no_labels("the evaluation set")
            loss = math.nan if not weight else loss_sum if self._rule.over == "sum" else loss_sum / weight
            output.metrics.setdefault(f"{metric_key_prefix}_loss", loss)
        predictions, labels = self._ordered(output.predictions), self._ordered(output.label_ids)
        return output._replace(predictions=predictions, label_ids=labels, num_samples=len(self._order))

    def _found_rule(self, model: Any, inputs: Inputs) -> LossRule:
        try:
            self._rule = self._rule or self._rule_for(model, self._compute_loss, inputs)
        except UnknownLossError:
            if self._needs_loss:
                raise
            self._rule, self._has_loss = LossRule("samples"), False
        return self._rule

    def _own_mean(self, model: Any, inputs: Inputs, return_outputs: bool = False, **_: Any) -> Any:
        count = self._found_rule(model, inputs).count_to_tell(inputs)
        return self._compute_loss(model, inputs, return_outputs=return_outputs, num_items_in_batch=count)

    def _step(self, model: Any, inputs: Inputs, *arguments: Any, **keywords: Any) -> tuple[Any, Any, Any]:
        batch: Batch[int] = next(self._batches)
        self._counts = not (batch.filler or self._is_replica)
        with as_if_alone(self._trainer), self._noted.of_batch(inputs, len(batch) * self._counts):
            loss, predictions, labels = self._prediction_step(model, dict(inputs), *arguments, **keywords)
        device = self._trainer.args.device
        self._order += self._gather(torch.tensor(batch, device=device)).tolist()
        if self._has_pairs:
            places = [*batch, *(_REJECTED + index for index in batch)]
            self._order_of_pairs += self._gather(torch.tensor(places, device=device)).tolist()
        if loss is not None:
            rule = self._found_rule(model, inputs)
            weight = rule.weight_of(inputs, batch) if self._counts and not rule.lacks_labels(inputs) else 0
            self._loss_sum += float(loss) * (1 if rule.over == "sum" else weight) if weight else 0.0
            self._weight += weight
            if "loss" in self._trainer.args.include_for_metrics:
                self._losses.append(self._gather(loss.detach().float().repeat(len(batch))).cpu())
        # The loop would count every batch's loss alike.
        return None, predictions, labels

    def _gather(self, tensors: Any) -> Any:
        def kept(tensor: Any) -> Any:
            tensor = torch.atleast_1d(tensor)
            return tensor if self._counts else tensor[:0]

        return gather_ragged(recursively_apply(kept, tensors))

    def _metrics(self, results: Any, **keywords: Any) -> Any:
        parts = {"predictions": results.predictions, "label_ids": results.label_ids, "inputs": results.inputs}
        if self._trainer.args.batch_eval_metrics:
            parts["losses"] = self._losses[-1] if self._losses else None
        else:
            parts["losses"] = torch.cat(self._losses).numpy() if self._losses else None
            parts = {name: self._ordered(part) for name, part in parts.items()}
        return self._compute_metrics(EvalPrediction(**parts), **keywords)

    def _ordered(self, results: Any) -> Any:
        if isinstance(results, list) and not self._trainer.args.eval_do_concat_batches:
            rows = [
                _each(batch, lambda array, at=at: array[at : at + 1])
                for batch in results
                for at in range(_rows_in(batch))
            ]
            return [rows[at] for at in self._places(len(rows))]
        return _each(results, lambda array: array[self._places(len(array))])

    def _places(self, rows: int) -> Any:
        for order in (self._order, self._order_of_pairs):
            if rows == len(order):
                return np.argsort(order)
        warnings.warn(
            f"an output has {rows} rows for {len(self._order)} samples, so it stays in the order of snugbatch's "
            "batches; `ignore_keys` can leave it out",
            stacklevel=2,
        )
        return np.arange(rows)


def _each(results: Any, change: Callable[..., Any]) -> Any:
    return recursively_apply(change, results, test_type=lambda value: isinstance(value, np.ndarray))


def _rows_in(results: Any) -> int:
    while not isinstance(results, np.ndarray):
        results = next(iter(results.values() if isinstance(results, Mapping) else results))
    return len(results)
