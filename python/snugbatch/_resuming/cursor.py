"""The rules for the epoch and the position in it, which all samplers share.

Loaders call ``iter``, ``set_epoch`` and ``load_state_dict`` in every order, and some of them twice.
"""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable
from typing import Any, Generic, Protocol, TypeVar

from snugbatch import _arguments
from snugbatch._private.callers import call_site, calling_expression, loader_is_starting, wrapper_setting_epoch
from snugbatch._ranks.placement import has_launched_peers
from snugbatch._ranks.second_sharding import check_skipping
from snugbatch._ranks.watch import Start
from snugbatch._resuming.run import Run, Walk
from snugbatch._resuming.unwatched_lightning import watch_lightning


class SavedPosition(Protocol):
    @property
    def epoch(self) -> int: ...
    @property
    def step(self) -> int: ...
    @property
    def finished(self) -> bool: ...


Saved = TypeVar("Saved", bound=SavedPosition)


class Cursor(Generic[Saved, Walk]):
    """Knows where the next pass starts, and which pass a saved position is to describe."""

    def __init__(self, epochs_differ: bool = True) -> None:
        self.epochs_differ = epochs_differ
        self.epoch = 0
        #: ``set_epoch`` has been called. Until then, each new pass goes on to the next epoch.
        self._was_named = False
        #: The epochs that passes have gone on by. They leave ``epoch`` alone, since they may have been mere looks.
        self._gone_on = 0
        #: The epoch of a position that has been loaded, and not yet trained from.
        self._just_loaded: int | None = None
        #: The place in the program that last called ``iter``: its chain of calls, and the expression at its end.
        self._site: tuple[str, object] = ("", None)
        #: Where the latest pass started, or the next will; None for the start of the epoch.
        self.origin: Saved | None = None
        #: The last epoch's finished state, if it was loaded. StatefulDataLoader may then begin a pass and discard it.
        self.finished_earlier: Saved | None = None
        self.has_passed = False
        #: The pass whose progress is the position; None while the position is that of the pass to come.
        self.running: Run[Walk] | None = None
        #: Set by a trainer's glue that saves the position by itself.
        self.trainer_keeps_position = False
        self._latest: Run[Walk] | None = None
        #: A pass made between a load and the next set_epoch is a scouting pass, and leaves the position in place.
        self._kept_for_set_epoch: Saved | None = None
        #: The user has named the epoch, or loaded it, since a wrapper last gave its count.
        self._user_set_epoch = True
        self._wrapper_count: int | None = None
        self._warned: set[str] = set()

    @property
    def current_epoch(self) -> int:
        """That of the pass under way, or of the one that ``iter`` has prepared."""
        return self.epoch + self._gone_on

    @property
    def counts_passes(self) -> bool:
        return self.epochs_differ and not self._was_named

    def upcoming(self) -> tuple[int, Saved | None]:
        """The epoch and the start of the pass under way, or of the next if that one is over."""
        run = self.running
        if self.counts_passes and run is not None and run.ended and not run.read_ahead.undelivered():
            return run.epoch + 1, None
        return self.current_epoch, self.origin

    def to_measure(self) -> tuple[int, Saved | None]:
        """The same for ``len``, which describes a resumed epoch until the next pass is asked for."""
        return self.upcoming() if self.origin is None else (self.current_epoch, self.origin)

    def go_on_to(self, epoch: int) -> None:
        """For a worker's copy, which has not seen the earlier passes."""
        if epoch != self.current_epoch:
            self._gone_on, self.origin = epoch - self.epoch, None
        self.running = self._latest = None
        self.has_passed = False

    def move_to(self, epoch: int, origin: Saved | None = None) -> None:
        if (run := self._latest) is not None:
            run.set_aside()
            run.overtaken = True
            run.began_too_early = origin is not None or (self.epochs_differ and run.delivered_by_then == 0)
        self._gone_on, self._just_loaded = 0, None
        self.epoch, self.origin, self._kept_for_set_epoch = epoch, origin, origin
        self.running = self._latest = self.finished_earlier = None
        self.has_passed, self._user_set_epoch = False, True

    def set_epoch(self, epoch: Any) -> None:
        epoch = _arguments.integer("epoch", epoch, 0)
        moment = wrapper_setting_epoch()
        if moment is not None:
            self._user_set_epoch &= moment == "before a pass"
            self._follow(epoch)
            return
        loaded = self._just_loaded
        if loaded is not None and epoch < loaded:
            raise ValueError(
                f"set_epoch({epoch}) would throw away the position in epoch {loaded} that has just been loaded, and "
                "train on its samples again; write the loop as `for epoch in range(sampler.epoch, n)`. To start "
                "afresh, leave the sampler's state unloaded"
            )
        self.choose(epoch)
        self._just_loaded = loaded

    def choose(self, epoch: int) -> None:
        """Naming the current epoch keeps a restored position, and brings it back once after a scouting pass."""
        self._was_named = True
        if epoch != self.epoch:
            # Naming the epoch that passes have come to by themselves must not disturb the one under way.
            if epoch != self.current_epoch:
                self.move_to(epoch)
                return
            self.epoch, self._kept_for_set_epoch = epoch, None
        self._gone_on = 0
        self._set_aside()
        if self._kept_for_set_epoch is not None:
            self.origin = self._kept_for_set_epoch
        elif self._has_used_origin():
            self.origin = None
        self._kept_for_set_epoch, self.has_passed, self._user_set_epoch = None, False, True

    def _follow(self, count: int) -> None:
        """A wrapper counts from 0 in every run, so its count only tells when the next epoch has come."""
        epoch = self._epoch_meant_by(count)
        if epoch != self.epoch or self.has_passed or self._gone_on:
            self.choose(epoch)
        self._wrapper_count, self._user_set_epoch, self._was_named = count, False, True

    def _epoch_meant_by(self, count: int) -> int:
        last = self._wrapper_count
        if last is None and count >= self.epoch:  # It is in step, or its owner has restored it.
            return count
        if self._user_set_epoch:
            return self.epoch
        if count == (last or 0):
            # Accelerate does not count a pass that was empty, as the rest of a finished epoch is.
            return self.epoch + (last is not None and self.has_passed and bool(self.origin and self.origin.finished))
        return count if last == self.epoch else self.epoch + 1

    def load(self, saved: Saved) -> bool:
        """Whether the position has moved."""
        # StatefulDataLoader loads only when iterated, which is after the training loop has set the next epoch.
        if saved.finished and self.epoch == saved.epoch + 1:
            self.finished_earlier, self._just_loaded = saved, saved.epoch
            return False
        self.move_to(saved.epoch, saved)
        self._just_loaded = saved.epoch
        self._user_set_epoch = not loader_is_starting()  # Then a wrapper has given its count for this pass already.
        return True

    def forget_load(self) -> None:
        """From now on, a restored position that a pass has used does not come back."""
        self._kept_for_set_epoch = self.finished_earlier = self._just_loaded = None

    def rewind(self) -> None:
        """All that ``__iter__`` may do, since loaders make iterators that they never use."""
        run, self._site = self._latest, (call_site(), calling_expression())
        self.has_passed |= run is not None and self._goes_on(run)
        self._set_aside()
        if self._has_used_origin():
            self.origin = None
        if run is None or not self.counts_passes or run.epoch != self.current_epoch:
            return
        # A loop that takes one batch of each pass is not peeking.
        if not run.was_a_peek() or (run.delivered_by_then == 1 and run.site == self._site):
            self._gone_on, self.origin = self._gone_on + 1, None

    def _has_used_origin(self) -> bool:
        """A peek leaves a restored position in place."""
        return self.has_passed and not (self._latest is not None and self._latest.was_a_peek())

    def _goes_on(self, run: Run[Walk]) -> bool:
        """Workers may have read a short epoch to its end before the pass was set aside."""
        return run is self.running or run.read_ahead.tasks_done() > run.set_aside_at

    def _set_aside(self) -> None:
        if self._latest is not None and self._goes_on(self._latest):
            self._latest.set_aside()
        self.running = None

    def _follows_other_code(self) -> bool:
        """Whether the pass that begins has its epoch because of one that another part of the program made."""
        run = self._latest
        return run is not None and self.counts_passes and run.epoch < self.current_epoch and run.site != self._site

    def next_origin(self, among_silent_ranks: bool) -> Saved | None:
        """Where the pass starts whose first batch is being asked for.

        ``among_silent_ranks`` says that it plans for other ranks, with no process group to compare epochs through.
        """
        check_skipping(self.origin.step if self.origin else 0)
        if among_silent_ranks and self._follows_other_code() and has_launched_peers():
            raise RuntimeError(
                f"other code has read this sampler, so this pass would be epoch {self.current_epoch}, but with no "
                "process group there is no telling whether the other ranks have come as far; call set_epoch before "
                "each pass"
            )
        if self.running is not None:  # Two iterators were made before either was advanced.
            return self.origin
        if self.has_passed:
            if self.epochs_differ and self._was_named and self.finished_earlier is None and self._has_used_origin():
                self.warn_of_repeat()
            self.finished_earlier = None
        return self.origin

    def begin(self, walk: Walk) -> Run[Walk]:
        run = Run(walk, self.current_epoch, self._site)
        run.ended = self.origin is not None and self.origin.finished
        if self._latest is not None and self._follows_other_code():
            for each in (self._latest, run):  # A loader's batches hold their samples, so they are not mixed up.
                each.tag.has_unlike_twin |= each.read_ahead.loader is None
        if self._was_named and self._kept_for_set_epoch is None:
            self._just_loaded = None
        self.running = self._latest = run
        self.has_passed = True
        return run

    def advance(self, run: Run[Walk]) -> None:
        """Notes a batch. A pass that goes on after an ``iter`` or a ``set_epoch`` takes the position back."""
        run.read_ahead.thread = threading.get_ident()
        if run.read_ahead.note is not None:
            run.read_ahead.note()
        run.ranks.count_batch()
        if run is self.running:
            return
        if not run.overtaken and (run.epoch == self.current_epoch or (self.counts_passes and run is self._latest)):
            self.running = self._latest = run
            self.has_passed, self._gone_on = True, run.epoch - self.epoch
            return
        if run.began_too_early:
            raise RuntimeError(
                f"this pass over epoch {run.epoch} began before the sampler was moved to its position in epoch "
                f"{self.epoch}, so samples would be lost and repeated; call load_state_dict and set_epoch before "
                "iter(loader), which starts the workers. Under Lightning, add "
                "snugbatch.frameworks.lightning.SamplerCallback"
            )
        if run.overtaken and self.epochs_differ:
            message = f"a pass over epoch {run.epoch} goes on, although the sampler was moved to epoch {self.epoch}"
            self.warn_once([message])

    def start_of(self, run: Run[Walk], step: int) -> Start:
        return Start(run.site[0], run.epoch if self.epochs_differ else 0, step, self._was_named)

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
        if not self.trainer_keeps_position:
            self.warn_once(run.read_ahead.doubts())
        trained = run.trained()
        return run.walk, (None if trained == run.walk.yielded else trained)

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
        watch_lightning()
        epoch, origin = self.upcoming()
        has_passed = self.has_passed and not self.counts_passes
        idle = {"running": None, "_latest": None, "has_passed": has_passed, "_warned": set(self._warned)}
        return {**vars(self), **idle, "_gone_on": epoch - self.epoch, "origin": origin}
