"""The checks on a trainer's model and loss, which run before its first step."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import torch
import transformers

from snugbatch._collate import PackingCollator
from snugbatch._packing_check import ADVICE, PackingCheck
from snugbatch._trial_runs import own_random_numbers
from snugbatch.frameworks._trainer.collating import Inputs, Place, Rejoined, is_one_row
from snugbatch.frameworks._trainer.loss_rule import LossRule
from snugbatch.frameworks._trainer.loss_trials import LossTrials, loss_of
from snugbatch.frameworks._trainer.source import Samples, Source


def checked_rule(trainer: Any, source: Source, inputs: Inputs, place: Place, is_strict: bool) -> LossRule:
    """``inputs`` and ``place`` are the first batch's. Unless ``is_strict``, an unknown kind of loss only warns."""
    with own_random_numbers(torch.device("cpu"), seed=0):
        samples = source.trial_samples(place)
        rows = _packed_rows(source, samples)
    if rows:
        _refuse_leaks(trainer, rows)
    trials = LossTrials(trainer, trainer.model_wrapped, trainer.compute_loss, source, samples)
    rule = trials.rule(inputs)
    if trials.doubt and is_strict and not trials.has_failed:
        raise ValueError(trials.doubt)
    if trials.doubt:
        warnings.warn(trials.doubt, stacklevel=2)
    elif rows and not rule.shifts and isinstance(source.collator.collate, PackingCollator | Rejoined):
        raise ValueError(
            "packing leaves out each sample's first label, which a language model never predicts, but this loss uses "
            f"it; {ADVICE}"
        )
    return rule


def _packed_rows(source: Source, samples: Samples) -> list[Inputs]:
    """Two samples in one row and then each alone, or nothing if the collator does not pack."""
    try:
        rows = [source.collator(samples[chosen].as_batch()) for chosen in ([1, 0], [1], [0])]
    except Exception:  # The loss trials will warn of it.
        return []
    return rows if is_one_row(rows[0]) else []


def _refuse_leaks(trainer: Any, rows: list[Inputs]) -> None:
    model, (row, *alone) = trainer.model_wrapped, rows
    checks = [PackingCheck(model)]
    # The trainer's own code may be what keeps the samples apart, with a mask that it makes from the offsets.
    if getattr(trainer.compute_loss, "__func__", None) is not transformers.Trainer.compute_loss:
        checks.append(PackingCheck(model, partial(loss_of, trainer, trainer.compute_loss)))
    has_own_mask = any("mask" in key for key in row)  # Made-up samples would lack it.
    faults, failures = [], []
    for check in checks:
        try:
            fault = (None if has_own_mask else check.on_made_up_samples(row)) or check.on_real_samples(row, alone)
        except Exception as error:  # Such as a model that needs more inputs than a collator gives.
            failures.append(repr(error))
            continue
        if fault is None:
            return
        faults.append(fault)
    if faults:
        raise ValueError(f"{faults[0]}; {ADVICE}")
    warnings.warn(
        f"snugbatch could not check that packed samples stay apart in this model: {failures[0]}", stacklevel=2
    )
