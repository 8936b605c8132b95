"""Where a `Loader` is in its data."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from snugbatch._core.samplers import CheckpointError
from snugbatch._resuming.state import State


class Place(NamedTuple):
    """A position between two updates."""

    epoch: int
    finished: bool = False
    #: Writes out the sampler's state, which is slow and seldom needed. None at the start of the epoch.
    state: Callable[[], dict[str, Any]] | None = None

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> Place:
        if isinstance(state, Mapping) and "workers" in state:
            parts = state["workers"]
            kinds = [type(state.get(key)) for key in ("workers", "epoch", "finished", "next_worker")]
            if kinds != [list, int, bool, int]:
                raise CheckpointError(f"`state` is cut off or was altered; its keys are {list(state)}")
            for part in filter(None, parts):
                State.read(part)
        else:
            State.read(state)
        return cls(state["epoch"], state["finished"], partial(dict, dict(state)))

    @property
    def next_epoch(self) -> int:
        """That of the batch to come."""
        return self.epoch + self.finished

    def step(self) -> int:
        """That of the batch to come."""
        return 0 if self.finished or self.state is None else int(self.state()["step"])

    def written_out(self) -> Place:
        return self if self.state is None else self._replace(state=partial(dict, self.state()))


class Trail:
    """The places after the last few batches. That after a batch inside an update is the update's start."""

    def __init__(self, start: Place, was_chosen: bool = False) -> None:
        self._places = deque([start], maxlen=4)
        #: The loop has the last batch, and has not asked for another.
        self.has_batch_in_hand = False
        #: The user has loaded or named the start, and no batch has come since.
        self.was_chosen = was_chosen
        #: The batches given since the start.
        self.count = 0

    def back(self, batches: int = 0) -> Place:
        """The place before so many of the last batches."""
        return self._places[max(len(self._places) - 1 - batches, 0)]

    def add(self, place: Place) -> None:
        self._places.append(place)
        self.count += 1
        self.has_batch_in_hand, self.was_chosen = True, False

    def take_back(self) -> None:
        self._places.pop()
        self.count -= 1
        self.has_batch_in_hand = False

    def end_epoch(self, place: Place) -> None:
        self._places[-1] = place
