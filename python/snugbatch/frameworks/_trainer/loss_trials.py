"""Finds a trainer's `LossRule` by computing its loss on pairs of samples. No name of a model or a loss is trusted."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from snugbatch._trials.row_runs import IGNORED_LABEL
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.loss_probe import LossProbe, Reading
from snugbatch.frameworks._trainer.loss_rule import LossRule, Over, UnknownLossError
from snugbatch.frameworks._trainer.refusals import trains_sentence_transformers
from snugbatch.frameworks._trainer.source import Source
from snugbatch.frameworks._trainer.trial_pairs import Pair, Pool

#: A rule fits if it gives a sample's share of a pair's loss to within this, which is the same in every precision.
_TOLERANCE = 0.03
#: Two rules weigh the data differently if they move more than this part of the total weight to other samples.
_MOVED = 0.025
_MOST_PAIRS = 4


class LossTrials:
    def __init__(self, trainer: Any, probe: LossProbe, source: Source, pool: Pool) -> None:
        self._trainer, self._probe, self._source, self._pool = trainer, probe, source, pool

    def rule(self, real_inputs: Inputs, is_training: bool) -> LossRule:
        """``real_inputs`` is any batch. Raises UnknownLossError, unless the user has stated the weights."""
        rule = self._first_guess(real_inputs)
        try:
            with self._probe.running():
                rule = self._with_counting(rule, real_inputs)
                if rule.divides_by_count and not (is_training and self._source.weights_are_given):
                    return replace(rule, over="labels")
                if not self._source.weights_are_given:
                    return self._tried(rule)
                # Weights say what a mean is over. A sum needs none, and would be wrong with them.
                growth = 1 if rule.divides_by_count else self._growth(self._shortest_pair(rule), rule, 0)
                return replace(rule, over="sum" if growth == 2 else "plan", compares_samples=growth is None)
        except UnknownLossError:
            raise
        except Exception as error:
            if self._source.weights_are_given:  # If the fault is not the trial's own, the first step raises it again.
                return rule
            raise UnknownLossError(f"a trial of what the loss is a mean over failed with {error!r}") from error

    def _first_guess(self, inputs: Inputs) -> LossRule:
        trainer = self._trainer
        names = [name for name in ("labels", *(trainer.label_names or ())) if torch.is_tensor(inputs.get(name))]
        takes_count = trainer.model_accepts_loss_kwargs or trainer.compute_loss_func is not None
        return LossRule("plan", next(iter(names), None), None, is_told_count=bool(takes_count and "labels" in names))

    def _with_counting(self, rule: LossRule, inputs: Inputs) -> LossRule:
        """Finds which labels count, and whether the loss is a sum over the number that it is told."""
        with contextlib.suppress(Exception):  # A collator may take only the plan's own batches.
            inputs = self._pool.collated([0], rule)
        rule = replace(rule, shifts=rule.has_token_labels(inputs) and self._ignores_first_label(inputs, rule))
        count = rule.count_to_tell(inputs)
        loss = self._probe.loss(inputs, count)
        if count is None:
            return rule
        divided_part = 2 * (loss - self._probe.loss(inputs, 2 * count))
        # Any other term must be tried, but for an auxiliary loss, which no weights make exact.
        tolerance = 0.95 if self._probe.has_auxiliary_loss else 0.02
        return replace(rule, divides_by_count=loss != 0 and math.isclose(divided_part, loss, rel_tol=tolerance))

    def _ignores_first_label(self, inputs: Inputs, rule: LossRule) -> bool:
        """Compares no label with the first alone, which differ greatly in any precision unless the first is unused."""
        labels = inputs[rule.labels or "labels"]
        none = torch.full_like(labels, IGNORED_LABEL if labels.min() >= 0 else int(labels.min()))
        first = none.clone()
        first[:, 0] = labels.max()
        count = torch.tensor(1, device=labels.device) if rule.is_told_count else None
        try:
            losses = [self._probe.loss({**inputs, str(rule.labels): each}, count) for each in (none, first)]
        except (IndexError, RuntimeError, ValueError):  # The loss has no label that it ignores.
            return False
        return math.isclose(*(0 if math.isnan(loss) else loss for loss in losses), rel_tol=1e-3)

    def _shortest_pair(self, rule: LossRule) -> Pair:
        return Pair(self._pool, self._pool.shortest_two(), rule)

    def _growth(self, pair: Pair, rule: LossRule, distortion: int) -> int | None:
        """1 if a sample twice has the loss of it once, as under a mean; 2 for a sum; otherwise None."""
        losses = [
            [self._probe.own_loss(pair.batch(*[member] * times), rule, distortion) for times in (1, 2)]
            for member in (0, 1)
        ]
        once, twice = np.nansum(np.abs(losses), axis=0)
        return next((times for times in (1, 2) if abs(twice - times * once) <= 0.1 * once), None)

    def _tried(self, rule: LossRule) -> LossRule:
        rules = self._candidates(rule)
        weights = {each.over: self._pool.weights(each) for each in rules if each.class_weights is None}
        likeliest = replace(rule, over="labels" if rule.has_token_labels(self._pool.singles[-1]) else "samples")
        pair = Pair(self._pool, self._most_unlike(list(weights.values()), set()) or self._pool.shortest_two(), rule)
        reading = self._probe.reading(pair, rule)
        growth = self._growth(pair, rule, reading.distortion if reading else 0)
        if growth is None and not self._adds_a_sum_to_a_mean(rule):
            return replace(likeliest, compares_samples=True)
        rules = {1: rules, 2: [replace(rule, over="sum")], None: []}[growth]
        rules = self._narrowed(_fitting(rules, pair, reading), rule) if rules else []
        if rules:
            return self._without_a_tie(rules)
        if self._probe.has_auxiliary_loss or trains_sentence_transformers(self._trainer):
            return replace(likeliest, compares_samples=not self._probe.has_auxiliary_loss)
        raise UnknownLossError(
            f"the loss of {self._probe.model_name} is no mean over the labels, the tokens or the samples, nor a sum, "
            "as happens where it adds two kinds of mean or has weights of its own"
        )

    def _adds_a_sum_to_a_mean(self, rule: LossRule) -> bool:
        """Such a loss grows in a straight line with the batch. One that compares samples does not."""
        pair = self._shortest_pair(rule)
        one, two, four = (self._probe.own_loss(pair.batch(*[0] * times), rule) for times in (1, 2, 4))
        is_straight = two > one > 0 and math.isclose(four - two, 2 * (two - one), rel_tol=0.2)
        return is_straight and not trains_sentence_transformers(self._trainer)

    def _candidates(self, rule: LossRule) -> list[LossRule]:
        """The means that the inputs allow. Of those that weigh the data alike, the first is taken."""
        inputs = self._pool.singles[0]
        kinds: list[Over] = ["samples"]
        if rule.labels is not None:
            kinds.insert(int(inputs[rule.labels].is_floating_point()), "labels")
        if torch.is_tensor(inputs.get("attention_mask")):
            kinds += ["tokens", "tokens after the first"]
        if self._source.lengths_are_given:
            kinds.append("plan")
        rules = [replace(rule, over=over) for over in kinds]
        if self._probe.class_weights is not None and rules[0].over == "labels":
            rules.insert(0, replace(rules[0], class_weights=self._probe.class_weights))
        return rules

    def _most_unlike(self, weights: list[Any], tried: set[tuple[int, int]]) -> tuple[int, int] | None:
        """The pair on whose shares these weights differ most. It breaks the limits only if none within them will do."""
        pool = self._pool
        if not tried:  # A rule that is none of the candidates most likely goes with the lengths.
            weights = [*weights, pool.samples.lengths.sum(1)]
        counts = np.array(weights)
        with np.errstate(invalid="ignore"):
            shares = counts[:, :, None] / (counts[:, :, None] + counts[:, None, :])
        gaps = np.triu(np.nan_to_num(shares.max(0) - shares.min(0)), 1)
        has_weight: Any = (counts > 0).all(0)
        if has_weight.sum() > 1:  # A sample with no label has no loss to compare.
            gaps *= np.outer(has_weight, has_weight)
        for pair in tried:
            gaps[pair] = 0
        for allowed in (pool.fit_together, pool.may_meet) if tried else (pool.fit_together,):
            first, second = np.unravel_index((gaps * allowed).argmax(), gaps.shape)
            if (gaps * allowed)[first, second] > 3 * _TOLERANCE * bool(tried):
                return int(first), int(second)
        return None

    def _narrowed(self, rules: list[LossRule], rule: LossRule) -> list[LossRule]:
        """Tries further pairs: real ones, and then ones that are cut so that the rules which remain differ."""

        def after(pair: Pair) -> list[LossRule]:
            return _fitting(rules, pair, self._probe.reading(pair, rule)) if rules else []

        for positions in dict.fromkeys([*self._unlike_in_a_column(), *self._neighbours(rule)]):
            rules = after(Pair(self._pool, positions, rule))
        for cut in (Pair.cut_labels, Pair.cut_tokens):
            pair = self._shortest_pair(rule)
            if len(rules) > 1 and cut(pair) and np.ptp([pair.share(each) for each in rules]) > 3 * _TOLERANCE:
                with contextlib.suppress(RuntimeError, ValueError):  # A model may refuse what is cut.
                    rules = after(pair) or rules
        tried = {(0, 0)}
        while len(rules) > 1 and len(tried) <= _MOST_PAIRS:
            if not (unlike := self._most_unlike([self._pool.weights(each) for each in rules], tried)):
                break
            tried.add(unlike)
            rules = after(Pair(self._pool, unlike, rule))
        return rules

    def _unlike_in_a_column(self) -> Iterator[tuple[int, int]]:
        """A class or a number that each sample has may be its weight, so its extremes are paired, and a few others."""
        singles = self._pool.singles
        for key in singles[0]:
            if not all(torch.is_tensor(each.get(key)) and each[key].numel() == 1 for each in singles):
                continue
            values = np.array([float(each[key]) for each in singles])
            kinds = np.unique(values)
            for kind in itertools.islice(kinds[:0:-1], _MOST_PAIRS if len(kinds) <= 8 else 1):
                unlike = np.outer(values == kinds[0], values == kind) & self._pool.fit_together
                yield from map(tuple, np.argwhere(unlike)[:1].tolist())

    def _neighbours(self, rule: LossRule) -> list[tuple[int, int]]:
        """Weights that go by each token's class show best between short samples of one length."""
        pool = self._pool
        if not rule.has_token_labels(pool.singles[-1]):
            return []
        usable = [at for at, inputs in enumerate(pool.singles) if not rule.lacks_labels(inputs)]
        return [pair for pair in zip(usable[::2], usable[1::2], strict=False) if pool.fit_together[pair]][:3]

    def _without_a_tie(self, rules: list[LossRule]) -> LossRule:
        rule, weights = rules[0], self._pool.weights(rules[0])
        has_a_class_each = rule.over == "labels" and not rule.has_token_labels(self._pool.singles[-1])
        if trains_sentence_transformers(self._trainer) or rule.class_weights is not None:
            return rule
        for other in rules[1:]:
            others = self._pool.weights(other)
            if not weights.any() or not others.any():
                continue
            if np.abs(weights / weights.sum() - others / others.sum()).sum() / 2 > _MOVED:
                raise UnknownLossError(
                    f"no trial tells whether the loss of {self._probe.model_name} is {rule.name} or {other.name}"
                )
            if (rule.over == "samples" or has_a_class_each) and other.over not in ("samples", "labels"):
                rule = replace(rule, rival=(other, others.sum() / weights.sum()))
        return rule


def _fitting(rules: list[LossRule], pair: Pair, reading: Reading | None) -> list[LossRule]:
    """Those that are near the reading, and not clearly further from it than another."""
    if reading is None:
        return rules
    misses = [abs(pair.share(rule) - reading.share) for rule in rules]
    limit = min(_TOLERANCE + reading.error, min(misses, default=0) + 8 * reading.error + 1e-3)
    return [rule for rule, miss in zip(rules, misses, strict=True) if miss <= limit]
