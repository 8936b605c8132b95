"""How many of the batches that a sampler has yielded have not yet reached the training loop."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

from snugbatch._private.callers import LIGHTNING, objects_calling
from snugbatch._private.loaders import AccelerateLoader, LightningFetcher, LoaderIterator

_READERS = ("torch.utils.data.", "torchdata.", "accelerate.data_loader", *LIGHTNING)


class ReadAhead:
    """Follows the readers that are on the call stack when a pass begins.

    These are a DataLoader, whose workers run several batches ahead, and around it Accelerate's loader or Lightning's
    fetcher, which each hold one. Batches are told by the loader's task that they went into, so it does not matter how
    a wrapper between the sampler and the loader zips or deals them.
    """

    def __init__(self) -> None:
        self.loader: LoaderIterator | None = None
        self._accelerate: AccelerateLoader | None = None
        self._lightning: LightningFetcher | None = None
        for caller in objects_calling(*_READERS, before_fork=False):
            if self.loader is None:
                self.loader = LoaderIterator(caller) if LoaderIterator.is_one(caller) else None
            elif AccelerateLoader.is_one(caller):
                self._accelerate = self._accelerate or AccelerateLoader(caller)
            elif LightningFetcher.is_one(caller):
                self._lightning = self._lightning or LightningFetcher(caller)
        self._has_workers = self.loader is not None and self.loader.has_workers
        #: The thread that took the latest batch.
        self.thread = threading.get_ident()
        self._tasks: deque[int] = deque()
        #: To be called for each batch that the sampler yields; None where nothing reads ahead.
        self.note: Callable[[], None] | None = None
        if self._has_workers or self._accelerate or self._lightning:
            self.note = self._note

    def tasks_done(self) -> int:
        return self.loader.tasks_done() if self.loader else 0

    def _held_by_lightning(self) -> int:
        return self._lightning.held() if self._lightning else 0

    def _first_undelivered_task(self) -> int:
        return self.tasks_done() - (self._accelerate.held() if self._accelerate else 0) - self._held_by_lightning()

    def _note(self) -> None:
        self._tasks.append(self.loader.tasks_sent() if self.loader else 0)
        # A wrapper may be between handing one batch on and taking the next, so one more is remembered.
        forgotten = self._first_undelivered_task() - 1
        while self._tasks[0] < forgotten:
            self._tasks.popleft()

    def loader_is_asking(self) -> bool:
        loader = self.loader and self.loader.owner()
        return loader is not None and any(caller is loader for caller in objects_calling(*_READERS))

    def undelivered(self) -> int:
        """The number of batches, of those yielded, that the loop has not been given."""
        return self._from_task(self._first_undelivered_task()) if self._tasks else 0

    def _from_task(self, first: int) -> int:
        return sum(task >= first for task in self._tasks)

    def not_to_be_saved(self) -> int:
        """The number of batches, of those yielded, that a saved position must not count."""
        cure = "save the state_dict() of the last batch trained on, or pass `consumed`, the number of those batches"
        if threading.get_ident() != self.thread:
            raise RuntimeError(
                f"another thread reads this sampler, perhaps ahead of training, so a resume could lose batches; {cure}"
            )
        if self.note is None:
            return 0
        if self.loader_is_asking():
            # A StatefulDataLoader makes up for its workers by itself, and Accelerate asks before it reads on.
            return 0 if self._has_workers else self._from_task(self.tasks_done() - self._held_by_lightning())
        ahead = self.undelivered()
        if ahead and self.loader and not self.loader.keeps_order():
            raise RuntimeError(
                "the DataLoader has in_order=False, so the batches trained on are not those up to one position; "
                "leave `in_order` out, or save only between epochs"
            )
        return ahead

    def doubts(self) -> list[str]:
        """Why a loader's own state may be ahead of the training loop."""
        if self._has_workers and self._lightning and self._lightning.reads_ahead() and self.loader_is_asking():
            return [
                "Lightning reads one batch ahead of this loader's saved state, so a resume would lose that batch; "
                "add snugbatch.frameworks.lightning.SamplerCallback"
            ]
        return []
