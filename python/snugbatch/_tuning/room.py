"""Finds how large a batch one rank has room for, in the sizes of `TrialBatches`."""

from __future__ import annotations

import math
import os
import sys
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.settings import CUTTING
from snugbatch._core.tuning import ModelTooLargeError
from snugbatch._tuning import TunedLimits, probe_quietly
from snugbatch._tuning.devices import free_memory
from snugbatch._tuning.trial_batches import TrialBatches
from snugbatch._tuning.trial_steps import TrialSteps

#: A CPU gains nothing from larger batches than those that take it this many seconds.
_SLOW = 1.0
#: Batches on the CPU double until the process has taken this part of its memory, so they never take over twice that.
_PART_OF_HOST = 0.25


@dataclass(frozen=True)
class Room:
    limits: TunedLimits
    #: Memory ran out. Otherwise the limits are just the largest that were tried.
    is_full: bool
    #: The user's own limits were reached at every length.
    holds_own_limits: bool
    holds_longest: bool = True

    def at(self, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
        """How many samples of each size fit, before rounding down and ``max_count``."""
        limits = self.limits
        return limits.max_padded / (limits.overhead + sizes + sizes**2 / (limits.quadratic or math.inf))


class RoomSearch:
    """Doubles batches up to the user's limits, and probes only if memory runs out on the way.

    ``share`` is this rank's part of the user's budgets. ``memory`` is None where the device's bytes are not counted.
    """

    def __init__(
        self, batches: TrialBatches, steps: TrialSteps, share: float, memory: float | None, headroom: float
    ) -> None:
        self._batches, self._steps, self._memory, self._headroom = batches, steps, memory, headroom
        self._on_cpu = steps.meter.device.type == "cpu"
        self._budget = batches.unit * share if batches.has_budget else batches.mean_size * batches.samples
        self._answers: dict[tuple[int, float], float | bool] = {}
        #: Batches that fitted, but that a CPU is not to go beyond.
        self._large_enough: list[tuple[int, float]] = []
        processes = int(os.environ.get("LOCAL_WORLD_SIZE") or 1)
        self._most_resident = _peak_resident_bytes() + _PART_OF_HOST * free_memory("cpu") / processes
        #: The fewest samples that the step takes.
        self.least = int(batches.keywords.get("min_count", 1))
        self._longest = float(batches.sizes[-1])
        if batches.has_budget and share < max(batches.keywords.get("rank_memory", [1])):
            self._longest = batches.at_most(self._budget)

    def warm_up(self) -> None:
        batches, meter = self._batches, self._steps.meter
        # The very shortest samples may have nothing to learn from, and so no gradient.
        indices = batches.fullest(max(self.least, 2), batches.quantile(0.1))[0]
        if not self._steps.warm_up(indices):
            self._steps.warm_up(batches.fullest(self.least, batches.quantile(0))[0])
        if self._memory is None and not self._on_cpu:
            self._memory = meter.available_memory(1)

    def find(self) -> Room:
        batches = self._batches
        if batches.keywords.get("oversize") in CUTTING and self._on_cpu and not batches.has_budget:
            self._longest = self._longest_piece()
        sizes = {batches.at_most(self._longest * part) for part in (1, 0.4)}
        sizes |= {min(batches.quantile(part), self._longest) for part in (0.5, 0)}
        area, count, is_held = self._budget, 1, True
        for size in sorted(sizes, reverse=True):
            most = self._most_count(size)
            count = min(count, most)
            while self._fits(count, size) and count < most and not self._is_large_enough(count, size):
                count = min(2 * count, most)
            if not self._fits(count, size):
                return self._probed()
            if count < most:
                area, is_held = min(area, count * size), False
            elif batches.has_budget and not self._fits(count, self._fullest_size(count, size)):
                return self._probed()
        is_capped = "cost" in batches.keywords or batches.keywords.get("max_count", math.inf) <= batches.samples
        if batches.has_budget:
            return Room(TunedLimits(self._budget, None, 0, None), False, True)
        limits = TunedLimits(max(area, self.least * self._longest), None, 0, count if count < most else None)
        return Room(limits, False, is_held and is_capped)

    def _longest_piece(self) -> float:
        """A whole document may be far more than a CPU can take."""
        for part in 2.0 ** np.arange(-16, 1):
            size = self._batches.at_most(self._longest * part)
            if not self._fits(1, size) or self._is_large_enough(self.least, size):
                return size
        return self._longest

    def _fullest_size(self, count: int, size: float) -> float:
        return size if "cost" in self._batches.keywords else max(self._batches.at_most(self._budget / count), size)

    def _most_count(self, size: float) -> int:
        return max(min(self._batches.count_under_cost(size), math.floor(self._budget / size * (1 + 1e-9))), 1)

    def _is_large_enough(self, count: int, size: float) -> bool:
        return any(count >= other and size >= length for other, length in self._large_enough)

    def _fits(self, count: int, size: float) -> bool:
        answer = self._answer(count, size)
        return answer if isinstance(answer, bool) else answer <= (self._memory or math.inf) * (1 - self._headroom)

    def _answer(self, count: int, size: float) -> float | bool:
        count = max(count, self.least)
        if (count, size) not in self._answers:
            try:
                self._answers[count, size] = self._run(count, size)
            except ValueError:
                if count > 1:
                    raise
                self.least = 2  # As batch normalisation needs. Any other fault comes again.
                return self._answer(count, size)
        return self._answers[count, size]

    def _run(self, count: int, size: float) -> float | bool:
        answers, is_slow = [], False
        for indices in self._batches.fullest(count, size):
            answers.append(self._steps.memory_of(indices))
            if not answers[-1]:
                return False
            if self._on_cpu and self._memory is None and not self._batches.has_budget:
                is_slow |= self._steps.latest.own_seconds > _SLOW and self._steps.time_of(indices).own_seconds > _SLOW
        if self._on_cpu and self._memory is None and (is_slow or _peak_resident_bytes() > self._most_resident):
            self._large_enough.append((count, size))
            self._most_resident = max(self._most_resident, _peak_resident_bytes())
        return max(answers)

    def _careful_answer(self, count: int, size: float) -> float | bool:
        """The system ends a process that takes too much of the CPU's memory, so there batches only ever double."""
        if self._on_cpu and count > self.least and (count, size) not in self._answers:
            half = (count + 1) // 2
            is_known = any(n >= half and s >= size and self._fits(n, s) for n, s in list(self._answers))
            if not is_known and not (self._careful_answer(half, size) and self._fits(half, size)):
                return False
            if self._is_large_enough(half, size):
                return False
        return self._answer(count, size)

    def _probed(self) -> Room:
        batches, meter = self._batches, self._steps.meter
        sizes = batches.sizes[batches.sizes <= self._longest]
        try:
            found = probe_quietly(
                lambda count, size: self._careful_answer(count, float(size)),
                sizes,
                self._memory,
                self._headroom,
                self._most_count(float(sizes[0])),
                only_these=True,
            )
        except ModelTooLargeError as error:
            cause = f". The last trial failed with: {meter.last_failure}" if meter.last_failure else ""
            raise ModelTooLargeError(f"{error}{cause}") from None
        holds_longest = any(trial.fitted and trial.longest == batches.sizes[-1] for trial in found.trials)
        unconfirmed = tuple(doubt for doubt in found.limits.warnings if "not confirmed" in doubt)
        return Room(replace(found.limits, warnings=unconfirmed), True, False, holds_longest)


def _peak_resident_bytes() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
