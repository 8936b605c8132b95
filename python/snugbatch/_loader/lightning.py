"""Keeps Lightning's epochs, lengths and counters in step with a Loader, which it takes for any other iterable."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import torch

from snugbatch._core.samplers import CheckpointError
from snugbatch._loader.hosts import Host
from snugbatch._loader.position import Place
from snugbatch._private import lightning_counters, lightning_loop
from snugbatch._private.callers import LIGHTNING, is_a, objects_calling
from snugbatch._private.loaders import LightningFetcher
from snugbatch.frameworks._checks import check_accumulation, has_free_updates, training_sampler
from snugbatch.frameworks._lightning_packing import caller_through_wrapper

if TYPE_CHECKING:
    from snugbatch._loader.loader import Loader

#: The attribute under which a trainer holds its `_Fit`.
_FIT = "snugbatch_fit"


def trainer_calling() -> Any:
    if "lightning.pytorch" not in sys.modules and "pytorch_lightning" not in sys.modules:
        return None
    return next((each for each in objects_calling(*LIGHTNING) if is_a(each, "Trainer")), None)


def meet(loader: Loader, trainer: Any) -> None:
    """To be called when a trainer asks for the length or an iterator, as it does of each loader that it sets up."""
    if not isinstance(loader._host, Lightning) or loader._host.trainer() is not trainer:
        loader._leave_host()
        loader._host = Lightning(trainer)
    ranks = trainer.distributed_sampler_kwargs
    if ranks and ranks["num_replicas"] != trainer.world_size:  # Several processes share a batch.
        loader._suit(rank=ranks["rank"], world_size=ranks["num_replicas"])
    if trainer.training and loader in lightning_loop.loaders(trainer):
        if not hasattr(trainer, _FIT):
            setattr(trainer, _FIT, _Fit(trainer))
        getattr(trainer, _FIT).set_up(trainer)


def is_own_call() -> bool:
    """Whether Lightning itself is using its loaders, and not a hook of the user's."""
    return any(is_a(each, "CombinedLoader") for each in objects_calling(*LIGHTNING))


def states_of_all(state: dict[str, Any]) -> dict[str, Any]:
    """Lightning asks every process for its state, but keeps only the first one's."""
    if not is_own_call():
        return state
    states: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(states, state)
    return {"shards": states}


class Lightning(Host):
    def __init__(self, trainer: Any) -> None:
        self.trainer = weakref.ref(trainer)
        #: Whether the Loader is one of the trainer's training loaders.
        self.trains = False
        self._fetcher: LightningFetcher | None = None

    def steps_accumulated(self) -> int | None:
        trainer: Any = self.trainer()
        is_counting = self.trains and trainer is not None and trainer.lightning_module.automatic_optimization
        return trainer.accumulate_grad_batches if is_counting else None

    def divisor(self) -> int:
        is_deepspeed = is_a(getattr(self.trainer(), "strategy", None), "DeepSpeedStrategy")  # It divides as well.
        return super().divisor() ** 2 if is_deepspeed else super().divisor()

    def follow_fetcher(self) -> None:
        """To be called as each batch is asked for. Where there is no length, the fetcher stays one batch ahead."""
        fetcher = lightning_loop.fetcher(self.trainer()) if self.trains else None
        if LightningFetcher.is_one(fetcher):
            if self._fetcher is None or self._fetcher.owner() is not fetcher:
                self._fetcher = LightningFetcher(fetcher)
            self._fetcher.held()

    def give_back_held(self) -> int:
        """How many batches the fetcher is about to drop."""
        fetcher, self._fetcher = self._fetcher, None
        return fetcher.held() if fetcher else 0

    def untrained(self) -> int:
        trainer = self.trainer()
        begun = lightning_counters.batches_begun(lightning_loop.counters(trainer)) if trainer and self.trains else 0
        return begun + (self._fetcher.held() if self._fetcher else 0)

    def precision(self) -> AbstractContextManager[object]:
        trainer: Any = self.trainer()
        context: AbstractContextManager[object] = trainer.precision_plugin.forward_context()
        return context

    def caller_of(self, model: Any) -> Any:
        return caller_through_wrapper(self.trainer(), model)


def _loaders_of(trainer: Any) -> list[Loader]:
    return [each for each in lightning_loop.loaders(trainer) if is_a(each, "Loader") and hasattr(each, "_trail")]


class _Fit:
    """Lightning sets its loaders up before each epoch, and reads their lengths only if it has dropped them."""

    def __init__(self, trainer: Any) -> None:
        #: The loaders are being set up, and have not yet been put in their places.
        self._is_due = True
        #: The epoch that they were last put in; None if the counters to train from were not yet there.
        self._epoch: int | None = None
        self._lengths: list[int] = []
        #: The states of loaders that were dropped only for their lengths' sake.
        self._carried: list[tuple[Loader, dict[str, Any]]] = []
        lightning_loop.around_loaders_start(trainer, self._setting_up)

    @contextlib.contextmanager
    def _setting_up(self, trainer: Any) -> Iterator[None]:
        loaders, epoch = _loaders_of(trainer), lightning_counters.epochs_ended(lightning_loop.counters(trainer))
        if not loaders:  # Another fit begins.
            self._epoch = None
        elif self._epoch is None and trainer.ckpt_path:  # `estimated_stepping_batches` has started them early.
            lightning_loop.stop_loaders(trainer)
        elif self._epoch is None:
            self._epoch = epoch
        elif self._epoch != epoch:
            self._epoch = epoch
            for loader in loaders:
                loader._host.extra_steps = 0
                _end_epoch(loader)
            if _lengths_of(loaders) != self._lengths:
                self._carried = [(loader, loader._state_at(loader._trail.back())) for loader in loaders]
                lightning_loop.stop_loaders(trainer)
        self._is_due = True
        try:
            yield
        finally:
            self._is_due, self._carried = False, []

    def set_up(self, trainer: Any) -> None:
        if not self._is_due:
            return
        self._is_due, loaders = False, _loaders_of(trainer)
        is_first, has_begun = self._epoch is None, lightning_loop.training_has_begun()
        for loader in loaders:
            was_training = isinstance(loader._host, Lightning) and loader._host.trains
            meet(loader, trainer)
            _suit(loader, trainer)
            if is_first or not was_training:
                _start(loader, lightning_counters.epochs_ended(lightning_loop.counters(trainer)))
        for (earlier, state), loader in zip(self._carried, loaders, strict=False):
            if loader is not earlier:
                loader.load_state_dict(state)
        if is_first and has_begun and trainer.ckpt_path:
            _resume(trainer, loaders)
        counters = lightning_loop.counters(trainer)
        if is_first and len(lightning_loop.loaders(trainer)) == 1 and not loaders[0]._setup.is_stream:
            counted = lightning_counters.unfinished_epoch(counters) if has_begun and trainer.ckpt_path else None
            loaders[0]._host.extra_steps = (counted[1] if counted else 0) - loaders[0]._trail.back().step()
        self._epoch = lightning_counters.epochs_ended(counters) if has_begun else None
        self._lengths = _lengths_of(loaders)


def _lengths_of(loaders: list[Loader]) -> list[int]:
    return [loader._length() for loader in loaders if not loader._setup.is_stream]


def _suit(loader: Loader, trainer: Any) -> None:
    host: Any = loader._host
    host.trains, host.extra_steps = True, 0
    sampler = training_sampler("loader", loader._planned().sampler)
    if trainer.lightning_module.automatic_optimization:
        if has_free_updates(sampler):
            raise ValueError(
                "`update_samples` gives updates of any number of steps, but Lightning's have a fixed number; use "
                "`accumulate`, or set automatic_optimization = False and step the optimiser where batch.ends_update"
            )
        loader._suit(accumulate=trainer.accumulate_grad_batches if trainer.accumulate_grad_batches > 1 else None)
        check_accumulation(loader._planned().sampler, "accumulate_grad_batches", trainer.accumulate_grad_batches)


def _start(loader: Loader, epoch: int) -> None:
    """A position that the user has chosen stays, and so does the end of the epoch before."""
    host: Any = loader._host
    host.give_back_held()
    place = loader._trail.back()
    is_there = place.next_epoch == epoch and (place.finished or place.state is None)
    loader._go_to(place if loader._trail.was_chosen or is_there else Place(epoch), loader._trail.was_chosen)


def _end_epoch(loader: Loader) -> None:
    """``limit_train_batches`` may have cut it short. A stream goes on, since it is shuffled only a little."""
    place = loader._trail.back()
    if not loader._setup.is_stream and place.state is not None:
        loader._go_to(place if place.finished else Place(place.epoch + 1))


def _resume(trainer: Any, loaders: list[Loader]) -> None:
    counters, states = lightning_loop.counters(trainer), lightning_loop.take_saved_states(trainer)
    unfinished = lightning_counters.unfinished_epoch(counters)
    stateful = [each for each in lightning_loop.loaders(trainer) if hasattr(each, "load_state_dict")]
    if unfinished and len(states) != len(stateful) and not all(loader._trail.was_chosen for loader in loaders):
        raise CheckpointError(
            f"the checkpoint is from {unfinished[1]} batches into epoch {unfinished[0]}, but was saved with other "
            "loaders, so samples would be lost and repeated; resume from the end of an epoch, or load only the weights"
        )
    for each, state in zip(stateful, states if len(states) == len(stateful) else (), strict=False):
        if unfinished or each in loaders:
            each.load_state_dict(state)
    # A stream learns of its end before Lightning does.
    if unfinished and not (len(lightning_loop.loaders(trainer)) == 1 and loaders[0]._trail.back().finished):
        epoch, done = unfinished
        lightning_counters.continue_epoch(counters, epoch, done - done % trainer.accumulate_grad_batches)
    else:
        epoch = unfinished[0] + 1 if unfinished else lightning_counters.next_epoch(counters)
        lightning_counters.start_epoch(counters, epoch)
        for loader in loaders:
            if len(states) != len(stateful):
                _start(loader, epoch)
            _end_epoch(loader)
    lightning_loop.restart_from(trainer, counters)
