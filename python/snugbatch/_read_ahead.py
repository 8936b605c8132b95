"""How many of the batches that a sampler has yielded have not yet reached the training loop."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable, Sized
from typing import Any

from snugbatch._callers import LIGHTNING, is_a, objects_calling

_READERS = ("torch.utils.data.", "torchdata.", "accelerate.data_loader", *LIGHTNING)


class _Fields:
    """An object's attributes, whose counts stay readable after a loop has dropped it. It is not kept alive."""

    def __init__(self, owner: object) -> None:
        self.now: dict[str, Any] = vars(owner)
        self.owner = weakref.ref(owner, self._keep_counts)

    def _keep_counts(self, _: object) -> None:
        self.now = {name: value for name, value in self.now.items() if isinstance(value, int)}


class ReadAhead:
    """Follows the readers that are on the call stack when a pass begins.

    These are a DataLoader, whose workers run several batches ahead, and around it Accelerate's loader or Lightning's
    fetcher, which each hold one. Batches are told by the loader's task that they went into, so it does not matter how
    a wrapper between the sampler and the loader zips or deals them.
    """

    def __init__(self) -> None:
        self._loader = self._accelerate = self._lightning = None
        for caller in objects_calling(*_READERS):
            if self._loader is None:
                self._loader = _Fields(caller) if is_a(caller, "_BaseDataLoaderIter") else None
            elif is_a(caller, "DataLoaderStateMixin"):
                self._accelerate = self._accelerate or _Fields(caller)
            elif is_a(caller, "_PrefetchDataFetcher"):
                self._lightning = self._lightning or _Fields(caller)
        self._has_workers = bool(self._loader and self._loader.now.get("_num_workers"))
        self._thread = threading.get_ident()
        self._tasks: deque[int] = deque()
        self._lightning_queue: Sized = ()
        #: To be called for each batch that the sampler yields; None where nothing reads ahead.
        self.note: Callable[[], None] | None = None
        if self._has_workers or self._accelerate or self._lightning:
            self.note = self._note

    def _count(self, of_workers: str) -> int:
        fields = self._loader.now if self._loader else {}
        return int(fields.get(of_workers, fields.get("_num_yielded", 0)))

    def tasks_done(self) -> int:
        return self._count("_rcvd_idx")

    def _held_by_accelerate(self) -> int:
        return int(self._accelerate is not None and not self._accelerate.now.get("end_of_dataloader"))

    def _held_by_lightning(self) -> int:
        # The fetcher is given an empty queue when training stops, but what the old one held was never trained on.
        if self._lightning is not None and self._lightning.now.get("iterator") is not None:
            self._lightning_queue = self._lightning.now.get("batches", ())
        return len(self._lightning_queue)

    def _first_undelivered_task(self) -> int:
        return self.tasks_done() - self._held_by_accelerate() - self._held_by_lightning()

    def _note(self) -> None:
        self._tasks.append(self._count("_send_idx"))
        # A wrapper may be between handing one batch on and taking the next, so one more is remembered.
        forgotten = self._first_undelivered_task() - 1
        while self._tasks[0] < forgotten:
            self._tasks.popleft()

    def _loader_is_asking(self) -> bool:
        loader = self._loader and self._loader.owner()
        return loader is not None and any(caller is loader for caller in objects_calling(*_READERS))

    def undelivered(self) -> int:
        """The number of batches, of those yielded, that a saved position must not count."""
        if self.note is None:
            return 0
        if not self._loader_is_asking():
            first = self._first_undelivered_task()
        elif self._has_workers:  # A StatefulDataLoader makes up for its workers by itself.
            return 0
        else:  # Accelerate asks before it reads on.
            first = self.tasks_done() - self._held_by_lightning()
        return sum(task >= first for task in self._tasks)

    def doubts(self, trainer_keeps_position: bool) -> list[str]:
        """Why the position may still not be that of the training loop."""
        cure = "save the state_dict() of the last batch trained on, or pass `consumed`"
        fields = self._loader.now if self._loader else {}
        if self._loader_is_asking():
            lightning_prefetches = self._lightning is not None and self._lightning.now.get("length") is None
            if self._has_workers and lightning_prefetches and not trainer_keeps_position:
                return [
                    "Lightning reads one batch ahead of this loader's saved state, so a resume would lose that batch; "
                    "add snugbatch.frameworks.lightning.SamplerCallback"
                ]
        elif fields.get("_in_order") is False and self.undelivered():
            return ["the DataLoader has in_order=False, so a resume will repeat the batches that overtook others"]
        elif threading.get_ident() != self._thread:
            return [
                f"another thread reads this sampler, perhaps ahead of training, so a resume may lose batches; {cure}"
            ]
        return []
