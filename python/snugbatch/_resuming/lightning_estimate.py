"""Lightning's ``estimated_stepping_batches`` takes all epochs for as long as one, which under a ramp they are not."""

from __future__ import annotations

import weakref
from typing import Any

from snugbatch._private.callers import LIGHTNING, is_a, is_running, objects_calling

_ESTIMATE = "estimated_stepping_batches"
#: The attribute under which a trainer knows of a ramped sampler.
_RAMPED = "snugbatch_ramped"


def refuse_wrong_estimate(sampler: Any) -> None:
    """To be called when a ramped sampler is asked for its length, as it is once Lightning sets its loader up."""
    trainer = next((each for each in objects_calling(*LIGHTNING) if is_a(each, "Trainer")), None)
    if trainer is None or not trainer.training:
        return
    if not hasattr(trainer, _RAMPED):  # A later reading does not ask for the length again.
        kind = type(trainer)

        def checked(trainer: Any) -> Any:
            _check(trainer)
            return getattr(kind, _ESTIMATE).fget(trainer)

        trainer.__class__ = type(kind.__name__, (kind,), {_ESTIMATE: property(checked), "__module__": kind.__module__})
    setattr(trainer, _RAMPED, weakref.ref(sampler))
    if any(
        is_running(f"{package}.trainer.trainer", _ESTIMATE) for package in ("lightning.pytorch", "pytorch_lightning")
    ):
        _check(trainer)


def _check(trainer: Any) -> None:
    sampler, epochs = getattr(trainer, _RAMPED)(), trainer.max_epochs
    if sampler is None or epochs is None or epochs < 1:
        return
    counts = sampler.total_updates(epochs), sampler.updates * epochs
    if counts[0] != counts[1] and not 0 <= trainer.max_steps <= min(counts):
        raise ValueError(
            f"under a `ramp` the epochs differ in length, so `{_ESTIMATE}` would be {counts[1]} where training has "
            f"{counts[0]} updates; use total_updates(trainer.max_epochs) of the Loader or the sampler, or set "
            "`max_steps`"
        )
