"""A sampler and its DataLoader under one set of settings, which can be read from any place."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from torch.utils.data import DataLoader

from snugbatch._batches.batch import Batch, LazyState, batch_of
from snugbatch._batches.dataset import BatchDataset
from snugbatch._batches.dataset_order import check_size
from snugbatch._batches.epoch_pass import EpochPass
from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import CheckpointError
from snugbatch._loader.collating import Collate, Collated
from snugbatch._loader.position import Place

#: Yields each batch's place in the plan, its data and the position after it. It returns the position at the end.
Reading = Generator[tuple[Batch[Any], Collated, Place], None, Place]


class Feed:
    """What data sets and streams have in common."""

    sampler: Any

    def __init__(self, collate: Collate, options: Mapping[str, Any]) -> None:
        self.collate = collate
        self._options = options
        self._loader: Any = None
        #: Where the last pass ended, if the sampler has not been moved since.
        self._end: Place | None = None

    def read(self, place: Place) -> Reading:
        """The batches from there to the end of an epoch."""
        raise NotImplementedError

    def planned_lengths(self, batch: Batch[Any]) -> tuple[float, float]:
        """The sum and the longest of a batch's lengths, on the first axis."""
        raise NotImplementedError

    def total_updates(self, epochs: int) -> int:
        return int(self.sampler.total_updates(epochs))

    def indices_of(self, planned: list[int]) -> list[int]:
        """The data set's indices for those of the plan."""
        return planned

    def move_to(self, place: Place) -> None:
        """Raises CheckpointError if the place is seen not to be of this data."""
        state = None if place.state is None or place is self._end else place.state()
        self._end = place if place is self._end else None
        self.sampler._cursor.move_to(place.next_epoch)
        self.sampler.set_epoch(place.next_epoch)
        if state is not None:
            self._load(state)

    def _load(self, state: dict[str, Any]) -> None:
        if "workers" in state:
            raise CheckpointError(
                f"`state` is of a stream whose {len(state['workers'])} workers each read a part; resume on that "
                "stream, with as many workers"
            )
        self.sampler.load_state_dict(state)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loader": None, "_end": None}


class DatasetFeed(Feed):
    def __init__(
        self, dataset: Any, lengths: Any, keywords: Mapping[str, Any], collate: Collate, options: Mapping[str, Any]
    ) -> None:
        super().__init__(collate, options)
        self.dataset = dataset
        self.sampler = BatchSampler(lengths, **keywords)
        self.lengths = lengths
        check_size(dataset, len(lengths))

    def planned_lengths(self, batch: Batch[Any]) -> tuple[float, float]:
        lengths = list(map(memoryview(self.lengths[:, 0]).__getitem__, batch))  # Faster than NumPy for so few.
        return sum(lengths), max(lengths)

    def read(self, place: Place) -> Reading:
        self.move_to(place)
        if self._loader is None:
            source = {
                "dataset": _Samples(self.dataset),
                "batch_sampler": _Noted(self.sampler, bool(self._options.get("num_workers"))),
            }
            self._loader = DataLoader(**source, collate_fn=self.collate, **self._options)
        noted, epoch, walk = self._loader.batch_sampler, place.next_epoch, None
        for collated in self._loader:
            batch = noted.waiting.popleft()
            if walk is None:
                walk = batch._source
                world_size, end = walk.plan.world_size, walk.plan.end_position
            steps = batch._position // world_size + 1
            finished = steps * world_size >= end
            place = Place(epoch, finished, partial(_state_after, walk, None if finished else steps))
            self._end = place if finished else None
            yield batch, collated, place
        self._end = Place(epoch, True, partial(_state_after, self.sampler._cursor.running.walk, None))
        return self._end


def _state_after(walk: EpochPass, steps: int | None) -> dict[str, Any]:
    """None stands for them all. Between epochs the samples' order does not matter, so none is read."""
    return (walk._state_after(walk.plan.end_position) if steps is None else walk.state(steps)).as_dict()


class _Noted:
    """A batch sampler that keeps its batches until their data has come."""

    def __init__(self, sampler: BatchSampler, has_workers: bool) -> None:
        self._sampler, self._has_workers = sampler, has_workers
        self.waiting: deque[Batch[int]] = deque()

    def __iter__(self) -> Iterator[Batch[int]]:
        waiting: deque[Batch[int]] = deque()
        self.waiting = waiting
        for batch in self._sampler:
            waiting.append(batch)
            yield batch_of(batch, {**batch._facts(), "state": _NO_STATE}) if self._has_workers else batch


class _NoState(LazyState):
    """Writing a state out for each batch would slow the loop."""

    def __init__(self) -> None:
        self.as_dict = self._refuse

    def _refuse(self) -> dict[str, Any]:
        raise ValueError("in a Loader's worker, a batch has no state; save that of the Loader, or of the loop's batch")

    def __reduce__(self) -> tuple[Any, ...]:
        return _NoState, ()


_NO_STATE = _NoState()


class _Samples(BatchDataset):
    """Once a pass has been checked, a batch's facts are worked out only if they are asked for."""

    _checked: Any = None

    def __getitems__(self, batch: Sequence[int]) -> Batch[Any]:
        source: Any = getattr(batch, "_source", None)
        if source is None or source is not self._checked:
            self._checked = source
            return super().__getitems__(batch)
        samples = Batch(self._fetch(batch))
        samples._source, samples._position = source, batch._position  # type: ignore[attr-defined]
        return samples
