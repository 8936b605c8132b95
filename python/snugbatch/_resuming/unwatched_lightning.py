"""Keeps a sampler with no `SamplerCallback` in step with Lightning's epochs, and refuses to resume it inside one."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from snugbatch._core.samplers import CheckpointError
from snugbatch._private import lightning_counters, lightning_loop
from snugbatch._private.callers import is_a

#: The attribute under which a trainer holds its `_Watch`.
_WATCH = "snugbatch_watch"


def watch_lightning(sampler: Any = None) -> None:
    """To be called whenever a loader may be starting. Where only its workers call the sampler, none is given."""
    loaders = lightning_loop.loaders_starting()
    trainer = None if loaders is None else lightning_loop.trainer_running()
    if trainer is None or not trainer.training:
        return
    if not hasattr(trainer, _WATCH):
        setattr(trainer, _WATCH, _Watch(trainer))
    getattr(trainer, _WATCH).note_start(trainer, loaders, sampler)


if hasattr(os, "register_at_fork"):  # A stream with forked workers is never called in the training process.
    os.register_at_fork(before=watch_lightning)


def epochs_differ_in_length(sampler: Any) -> bool:
    if not is_a(sampler, "BatchSampler"):
        return False
    return bool({"update_samples", "ramp"} & sampler._settings.keys()) or sampler._kind == "random"


def nominal_batch_size() -> int:
    """For the property that Lightning's DeepSpeed strategy reads, and only logs. Other readers would batch by it."""
    if not str(sys._getframe(2).f_globals.get("__name__")).endswith(".strategies.deepspeed"):
        raise AttributeError("a BatchSampler has no `batch_size`, since its batches differ in size")
    return 1


def unknown_position(cause: str, epoch: int, batches: int) -> CheckpointError:
    return CheckpointError(
        f"the checkpoint is from {batches} batches into epoch {epoch}, but {cause}, so samples would be lost and "
        "repeated. Give the Trainer snugbatch.frameworks.lightning.SamplerCallback(sampler) in every run. A checkpoint "
        "that was saved without it resumes at an epoch's end, or, for a BatchSampler whose settings are unchanged, "
        f"after sampler.set_epoch({epoch}) and sampler.load_state_dict(sampler.state_dict(consumed={batches}))"
    )


class _Watch:
    def __init__(self, trainer: Any) -> None:
        self._loaders: Any = None
        self._samplers: list[Any] = []
        self._is_starting_epoch = False
        lightning_loop.around_training_start(trainer, self._starting_training)
        lightning_loop.around_epoch_start(trainer, self._starting_epoch)

    def note_start(self, trainer: Any, loaders: Any, sampler: Any) -> None:
        if loaders is not self._loaders:
            self._loaders, self._samplers = loaders, []
        known = [*self._samplers, *(each._sampler for each in trainer.callbacks if is_a(each, "SamplerCallback"))]
        for found in (sampler, *_samplers_of(loaders.flattened)):
            if found is None or any(found is each for each in known):
                continue
            known.append(found)
            self._samplers.append(found)
            if self._is_starting_epoch and found.epoch == 0 and found._cursor.origin is None:
                found.set_epoch(lightning_counters.epochs_ended(lightning_loop.counters(trainer)))

    @contextlib.contextmanager
    def _starting_training(self, trainer: Any) -> Iterator[None]:
        if self._loaders is None or list(self._loaders.flattened) != lightning_loop.loaders(trainer):
            self._loaders, self._samplers = None, []  # They are an earlier fit's.
        is_inside_epoch = bool(self._samplers and trainer.ckpt_path) and self._resume(trainer)
        yield
        # Lightning reads the length once, but that of a replanned epoch is not that of the later ones.
        if is_inside_epoch or any(map(epochs_differ_in_length, self._samplers)):
            lightning_loop.reload_from_next_epoch(trainer)

    def _resume(self, trainer: Any) -> bool:
        """Whether it is inside an epoch. There only a stateful loader, or the user, can have restored the samplers."""
        counters = lightning_loop.counters(trainer)
        if unfinished := lightning_counters.unfinished_epoch(counters):
            origins = [sampler._cursor.origin for sampler in self._samplers]
            is_counted_as_over = unfinished[0] != lightning_counters.epochs_ended(counters)
            if is_counted_as_over or not all(each and (each.epoch, each.step) == unfinished for each in origins):
                raise unknown_position("nothing has put a training sampler there", *unfinished)
            return True
        epoch = lightning_counters.next_epoch(counters)
        lightning_counters.start_epoch(counters, epoch)
        lightning_loop.restart_from(trainer, counters)
        if any(sampler.epoch < epoch for sampler in self._samplers):
            lightning_loop.stop_loaders(trainer)
            for sampler in self._samplers:
                sampler.set_epoch(max(epoch, sampler.epoch))
            with self._reloading():
                lightning_loop.start_loaders(trainer)
        return False

    @contextlib.contextmanager
    def _starting_epoch(self, trainer: Any) -> Iterator[None]:
        epoch = lightning_counters.epochs_ended(lightning_loop.counters(trainer))
        for sampler in self._samplers:
            if sampler.epoch == epoch - 1:
                sampler.set_epoch(epoch)
        with self._reloading():
            yield

    @contextlib.contextmanager
    def _reloading(self) -> Iterator[None]:
        """A data module may make new samplers each time that it is asked for its loaders."""
        self._is_starting_epoch = True
        yield
        self._is_starting_epoch = False


def _samplers_of(loaders: list[Any]) -> Iterator[Any]:
    """The streams, and the samplers in Lhotse's IterableDatasetWrapper."""
    for loader in loaders:
        dataset = getattr(loader, "dataset", None)
        for part in (dataset, getattr(dataset, "sampler", None)):
            if is_a(part, "Resumable"):
                yield part
