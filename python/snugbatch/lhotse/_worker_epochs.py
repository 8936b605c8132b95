"""How far the copies of a sampler in a DataLoader's workers have got, which the next pass's copies cannot know."""

from __future__ import annotations

import torch
from torch.utils.data import get_worker_info

from snugbatch._streams.worker_board import InSharedMemory

_WORKERS = 256
#: A worker reads a few batches ahead even of a peek. Beyond these, it has made a pass.
_BATCHES_OF_A_PEEK = 8


class WorkerEpochs(InSharedMemory):
    """Each worker's next epoch, in shared memory. Outside workers it is 0."""

    def __init__(self) -> None:
        self._next = torch.zeros(_WORKERS, dtype=torch.int64).share_memory_()

    def _own(self) -> slice | None:
        worker = get_worker_info()
        return None if worker is None else slice(worker.id % _WORKERS, worker.id % _WORKERS + 1)

    def next_epoch(self) -> int:
        own = self._own()
        return 0 if own is None else int(self._next[own])

    def note(self, epoch: int, batches: int, ended: bool) -> None:
        if (ended or batches == _BATCHES_OF_A_PEEK) and (own := self._own()) is not None:
            self._next[own] = epoch + 1

    def forget(self) -> None:
        self._next[self._own() or slice(None)] = 0
