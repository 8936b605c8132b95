"""A stream as a DataLoader's dataset. This module needs PyTorch, and is imported on first use."""

from __future__ import annotations

import multiprocessing
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Literal, TypeVar

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from snugbatch._batches.batch import Batch
from snugbatch._core import samplers as _samplers
from snugbatch._private.callers import objects_calling
from snugbatch._private.datasets import is_hugging_face_stream
from snugbatch._ranks.watch import PassCheck
from snugbatch._resuming.state import State
from snugbatch._streams.epoch_ends import OpenSource
from snugbatch._streams.marks import telling_ids
from snugbatch._streams.sampler import StreamingSampler, Watcher
from snugbatch._streams.source import can_jump
from snugbatch._streams.stream_pass import Worker
from snugbatch._streams.worker_board import SECONDS_TO_WAIT, Board, EndBoard, InSharedMemory, digest_of_samples

T = TypeVar("T")

# What the main process and its workers tell each other, through shared memory.
_EPOCH, _LOADS, _READ_BY_WORKERS, _REPEAT_WARNS = range(4)
#: For a restored state: the first worker's turn in the next epoch, from 1, or -1 if it stays in the saved one.
_FIRST_WORKERS_TURN = 4
#: Until the epoch is named, the workers note the last pass that was no mere peek: its name, and the epoch after it.
_EPOCH_IS_NAMED, _LAST_PASS = 5, 6
_WORDS = 7

#: New workers that have to read more than this many samples again, to go on from the last epoch, say so.
_MANY_SAMPLES = 200_000


class StreamingDataset(StreamingSampler[T], InSharedMemory, IterableDataset):  # type: ignore[misc]
    """A `StreamingSampler` for ``DataLoader(dataset, batch_size=None, collate_fn=...)``, with or without workers.

    Args:
        worker_source: What ``source`` gives in each of several workers. "whole": all the samples; the workers then
            take turns, and the batches are those of a single process. "part": that worker's share, as Hugging Face's
            and WebDataset's streams do; each worker then batches its share. The workers check this against each
            other. Hugging Face's streams need not say.
        **settings: Those of `StreamingSampler`.
    """

    def __init__(
        self,
        source: Iterable[T] | Callable[[int], Iterable[T]],
        length: Callable[[T], float | Sequence[float]] | None = None,
        *,
        worker_source: Literal["whole", "part"] | None = None,
        **settings: Any,
    ) -> None:
        if worker_source not in (None, "whole", "part"):
            raise ValueError(f'`worker_source` must be "whole" or "part", got {worker_source!r}')
        self._worker_source = worker_source or ("part" if is_hugging_face_stream(source) else None)
        self._board = Board()
        self._passes = 0
        self._shared = torch.zeros(_WORDS, dtype=torch.int64).share_memory_()
        self._loads = 0
        self._has_served = self._loaded_in_worker = False
        self._prefetch_factor: int | None = None
        super().__init__(source, length, **settings)
        self._end_board = EndBoard(self._settings.get("buffer_size", 20_000)) if self._joins_epochs() else None

    def _worker(self) -> Worker:
        info = get_worker_info()
        if info is None or info.num_workers == 1:
            return Worker()
        if self._worker_source is None:
            # A wrong guess would repeat or lose samples in silence.
            raise ValueError(
                f'with {info.num_workers} workers, say what `source` gives each: `worker_source="whole"` if all the '
                'samples, or "part" if it splits itself among workers'
            )
        return Worker(info.id, info.num_workers, takes_turns=self._worker_source == "whole")

    def _settings_for(self, worker: Worker) -> dict[str, Any]:
        if worker.takes_turns:
            return self._settings
        if self._settings.get("accumulate", 1) > 1 or self._placement.every_rank:
            raise ValueError(
                '`worker_source="part"` mixes the workers\' batches, which would break up the updates of `accumulate` '
                'and the steps of `rank="all"`; use "whole", or one worker'
            )
        settings = {**self._settings, "seed": (self._settings.get("seed", 0) + worker.number) % 2**64}
        if settings["sharded"] and settings.get("planner") != 1:
            settings["sync_seed"] = (settings.get("sync_seed", 0) + worker.number) % 2**64
        if "steps" in settings:
            if settings["steps"] < worker.count:
                raise ValueError(f"`steps` {settings['steps']} cannot be shared by {worker.count} workers; use fewer")
            settings["steps"] = len(range(worker.number, settings["steps"], worker.count))
        return settings

    def _check_source(self, source: Any) -> None:
        super()._check_source(source)
        if is_hugging_face_stream(source) and (worker := self._worker()).count > 1 and worker.takes_turns:
            raise ValueError(
                'a Hugging Face stream splits itself among workers, so `worker_source="whole"` would lose samples; '
                'say "part"'
            )

    def _watcher(self, epoch: int, ranks: PassCheck) -> Watcher:
        info = get_worker_info()
        if info is None or info.num_workers == 1:
            return super()._watcher(epoch, ranks)
        return _WorkerWatcher(self, epoch, ranks, (epoch, info.seed - info.id, self._passes))

    def _start_after_earlier(self, epoch: int, worker: Worker) -> State | None:
        if self._end_board is None:
            return None
        start = self._ends.start_of(epoch, worker.part, map(State.read, self._end_board.ends(worker.part)))
        reads_again = start.round[1] if start and start.round and not start.source else 0
        is_new_worker = get_worker_info() is not None and self._passes == 1
        if reads_again > _MANY_SAMPLES and is_new_worker and worker.number == 0 and not can_jump(self._source):
            message = (
                f"to go on where the last epoch ended, each new worker reads {reads_again} samples again; set "
                "`persistent_workers=True`, or give the source a state_dict and a load_state_dict"
            )
            self._cursor.warn_once([message])
        return start

    def _note_end(self, end: State, still_open: OpenSource | None) -> None:
        super()._note_end(end, still_open)
        worker = self._worker()
        if self._end_board and end.round and get_worker_info() is not None and (worker.part or worker.number == 0):
            self._end_board.post(worker.part, end.as_dict())

    def _shapes_for(self, epoch: int) -> _samplers.Shapes:
        self._shapes = self._board.shapes()
        return super()._shapes_for(epoch)

    def _keep_shapes(self, epoch: int, shapes: _samplers.Shapes) -> None:
        if self._worker().number == 0:
            self._board.keep_shapes(epoch, shapes)

    def _publish(self) -> None:
        if get_worker_info() is None:
            self._shared.copy_(torch.tensor([self.epoch, self._loads, 0, 0, 0, not self._cursor.counts_passes, 0]))

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass, also in persistent workers."""
        super().set_epoch(epoch)
        self._publish()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass start from ``state``, as a `StreamingSampler` does. Load it before workers start."""
        restored = State.read(state)
        super().load_state_dict(self._finished_if_idle(restored).as_dict())
        if restored.worker is not None and restored.worker[0] == 0:
            self._shared[_FIRST_WORKERS_TURN] = 1 + restored.worker[2] if self._cursor.finished_earlier else -1
        self._loaded_in_worker = get_worker_info() is not None
        if not self._loaded_in_worker:
            self._loads += 1
            if self._end_board:
                self._end_board.clear()
        self._publish()

    def _finished_if_idle(self, state: State) -> State:
        """A worker that got no batch of the last epoch has saved only its start, but must go on as the first does."""
        number, count, _ = state.worker or (0, 1, 0)
        may_be_idle = number > 0 and state.step == 0 and self.epoch == state.epoch + 1
        if not may_be_idle or state.finished or get_worker_info() is None:
            return state
        deadline = time.monotonic() + SECONDS_TO_WAIT
        while not (turn := int(self._shared[_FIRST_WORKERS_TURN])):
            if time.monotonic() > deadline:
                raise _samplers.CheckpointError("worker 0 has loaded no state; let a StatefulDataLoader load them all")
            time.sleep(0.01)
        wait = (turn - 1 + number) % count if self._worker().takes_turns else 0
        return replace(state, finished=True, worker=(number, count, wait)) if turn > 0 else state

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position, as a `StreamingSampler` gives it.

        If workers read the stream, the main process does not know the position, and this raises ValueError. Save the
        last trained batch's ``state_dict()`` then, or use torchdata's ``StatefulDataLoader``.
        """
        if get_worker_info() is None and self._shared[_READ_BY_WORKERS]:
            raise ValueError(
                "workers read this stream, so this process does not know the position; save the last trained "
                "batch's state_dict(), or use a StatefulDataLoader"
            )
        return super().state_dict(consumed)

    def __iter__(self) -> Iterator[Batch[T]]:
        if get_worker_info() is None:
            if self._cursor.counts_passes and (after := int(self._shared[_LAST_PASS]) & 0xFFFFFFFF):
                self._cursor.go_on_to(max(after, self._cursor.upcoming()[0]))
                self._publish()
            return super().__iter__()
        self._passes += 1
        # A persistent worker's copy is as old as the worker. It catches up now, before the main process moves on.
        news = self._shared.tolist() if self._has_served else None
        self._has_served = True
        if news is not None and news[_EPOCH_IS_NAMED]:
            self._cursor.forget_load()
            self._cursor.choose(news[_EPOCH])
        elif self._cursor.counts_passes and not self._loaded_in_worker:
            name, after = divmod(int(self._shared[_LAST_PASS]), 1 << 32)
            own = self._cursor.upcoming()[0] if news is None else self._cursor.current_epoch
            self._cursor.go_on_to(max(own, after - (name == self._name_of_pass())))
        self._loaded_in_worker = False
        return self._in_worker(super().__iter__(), missed_a_load=news is not None and news[_LOADS] != self._loads)

    def _in_worker(self, batches: Iterator[Batch[T]], missed_a_load: bool) -> Iterator[Batch[T]]:
        if missed_a_load:
            raise ValueError("a state was loaded after the persistent workers had started; make a new DataLoader")
        if get_worker_info().id == 0:
            if self._shared[_REPEAT_WARNS] and not self._cursor.has_passed:
                self._cursor.warn_of_repeat()
            self._shared[_READ_BY_WORKERS] = 1
            was_named = self._cursor.epochs_differ and not self._cursor.counts_passes
            self._shared[_REPEAT_WARNS] = was_named and self._cursor.finished_earlier is None
        if self._cursor.counts_passes:
            this_pass = self._name_of_pass() << 32 | self._cursor.current_epoch + 1
            # A loader asks for this many by the time that it has delivered one.
            yield from islice(batches, (self._prefetch_factor or _prefetch_factor() or 2) + 1)
            self._shared[_LAST_PASS] = this_pass
        yield from batches

    def _name_of_pass(self) -> int:
        """The same in all its workers. Seeds may repeat, but the main process numbers its children as they start."""
        info, child = get_worker_info(), multiprocessing.current_process().name.rpartition("-")[2]
        first_child = int(child) - info.id if child.isdecimal() else 0
        return zlib.crc32(repr((info.seed - info.id, first_child, self._passes)).encode()) >> 1

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_prefetch_factor": _prefetch_factor()}


def _prefetch_factor() -> int | None:
    """That of the loader which is starting its workers. A forked worker still sees the calls that started it."""
    return next((each.prefetch_factor for each in objects_calling() if isinstance(each, DataLoader)), None)


class _WorkerWatcher(Watcher):
    """Checks that the workers' sources are as ``worker_source`` says, since a wrong word loses or repeats samples."""

    def __init__(self, dataset: StreamingDataset[Any], epoch: int, ranks: PassCheck, this_pass: Any) -> None:
        super().__init__(dataset, epoch, ranks)
        self._dataset = dataset
        self._pass = this_pass
        self._worker = dataset._worker()
        self._first_workers_mean = partial(dataset._board.first_workers, self._worker.number, dataset._name_of_pass())
        self._ids: list[str | None] = []
        self._steps = dataset._settings_for(self._worker).get("steps")
        dataset._board.clear(self._worker.number)

    def _post(self, place: int | None, topic: Any, finding: Any) -> dict[int, bool]:
        return self._dataset._board.post(self._worker.number, place, (self._pass, topic), finding)

    def prepare(self, stream: _samplers.Stream) -> None:
        """Parts that are each read once may differ in their lengths, so all are scaled by the first one's mean."""
        if self._worker.part and self._steps is None and not self._dataset._settings["sharded"]:
            stream.agree_on_mean_update(self._first_workers_mean)

    def ended(self, state: State, still_open: OpenSource | None) -> None:
        super().ended(state, still_open)
        if self._worker.number == 0:
            self._first_workers_mean(0)

    def began_round(self, stream: _samplers.Stream, buffer: list[Any]) -> None:
        super().began_round(stream, buffer)
        if self._worker.takes_turns:
            self._ids = telling_ids(stream, buffer)
        if self._worker.number == 0:  # After a resume it has one already, and is not asked.
            self._first_workers_mean(stream.mean_update())
        if self._worker.takes_turns or stream.rounds() > 1 or not (indices := stream.round_slots()):
            return
        if self._worker.number == 0 and stream.shapes() and not self._dataset._shapes_for(self._epoch):
            self.warn(['with `worker_source="part"`, each worker chooses `max_shapes` shapes of its own in this epoch'])
        # Two parts may well have the same lengths, so a few samples are compared too.
        samples = digest_of_samples([buffer[index] for index in indices[:4]])
        alike = self._post(0, stream.round(), (stream.fingerprint(), samples)) if samples else {}
        for other in (other for other, same in alike.items() if same):
            raise ValueError(
                f'`worker_source` is "part", but workers {self._worker.number} and {other} read the same samples, '
                'which would all come twice; say "whole", or split the source by torch.utils.data.get_worker_info()'
            )

    def reached(self, stream: _samplers.Stream, step: int | None) -> None:
        if self._worker.takes_turns:
            alike = self._post(step, step, (stream.read(), stream.fingerprint(), self._ids))
            for other in (other for other, same in alike.items() if not same):
                raise ValueError(
                    f'`worker_source` is "whole", but workers {self._worker.number} and {other} read different '
                    "samples, so some would be lost and others repeated; seed the source's shuffles by the epoch "
                    'alone, or say "part" if it splits itself among workers'
                )
        elif step is None and self._steps is not None and stream.read() == 0:
            raise ValueError(
                f"worker {self._worker.number} has no samples, so its {self._steps} of the `steps` would be lost; use "
                "no more workers than the source has shards"
            )
