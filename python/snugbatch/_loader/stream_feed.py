"""A stream's feed. Its position is known only to whoever reads it, so each batch brings it along."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, pairwise
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from snugbatch._batches.batch import Batch, LazyState, batch_of
from snugbatch._core.samplers import CheckpointError
from snugbatch._loader.collating import Collate, Collated
from snugbatch._loader.feeds import Feed, Reading
from snugbatch._loader.position import Place
from snugbatch._streams.dataset import StreamingDataset

#: The keywords that only streams take.
STREAM_KEYWORDS = ("steps", "buffer_size", "sharded", "worker_source", "sync_seed", "inexact_resume")


class StreamFeed(Feed):
    def __init__(
        self, source: Any, length: Any, keywords: Mapping[str, Any], collate: Collate, options: Mapping[str, Any]
    ) -> None:
        super().__init__(collate, options)
        # Only PyTorch's streams are wont to split themselves among workers, and the workers check this.
        default = {} if isinstance(source, IterableDataset) else {"worker_source": "whole"}
        self.sampler = _Stream(source, length, **{**default, **keywords})
        workers = options.get("num_workers", 0)
        #: The number of workers, if each has a stream of its own.
        self.parts = workers if workers > 1 and self.sampler._worker_source == "part" else 0

    def planned_lengths(self, batch: Batch[Any]) -> tuple[float, float]:
        offsets = batch._fact("offsets")
        return offsets[-1], max(end - start for start, end in pairwise(offsets))

    def move_to(self, place: Place) -> None:
        if self.sampler.saved_parts:
            self.sampler.saved_parts, self._loader = {}, None
        super().move_to(place)

    def _load(self, state: dict[str, Any]) -> None:
        self._loader = None  # Persistent workers would not see the state.
        if self.parts and len(state.get("workers", ())) == self.parts:
            self.sampler.saved_parts = state
        elif state["finished"] and (self.parts or "workers" in state) and "steps" not in self.sampler._settings:
            return  # The next epoch starts afresh, with any workers.
        elif self.parts and "workers" not in state:
            if state["step"] or state["finished"]:
                raise CheckpointError(
                    f"`state` is of one whole stream, but {self.parts} workers each read a part; resume with as many "
                    "workers as it was saved with"
                )
        else:
            super()._load(state)

    def read(self, place: Place) -> Reading:
        self.move_to(place)
        self._end = None
        if self._loader is None:
            collate = partial(_with_facts, self.collate)
            self._loader = DataLoader(self.sampler, batch_size=None, collate_fn=collate, **self._options)
        epoch, saved = place.next_epoch, self.sampler.saved_parts
        goes_on = saved and not saved["finished"]
        parts = list(saved["workers"]) if goes_on else [None] * self.parts
        for facts, collated in filter(None, self._loader):
            state = facts.state
            if self.parts:
                parts[facts.worker] = state
                place = _place_of_parts(epoch, parts, (facts.worker + 1) % self.parts)
            elif state is not None:
                write_out = state.as_dict if isinstance(state, LazyState) else partial(dict, state)
                place = Place(epoch, facts.finished, write_out)
            yield facts.batch, collated, place
        self._end = self._end_of(epoch, place, parts)
        return self._end

    def _end_of(self, epoch: int, last: Place, parts: list[Any]) -> Place:
        if self.parts:
            return Place.of({**_state_of_parts(epoch, parts, 0), "finished": True})
        if last.epoch != epoch or last.state is None:
            return Place(epoch + 1)
        # A rank that has no batch in the last step has not heard that the epoch is over.
        return last if last.finished else Place.of({**last.state(), "finished": True})


def _state_of_parts(epoch: int, parts: list[Any], next_worker: int) -> dict[str, Any]:
    steps, finished = sum(part["step"] for part in parts if part), all(part and part["finished"] for part in parts)
    return {"epoch": epoch, "step": steps, "finished": finished, "workers": list(parts), "next_worker": next_worker}


def _place_of_parts(epoch: int, parts: list[Any], next_worker: int) -> Place:
    state = _state_of_parts(epoch, parts, next_worker)
    return Place(epoch, state["finished"], partial(dict, state))


class ReadOnce:
    """An iterator that is asked to start again would go on in silence, in whichever feed."""

    def __init__(self, samples: Iterator[Any]) -> None:
        self._samples, self._was_read = samples, False

    def __iter__(self) -> Iterator[Any]:
        if self._was_read:
            raise ValueError(
                "the data is an iterator that has been read before, so it cannot start again; pass an iterable, or a "
                "function from the epoch to a fresh iterator"
            )
        self._was_read = True
        return self._samples

    def __next__(self) -> Any:
        return next(self._samples)


class _Facts:
    """All that is known of a batch but its samples. It is no container, so pinning leaves it alone."""

    def __init__(self, samples: Batch[Any]) -> None:
        facts, info = samples._facts(), get_worker_info()
        self.batch = batch_of(facts["indices"], {**facts, "state": None})
        self.state = facts["state"] if samples.ends_update else None
        self.finished: bool = samples._source.finished  # type: ignore[attr-defined]
        self.worker = info.id if info else 0


def _with_facts(collate: Collate, samples: Batch[Any] | None) -> tuple[_Facts, Collated] | None:
    return None if samples is None else (_Facts(samples), collate(samples))


class _Stream(StreamingDataset[Any]):
    #: The state from which new workers start, if each has a stream of its own.
    saved_parts: Mapping[str, Any] = {}

    def __iter__(self) -> Iterator[Any]:
        info, saved = get_worker_info(), self.saved_parts
        if not saved or self._has_served:
            return super().__iter__()
        if own := saved["workers"][info.id]:
            self.load_state_dict(own)
        # A DataLoader always asks worker 0 first, so those whose turn has not come sit one round out.
        return chain([None] * (info.id < saved["next_worker"] and not saved["finished"]), super().__iter__())
