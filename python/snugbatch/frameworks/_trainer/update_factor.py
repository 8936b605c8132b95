"""What an update counts for in its epoch, where the loss is not a mean over the sampler's weights."""

from __future__ import annotations

from dataclasses import dataclass

#: An update whose weight is within this part of what is expected keeps the sampler's factor, or its plain mean.
_ALIKE = 0.05
#: A stream's mean weight is taken over about this many updates, so that it follows a change of budget.
_REMEMBERED = 500


def _unless_near_one(ratio: float) -> float:
    return 1.0 if abs(ratio - 1) <= _ALIKE else ratio


@dataclass(frozen=True)
class Weights:
    """Of one update, for each of its batches on average."""

    real: float
    planned: float
    #: What the sampler would multiply the update's plain mean by.
    planned_factor: float


@dataclass(frozen=True)
class PlannedFactor:
    """The sampler makes each unit of its own weights count the same, and this carries that over to the real ones."""

    #: The real weight of a unit of the sampler's, on average. None leaves the sampler's factor as it is.
    ratio: float | None = None

    def __call__(self, weights: Weights) -> float:
        if self.ratio is None:
            return weights.planned_factor
        if not weights.planned:
            return 1.0
        return weights.planned_factor * _unless_near_one(weights.real / weights.planned / self.ratio)


@dataclass
class RunningFactor:
    """For a stream, whose mean weight is known only so far. Its fields are saved in checkpoints."""

    mean: float = 0.0
    updates: int = 0
    #: Updates grow on purpose, which the sampler's factor allows for. So the mean is of a unit of its weights.
    is_ramped: bool = False

    def __call__(self, weights: Weights) -> float:
        self.updates = min(self.updates + 1, _REMEMBERED)
        follows_plan = self.is_ramped and weights.planned
        weight, factor = (weights.real / weights.planned, weights.planned_factor) if follows_plan else (weights.real, 1)
        self.mean += (weight - self.mean) / self.updates
        return factor * _unless_near_one(weight / self.mean) if self.mean else 1.0
