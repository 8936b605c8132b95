"""Weighs the metrics that TRL and Sentence Transformers note for each batch, which they would count all alike."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from accelerate.utils import gather_object, recursively_apply

from snugbatch._private import trl as private
from snugbatch._trials.left_as_found import temporarily
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.refusals import trains_sentence_transformers

_EXTREMES = {"min_reward": min, "max_reward": max}
#: A running total, which needs no weights.
_TOKENS = "num_tokens"
#: For each name, its value and what that counts for.
Values = list[tuple[str, float, float]]


def _weight_of(name: str, inputs: Inputs, samples: int) -> float:
    """Most are means over samples. A batch of preference pairs has its chosen rows first."""
    if name not in ("entropy", "mean_token_accuracy", "logits/chosen", "logits/rejected"):
        return samples
    if name == "entropy" and "labels" in inputs and private.entropy_counts_prompts():
        return int(inputs["attention_mask"].sum() if "attention_mask" in inputs else inputs["input_ids"].numel())
    if "labels" in inputs or "shift_labels" in inputs:
        return int(((inputs["shift_labels"] if "shift_labels" in inputs else inputs["labels"][:, 1:]) >= 0).sum())
    if "completion_mask" not in inputs:
        return samples
    chosen, rejected = (int(half.sum()) for half in inputs["completion_mask"][:, 1:].chunk(2))
    return {"entropy": chosen + rejected, "logits/rejected": rejected}.get(name, chosen)


def as_gathered_alone(tensors: Any, **_: Any) -> Any:
    return recursively_apply(lambda tensor: tensor.reshape(1) if tensor.ndim == 0 else tensor, tensors)


class Metrics:
    """``mode`` is "train" or "eval". For other trainers this does nothing."""

    def __init__(self, trainer: Any, mode: str) -> None:
        self._trainer, self._mode = trainer, mode
        self._is_of_trl = private.notes_metrics(trainer)
        self._values: Values = []
        self._tokens = 0
        #: For each name, its value and weight since the trainer last logged.
        self._totals: dict[str, tuple[float, float]] = {}

    def of_batch(self, inputs: Inputs, samples: int) -> contextlib.AbstractContextManager[None]:
        """Around the computing of a batch's loss. ``samples`` is 0 if the batch counts for nothing."""
        if self._is_of_trl:
            return self._taken_from_trl(inputs, samples)
        if trains_sentence_transformers(self._trainer):
            return self._weighing_components(samples)
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def _taken_from_trl(self, inputs: Inputs, samples: int) -> Iterator[None]:
        """Each process keeps its own batch's values, as a mean over the ranks would count all batches alike."""
        trainer, noted = self._trainer, private.noted_metrics(self._trainer, self._mode)
        earlier, tokens = dict(noted), private.tokens_trained(trainer)
        noted.clear()
        try:
            with temporarily(trainer.accelerator, gather=as_gathered_alone, gather_for_metrics=as_gathered_alone):
                yield
            if samples:
                self._tokens += private.tokens_trained(trainer) - tokens
                for name, values in noted.items():
                    self._values += [(name, float(value), _weight_of(name, inputs, samples)) for value in values]
        finally:
            noted.clear()
            noted.update(earlier)
            private.set_tokens_trained(trainer, tokens)

    def _weighing_components(self, samples: int) -> contextlib.AbstractContextManager[None]:
        """The trainer logs each part of a loss as its sum over the batches, divided by their count."""
        trainer, track = self._trainer, self._trainer.track_loss_components

        def weighed(parts: dict[str, Any]) -> None:
            track({name: samples * value.detach().float() for name, value in parts.items()})
            trainer.accum_loss_components[self._mode]["steps"] += samples - 1

        return temporarily(trainer, track_loss_components=weighed)

    def publish(self) -> None:
        """Gives TRL one value of each metric, for all batches since it last logged. All processes must call it."""
        if not self._is_of_trl:
            return
        trainer, noted = self._trainer, private.noted_metrics(self._trainer, self._mode)
        ranks = gather_object([(self._values, self._tokens)])
        self._values, self._tokens = [], 0
        private.set_tokens_trained(trainer, private.tokens_trained(trainer) + sum(tokens for _, tokens in ranks))
        totals = self._totals = {name: total for name, total in self._totals.items() if noted.get(name)}
        for name, value, weight in (each for values, _ in ranks for each in values):
            known, known_weight = totals.get(name, (value, 0.0))
            if name in _EXTREMES:
                totals[name] = _EXTREMES[name](known, value), 1
            elif weight or name not in totals:
                total = known_weight + weight
                totals[name] = ((known * known_weight + value * weight) / total if known_weight else value), total
        for name, (value, _) in totals.items():
            noted[name] = [private.tokens_trained(trainer) if name == _TOKENS else value]
