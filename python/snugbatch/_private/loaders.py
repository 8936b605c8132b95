"""What the loaders of PyTorch, Accelerate and Lightning keep to themselves: how far they have read, and from what."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Sized
from typing import Any

from snugbatch._private import Library
from snugbatch._private.callers import locals_in

_TORCH = Library("torch")


def _is_of(value: object, module: str, class_name: str) -> bool:
    """``isinstance``. The class is looked up, and so must exist, only for an object that derives from its module."""
    if all(kind.__module__ != module for kind in type(value).__mro__):
        return False
    return isinstance(value, Library(module.partition(".")[0]).get(sys.modules[module], class_name))


class _Fields:
    """An object's attributes, whose counts stay readable after a loop has dropped it. It is not kept alive."""

    def __init__(self, owner: object, library: Library) -> None:
        self._now: dict[str, Any] = vars(owner)
        self._library = library
        self.owner = weakref.ref(owner, self._keep_counts)

    def _keep_counts(self, _: object) -> None:
        self._now = {name: value for name, value in self._now.items() if isinstance(value, int | None)}

    def _field(self, name: str) -> Any:
        return self._library.entry(self._now, name)


class LoaderIterator(_Fields):
    """A pass of a DataLoader or a StatefulDataLoader. A task is what it hands to a worker, or would."""

    def __init__(self, owner: object) -> None:
        super().__init__(owner, _TORCH)
        self.has_workers = bool(self._field("_num_workers"))

    @staticmethod
    def is_one(caller: object) -> bool:
        return _is_of(caller, "torch.utils.data.dataloader", "_BaseDataLoaderIter")

    def tasks_sent(self) -> int:
        return int(self._field("_send_idx" if self.has_workers else "_num_yielded"))

    def tasks_done(self) -> int:
        return int(self._field("_rcvd_idx" if self.has_workers else "_num_yielded"))

    def keeps_order(self) -> bool:
        return not self.has_workers or bool(self._field("_in_order"))

    def dataset(self) -> Any:
        return self._field("_dataset")

    def has_as_batch_sampler(self, sampler: object) -> bool:
        """If not, a wrapper may have changed the indices, or the data set may take whole batches."""
        return self._field("_index_sampler") is sampler and bool(self._field("_auto_collation"))

    def worker_options(self) -> dict[str, Any]:
        """The keywords of a DataLoader with one worker like this one's."""
        start_method = _TORCH.get(self._field("_workers")[0], "_start_method")
        return {
            "num_workers": 1,
            "worker_init_fn": self._field("_worker_init_fn"),
            "multiprocessing_context": start_method,
        }


class AccelerateLoader(_Fields):
    def __init__(self, owner: object) -> None:
        super().__init__(owner, Library("accelerate"))
        self._before_any_pass = self._library.get(type(owner), "end_of_dataloader")

    @staticmethod
    def is_one(caller: object) -> bool:
        return _is_of(caller, "accelerate.data_loader", "DataLoaderStateMixin")

    def held(self) -> int:
        return int(not self._now.get("end_of_dataloader", self._before_any_pass))


class LightningFetcher(_Fields):
    def __init__(self, owner: object) -> None:
        super().__init__(owner, Library("lightning"))
        self._queue: Sized = ()

    @staticmethod
    def is_one(caller: object) -> bool:
        packages = ("lightning.pytorch", "pytorch_lightning")
        return any(_is_of(caller, f"{package}.loops.fetchers", "_PrefetchDataFetcher") for package in packages)

    def held(self) -> int:
        # The fetcher is given an empty queue when training stops, but what the old one held was never trained on.
        if self.owner() is not None and self._field("iterator") is not None:
            self._queue = self._field("batches")
        return len(self._queue)

    def reads_ahead(self) -> bool:
        return self._field("length") is None


def is_lightning_dealer(caller: object) -> bool:
    """Whether it is the wrapper through which Lightning gives a sampler to a DistributedSampler."""
    modules = (f"{package}.utilities.distributed" for package in ("lightning.fabric", "lightning_fabric"))
    return any(_is_of(caller, module, "_DatasetSamplerWrapper") for module in modules)


def being_fetched() -> tuple[Any, Any]:
    """The data set and the indices of the batch that a DataLoader is collating on this thread, or two Nones."""
    data = sys.modules.get("torch.utils.data")
    names = locals_in(_TORCH.get(_TORCH.get(data, "_utils"), "fetch").__name__) if data else None
    if names is None:
        return None, None
    return _TORCH.entry(names, "self").dataset, _TORCH.entry(names, "possibly_batched_index")
