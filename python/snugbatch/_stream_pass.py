"""One pass over a stream: the samples stay in a Python list while C++ plans from their lengths."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from snugbatch._batch import Batch
from snugbatch._core import samplers as _samplers
from snugbatch._placement import Rank
from snugbatch._resumable import State

#: Starts reading the source. One that can jump asks the argument where to.
Reader = Callable[[Callable[[], int] | None], Iterator[Any]]
Warner = Callable[[list[str]], None]


@dataclass(frozen=True)
class Worker:
    """A DataLoader worker's place among its fellows."""

    number: int = 0
    count: int = 1
    #: All workers read the same stream and yield its batches in turn, or else each has a stream of its own.
    takes_turns: bool = True


@dataclass(frozen=True)
class _Facts:
    batch: _samplers.StreamedBatch
    finished: bool
    worker: tuple[int, int, int] | None
    ranks: int
    budgets: dict[str, float]

    def facts(self, position: int) -> dict[str, Any]:
        state = replace(State.of(self.batch.state(), self.finished), worker=self.worker)
        own = {"indices": self.batch.indices(), "state": state.as_dict(), "ranks": self.ranks, "budgets": self.budgets}
        return {**self.batch.facts(), **own}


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
        stream: _samplers.Stream,
        origin: State | None,
        batches_a_step: int,
        worker: Worker,
        wait: int | None,
        budgets: dict[str, float],
    ) -> None:
        """``wait`` is the number of turns before this worker's first, if a saved state says so."""
        self._stream = stream
        self._budgets = budgets
        self._batches_a_step = batches_a_step
        self._worker = worker
        self._stride = worker.count if worker.takes_turns else 1
        self._saved_by_worker = origin is not None and origin.worker is not None
        self._steps_done = self._steps_planned = origin.step if origin else 0
        self._turns_planned = self._steps_done * batches_a_step
        self._next_turn = self._turns_planned + (worker.number % self._stride if wait is None else wait)
        self._all_planned = False

    @property
    def yielded(self) -> int:
        return self._next_turn

    def _is_last(self, steps_done: int) -> bool:
        return self._all_planned and steps_done >= self._steps_planned

    def _state_after(self, steps: int) -> State:
        return State.of(self._stream.state(steps), self._is_last(steps))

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

    def batches(self, read: Reader, ruler: _samplers.Ruler, rank: Rank, warn: Warner) -> Iterator[Batch[Any]]:
        """Stays one batch ahead, so that the state after the last batch already says that the epoch is finished."""
        held = None
        try:
            for turn in self._turns(read, ruler, rank, warn):
                if held is not None:
                    yield self._deliver(held)
                held = turn
        except Exception:
            if held is not None:
                yield self._deliver(held)
            raise
        self._all_planned = True
        if held is not None:
            yield self._deliver(held)
        self._steps_done = self._steps_planned

    def _deliver(self, turn: _Turn) -> Batch[Any]:
        self._next_turn, self._steps_done = turn.number + self._stride, turn.steps_done
        own_stream = None if self._worker.takes_turns else (self._worker.number, self._worker.count, 0)
        facts = _Facts(turn.planned, self._is_last(turn.steps_done), own_stream, turn.ranks, self._budgets)
        turn.batch._source, turn.batch._position = facts, 0
        return turn.batch

    def _turns(self, read: Reader, ruler: _samplers.Ruler, rank: Rank, warn: Warner) -> Iterator[_Turn]:
        mine = self._next_turn
        for step, buffer in self._steps(read, ruler, warn):
            present = self._stream.ranks_in(step)
            ranks = range(present) if rank == "all" else range(rank, min(rank + 1, present))
            self._turns_planned = step * self._batches_a_step + len(ranks)
            for number, each in enumerate(ranks, step * self._batches_a_step):
                if number == mine:
                    mine += self._stride
                    steps_done = step + (each == ranks[-1])
                    planned = self._stream.batch(step, each, steps_done)
                    yield _Turn(number, steps_done, present, planned, Batch(map(buffer.__getitem__, planned.slots())))

    def _steps(self, read: Reader, ruler: _samplers.Ruler, warn: Warner) -> Iterator[tuple[int, list[Any]]]:
        """Each step's number, with the buffer that its batches point into."""
        stream = self._stream
        samples = read(stream.seek)
        buffer: list[Any] = []
        warned = 0
        while not stream.finished():
            if stream.wants_restart():
                samples = read(None)
                stream.restart()
            stream.advance(samples, ruler, buffer)
            if self._saved_by_worker and self._stride > 1 and stream.replanned():
                raise _samplers.CheckpointError(
                    "each worker has saved its own step, so the stream cannot be planned afresh under other settings; "
                    "save the last trained batch's state_dict(), and load that into the dataset"
                )
            # Told apart by number, as the running totals in them would make each window's look new.
            warnings = stream.warnings()[warned:]
            warned += len(warnings)
            warn(warnings)
            for step in range(stream.first_step(), stream.first_step() + stream.step_count()):
                self._steps_planned = step + 1
                yield step, buffer
            buffer[:] = [buffer[slot] for slot in stream.kept()]
