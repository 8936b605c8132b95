"""What a `Loader` yields."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from copy import copy
from dataclasses import InitVar, dataclass, field
from typing import Any

import torch

from snugbatch._batches.batch import Batch, LazyState


@dataclass
class Origin:
    """Where a batch came from."""

    planned: Batch[Any]
    epoch: int
    #: Why its ``loss_scale`` would be wrong, if it would.
    fault: str | None = None
    #: What the training framework divides the loss by.
    divisor: float = 1
    state: LazyState | None = None
    #: Gives the data set's indices, where those of the plan are others.
    indices_of: Callable[[list[int]], list[int]] = field(default=list)

    def __deepcopy__(self, memo: object) -> Origin:
        """Lightning copies each batch to convert its tensors."""
        return self


# Frameworks look for tensors in a dataclass's fields, so `data` is the only one.
@dataclass(eq=False)
class LoadedBatch:
    """What one rank trains on in one step. A `Loader` makes them."""

    #: What the collator returned.
    data: Any
    _origin: InitVar[Any] = None

    def __post_init__(self, origin: Origin) -> None:
        vars(self)["_origin"] = origin

    @property
    def _from(self) -> Origin:
        origin: Origin = vars(self)["_origin"]
        return origin

    @property
    def indices(self) -> list[int]:
        """Each sample's position in the data set, or in the stream."""
        return self._from.indices_of(self._from.planned.indices)

    @property
    def epoch(self) -> int:
        """Its epoch, counted from 0."""
        return self._from.epoch

    @property
    def step(self) -> int:
        """Its step, counted from 0 at the start of the epoch, also after a resume."""
        return self._from.planned.step

    @property
    def ends_update(self) -> bool:
        """Whether the optimiser steps after this batch: always, unless gradients are accumulated."""
        return self._from.planned.ends_update

    @property
    def filler(self) -> bool:
        """A repeat with a loss scale of 0, given to a rank for which no sample was left. Leave it out of metrics."""
        return self._from.planned.filler

    @property
    def loss_scale(self) -> float:
        """Multiply the batch's mean loss by this. It allows for accumulation and for the number of ranks.

        Where Lightning or Accelerate divides the loss by its steps of accumulation, it allows for that too. It raises
        ValueError if the Loader does not know what the loss is a mean over.
        """
        origin = self._from
        if origin.fault is not None:
            raise ValueError(origin.fault)
        return origin.planned.loss_scale * origin.divisor

    @property
    def weight(self) -> float:
        """What the batch counts for in the loss, such as its predicted tokens. It raises where ``loss_scale`` does."""
        if self._from.fault is not None:
            raise ValueError(self._from.fault)
        return self._from.planned.weight

    def state_dict(self) -> dict[str, Any]:
        """The Loader's state once this batch has been trained on, for a loop that reads ahead of its training."""
        state = self._from.state
        if state is None:
            raise ValueError("this batch is not of a training loop, so it has no position to save")
        return dict(state.as_dict() if isinstance(state, LazyState) else state)

    def to(self, device: Any, non_blocking: bool = False) -> LoadedBatch:
        """The same batch with its tensors on ``device``. A copy from pinned memory never blocks."""

        def move(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return value.to(device, non_blocking=non_blocking or value.is_pinned())
            return value.to(device) if callable(getattr(value, "to", None)) else value

        return LoadedBatch(map_leaves(move, self.data), self._from)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Keeps the types of the containers."""
    if isinstance(value, MutableMapping):
        mapped = copy(value)
        mapped.update({key: map_leaves(function, each) for key, each in value.items()})
        return mapped
    if isinstance(value, Mapping):
        return {key: map_leaves(function, each) for key, each in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields") and not hasattr(value, "to"):
        return type(value)(*(map_leaves(function, each) for each in value))
    if type(value) in (list, tuple):
        return type(value)(map_leaves(function, each) for each in value)
    if hasattr(value, "__dataclass_fields__") and not hasattr(value, "to"):
        mapped = copy(value)
        for name in value.__dataclass_fields__:
            object.__setattr__(mapped, name, map_leaves(function, getattr(value, name)))
        return mapped
    return function(value)
