"""A pass that has begun, and how much of it the training loop has really trained on."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from snugbatch._private.out_of_memory import is_out_of_memory
from snugbatch._ranks.watch import PassCheck
from snugbatch._resuming.read_ahead import ReadAhead


class Progress(Protocol):
    @property
    def yielded(self) -> int:
        """The batches so far, from the start of the epoch."""


Walk = TypeVar("Walk", bound=Progress)

#: An error's attribute for the newest pass that began while it was being handled, as a retry's does.
_RETRIED_BY = "snugbatch_retried_by"
_numbers = itertools.count()
_live: weakref.WeakSet[Run[Any]] = weakref.WeakSet()


@dataclass
class PassTag:
    """What a batch knows of its pass."""

    #: Other code made the pass before or after this one, and got other batches without having asked for them.
    has_unlike_twin: bool = False


def memory_errors_in_hand() -> Iterator[BaseException]:
    error, seen = sys.exc_info()[1], set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if is_out_of_memory(error):
            yield error
        error = error.__cause__ or error.__context__


class Run(Generic[Walk]):
    def __init__(self, walk: Walk, epoch: int, site: tuple[str, object]) -> None:
        self.walk = walk
        self.epoch = epoch
        self.first = walk.yielded
        #: The place in the program that reads it.
        self.site = site
        self.read_ahead = ReadAhead()
        self.ranks = PassCheck()
        self.tag = PassTag()
        #: Gives the state after so many batches, where the pass's batches have states of their own.
        self.state_after: Callable[[int], dict[str, Any]] | None = None
        self.ended = False
        #: Its loader's finished tasks and its delivered batches, when ``set_epoch`` or ``iter`` set the pass aside.
        self.set_aside_at = self.delivered_by_then = 0
        self.was_finished = False
        #: The sampler has been moved since, and the loop meant this pass to start from there.
        self.began_too_early = False
        self.overtaken = False
        self._number = next(_numbers)
        for error in memory_errors_in_hand():
            setattr(error, _RETRIED_BY, self._number)
        _live.add(self)

    def end(self) -> None:
        """To be called after the last batch."""
        self.ended = True
        self.ranks.look()

    def set_aside(self) -> None:
        ahead = self.read_ahead.undelivered()
        self.set_aside_at = self.read_ahead.tasks_done()
        self.delivered_by_then = self.walk.yielded - ahead - self.first
        self.was_finished = self.ended and not ahead

    def was_a_peek(self) -> bool:
        return self.delivered_by_then <= 1 and not self.was_finished

    def has_failed_update(self) -> bool:
        """Whether the loop ran out of memory on its latest batch, and is handling that now."""
        if self.ended and self.read_ahead.note is None:  # The loop has asked for a batch beyond the last.
            return False
        return any(getattr(error, _RETRIED_BY, -1) < self._number for error in memory_errors_in_hand())

    def trained(self) -> int:
        """The batches that a saved position is to count, from the start of the epoch."""
        delivered = self.walk.yielded - self.read_ahead.not_to_be_saved()
        failed = delivered > self.first and self.has_failed_update() and not self.read_ahead.loader_is_asking()
        return delivered - failed


def without_failed_update(state: dict[str, Any]) -> dict[str, Any]:
    """A batch's state, unless memory has just run out on that batch: then the state before its update."""
    if next(memory_errors_in_hand(), None) is None:
        return state
    for run in sorted(_live, key=lambda each: -each._number):
        delivered = run.walk.yielded - run.read_ahead.undelivered()
        if run.state_after is None or run.overtaken or delivered == run.first or not run.has_failed_update():
            continue
        if run.state_after(delivered)["checkpoint"] == state["checkpoint"]:
            return run.state_after(delivered - 1)
    return state
