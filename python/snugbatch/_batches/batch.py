"""A batch as a list that also knows its place in the plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, overload

from snugbatch._resuming.run import PassTag, without_failed_update

T = TypeVar("T")


class PaddedShape(NamedTuple):
    """The tensor to pad a batch to: its rows, and its length on each axis. Whole lengths are ints."""

    #: The number of rows.
    size: int
    #: What each row is padded to, on each axis.
    lengths: tuple[float, ...]


class FactSource(Protocol):
    def facts(self, position: int) -> dict[str, Any]: ...


class LazyState:
    """A state takes long to write out, and few batches are asked for theirs."""

    def __init__(self, as_dict: Callable[[], dict[str, Any]]) -> None:
        self.as_dict = as_dict

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.as_dict(),)


class Batch(list[T]):
    """What one rank trains on in one step: a list of sample indices, or of the samples themselves.

    Samplers and `BatchDataset` make batches. They compare as lists, and keep their attributes when pickled.
    """

    # Most loops never ask for the facts, so they are worked out on first use.
    __slots__ = ("_known", "_pass", "_position", "_source")
    _known: dict[str, Any]
    _pass: PassTag
    _position: int
    _source: FactSource

    def _facts(self) -> dict[str, Any]:
        if not hasattr(self, "_known"):
            if not hasattr(self, "_source"):
                raise AttributeError("this Batch did not come from a sampler, so it has no place in a plan")
            self._known = {**self._source.facts(self._position), "pass": getattr(self, "_pass", None)}
        return self._known

    def _fact(self, name: str) -> Any:
        return self._facts()[name]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        if hasattr(self, "_source") or hasattr(self, "_known"):
            return batch_of, (list(self), self._facts())
        return Batch, (list(self),)

    @property
    def indices(self) -> list[int]:
        """Each sample's position in the lengths, or in the stream."""
        return list(self._fact("indices"))

    @property
    def step(self) -> int:
        """Its step, counted from 0 at the start of the epoch, also after a resume."""
        return int(self._fact("step"))

    @property
    def rank(self) -> int:
        """The rank that trains on it, counted from 0."""
        return int(self._fact("rank"))

    @property
    def ends_update(self) -> bool:
        """Whether the optimiser steps after this batch: always, unless gradients are accumulated."""
        return bool(self._fact("ends_update"))

    @property
    def weight(self) -> float:
        """What the batch counts for in the loss: by default, the sum of its real lengths on the first axis."""
        return float(self._fact("weight"))

    @property
    def update_weight(self) -> float:
        """The weight of all batches of this update, on all ranks."""
        return float(self._fact("update_weight"))

    @property
    def share(self) -> float:
        """``weight`` over ``update_weight``. The shares of an update add up to 1, and a filler's is 0."""
        return float(self._fact("share"))

    @property
    def loss_scale(self) -> float:
        """Multiply the batch's mean loss by this, where gradients are averaged over ranks and summed over steps.

        The update then has the gradient of one large batch. By default it is ``share`` times the world size.
        """
        return float(self._fact("loss_scale"))

    @property
    def filler(self) -> bool:
        """A repeat of weight 0, given to a rank for which no sample was left."""
        return bool(self._fact("filler"))

    @property
    def alone(self) -> bool:
        """One sample that is over budget, let through by ``oversize="alone"``."""
        return bool(self._fact("alone"))

    @property
    def packed(self) -> bool:
        """Whether the samples are meant to be laid end to end, with no padding."""
        return bool(self._fact("packed"))

    @property
    def offsets(self) -> list[float]:
        """0 and then where each sample ends on the first axis. Whole offsets are ints.

        In a packed batch, each sample is rounded up to ``length_multiple``.
        """
        return list(self._fact("offsets"))

    @property
    def pad_shape(self) -> PaddedShape:
        """What to pad to. It has more rows than the batch only under ``max_shapes``, in a batch that is not full."""
        return PaddedShape(self._fact("pad_size"), tuple(self._fact("pad_lengths")))

    def state_dict(self) -> dict[str, Any]:
        """The sampler's state once this batch has been trained on, however far a loader has read ahead.

        While an out-of-memory error from this batch is being handled, it is the state before the batch's update.
        """
        state = self._fact("state")
        if state is None:
            raise ValueError("this batch is from split_batch, which has no position to save")
        return without_failed_update(dict(state.as_dict() if isinstance(state, LazyState) else state))


def batch_of(items: Iterable[T], facts: dict[str, Any]) -> Batch[T]:
    batch = Batch(items)
    batch._known = facts
    return batch


@overload
def with_samples(like: Batch[Any], samples: list[T]) -> Batch[T]: ...
@overload
def with_samples(like: Sequence[Any], samples: list[T]) -> Sequence[T]: ...
def with_samples(like: Sequence[Any], samples: list[T]) -> Sequence[T]:
    """Other forms of the same samples, in the same place in the plan if ``like`` has one."""
    return batch_of(samples, like._facts()) if isinstance(like, Batch) else samples


def budgets_in(settings: Mapping[str, Any]) -> list[dict[str, float]]:
    """The limits that a collator can check from the samples alone: each rank's, or one set for all."""
    names = [name for name in ("max_padded", "max_total") if name in settings]
    return [{name: settings[name] * memory for name in names} for memory in settings.get("rank_memory") or [1]]
