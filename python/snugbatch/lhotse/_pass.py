"""One pass over the cuts, planned by a BatchSampler if they are in memory, else by a StreamingSampler."""

from __future__ import annotations

import pickle
import warnings
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments import settings as _settings
from snugbatch._arguments.lengths import as_table
from snugbatch._batches.batch import Batch
from snugbatch._batches.sampler import BatchSampler
from snugbatch._core import samplers as _samplers
from snugbatch._ranks.check import PLANS
from snugbatch._ranks.watch import DATA, PassCheck
from snugbatch._resuming.run import Run
from snugbatch._resuming.state import check_consumed
from snugbatch._streams.sampler import StreamingSampler
from snugbatch.lhotse._cut_order import check_order, contents_and_order, names_of, order_of
from snugbatch.lhotse._limits import Limits, name_of
from snugbatch.lhotse._randomness import shuffles_of
from snugbatch.lhotse._reading import Reader
from snugbatch.lhotse._state import Position

#: How many steps behind the latest a saved position may be.
_HISTORY = 1000
_NOT_KEYWORDS = ("rank", "world_size", "sharded", "sync_seed", "inexact_resume")


class _EagerPlanner(BatchSampler):
    """Also takes a stream's keywords: cuts in memory may be a shard too, whose lengths must match the other ranks'."""

    def __init__(
        self, lengths: Any, sharded: bool = False, sync_seed: int = 0, inexact_resume: bool = False, **settings: Any
    ) -> None:
        self._as_shard = {"sharded": sharded, "sync_seed": sync_seed}
        super().__init__(lengths, **settings)
        self._watch = None

    def _plan_for(self, world_size: int, table: Any, weights: Any) -> None:
        self._settings |= self._as_shard
        super()._plan_for(world_size, table, weights)


class _LazyPlanner(StreamingSampler[Any]):
    """Reports what it reads to the pass that it plans for."""

    _restarts = False  # Lhotse's epoch ends with the shard.
    ranks: Callable[[], PassCheck]

    def _check_of(self, run: Run[Any], step: int) -> PassCheck:
        return self.ranks()


class Pass:
    """Walks through the steps from ``origin``, and gives one rank's items of each."""

    def __init__(
        self,
        reader: Reader,
        limits: Limits,
        settings: dict[str, Any],
        origin: Position,
        *,
        rank: int,
        planner_epoch: int,
        buffer_size: int,
        num_buckets: int | None,
    ) -> None:
        self.reader = reader
        if not reader.in_memory:
            reader.shuffles = origin.shuffles or shuffles_of(reader.cut_sets)
        self.origin = origin
        self.yielded = origin.step
        self.ended = False
        self.ranks = PassCheck()
        #: For each recent step, the cuts given out up to its end: to all ranks, and to this one.
        #: A growing number of pairs would set off the garbage collector, which then goes through the whole buffer.
        self.dealt = deque([origin.dealt], maxlen=_HISTORY + 1)
        self.kept = deque([origin.kept], maxlen=_HISTORY + 1)
        #: For each recent step, the state of the transforms after it, pickled.
        self.transforms: deque[bytes] = deque(maxlen=_HISTORY + 1)
        self._limits = limits
        self._rank = rank
        self._world_size: int = settings["world_size"]
        self._settings = {**settings, **limits.settings, "rank": "all" if self._world_size > 1 else 0}
        if origin.planner is None and origin.planner_version is not None:
            self._settings["planner"] = origin.planner_version
        self._planner_epoch = planner_epoch
        self._buffer_size = buffer_size
        self._grown_buffer = origin.grown_buffer
        self._max_repeat = origin.max_repeat
        chooses_buckets = settings["max_repeat"] is None and "buckets" not in settings and not limits.bucket_of
        self._num_buckets = num_buckets if chooses_buckets else None
        self._planner: BatchSampler | StreamingSampler[Any] | None = None
        self._items = list(reader) if reader.in_memory else None
        try:
            self._batches = self._stream() if self._items is None else iter(self._plan(self._items))
        except ValueError as error:
            self._accept_empty_epoch(error)
            self._batches = iter(())
        self._order: dict[str, str] | None = None
        if self._items and origin.planner and origin.step and not origin.finished:
            check_order(origin.planner.get("samples", {}), self._cuts_in_memory())

    def _cuts_in_memory(self) -> list[Any]:
        return list(map(self.reader.first_of, self._items or ()))

    def _measure(self) -> Callable[[Any], Any]:
        measure = self._limits.measure
        return (lambda cuts: measure(cuts[0])) if self.reader.zipped else measure

    def _bucket_of(self) -> Callable[[Any], int] | None:
        bucket_of, first_of = self._limits.bucket_of, self.reader.first_of
        if (edges := self.origin.bins) is not None:
            length_of = self._limits.length_of
            return lambda item: bisect_left(edges, length_of(first_of(item)))
        return None if bucket_of is None else lambda item: bucket_of(first_of(item))

    def _start(self, planner: BatchSampler | StreamingSampler[Any]) -> None:
        if self.origin.planner is None:
            planner.set_epoch(self._planner_epoch)
        else:
            planner.load_state_dict(self.origin.planner)
        self._planner = planner

    def _lengths_of(self, items: Iterable[Any]) -> NDArray[np.float64]:
        return as_table(np.array(list(map(self._measure(), items))))

    def _for_extension(self) -> dict[str, Any]:
        keywords = {name: value for name, value in self._settings.items() if name not in _NOT_KEYWORDS}
        checked = _settings.checked("DynamicBucketingSampler", keywords)
        return {**checked, "world_size": self._world_size, "sharded": self._settings.get("sharded", False)}

    def _planner_settings(self) -> dict[str, Any]:
        return {**self._settings, "max_repeat": self._max_repeat} if self._num_buckets else self._settings

    def _plan(self, items: list[Any]) -> BatchSampler:
        lengths = self._lengths_of(items)
        if self.origin.planner is None and self._num_buckets:
            self._max_repeat = _samplers.repeat_rate_like(self._num_buckets, lengths, self._for_extension())
        # Without a cut there is no telling the axes that the limits refer to.
        settings = self._planner_settings() if items else {"max_count": 1, "rank": 0, "world_size": 1}
        bucket_of = self._bucket_of()
        planner = _EagerPlanner(lengths, partition=list(map(bucket_of, items)) if bucket_of else None, **settings)
        self._start(planner)
        return planner

    def _open_stream(self, measure: Callable[[Any], Any], buffer_size: int) -> Iterator[Batch[Any]]:
        settings = {**self._planner_settings(), "buffer_size": buffer_size, "partition": self._bucket_of()}
        planner = _LazyPlanner(self.reader, measure, **settings)
        planner.ranks = lambda: self.ranks
        self._start(planner)
        return iter(planner)

    def _stream(self) -> Iterator[Batch[Any]]:
        """Checks a restored state at once, but reads no cut until the first batch is asked for."""
        size = max(self._buffer_size, self._grown_buffer, self._world_size)
        if self.origin.finished:  # There is nothing to check, and the cuts may be the next epoch's by now.
            self.reader.count = self.origin.read or self.origin.dealt
            return iter(())
        if self.origin.planner is None:
            return self._until_end(self._from_start(size))
        return self._until_end(self._open_stream(self._measure(), size))

    def _from_start(self, size: int) -> Iterator[Batch[Any]]:
        items, measure = iter(self.reader), self._measure()
        head: deque[Any] = deque()
        lengths: deque[Any] = deque()

        def first(count: int) -> NDArray[np.float64]:
            for item in islice(items, count - len(head)):
                head.append(item)
                lengths.append(measure(item))
            return as_table(np.array(lengths))

        settings = {**self._for_extension(), "buffer_size": size}
        size, max_repeat = _samplers.start_like_lhotse(settings, self._num_buckets, first)
        self._max_repeat = max_repeat if self._num_buckets else None
        if size > self._buffer_size:
            self._grown_buffer = size
            warnings.warn(
                f"`buffer_size` {self._buffer_size} is too small to fill a batch on every rank, so {size} is used; "
                "a much larger one would pad less",
                stacklevel=2,
            )
        # A constraint's measure is slow, so the first cuts are not measured again.
        self.reader.put_back(head, items)
        yield from self._open_stream(lambda item: lengths.popleft() if lengths else measure(item), size)

    def _until_end(self, batches: Iterator[Batch[Any]]) -> Iterator[Batch[Any]]:
        try:
            yield from batches
        except ValueError as error:
            self._accept_empty_epoch(error)

    def _accept_empty_epoch(self, error: ValueError) -> None:
        reason = getattr(error, "_reason", None)
        if reason == _samplers.Reason.NO_FULL_STEP:
            warnings.warn(
                f"`drop_last` leaves no batch: {self.reader.count - self.reader.filtered} cuts do not fill one on each "
                f"of {self._world_size} ranks; pass `drop_last=False` to get them",
                stacklevel=2,
            )
        elif reason != _samplers.Reason.EMPTY_SHARD:
            raise error

    def steps(self) -> int:
        """Of the whole epoch, for cuts that are in memory."""
        return len(self._planner) // self._world_size if isinstance(self._planner, BatchSampler) else 0

    def __iter__(self) -> Iterator[tuple[list[Any], Batch[Any]]]:
        """Yields this rank's items, and the batch that they are."""
        warned = False
        if self.ranks and isinstance(self._planner, BatchSampler):
            self.ranks.saw(self._planner._identity().shared[PLANS], PLANS)
            for names in names_of(self._cuts_in_memory()).values():
                contents, order = contents_and_order(names)
                self.ranks.saw(order, DATA, given=contents)
        while step := list(islice(self._batches, self._world_size)):
            batch = step[self._rank]
            items = batch if self._items is None else list(map(self._items.__getitem__, batch))
            if not warned and len(batch) == 1 and batch.alone:
                warned = True
                warnings.warn(
                    f"{name_of(self.reader.first_of(items[0]))} exceeds `max_duration` (or the constraint) by itself, "
                    "so it gets a batch of its own, as will any others like it; filter() can leave them out",
                    stacklevel=3,
                )
            if self._limits.judge is not None:
                for each in step:  # Every rank must fail at the same step, or the others would wait for ever.
                    members = each if self._items is None else map(self._items.__getitem__, each)
                    self._limits.check(list(map(self.reader.first_of, members)))
            self.dealt.append(self.dealt[-1] + sum(len(each) for each in step if len(each) > 1 or not each.filler))
            self.kept.append(self.kept[-1] + len(batch))
            self.yielded += 1
            yield items, batch
        self.ended = True

    def position(self, step: int) -> Position:
        earliest = self.yielded + 1 - len(self.dealt)
        check_consumed(step, earliest, self.yielded)
        ended = self.ended and step == self.yielded
        if self._planner is None or step == self.origin.step:
            planner = self.origin.planner
        else:
            planner = self._planner.state_dict(consumed=step * self._world_size)
        finished = ended or bool(planner and planner["finished"])
        step = planner["step"] if planner else step  # Inside an update, that update's start.
        behind = self.yielded - step
        transforms = pickle.loads(self.transforms[-1 - behind]) if behind < len(self.transforms) else None
        ends_lazy_cuts = finished and not self.reader.in_memory and not self.origin.finished
        dealt, kept = (totals[max(step - earliest, 0)] for totals in (self.dealt, self.kept))
        if self._items and planner:
            self._order = self._order or order_of(self._cuts_in_memory())
            planner = {**planner, "samples": dict(self._order)}
        return replace(
            self.origin,
            step=step,
            finished=finished,
            planner=planner,
            grown_buffer=self._grown_buffer,
            dealt=dealt,
            kept=kept,
            max_repeat=self._max_repeat,
            shuffles=shuffles_of(self.reader.cut_sets) if ends_lazy_cuts else self.reader.shuffles,
            transforms=transforms,
            read=self.reader.count if ends_lazy_cuts else self.origin.read,
        )
