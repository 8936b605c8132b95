"""A stream as a DataLoader's dataset. This module needs PyTorch, and is imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

import torch
from torch.utils.data import IterableDataset, get_worker_info

from snugbatch._batch import Batch
from snugbatch._placement import distributed_job
from snugbatch._resumable import State
from snugbatch._stream_pass import Worker
from snugbatch._streaming_sampler import StreamingSampler

T = TypeVar("T")

# What the main process and its workers tell each other, through shared memory.
_EPOCH, _LOADS, _READ_BY_WORKERS, _REPEAT_WARNS = range(4)


class StreamingDataset(StreamingSampler[T], IterableDataset):  # type: ignore[misc]
    """A `StreamingSampler` for ``DataLoader(dataset, batch_size=None, collate_fn=...)``, with or without workers.

    Args:
        worker_source: What ``source`` gives in each of several workers. "whole": all the samples; the workers then
            take turns, and the batches are those of a single process. "part": that worker's share, as Hugging Face's
            and WebDataset's streams do; each worker then batches its share.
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
        self._worker_source = worker_source
        self._shared = torch.zeros(4, dtype=torch.int64).share_memory_()
        self._loads = 0
        self._has_served = False
        super().__init__(source, length, **settings)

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
        if "steps" in settings:
            if settings["steps"] < worker.count:
                raise ValueError(f"`steps` {settings['steps']} cannot be shared by {worker.count} workers; use fewer")
            settings["steps"] = len(range(worker.number, settings["steps"], worker.count))
        return settings

    def _publish(self) -> None:
        if get_worker_info() is None:
            self._shared.copy_(torch.tensor([self.epoch, self._loads, 0, 0]))

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass, also in persistent workers."""
        super().set_epoch(epoch)
        self._publish()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(self._finished_if_idle(State.read(state)).as_dict())
        self._loads += get_worker_info() is None
        self._publish()

    def _finished_if_idle(self, state: State) -> State:
        """A worker that got no batch of the last epoch has saved only its start, but must go on with its fellows."""
        may_be_idle = state.worker is not None and state.step == 0 and self.epoch == state.epoch + 1
        if not may_be_idle or state.finished or isinstance(self._source, Iterator):
            return state
        walk = self._open(state.epoch, state)
        read = partial(self._read, state.epoch)
        batches = walk.batches(read, self._ruler(), self._placement.rank(), self._cursor.warn_once)
        return walk.state(None) if next(batches, None) is None else state

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        if get_worker_info() is None and self._shared[_READ_BY_WORKERS]:
            raise ValueError(
                "workers read this stream, so this process does not know the position; save the last trained "
                "batch's state_dict(), or use a StatefulDataLoader"
            )
        return super().state_dict(consumed)

    def __iter__(self) -> Iterator[Batch[T]]:
        if get_worker_info() is None:
            return super().__iter__()
        # A persistent worker's copy is as old as the worker. It catches up now, before the main process moves on.
        news = self._shared.tolist() if self._has_served else None
        self._has_served = True
        if news is not None:
            self._cursor.forget_load()
            self._cursor.choose(news[_EPOCH])
        return self._in_worker(super().__iter__(), missed_a_load=news is not None and news[_LOADS] != self._loads)

    def _in_worker(self, batches: Iterator[Batch[T]], missed_a_load: bool) -> Iterator[Batch[T]]:
        if missed_a_load:
            raise ValueError("a state was loaded after the persistent workers had started; make a new DataLoader")
        if get_worker_info().id == 0:
            if self._shared[_REPEAT_WARNS] and not self._cursor.has_passed:
                self._cursor.warn_of_repeat()
            self._shared[_READ_BY_WORKERS] = 1
            self._shared[_REPEAT_WARNS] = self._epochs_differ and self._cursor.outrun is None
        yield from batches

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_job": distributed_job() or self._placement.inherited}

    def __setstate__(self, state: dict[str, Any]) -> None:
        job = state.pop("_job")
        self.__dict__.update(state)
        # A spawned worker gets the tensor already shared; any other copy gets one of its own.
        self._placement.inherited = job if self._shared.is_shared() else None
        self._shared.share_memory_()
