"""Measures the memory and the time of a PyTorch training step."""

from __future__ import annotations

import contextlib
import gc
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

from snugbatch import _arguments
from snugbatch._private.out_of_memory import is_out_of_memory

#: Many CUDA kernels put the rows on an axis of their grid that holds no more than this.
MOST_ROWS_ON_CUDA = 65_535


def check_trained(step: object, model: object, optimizer: object) -> None:
    import torch

    _arguments.function("step", step)
    if not isinstance(model, torch.nn.Module):
        raise _arguments.wrong_type("model", "a torch.nn.Module", model)
    if optimizer is not None and not hasattr(optimizer, "param_groups"):
        raise _arguments.wrong_type("optimizer", "a torch.optim.Optimizer", optimizer)


class StepMeter:
    """A ``step`` that ``times_itself`` is run only once a trial, and on the CPU only ``counts_bytes`` if asked to."""

    def __init__(
        self,
        step: Callable[[int, Any], object],
        model: Any,
        optimizer: Any,
        accumulates: bool = True,
        has_buckets: bool = False,
        *,
        times_itself: bool = False,
        counts_bytes: bool = True,
    ) -> None:
        import torch

        from snugbatch._trials.resident_gradients import ResidentGradients

        self._step = step
        self._times_itself, self._counts_bytes = times_itself, counts_bytes
        self._model = model
        self._trained = [part for part in (model, optimizer) if part is not None]
        self._optimizer = optimizer
        self._gradients = ResidentGradients(model, accumulates, has_buckets)
        self._watching = contextlib.ExitStack()
        self._warm = False
        self._available: float | None = None
        self.last_failure: str | None = None
        self.last_seconds: float | None = None
        devices = {tensor.device for tensor in model.parameters()}
        accelerators = sorted((device for device in devices if device.type != "cpu"), key=str)
        if len(accelerators) > 1:
            raise ValueError(f"`model` is spread over {len(accelerators)} devices; use probe() and measure the fullest")
        self.device = accelerators[0] if accelerators else torch.device("cpu")
        self._backend = torch.get_device_module(self.device)

    def available_memory(self, shortest: float) -> float | None:
        """What is left once a first step has made the libraries load their kernels and take their workspaces."""
        if self.device.type == "cpu":
            raise ValueError("`memory` is needed on the CPU, where the system ends a process that takes too much")
        if not hasattr(self._backend, "mem_get_info"):
            return None
        self.run(1, shortest or 1)
        self._available = self._open_to_allocator()
        return self._available

    def _open_to_allocator(self) -> float:
        return float(self._backend.mem_get_info(self.device)[0] + self._backend.memory_reserved(self.device))

    def run(self, count: int, longest: Any) -> float | bool:
        """The peak bytes of one step, True where the device cannot tell, or False if memory ran out."""
        try:
            if not self._warm:  # Optimisers make their state in the first step, and it stays.
                self._step(count, longest)
                self._warm = True
                self._clean_up()
            self._gradients.allocate()
            return self._measure(count, longest)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self.last_failure = repr(error)
            return False
        finally:  # By now the exception is gone, and with it the frames that held the failed step's tensors.
            self._clean_up()

    def _time(self, count: int, longest: Any) -> None:
        """For a shape that has just run, so that neither allocating nor the choice of kernels is timed."""
        if self._times_itself:
            return
        self.drop_gradients()
        self._gradients.allocate()
        self.wait()
        start = time.perf_counter()
        self._step(count, longest)
        self.wait()
        self.last_seconds = time.perf_counter() - start

    def wait(self) -> None:
        if self.device.type == "mps":  # It has one device, and takes no argument.
            self._backend.synchronize()
        else:
            self._backend.synchronize(self.device)

    @contextlib.contextmanager
    def left_as_found(self) -> Iterator[None]:
        from snugbatch._trials.left_as_found import (
            model_left_as_found,
            optimizer_left_as_found,
            schedules_left_as_found,
        )
        from snugbatch._trials.trial_runs import own_random_numbers

        with contextlib.ExitStack() as undo:
            undo.enter_context(model_left_as_found(self._model))
            if self._optimizer is not None:
                undo.enter_context(optimizer_left_as_found(self._optimizer))
                undo.enter_context(schedules_left_as_found(self._optimizer))
            undo.enter_context(own_random_numbers(self.device))
            undo.callback(self.stop_watching)
            self._watching.enter_context(self._gradients.watching())
            self._clean_up()
            # Sets aside what exists already, so that collecting after each trial need not walk all of PyTorch.
            if gc.get_freeze_count() == 0:
                undo.callback(gc.unfreeze)
                gc.freeze()
            yield

    def stop_watching(self) -> None:
        """Takes off the hooks that keep gradients in memory, which slow a small model down."""
        self._watching.close()

    def drop_gradients(self) -> None:
        self._gradients.release()
        for part in self._trained:
            part.zero_grad(set_to_none=True)

    def _clean_up(self) -> None:
        self.drop_gradients()
        gc.collect()
        if hasattr(self._backend, "empty_cache"):
            self._backend.empty_cache()

    def _measure(self, count: int, longest: Any) -> float | bool:
        if self.device.type == "cpu" and self._counts_bytes:
            peak = self._resident_bytes() + _peak_of_cpu_allocations(lambda: self._step(count, longest))
            self._time(count, longest)
            return peak
        counts = hasattr(self._backend, "max_memory_reserved") and hasattr(self._backend, "mem_get_info")
        if counts:
            self._backend.reset_peak_memory_stats(self.device)
        self._step(count, longest)
        self._time(count, longest)
        if not counts:
            return True
        # Kernels for new shapes take memory that the allocator knows nothing of.
        taken_since = 0 if self._available is None else max(self._available - self._open_to_allocator(), 0)
        # Reserved rather than allocated: what the allocator loses to fragments is not there for a batch either.
        return float(self._backend.max_memory_reserved(self.device)) + taken_since

    def _resident_bytes(self) -> float:
        states = self._optimizer.state.values() if self._optimizer is not None else []
        held = [*self._model.parameters(), *self._model.buffers(), *self._gradients.tensors()]
        held += [value for state in states for value in state.values()]
        storages = [item.untyped_storage() for item in held if hasattr(item, "untyped_storage") and not item.is_sparse]
        return float(sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values()))


def _peak_of_cpu_allocations(work: Callable[[], object]) -> float:
    """The CPU's allocator keeps no peak, but reports every allocation and release to the profiler."""
    import torch

    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    return float(max(itertools.accumulate(changes, initial=0)))
