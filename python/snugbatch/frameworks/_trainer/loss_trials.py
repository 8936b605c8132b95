"""Finds a trainer's `LossRule` by computing its loss on a few samples. No name of a model or a loss is trusted."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn.functional import cross_entropy, nll_loss

from snugbatch._packing_check import IGNORED_LABEL, unwrapped
from snugbatch._trial_runs import Precision, own_random_numbers, trial_runs
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.loss_rule import LossRule, Over
from snugbatch.frameworks._trainer.patching import as_if_alone, records_restored
from snugbatch.frameworks._trainer.ranks import over_processes
from snugbatch.frameworks._trainer.source import Samples, Source

#: A loss that divides by the count it is told changes by far more than this when that count is doubled.
_HALVED = 0.05


def loss_of(trainer: Any, compute_loss: Callable[..., Any], model: Any, inputs: Inputs, count: Any = None) -> Any:
    """One batch's loss, with nothing noted in the trainer's logs."""
    with records_restored(trainer), as_if_alone(trainer), trainer.compute_loss_context_manager():
        return compute_loss(model, trainer._prepare_inputs(dict(inputs)), num_items_in_batch=count).mean()


class _ClassWeights(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Watches for a cross entropy with a weight for each class, since a few samples may all be of one class."""

    seen: Any = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_mean = function in (cross_entropy, nll_loss) and kwargs.get("reduction") == "mean"
        if is_mean and kwargs.get("weight") is not None:
            self.seen = kwargs["weight"].detach()
        return function(*args, **kwargs)


class LossTrials:
    """All processes run the same trials on the same samples, as the loss may communicate."""

    def __init__(
        self, trainer: Any, model: Any, compute_loss: Callable[..., Any], source: Source, samples: Samples
    ) -> None:
        self._trainer, self._compute_loss, self._source, self._samples = trainer, compute_loss, source, samples
        self._model = model.module if isinstance(model, torch.nn.DataParallel) else model
        self._has_auxiliary_loss = False
        self._class_weights = _ClassWeights()
        #: Why the rule that was found may not give the gradient of one large batch, if so.
        self.doubt: str | None = None
        self.has_failed = False

    def rule(self, real_inputs: Inputs) -> LossRule:
        """``real_inputs`` is any batch, to tell the labels' name."""
        guess = self._first_guess(real_inputs)
        try:
            with (
                trial_runs(self._model) as precision,
                unwrapped(self._model).register_forward_hook(self._note_auxiliary_loss),
            ):
                return self._tried(guess, real_inputs, precision)
        except Exception as error:  # If the fault is not the trial's own, the first step will raise it again.
            self.has_failed = True
            self.doubt = (
                f"snugbatch could not try what the loss is a mean over, and goes by the sampler's weights: {error!r}"
            )
            return guess

    def _first_guess(self, inputs: Inputs) -> LossRule:
        trainer = self._trainer
        names = [name for name in ("labels", *(trainer.label_names or ())) if torch.is_tensor(inputs.get(name))]
        takes_count = trainer.model_accepts_loss_kwargs or trainer.compute_loss_func is not None
        return LossRule("plan", next(iter(names), None), is_told_count=bool(takes_count and "labels" in names))

    def _note_auxiliary_loss(self, module: Any, inputs: Any, output: Any) -> None:
        if isinstance(output, Mapping):
            self._has_auxiliary_loss |= any("aux_loss" in key and value is not None for key, value in output.items())

    def _loss(self, inputs: Inputs, count: Any) -> float:
        with own_random_numbers(self._trainer.args.device, seed=0), self._class_weights:
            loss = float(loss_of(self._trainer, self._compute_loss, self._model, inputs, count))
        # Ranks that rounded differently must still take the same turns.
        return over_processes(self._trainer, [loss])[0] / int(self._trainer.args.world_size)

    def _collated(self, chosen: Sequence[int], rule: LossRule) -> Inputs:
        with own_random_numbers(torch.device("cpu"), seed=0):
            inputs = self._trainer._prepare_input(self._source.collator(self._samples[chosen].as_batch()))
        if _has_token_labels(inputs, rule):  # Prompts and masks may leave a short sample with no label.
            inputs[rule.labels] = labels = inputs[rule.labels].clone()
            for row, at in zip(labels, chosen, strict=False):
                if not (row[1:] >= 0).any():
                    row[: 2 + at] = 0
        return dict(inputs)

    def _tried(self, rule: LossRule, real_inputs: Inputs, precision: Precision) -> LossRule:
        try:
            one = self._collated([1], rule)
        except Exception:  # The collator takes only the plan's own batches, which is enough for most language models.
            one = real_inputs
        rule = replace(rule, shifts=_has_token_labels(one, rule) and self._ignores_first_label(one, rule))
        count = rule.count_to_tell(one)
        if count is not None and not math.isclose(self._loss(one, count), self._loss(one, 2 * count), rel_tol=_HALVED):
            return replace(rule, over="labels", divides_by_count=True)

        every = range(len(self._samples.items))
        whole = self._collated(every, rule)
        rows = [_rows_of(whole, len(every), [at]) or self._collated([at], rule) for at in every]
        loss, *losses = (self._loss(inputs, rule.count_to_tell(inputs)) for inputs in (whole, *rows))
        candidates = [replace(rule, over=over) for over in _likeliest_first(whole, rule)]
        if self._class_weights.seen is not None and candidates[0].over == "labels":
            candidates.insert(0, replace(candidates[0], class_weights=self._class_weights.seen))
        for candidate in candidates:
            if math.isclose(self._predicted(candidate, rows, losses), loss, rel_tol=precision.noise):
                return candidate
        if self._source.weights_are_given:
            return rule
        if self._has_auxiliary_loss:
            return candidates[0]
        # A loss that compares samples with each other changes when each of them comes twice.
        twice = _rows_of(whole, len(every), [*every, *every]) or self._collated([*every, *every], rule)
        doubled = self._loss(twice, rule.count_to_tell(twice))
        if any(math.isclose(doubled, times * loss, rel_tol=precision.noise) for times in (1, 2)):
            self.doubt = (
                f"the loss of {type(unwrapped(self._model)).__name__} is no mean over the labels, the tokens or the "
                "samples, nor a sum, as happens where it adds two kinds of mean. So snugbatch cannot give the "
                "gradient of one large batch. Say what each sample counts for with `weights`, or accept "
                'weight="samples"'
            )
        return rule

    def _ignores_first_label(self, inputs: Inputs, rule: LossRule) -> bool:
        """Compares no label with the first alone, which differ greatly in any precision unless the first is unused."""
        labels = inputs[rule.labels or "labels"]
        none = torch.full_like(labels, IGNORED_LABEL if labels.min() >= 0 else int(labels.min()))
        first = none.clone()
        first[:, 0] = labels.max()
        count = torch.tensor(1, device=labels.device) if rule.is_told_count else None
        try:
            losses = [self._loss({**inputs, str(rule.labels): each}, count) for each in (none, first)]
        except (IndexError, RuntimeError, ValueError):  # The loss has no label that it ignores.
            return False
        return math.isclose(*(0 if math.isnan(loss) else loss for loss in losses), rel_tol=1e-3)

    def _predicted(self, rule: LossRule, rows: list[Inputs], losses: list[float]) -> float:
        """The loss of all rows together, if the rule holds."""
        weights = [rule.weight_of(row, self._samples[[at]].as_batch()) for at, row in enumerate(rows)]
        total = sum(weight * loss for weight, loss in zip(weights, losses, strict=True) if weight)
        return total if rule.over == "sum" else total / (sum(weights) or math.nan)


def _has_token_labels(inputs: Inputs, rule: LossRule) -> bool:
    labels: Any = inputs.get(rule.labels or "labels")
    return bool(torch.is_tensor(labels) and labels.ndim == 2 and not labels.is_floating_point() and labels.shape[1] > 1)


def _likeliest_first(inputs: Inputs, rule: LossRule) -> list[Over]:
    """The order decides where the trial samples, or the precision, cannot tell two rules apart."""
    rules: list[Over] = ["samples", "sum"]
    if rule.labels is not None:
        rules.insert(2 if inputs[rule.labels].is_floating_point() else 0, "labels")
    return [*rules, "tokens"] if torch.is_tensor(inputs.get("attention_mask")) else rules


def _rows_of(inputs: Inputs, count: int, chosen: list[int]) -> Inputs | None:
    """Keeps their padding and their random masks. None unless every tensor has a row for each sample."""
    sized = [value for value in inputs.values() if isinstance(value, list | tuple | Mapping) or torch.is_tensor(value)]
    if not all(torch.is_tensor(value) and value.shape[:1] == (count,) for value in sized):
        return None
    return {key: value[chosen] if torch.is_tensor(value) else value for key, value in inputs.items()}
