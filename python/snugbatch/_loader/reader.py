"""The working part of a `Loader`: its plan, its position, and the loop that moves through them."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from copy import copy
from functools import partial
from time import perf_counter
from typing import Any

from snugbatch._batches.batch import Batch, LazyState
from snugbatch._loader import saving, tuning
from snugbatch._loader.batch import LoadedBatch, Origin
from snugbatch._loader.collating import Collated, room_taken
from snugbatch._loader.feeds import DatasetFeed, Feed, Reading
from snugbatch._loader.hosts import Host
from snugbatch._loader.length_check import LengthCheck
from snugbatch._loader.meter import Meter
from snugbatch._loader.packing import LeakCheck
from snugbatch._loader.pad_token import watch_classifiers
from snugbatch._loader.position import Place, Trail
from snugbatch._loader.setup import Setup
from snugbatch._private.callers import call_site, calling_expression
from snugbatch._ranks.watch import PassCheck, RankWatch, Start
from snugbatch._resuming.run import memory_errors_in_hand

#: An error's attribute for the readers that have given a batch since it was raised.
_OUTLIVED_BY = "snugbatch_outlived_by"


class Reader:
    """The reading belongs to it and not to an iterator. So a loop may end anywhere, and the next goes on from there."""

    def __init__(self, setup: Setup, leak_check: LeakCheck | None, device: Any, pads_blindly: bool) -> None:
        self._setup, self._leak_check, self._device = setup, leak_check, device
        #: Nobody has said which id is padding, and no batch has been given yet.
        self._pads_blindly = pads_blindly
        self._host = Host()
        #: Keywords that follow from the framework, where the user has given none.
        self._defaults: dict[str, Any] = {}
        #: What ``tune`` and ``rewind`` have made of the keywords. None removes one.
        self._changes: dict[str, Any] = {}
        #: What ``tune`` has found, as JSON data. It is saved with the state.
        self._tuned: dict[str, Any] | None = None
        self._tuning_is_loaded = False
        self._feed: Feed | None = setup.feed(setup.keywords)
        self._length_check, self._watch = LengthCheck(), RankWatch(setup.keywords.get("world_size") == 1)
        self._meter, self._metered_epoch = Meter(), 0
        self._go_to(Place(0))

    def _go_to(self, place: Place, was_chosen: bool = False) -> None:
        self._trail = Trail(place, was_chosen)
        self._reading: Reading | None = None
        #: That of the reading, which a look at an epoch's end has moved on to the next.
        self._epoch_read = place.next_epoch
        self._thread = threading.get_ident()
        #: The last batch, in case it has to be given again.
        self._last: tuple[Batch[Any], Collated, Place] | None = None
        #: The place in the program that has taken just one batch, and so may only have wanted a look at it.
        self._looker: object = None

    def _keywords(self, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The sampler's, as they stand or under other changes."""
        merged = {**self._defaults, **self._setup.keywords, **(self._changes if changes is None else changes)}
        return {name: value for name, value in merged.items() if value is not None}

    def _planned(self) -> Feed:
        if self._feed is None:
            raise ValueError("this Loader has no budget; give it one, such as `max_padded`, or call its `tune` first")
        return self._feed

    def _adopt(self, changes: dict[str, Any], place: Place, was_chosen: bool) -> None:
        """Goes on from ``place`` with the keywords so changed. After an error, nothing has changed."""
        is_same = saving.as_json(changes) == saving.as_json(self._changes) and not any(map(callable, changes.values()))
        feed = self._feed if is_same else self._setup.feed(self._keywords(changes))
        if self._reading is not None and feed is self._feed:  # A refusal must not disturb the pass under way.
            feed = self._setup.feed(self._keywords(changes))
        if feed is not None:
            feed.move_to(place)
        self._feed, self._changes = feed, changes
        self._go_to(place, was_chosen)

    def _suit(self, **defaults: Any) -> None:
        """Follows the framework in what the user has left open."""
        if defaults.keys() & self._setup.keywords.keys() or all(
            self._defaults.get(k) == v for k, v in defaults.items()
        ):
            return
        self._defaults = {**self._defaults, **defaults}
        self._feed = self._setup.feed(self._keywords())
        self._go_to(self._trail.back(self._looker is not None), self._trail.was_chosen)

    def _leave_host(self) -> None:
        if untrained := self._host.untrained():
            self._go_to(self._trail.back(untrained))
        self._host = Host()

    def _sampler_here(self) -> Any:
        """The sampler, in the epoch of the batch to come."""
        feed = self._planned()
        if self._reading is not None and self._trail.back().finished:
            self._reading = None
        if self._reading is None:
            feed.move_to(self._trail.back())
        return feed.sampler

    def _length(self) -> int:
        return max(len(self._sampler_here()) + self._host.extra_steps, 0)

    def _take_back(self) -> None:
        """The last batch comes again."""
        if self._last is not None:
            self._trail.take_back()
            self._reading = self._reading and _after(self._last, self._reading)
        self._last = self._looker = None

    def _batches(self, end: int | None, before_each: Any = None) -> Iterator[LoadedBatch]:
        """Up to the start of the epoch ``end``, or of the next."""
        calls, ranks = call_site(), None
        site: object = (calls, calling_expression())
        if self._looker not in (None, site):
            self._take_back()
        end = self._trail.back().next_epoch + 1 if end is None else end
        while True:
            asked_at = perf_counter()
            if before_each is not None:
                before_each()
            batch = self._next(end, site if before_each is None else None)
            if batch is None:
                return
            site, feed, origin = None, self._planned(), batch._from
            ranks = self._check_of_loop(calls, origin) if ranks is None else ranks
            if ranks:
                ranks.count_batch()
            if origin.epoch != self._metered_epoch:
                self._meter, self._metered_epoch = Meter(), origin.epoch
            meter, planned = self._meter, origin.planned
            total, longest = feed.planned_lengths(planned)
            room = room_taken(self._last[1].data, planned, total, longest, self._setup.packs)  # type: ignore[index]
            predicted = tuning.predicted_seconds(self._tuned, feed, planned, longest)
            given_at = perf_counter()
            meter.add_batch(len(planned), total, room, given_at - asked_at)
            trail, count = self._trail, self._trail.count
            yield batch
            del batch
            meter.add_step(perf_counter() - given_at, predicted)
            self._check_none_taken(trail, count)

    def _check_none_taken(self, trail: Trail, count: int) -> None:
        """A loop inside another shares its position, so the outer one would miss batches. A look is given back."""
        taken = self._trail.count - (count if self._trail is trail else 0)
        if taken == 1 and self._trail is trail and self._looker is not None:
            self._take_back()
        elif taken > 0:
            raise RuntimeError(
                "another loop has read this Loader while this one was under way, and a Loader has one position, so "
                "samples would be lost or repeated; make a second Loader for the inner loop, or use `map`"
            )

    def _check_of_loop(self, calls: str, first: Origin) -> PassCheck:
        """A sampler compares the ranks where its pass starts, but a loop may join that pass anywhere."""
        sampler, start = self._planned().sampler, Start(f"loop {calls}", first.epoch, first.planned.step, True)
        return self._watch.begin(sampler.rank, sampler.world_size, dict, start)

    def _next(self, end: int, looker: object) -> LoadedBatch | None:
        trail, feed = self._trail, self._planned()
        trail.has_batch_in_hand, self._last, self._looker = False, None, None
        while True:
            before, is_first = trail.back(), self._reading is None
            if is_first:
                self._epoch_read = before.next_epoch
            if before.next_epoch >= end and (self._epoch_read >= end or not before.finished):
                return None
            # After an error, the reading starts again from the trail.
            reading, self._reading = self._reading or feed.read(before), None
            try:
                planned, collated, place = next(reading)
                break
            except StopIteration as stop:
                trail.end_epoch(stop.value)
                self._check_last_lengths(feed)
        batch = self._checked(feed, planned, collated, before.next_epoch, is_first)
        batch._from.state = LazyState(partial(self._state_at, place))
        if (steps := self._host.steps_accumulated()) is not None:
            self._allow_for_host(batch._from, steps, is_first)
        if looker is not None and isinstance(collated.data, MutableMapping | list):
            collated = collated._replace(data=copy(collated.data))  # The look may take parts out of it.
        trail.add(place)
        self._reading, self._last, self._looker = reading, (planned, collated, place), looker
        self._thread = threading.get_ident()
        if sys.exc_info()[1] is not None:
            for error in memory_errors_in_hand():
                setattr(error, _OUTLIVED_BY, {*getattr(error, _OUTLIVED_BY, ()), id(self)})
        return batch

    def _allow_for_host(self, origin: Origin, steps: int, is_first: bool) -> None:
        origin.divisor, settings = self._host.divisor(), self._planned().sampler._settings
        if is_first and settings.get("shuffle", True):
            self._host.start_update()
        if (planned := settings.get("accumulate", 1)) != steps and "update_samples" not in settings:
            origin.fault = (
                f"`loss_scale` would be wrong: the Loader plans updates with `accumulate`={planned}, but the framework "
                f"accumulates {steps} steps; give both the same number"
            )

    def _checked(self, feed: Feed, planned: Batch[Any], collated: Collated, epoch: int, is_first: bool) -> LoadedBatch:
        if is_first and self._leak_check is not None:
            self._leak_check.before(collated.data, feed.sampler, self._host)
        if self._pads_blindly:
            self._pads_blindly = False
            watch_classifiers()
        readings = collated.findings.readings
        if readings is not None and isinstance(feed, DatasetFeed):
            wants_more = self._length_check.add(planned, readings, feed.lengths)
            if not wants_more:
                feed.collate.stop_measuring()
        return self._on_device(
            collated.data, Origin(planned, epoch, collated.findings.fault, indices_of=feed.indices_of)
        )

    def _check_last_lengths(self, feed: Feed) -> None:
        if isinstance(feed, DatasetFeed):
            self._length_check.look()

    def _on_device(self, data: Any, origin: Origin) -> LoadedBatch:
        batch, device = LoadedBatch(data, origin), self._host.device if self._device is None else self._device
        return batch if device is None else batch.to(device)

    def _place_to_save(self) -> Place:
        if self._reading is not None and self._thread != threading.get_ident():
            raise RuntimeError(
                "another thread reads this Loader, perhaps ahead of training, so a resume could lose batches; save the "
                "state_dict() of the last batch trained on"
            )
        if self._looker is not None and self._planned().sampler.world_size == 1:  # Other ranks would not know.
            self._looker = None
        has_failed = self._trail.has_batch_in_hand and any(
            id(self) not in getattr(error, _OUTLIVED_BY, ()) for error in memory_errors_in_hand()
        )
        return self._trail.back(max(self._host.untrained(), has_failed))

    def _state_at(self, place: Place) -> dict[str, Any]:
        return saving.written(place, self._setup.keywords, self._changes, self._tuned)

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts at the update under way, with workers of its own."""
        place = self._trail.back(max(self._host.untrained(), self._looker is not None)).written_out()
        idle = dict.fromkeys(("_reading", "_last", "_looker"))
        return {**vars(self), **idle, "_trail": Trail(place, self._trail.was_chosen), "_host": Host()}


def _after(first: tuple[Batch[Any], Collated, Place], reading: Reading) -> Reading:
    yield first
    return (yield from reading)
