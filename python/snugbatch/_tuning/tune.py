"""Tunes a sampler's keywords on real batches, for all ranks together."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from snugbatch._arguments.settings import LIMITS
from snugbatch._batches.batch import Batch
from snugbatch._trials.trial_runs import device_of
from snugbatch._tuning.budgets import of_smallest_rank
from snugbatch._tuning.peers import Peers
from snugbatch._tuning.room import RoomSearch
from snugbatch._tuning.shared_limits import shared_limits
from snugbatch._tuning.timing import speeds_of, time_batches, time_exchange, time_model_of
from snugbatch._tuning.trial_data import TrialData
from snugbatch._tuning.trial_steps import TrialSteps
from snugbatch._tuning.tuned import Tuned, stated_in

#: More than probing's, as a real run also holds batches that were read ahead, and its memory fragments.
DEFAULT_HEADROOM = 0.05


@dataclass(frozen=True)
class Trainee:
    """What is tuned for."""

    step: Callable[[Any], object]
    model: Any
    optimizer: Any
    memory: float | None = None
    headroom: float = DEFAULT_HEADROOM
    #: Whatever else is known to change the step's memory.
    remarks: str = ""

    def description(self) -> str:
        device = torch.device("cpu") if self.model is None else device_of(self.model)
        backend, name = torch.get_device_module(device), device.type
        if device.type != "cpu" and hasattr(backend, "get_device_properties"):
            properties = backend.get_device_properties(device)
            name = f"{properties.name}, {properties.total_memory / 2**30:.0f} GiB"
        parameters = [] if self.model is None else list(self.model.parameters())
        trained = sum(each.nbytes for each in parameters if each.requires_grad)
        memory = f"memory {self.memory:g}" if self.memory else ""
        return "; ".join(filter(None, [name, memory, f"{trained} bytes trained", self.remarks]))


def tune_keywords(
    trainee: Trainee,
    peers: Peers,
    keywords: Mapping[str, Any],
    data: Callable[[], TrialData],
    collated: Callable[[Batch[Any]], Any],
    try_out: Callable[[Mapping[str, Any]], object],
    earlier: Tuned | None,
) -> tuple[Tuned, bool]:
    """The same result on every process, and whether it is new: it is ``earlier`` if that suits these devices.

    Args:
        keywords: The sampler's, as the user has stated them.
        data: Reads the samples to try.
        collated: Makes what the step takes from a batch of samples.
        try_out: Raises ValueError if the sampler refuses these changes to its keywords.
    """
    stated = stated_in(keywords)
    devices, earlier_ones = zip(*peers.each(lambda: (trainee.description(), earlier)), strict=True)
    if earlier is not None and all(each == earlier for each in earlier_ones) and earlier.suits(stated, list(devices)):
        return replace(earlier, devices=list(devices)), False
    settings, unit = _Tuning(trainee, peers, try_out, data(), collated).run()
    tuned = Tuned(settings, stated, list(devices), unit)
    if peers.is_first:
        pasted = ", ".join(f"{name}={value!r}" for name, value in tuned.keywords(keywords).items())
        print(f"snugbatch has tuned these keywords: {pasted}", flush=True)
    return Tuned.read(tuned.as_dict()), True


class _Tuning:
    def __init__(
        self,
        trainee: Trainee,
        peers: Peers,
        try_out: Callable[[Mapping[str, Any]], object],
        data: TrialData,
        collated: Callable[[Batch[Any]], Any],
    ) -> None:
        batches = data.batches
        self._peers, self._try_out, self._batches, self._stated = peers, try_out, batches, batches.keywords
        self._steps = TrialSteps(
            trainee.step,
            lambda indices: collated(data.batch(indices)),
            trainee.model,
            trainee.optimizer,
            2 if "update_samples" in self._stated else self._stated.get("accumulate", 1),
            peers.are_several or peers.world_size > 1,
            counts_cpu_bytes=trainee.memory is not None,
        )
        share = self._stated["rank_memory"][peers.rank] if "rank_memory" in self._stated else 1
        self._search = RoomSearch(batches, self._steps, share, trainee.memory, trainee.headroom)

    def run(self) -> tuple[dict[str, Any], list[float]]:
        with self._steps.left_as_found():
            settings = self._limits()
            return self._with_times(settings)

    def _accepts(self, settings: Mapping[str, Any]) -> bool:
        """Some options rule out others."""
        try:
            self._try_out(settings)
        except (ValueError, TypeError):
            return False
        return True

    def _limits(self) -> dict[str, Any]:
        peers = self._peers
        peers.each(self._search.warm_up)
        rooms = peers.each(self._search.find)
        for doubt in dict.fromkeys(doubt for room in rooms for doubt in room.limits.warnings):
            warnings.warn(doubt, stacklevel=5)
        limits = partial(shared_limits, rooms, self._batches, peers.world_size)
        settings = limits(may_differ=peers.are_ranks)
        if "rank_memory" in settings and not self._accepts(settings):
            settings = limits(may_differ=False)
        try:
            self._try_out(settings)
        except ValueError as error:
            found = ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None)
            error.args = (f"tuning found room for {found}, but {error}",)
            raise
        return settings

    def _with_times(self, settings: dict[str, Any]) -> tuple[dict[str, Any], list[float]]:
        peers, steps, keywords = self._peers, self._steps, {**self._stated, **settings}
        limits = {name: value for name, value in keywords.items() if name in LIMITS} | of_smallest_rank(keywords)
        timed = self._batches.to_time(limits, max(peers.each(lambda: self._search.least)))
        times = peers.each(partial(time_batches, steps, timed))
        device, exchange = steps.meter.device, 0.0
        if peers.are_several and steps.gradient_bytes:
            exchange = min(peers.each(partial(float, time_exchange(steps.gradient_bytes, device))))
        speeds = list(keywords.get("rank_speed", speeds_of(times))) if peers.are_ranks else [1.0] * len(times)
        speeds = [speed / max(speeds) for speed in speeds]
        if "rank_speed" not in keywords and min(speeds) < 1:
            if self._accepts(settings | {"rank_speed": speeds}):
                settings = settings | {"rank_speed": speeds}
            else:  # Every step then waits for the slowest.
                times, speeds = [times[speeds.index(min(speeds))]], [1.0]
        if "time_model" in keywords:
            return settings, []
        found = time_model_of(times, speeds, timed, self._batches, exchange, hides_exchange=device.type != "cpu")
        if found is None or not self._accepts(settings | {"time_model": found[0]}):
            return settings, []
        return settings | {"time_model": found[0]}, [found[1] / speed for speed in (speeds if min(speeds) < 1 else [1])]
