"""The front door."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from time import perf_counter
from typing import Any

from snugbatch import _arguments
from snugbatch._batches.batch import Batch, LazyState
from snugbatch._loader import saving
from snugbatch._loader.batch import LoadedBatch, Origin
from snugbatch._loader.collating import Collated, room_taken
from snugbatch._loader.feeds import DatasetFeed, Feed, Reading
from snugbatch._loader.length_check import LengthCheck
from snugbatch._loader.meter import Meter
from snugbatch._loader.position import Place, Trail
from snugbatch._loader.setup import Setup


class Loader:
    """Loads a data set or a stream in batches that fit a budget."""

    def __init__(
        self,
        data: Any,
        lengths: Any = None,
        *,
        collate_fn: Callable[[Any], Any] | None = None,
        model: Any = None,
        check: bool = True,
        device: Any = None,
        pad_token_id: int | None = None,
        **keywords: Any,
    ) -> None:
        check = _arguments.flag("check", check)
        self._setup = Setup(data, lengths, collate_fn, pad_token_id or 0, check, keywords)
        self._device = device
        #: What ``tune`` and ``rewind`` have made of the keywords. None removes one.
        self._changes: dict[str, Any] = {}
        #: What ``tune`` has found, as JSON data. It is saved with the state.
        self._tuned: dict[str, Any] | None = None
        self._feed: Feed | None = self._setup.feed(self._setup.keywords)
        self._trail = Trail(Place(0))
        self._reading: Reading | None = None
        self._length_check = LengthCheck()
        self._meter, self._metered_epoch = Meter(), 0
        self._thread = threading.get_ident()

    def _keywords(self, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The sampler's, as they stand or under other changes."""
        merged = {**self._setup.keywords, **(self._changes if changes is None else changes)}
        return {name: value for name, value in merged.items() if value is not None}

    def _planned(self) -> Feed:
        if self._feed is None:
            raise ValueError("this Loader has no budget; give it one, such as `max_padded`, or call its `tune` first")
        return self._feed

    def _replan(self, changes: Mapping[str, Any], place: Place | None = None) -> None:
        """Goes on from ``place``, or from here, with these keywords changed. After an error nothing has changed."""
        self._adopt({**self._changes, **changes}, place or self._trail.back())

    def _adopt(self, changes: dict[str, Any], place: Place) -> None:
        feed = self._feed if changes == self._changes else self._setup.feed(self._keywords(changes))
        if feed is not None:
            feed.move_to(place)
        self._feed, self._changes = feed, changes
        self._go_to(place)

    def _go_to(self, place: Place) -> None:
        self._trail, self._reading = Trail(place), None

    def _as_loaded(self, samples: Batch[Any]) -> LoadedBatch:
        """Collates a batch of samples in this process, as the loop would get it."""
        return self._finish(samples, self._setup.collate(self._keywords())(samples), self.epoch)

    def _finish(self, planned: Batch[Any], collated: Collated, epoch: int, state: Any = None) -> LoadedBatch:
        batch = LoadedBatch(collated.data, Origin(planned, epoch, collated.findings.fault, 1, state))
        return batch if self._device is None else batch.to(self._device)

    def _predicted_seconds(self, samples: int, total: float, longest: float, planned: Batch[Any]) -> float | None:
        """What the tuned time model says of a batch."""
        return None

    @property
    def epoch(self) -> int:
        """The epoch of the batch to come."""
        return self._trail.back().next_epoch

    def __len__(self) -> int:
        feed = self._planned()
        if self._setup.is_stream:
            raise TypeError("a Loader of a stream has no length")
        if self._reading is None:
            feed.move_to(self._trail.back())
        return len(feed.sampler)

    def __iter__(self) -> Iterator[LoadedBatch]:
        return self._batches(None)

    def epochs(self, count: int) -> Iterator[LoadedBatch]:
        return self._batches(_arguments.integer("count", count, 0))

    def _batches(self, end: int | None) -> Iterator[LoadedBatch]:
        self._planned()
        end = self.epoch + 1 if end is None else end
        while True:
            asked_at, trail, feed = perf_counter(), self._trail, self._planned()
            trail.has_batch_in_hand = False
            if self._reading is None and self.epoch < end:
                self._reading = feed.read(trail.back())
            if self._reading is None or (self.epoch >= end and not trail.back().finished):
                return
            reading, self._reading = self._reading, None  # After an error, it starts again from the trail.
            try:
                planned, collated, place = next(reading)
            except StopIteration as stop:
                trail.end_epoch(stop.value)
                continue
            if collated.findings.readings and isinstance(feed, DatasetFeed):
                self._length_check.add(planned, collated.findings.readings, feed.lengths)
            epoch = self.epoch
            batch = self._finish(planned, collated, epoch, LazyState(partial(self._state_at, place)))
            trail.add(place)
            self._reading = reading
            if epoch != self._metered_epoch:
                self._meter, self._metered_epoch = Meter(), epoch
            meter, (total, longest) = self._meter, feed.planned_lengths(planned)
            room = room_taken(collated.data, planned, total, longest, self._setup.packs)
            predicted = self._predicted_seconds(len(planned), total, longest, planned)
            given_at = perf_counter()
            meter.add_batch(len(planned), total, room, given_at - asked_at)
            yield batch
            meter.add_step(perf_counter() - given_at, predicted)

    def stats(self) -> dict[str, float]:
        return self._meter.figures()

    def rewind(self, **settings: Any) -> None:
        self._replan(settings, self._trail.back(self._trail.has_batch_in_hand))

    def state_dict(self) -> dict[str, Any]:
        return self._state_at(self._trail.back())

    def _state_at(self, place: Place) -> dict[str, Any]:
        return saving.written(place, self._setup.keywords, self._changes, self._tuned)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        place, changes, tuned = saving.read(state, self._setup.keywords)
        self._adopt({**changes, **self._changes}, place)
        self._tuned = self._tuned or deepcopy(tuned)
