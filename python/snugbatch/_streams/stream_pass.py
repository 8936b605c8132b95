"""One pass over a stream: the samples stay in a Python list while C++ plans from their lengths."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from snugbatch._batches.batch import Batch, LazyState
from snugbatch._core import samplers as _samplers
from snugbatch._ranks.placement import Rank
from snugbatch._resuming.state import State
from snugbatch._streams.epoch_ends import OpenSource
from snugbatch._streams.marks import Look, Marks, are_other_samples
from snugbatch._streams.source import Bookmark, Reading, cycles_are_alike

if TYPE_CHECKING:
    from snugbatch._streams.sampler import Watcher

_NO_NUMBERS = str.maketrans("", "", "0123456789.")


@dataclass(frozen=True)
class Worker:
    """A DataLoader worker's place among its fellows."""

    number: int = 0
    count: int = 1
    #: All workers read the same stream and yield its batches in turn, or else each has a stream of its own.
    takes_turns: bool = True

    @property
    def part(self) -> tuple[int, int] | None:
        return None if self.takes_turns else (self.number, self.count)


@dataclass(frozen=True)
class _Facts:
    batch: _samplers.StreamedBatch
    finished: bool
    worker: tuple[int, int, int] | None
    ranks: int
    budgets: list[dict[str, float]]
    bookmarks: Mapping[tuple[int, int], Bookmark]
    marks: Mapping[tuple[int, int], Marks]
    #: Those of the source, where it has been read to its end.
    samples: int

    def _state(self) -> dict[str, Any]:
        state = _state_of(self.batch.state(), self.finished, self.bookmarks, self.marks)
        return replace(state, worker=self.worker).as_dict()

    def facts(self, position: int) -> dict[str, Any]:
        own = {"indices": self.batch.indices(), "state": LazyState(self._state)}
        return {**self.batch.facts(), **own, "ranks": self.ranks, "budgets": self.budgets, "samples": self.samples}


def _state_of(
    fields: _samplers.StateFields,
    finished: bool,
    bookmarks: Mapping[tuple[int, int], Bookmark],
    marks: Mapping[tuple[int, int], Marks],
) -> State:
    state = State.of_fields(fields, finished)
    if not state.round:
        return state
    return replace(state, source=bookmarks.get(state.round), samples=dict(marks.get(state.round, {})) or None)


class _Turn(NamedTuple):
    number: int
    steps_done: int
    ranks: int
    planned: _samplers.StreamedBatch
    batch: Batch[Any]


class StreamPass:
    """Turns count the batches that one process would yield, from the start of the epoch."""

    def __init__(
        self,
        make_stream: Callable[[], _samplers.Stream],
        reading: Reading,
        origin: State | None,
        batches_a_step: int,
        worker: Worker,
        wait: int | None,
        budgets: list[dict[str, float]],
    ) -> None:
        """``wait`` is the number of turns before this worker's first, if a saved state says so."""
        self._make_stream = make_stream
        self._stream = make_stream()
        self._reading = reading
        self._origin = origin
        self._budgets = budgets
        self._batches_a_step = batches_a_step
        self._worker = worker
        self._stride = worker.count if worker.takes_turns else 1
        self._saved_by_worker = origin is not None and origin.worker is not None
        self._steps_done = self._steps_planned = origin.step if origin else 0
        self._turns_planned = self._steps_done * batches_a_step
        self._next_turn = self._turns_planned + (worker.number % self._stride if wait is None else wait)
        self._all_planned = False
        self._still_open: OpenSource | None = None

    @property
    def yielded(self) -> int:
        return self._next_turn

    def _is_last(self, steps_done: int) -> bool:
        return self._all_planned and steps_done >= self._steps_planned

    def _state_after(self, steps: int) -> State:
        if self._origin and steps == self._origin.step:
            return replace(self._origin, finished=self._origin.finished or self._is_last(steps), worker=None)
        return _state_of(self._stream.state(steps), self._is_last(steps), self._reading.bookmarks, self._reading.marks)

    def state(self, consumed: int | None) -> State:
        if consumed is not None:
            return self._state_after(consumed // self._batches_a_step)
        if self._worker.count == 1:
            return self._state_after(self._steps_done)
        if self._all_planned and self._next_turn >= self._turns_planned:
            # A loader that goes on from here into the next epoch keeps its rotation of the workers.
            state, wait = self._state_after(self._steps_planned), self._next_turn - self._turns_planned
        else:
            state = self._state_after(self._steps_done)
            wait = self._next_turn - state.step * self._batches_a_step
        return replace(state, worker=(self._worker.number, self._worker.count, wait))

    def batches(self, ruler: _samplers.Ruler, rank: Rank, watcher: Watcher, restarts: bool) -> Iterator[Batch[Any]]:
        """Stays one batch ahead, so that the state after the last batch already says that the epoch is finished."""
        held = None
        try:
            for turn in self._turns(rank, self._steps(ruler, watcher, restarts)):
                if held is not None:
                    yield self._deliver(held)
                held = turn
        except Exception:
            if held is not None:
                yield self._deliver(held)
            raise
        self._all_planned = True
        still_open, self._still_open = self._still_open, None
        watcher.ended(self._state_after(self._steps_planned), still_open)
        del still_open
        if held is not None:
            yield self._deliver(held)
        self._steps_done = self._steps_planned

    def _deliver(self, turn: _Turn) -> Batch[Any]:
        self._next_turn, self._steps_done = turn.number + self._stride, turn.steps_done
        own_stream = None if self._worker.takes_turns else (self._worker.number, self._worker.count, 0)
        finished = self._is_last(turn.steps_done)
        reading, samples = self._reading, self._stream.read() if self._stream.source_has_ended() else 0
        facts = _Facts(
            turn.planned, finished, own_stream, turn.ranks, self._budgets, reading.bookmarks, reading.marks, samples
        )
        turn.batch._source, turn.batch._position = facts, 0
        return turn.batch

    def _turns(self, rank: Rank, steps: Iterator[tuple[int, list[Any]]]) -> Iterator[_Turn]:
        mine = self._next_turn
        for step, buffer in steps:
            present = self._stream.ranks_in(step)
            ranks = range(present) if rank == "all" else range(rank, min(rank + 1, present))
            self._turns_planned = step * self._batches_a_step + len(ranks)
            for number, each in enumerate(ranks, step * self._batches_a_step):
                if number == mine:
                    mine += self._stride
                    steps_done = step + (each == ranks[-1])
                    planned = self._stream.batch(step, each, steps_done)
                    yield _Turn(number, steps_done, present, planned, Batch(self._stream.samples_of(planned, buffer)))

    def _advance(self, samples: Iterator[Any], ruler: _samplers.Ruler, buffer: list[Any], watcher: Watcher) -> bool:
        """Whether a round has begun."""
        stream, rounds = self._stream, self._stream.rounds()
        before = cycles_are_alike.set(stream.source_pass() is None)
        try:
            stream.advance(samples, ruler, buffer)
        finally:
            cycles_are_alike.reset(before)
        if stream.rounds() == rounds:
            return False
        self._reading.note_round(stream, buffer)
        watcher.began_round(stream, buffer)
        return True

    def _refill(self, ruler: _samplers.Ruler, buffer: list[Any], watcher: Watcher) -> tuple[Iterator[Any], Look | None]:
        """Fills the buffer as it was. Takes a closer look at its samples if they are not the saved ones."""
        stream, origin, reading = self._stream, self._origin, self._reading
        watcher.prepare(stream)
        if origin and origin.source and reading.is_repeatable:
            stream.source_must_replay()
        samples = reading.start(stream, origin.round if origin else None, origin.source if origin else None)
        if not (origin and stream.replaying() and self._advance(samples, ruler, buffer, watcher)):
            return samples, None
        found = reading.marks.get(origin.round) if origin.round else None
        return samples, Look.at(stream, buffer) if origin.samples and found and found != origin.samples else None

    def _catch_up(self, ruler: _samplers.Ruler, buffer: list[Any], watcher: Watcher) -> Iterator[Any]:
        """Reads up to the restored position: from the source's own state if that proves right, else from its start.

        Samples that are not as they were are read a second time, since augmentation changes them too.
        """
        found_before: Look | None = None
        while True:
            origin = self._origin
            try:
                samples, found = self._refill(ruler, buffer, watcher)
                if not found or found_before or not self._reading.is_repeatable:
                    if origin and found and are_other_samples(origin.samples or {}, found, found_before):
                        self._stream.source_differs(
                            "its samples are as long as they were, but have other ids or tokens"
                        )
                    while origin and origin.source and self._stream.replaying():
                        self._advance(samples, ruler, buffer, watcher)
                    return samples
                found_before = found
                del samples  # It must be closed before the source is opened again.
            except _samplers.CheckpointError:
                if not (origin and origin.source and self._reading.is_repeatable):
                    raise
                self._origin, found_before = replace(origin, source=None), None
            self._stream = self._make_stream()
            buffer.clear()

    def _steps(self, ruler: _samplers.Ruler, watcher: Watcher, restarts: bool) -> Iterator[tuple[int, list[Any]]]:
        """Each step's number, with the buffer that its batches point into. A shard that ends ``restarts``."""
        if self._stream.finished():
            return
        if not self._reading.is_repeatable:
            self._stream.source_cannot_restart()
        earlier = watcher.open_source() if self._stream.is_behind() else None
        if earlier is not None and self._stream.take_over(earlier.stream):
            self._reading.take_over(earlier.reading)
            samples, buffer = earlier.samples, earlier.buffer
        else:
            buffer = []
            samples = self._catch_up(ruler, buffer, watcher)
        del earlier
        stream, warned = self._stream, set[str]()
        while True:
            if self._saved_by_worker and self._stride > 1 and stream.replanned():
                raise _samplers.CheckpointError(
                    "each worker has saved its own step, so the stream cannot be planned afresh under other settings; "
                    "save the last trained batch's state_dict(), and load that into the dataset"
                )
            for warning in stream.warnings():
                # The running totals in them would make each window's look new.
                if (wording := warning.translate(_NO_NUMBERS)) not in warned:
                    warned.add(wording)
                    watcher.warn([warning])
            first, count = stream.steps()
            if count:
                watcher.reached(stream, first)
            for step in range(first, first + count):
                self._steps_planned = step + 1
                yield step, buffer
                stream.release(step, buffer)
            if stream.finished() or (stream.wants_restart() and not restarts):
                break
            if stream.wants_restart():
                stream.restart()
                samples = self._reading.start(stream, None, None)
            is_fresh = not stream.replaying() and not stream.is_behind()
            if self._advance(samples, ruler, buffer, watcher) and is_fresh:
                watcher.has_read(stream, buffer)
        watcher.reached(stream, None)
        self._still_open = OpenSource(stream, self._reading, samples, buffer)
