"""The checks on a trainer's model and loss, which run before its first step."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import transformers

from snugbatch._batches.sampler import BatchSampler
from snugbatch._collators.collate import PackingCollator
from snugbatch._collators.packing_verdict import ADVICE
from snugbatch._trials.packing_check import PackingCheck
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch.frameworks._checks import longest_row
from snugbatch.frameworks._trainer.collating import Inputs, Place, Rejoined, is_one_row
from snugbatch.frameworks._trainer.loss_probe import LossProbe, loss_of
from snugbatch.frameworks._trainer.loss_rule import LossRule
from snugbatch.frameworks._trainer.loss_trials import LossTrials
from snugbatch.frameworks._trainer.refusals import refuse_split_batches
from snugbatch.frameworks._trainer.source import Source
from snugbatch.frameworks._trainer.trial_pairs import Pool
from snugbatch.frameworks._trainer.update_factor import PlannedFactor, RunningFactor


def checked_rule(
    trainer: Any, source: Source, inputs: Inputs, places: Sequence[Place]
) -> tuple[LossRule, PlannedFactor | RunningFactor]:
    """``inputs`` are the first batch's, and ``places`` those of the first few."""
    with own_random_numbers(torch.device("cpu"), seed=0):
        pool = Pool(trainer, source, source.trial_samples(places))
        rows = _packed_rows(source, pool, is_one_row(inputs) and len(places[0].batch) > 1)
    if rows:
        _refuse_leaks(trainer, rows, source)
    probe = LossProbe(trainer, trainer.model_wrapped, trainer.compute_loss)
    rule = LossTrials(trainer, probe, source, pool).rule(inputs, is_training=True)
    drops_first_labels = rows and isinstance(source.collator.collate, PackingCollator | Rejoined)
    if drops_first_labels and rule.shifts is None and _is_to_be_checked(source):
        raise _unchecked(ValueError("its loss could not be tried"))
    if drops_first_labels and rule.shifts is False:
        raise ValueError(
            "packing leaves out each sample's first label, which a language model never predicts, but this loss uses "
            f"it; {ADVICE}"
        )
    if not rule.divides_by_count:
        refuse_split_batches(trainer)
    return rule, _factor_for(rule, source, pool)


def _factor_for(rule: LossRule, source: Source, pool: Pool) -> PlannedFactor | RunningFactor:
    if rule.over in ("plan", "sum") or source.keeps_plain_means:
        return PlannedFactor()
    running = RunningFactor(is_ramped="ramp" in source.sampler._settings)
    if not isinstance(source.sampler, BatchSampler):
        return running
    with contextlib.suppress(Exception):  # A collator may take only the plan's own batches.
        # The shortest and the longest sample stand for no part of a large data set.
        typical = slice(None) if len(pool.singles) == len(source.dataset) else slice(1, -1)
        real, planned = (pool.weights(each)[typical].sum() for each in (rule, LossRule("plan")))
        if real and planned:
            return PlannedFactor(float(real / planned))
    return running


def _is_to_be_checked(source: Source) -> bool:
    collate = source.collator.collate
    return not isinstance(collate, PackingCollator) or collate.check


def _unchecked(error: Exception) -> ValueError:
    return ValueError(
        f"snugbatch could not check that packed samples stay apart in this model: {error!r}. If you know that they "
        f"do, give the trainer PackingCollator(check=False); otherwise {ADVICE}"
    )


def _packed_rows(source: Source, pool: Pool, is_seen_to_pack: bool) -> list[Inputs]:
    """Two samples in one row and then each alone, or nothing if the collator does not pack."""
    first, second = pool.shortest_two()
    middle = pool.may_meet[first, : len(pool.may_meet) // 4 + 1].nonzero()[0]
    second = max([second, *middle.tolist()])
    try:
        rows = [source.collator(pool.samples[row].as_batch()) for row in ([second, first], [second], [first])]
    except Exception as error:
        if is_seen_to_pack and _is_to_be_checked(source):
            raise _unchecked(error) from error
        return []
    return rows if is_one_row(rows[0]) else []


def _refuse_leaks(trainer: Any, rows: list[Inputs], source: Source) -> None:
    if not _is_to_be_checked(source):
        return
    model, (row, *alone) = trainer.model_wrapped, rows
    checks = [PackingCheck(model, longest_row=longest_row(source.sampler))]
    # The trainer's own code may be what keeps the samples apart, with a mask that it makes from the offsets.
    if getattr(trainer.compute_loss, "__func__", None) is not transformers.Trainer.compute_loss:
        checks.append(PackingCheck(model, partial(loss_of, trainer, trainer.compute_loss), longest_row(source.sampler)))
    has_own_mask = any("mask" in key for key in row)  # Made-up samples would lack it.
    faults, failures = [], []
    for check in checks:
        try:
            with trainer.accelerator.autocast():
                fault = (None if has_own_mask else check.on_made_up_samples(row)) or check.on_real_samples(row, alone)
        except Exception as error:  # Such as a model that needs more inputs than a collator gives.
            failures.append(error)
            continue
        if fault is None:
            return
        faults.append(fault)
    if faults:
        raise ValueError(f"{faults[0]}; {ADVICE}")
    raise _unchecked(failures[0]) from failures[0]
