"""Runs the user's step on real batches, with no trace left and no waiting for other ranks."""

from __future__ import annotations

import contextlib
import gc
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn.parallel import DistributedDataParallel

from snugbatch._private.collectives import collectives_refused
from snugbatch._private.torch_modules import may_have_compiled
from snugbatch._trials.left_as_found import (
    gradients_left_as_found,
    optimizer_left_as_found,
    schedules_left_as_found,
    temporarily,
)
from snugbatch._trials.row_runs import is_sharded
from snugbatch._tuning.devices import text_of
from snugbatch._tuning.step_meter import StepMeter

#: Trials must not wreck the weights for one another. Some optimisers make no state at a rate of 0.
_TINY_RATE = 1e-12
_COMMUNICATES = (
    "the step communicates between processes (in {operator}), so tuning would hang if one of them ran out of memory. "
    "Tune with a step that leaves that out; DistributedDataParallel and SyncBatchNorm may stay"
)


class Timing(NamedTuple):
    seconds: float
    #: Less the time for which other programs had the processor, which says nothing of the device.
    own_seconds: float


class TrialSteps:
    """``batch_of`` makes what ``step`` takes from samples' indices. ``model`` is None for a step that has none."""

    def __init__(
        self,
        step: Callable[[Any], object],
        batch_of: Callable[[list[int]], Any],
        model: Any,
        optimizer: Any,
        accumulate: int,
        has_peers: bool,
        counts_cpu_bytes: bool,
    ) -> None:
        if model is not None and is_sharded(model):
            raise ValueError(
                "a sharded model cannot be tuned, as its ranks cannot go on once one has run out of memory; give a "
                "budget such as `max_padded`"
            )
        self._step, self._batch_of, self._has_peers, self._has_model = step, batch_of, has_peers, model is not None
        # The step may use a wrapper of the model, or an optimiser, that it was not given with.
        alive = [each for each in gc.get_objects() if issubclass(type(each), _LOOKED_FOR) or _is_accelerator(each)]
        self.model = torch.nn.ModuleList([] if model is None else [model])
        self._accelerators = list(filter(_is_accelerator, alive))
        self._wrappers = {each for each in (*alive, *self.model.modules()) if isinstance(each, DistributedDataParallel)}
        self._optimizer = getattr(optimizer, "optimizer", optimizer)  # Inside Accelerate's or Lightning's wrapper.
        own = set(self.model.parameters())
        found = [each for each in alive if _is_plain_optimizer(each) and not own.isdisjoint(_parameters_of(each))]
        self._others = [each for each in found if each is not self._optimizer]
        given = [] if self._optimizer is None else _parameters_of(self._optimizer)
        self.model.append(torch.nn.ParameterList(each for each in given if each not in own))
        around = [wrapper for wrapper in self._wrappers if not own.isdisjoint(wrapper.parameters())]
        if any(wrapper.static_graph for wrapper in around):
            raise ValueError(
                "DistributedDataParallel with `static_graph` would take the trials for part of its first step, and "
                "then exchange wrong gradients; tune before wrapping the model"
            )
        self.meter = StepMeter(
            lambda count, longest: self._train(self._indices),
            self.model,
            self._optimizer,
            accumulate > 1,
            has_peers and not around,
            times_itself=True,
            counts_bytes=counts_cpu_bytes,
        )
        self._indices: list[int] = []
        self._has_stepped = False
        self.latest = Timing(0, 0)
        #: What the exchange of gradients carries.
        self.gradient_bytes = sum(each.nbytes for each in self.model.parameters() if each.requires_grad)

    @contextlib.contextmanager
    def left_as_found(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            undo.enter_context(gradients_left_as_found(self.model))
            for other in self._others:
                undo.enter_context(optimizer_left_as_found(other))
                undo.enter_context(schedules_left_as_found(other))
                undo.enter_context(other.register_step_pre_hook(_slow_down))
            for accelerator in self._accelerators:
                undo.callback(setattr, accelerator, "step", accelerator.step)
                undo.callback(setattr, accelerator, "sync_gradients", accelerator.sync_gradients)
            for wrapper in self._wrappers:
                undo.enter_context(temporarily(wrapper, forward=partial(_without_exchange, wrapper)))
            for norm in (each for each in self.model.modules() if isinstance(each, torch.nn.SyncBatchNorm)):
                undo.enter_context(temporarily(norm, forward=partial(torch.nn.BatchNorm1d.forward, norm)))
            undo.enter_context(self.meter.left_as_found())
            if self._optimizer is not None:
                undo.enter_context(self._optimizer.register_step_pre_hook(self._note_step))
            if not self._has_model:
                undo.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(_refuse_unknown_model))
            yield

    def _note_step(self, optimizer: Any, *_: Any) -> None:
        self._has_stepped = True
        _slow_down(optimizer)

    def warm_up(self, indices: list[int]) -> bool:
        """Whether the batch fitted. The first step also shows whether the step communicates."""
        with contextlib.ExitStack() as watched:
            if self._has_peers:
                if may_have_compiled():
                    watched.enter_context(torch.compiler.set_stance("force_eager"))
                watched.enter_context(collectives_refused(_COMMUNICATES))
            return bool(self.memory_of(indices))

    def memory_of(self, indices: list[int]) -> float | bool:
        """The peak bytes, True where the device cannot tell, or False if memory ran out."""
        self._indices = indices
        return self.meter.run(len(indices), 0)

    def time_of(self, indices: list[int]) -> Timing:
        self.meter.drop_gradients()
        self._train(indices)
        return self.latest

    def time_of_optimizer(self) -> float:
        if self._optimizer is None:
            return 0
        for parameter in _parameters_of(self._optimizer):
            if parameter.grad is None and self._optimizer.state.get(parameter):
                parameter.grad = torch.zeros_like(parameter)
        try:
            return min(self._timed(self._optimizer.step).own_seconds for _ in range(3))
        except (TypeError, RuntimeError):  # It needs a closure, or sparse gradients.
            return 0

    def _train(self, indices: list[int]) -> None:
        self.latest = self._timed(partial(self._update, self._batch_of(indices)))

    def _update(self, batch: Any) -> None:
        self._has_stepped = False
        self._step(batch)
        if self._optimizer is not None and not self._has_stepped:  # Its state and its time count all the same.
            self._optimizer.zero_grad(set_to_none=False)
            self._optimizer.step()

    def _timed(self, work: Callable[[], object]) -> Timing:
        self.meter.wait()
        queued, start = _seconds_queued(), time.perf_counter()
        work()
        self.meter.wait()
        seconds = max(time.perf_counter() - start, 1e-7)
        own_seconds = seconds - (_seconds_queued() - queued)
        return Timing(seconds, own_seconds if own_seconds > 0 else seconds)


_LOOKED_FOR = (DistributedDataParallel, torch.optim.Optimizer)


def _is_accelerator(value: object) -> bool:
    return type(value).__name__ == "Accelerator" and hasattr(value, "step")


def _is_plain_optimizer(value: object) -> bool:
    return isinstance(value, torch.optim.Optimizer) and "param_groups" in vars(value)


def _parameters_of(optimizer: Any) -> list[Any]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _slow_down(optimizer: Any, *_: Any) -> None:
    for group in optimizer.param_groups:
        if isinstance(group.get("lr"), float):
            group["lr"] = _TINY_RATE


def _without_exchange(wrapper: Any, *inputs: Any, **keywords: Any) -> Any:
    """Even under ``no_sync``, the wrapper's own forward pass may exchange buffers, and the order of its buckets."""
    if wrapper.device_ids and (inputs or keywords):
        (inputs,), (keywords,) = wrapper.to_kwargs(inputs, keywords, wrapper.device_ids[0])
    return wrapper.module(*inputs, **keywords)


def _refuse_unknown_model(module: Any, inputs: Any) -> None:
    if any(parameter.requires_grad for parameter in module.parameters()):
        raise TypeError(f"the step runs a {type(module).__name__}; pass `model`, so that tuning leaves it as it was")


def _seconds_queued() -> float:
    """How long this thread has waited for a processor, where the system tells."""
    fields = text_of(Path("/proc/thread-self/schedstat")).split()
    return int(fields[1]) / 1e9 if fields else 0
