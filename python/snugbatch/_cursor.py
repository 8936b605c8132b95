"""The rules for the epoch and the position in it, which all samplers share.

Loaders call ``iter``, ``set_epoch`` and ``load_state_dict`` in every order, and some of them twice.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from snugbatch import _arguments
from snugbatch._callers import loader_is_starting, wrapper_setting_epoch
from snugbatch._read_ahead import ReadAhead


class SavedPosition(Protocol):
    @property
    def epoch(self) -> int: ...
    @property
    def finished(self) -> bool: ...


Saved = TypeVar("Saved", bound=SavedPosition)
Walk = TypeVar("Walk")


@dataclass(eq=False)
class Run(Generic[Walk]):
    """A pass that has begun."""

    walk: Walk
    epoch: int
    #: Gives the batches yielded so far, from the start of the epoch.
    yielded: Callable[[], int]
    first: int
    read_ahead: ReadAhead = field(default_factory=ReadAhead)
    #: What its loader had delivered when ``set_epoch`` or ``iter`` set the pass aside.
    set_aside_at: int = 0
    #: The sampler has been moved to another position since.
    overtaken: bool = False

    def was_a_peek(self) -> bool:
        return self.yielded() - self.read_ahead.undelivered() - self.first <= 1


class Cursor(Generic[Saved, Walk]):
    """Knows where the next pass starts, and which pass a saved position is to describe."""

    def __init__(self) -> None:
        self.epoch = 0
        #: Where the latest pass started, or the next will; None for the start of the epoch.
        self.origin: Saved | None = None
        #: The last epoch's finished state, if it was loaded. StatefulDataLoader may then begin a pass and discard it.
        self.outrun: Saved | None = None
        self.has_passed = False
        #: The pass whose progress is the position; None while the position is that of the pass to come.
        self.running: Run[Walk] | None = None
        #: Set by a trainer's glue that saves the position by itself.
        self.trainer_keeps_position = False
        self._latest: Run[Walk] | None = None
        #: A pass made between a load and the next set_epoch is a scouting pass, and leaves the position in place.
        self._kept_for_set_epoch: Saved | None = None
        #: The user has named the epoch, or loaded it, since a wrapper last gave its count.
        self._chosen = True
        self._wrapper_count: int | None = None
        self._warned: set[str] = set()

    def move_to(self, epoch: int, origin: Saved | None = None) -> None:
        if self._latest is not None:
            self._latest.overtaken = True
        self.epoch, self.origin, self._kept_for_set_epoch = epoch, origin, origin
        self.running = self._latest = self.outrun = None
        self.has_passed, self._chosen = False, True

    def set_epoch(self, epoch: Any) -> None:
        epoch = _arguments.integer("epoch", epoch, 0)
        moment = wrapper_setting_epoch()
        if moment is None:
            self.choose(epoch)
        else:
            self._chosen &= moment == "before a pass"
            self._follow(epoch)

    def choose(self, epoch: int) -> None:
        """Naming the current epoch keeps a restored position, and brings it back once after a scouting pass."""
        if epoch != self.epoch:
            self.move_to(epoch)
            return
        if self._kept_for_set_epoch is not None:
            self.origin = self._kept_for_set_epoch
        elif self.has_passed:
            self.origin = None
        self._kept_for_set_epoch, self.has_passed, self._chosen = None, False, True
        self._set_aside()

    def _follow(self, count: int) -> None:
        """A wrapper counts from 0 in every run, so its count only tells when the next epoch has come."""
        epoch = self._epoch_meant_by(count)
        if epoch != self.epoch or self.has_passed:
            self.choose(epoch)
        self._wrapper_count, self._chosen = count, False

    def _epoch_meant_by(self, count: int) -> int:
        last = self._wrapper_count
        if last is None and count >= self.epoch:  # It is in step, or its owner has restored it.
            return count
        if self._chosen:
            return self.epoch
        if count == (last or 0):
            # Accelerate does not count a pass that was empty, as the rest of a finished epoch is.
            return self.epoch + (last is not None and self.has_passed and bool(self.origin and self.origin.finished))
        return count if last == self.epoch else self.epoch + 1

    def load(self, saved: Saved) -> bool:
        """Whether the position has moved."""
        # StatefulDataLoader loads only when iterated, which is after the training loop has set the next epoch.
        if saved.finished and self.epoch == saved.epoch + 1:
            self.outrun = saved
            return False
        self.move_to(saved.epoch, saved)
        self._chosen = not loader_is_starting()  # Then a wrapper has given its count for this pass already.
        return True

    def forget_load(self) -> None:
        """From now on, a restored position that a pass has used does not come back."""
        self._kept_for_set_epoch = self.outrun = None

    def rewind(self) -> None:
        """All that ``__iter__`` may do, since loaders make iterators that they never use."""
        self.has_passed |= self._latest is not None and self._goes_on(self._latest)
        self._set_aside()
        if self.has_passed:
            self.origin = None

    def _goes_on(self, run: Run[Walk]) -> bool:
        """Workers may have read a short epoch to its end before the pass was set aside."""
        return run is self.running or run.read_ahead.tasks_done() > run.set_aside_at

    def _set_aside(self) -> None:
        self.running = None
        if self._latest is not None:
            self._latest.set_aside_at = self._latest.read_ahead.tasks_done()

    def next_origin(self, epochs_differ: bool) -> Saved | None:
        """Where the pass starts whose first batch is being asked for."""
        if self.has_passed:
            if epochs_differ and self.outrun is None and not (self._latest and self._latest.was_a_peek()):
                self.warn_of_repeat()
            self.origin = self.outrun = None
        return self.origin

    def begin(self, walk: Walk, yielded: Callable[[], int]) -> Run[Walk]:
        self.running = self._latest = run = Run(walk, self.epoch, yielded, yielded())
        self.has_passed = True
        return run

    def advance(self, run: Run[Walk]) -> None:
        """Notes a batch. A pass that goes on after an ``iter`` or a ``set_epoch`` takes the position back."""
        if run.read_ahead.note is not None:
            run.read_ahead.note()
        if run is self.running:
            return
        if not run.overtaken and run.epoch == self.epoch:
            self.running = self._latest = run
            self.has_passed = True
            return
        message = (
            f"a pass over epoch {run.epoch} goes on although the sampler was moved to epoch {self.epoch} after it "
            "began; call set_epoch and load_state_dict before iterating over the loader"
        )
        self.warn_once([message])

    def to_save(self, consumed: int | None) -> tuple[Walk | None, int | None]:
        """The pass to describe, or None for the pass to come; and after how many batches, or None for all so far."""
        if consumed is not None:
            consumed = _arguments.integer("consumed", consumed, 0)
        run = self._latest
        if run is None:
            return None, consumed
        goes_on = self._goes_on(run)
        if consumed is not None:
            return (run.walk if goes_on or consumed > run.first else None), consumed
        if not goes_on:
            return None, None
        self.warn_once(run.read_ahead.doubts(self.trainer_keeps_position))
        ahead = run.read_ahead.undelivered()
        return run.walk, (run.yielded() - ahead if ahead else None)

    def shared_by_ranks(self, step_of: Callable[[Saved], int]) -> dict[str, int]:
        return {"their epoch": self.epoch, "their restored step": step_of(self.origin) if self.origin else 0}

    def warn_of_repeat(self) -> None:
        message = f"epoch {self.epoch} is being read again, in the same order; call set_epoch before each pass"
        warnings.warn(message, stacklevel=5)

    def warn_once(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=4)

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the epoch and a restored position, but does not take over a pass that is under way."""
        return {**vars(self), "running": None, "_latest": None}

    def __copy__(self) -> Cursor[Saved, Walk]:
        copied: Cursor[Saved, Walk] = Cursor()
        vars(copied).update(self.__getstate__(), _warned=set(self._warned))
        return copied
