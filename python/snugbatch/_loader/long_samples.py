"""Feeds whose long samples are truncated or split.

A position is one among pieces, so it says how they were cut. That cut lasts to the end of its epoch, under any limits.
"""

from __future__ import annotations

import base64
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snugbatch._batches.batch import Batch
from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import CheckpointError
from snugbatch._cutting.pieces import Pieces, piece_length, rows_of, token_counts
from snugbatch._loader.collating import Collate
from snugbatch._loader.feeds import DatasetFeed, Feed, Reading
from snugbatch._loader.position import Place
from snugbatch._loader.stream_feed import StreamFeed
from snugbatch._resuming.state import State

Rows = NDArray[np.int64]

#: These decide only which rank takes a piece, or leave some out.
_NOT_FOR_LISTING = ("rank_memory", "rank_speed", "min_count", "tail", "size_multiple", "max_shapes", "ramp")


class Cut(NamedTuple):
    max_length: int
    #: For each time that the limits fell in mid-epoch: the new length, and which longer pieces were still to come.
    again: tuple[tuple[int, str], ...] = ()

    @property
    def longest(self) -> int:
        """Of the pieces that are to come."""
        return self.again[-1][0] if self.again else self.max_length

    @classmethod
    def saved_in(cls, state: Mapping[str, Any]) -> Cut | None:
        if "cut" not in state:
            return None
        try:
            first, *again = state["cut"]
            cut = cls(first, tuple((length, str(waiting)) for length, waiting in again))
            if all(type(length) is int and length > 0 for length in (first, *(length for length, _ in again))):
                return cut
        except (TypeError, ValueError):
            pass
        raise CheckpointError(f"`state` was altered: its 'cut' is {state['cut']!r}")

    def written_in(self, state: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return {**state(), "cut": [self.max_length, *map(list, self.again)]}


class _CutFeed(Feed):
    _cut: Cut

    def _prepare(self, keywords: Mapping[str, Any]) -> None:
        self._policy: str = keywords["oversize"]
        self._keywords = {name: value for name, value in keywords.items() if name != "max_length"}
        #: The longest piece that the limits hold, and the cut with which an epoch starts.
        self._fitting, self._usual = piece_length(keywords), Cut(piece_length(keywords, keywords.get("max_length")))
        self._use(self._usual)

    def _use(self, cut: Cut) -> None:
        """Plans the pieces of this cut."""
        raise NotImplementedError

    def _shortened(self, cut: Cut, state: dict[str, Any]) -> Cut:
        """The cut to go on with, where the pieces of a saved one no longer fit."""
        raise NotImplementedError

    def _starts_afresh(self, place: Place) -> bool:
        return place.finished

    def _cut_at(self, place: Place) -> Cut:
        if place.state is None or self._starts_afresh(place):
            return self._usual
        state = place.state()
        saved = Cut.saved_in(state) or self._usual
        return self._shortened(saved, state) if saved.longest > self._fitting else saved

    def move_to(self, place: Place) -> None:
        before, cut = self._cut, self._cut_at(place)
        if cut == before:
            return super().move_to(place)
        kept = dict(vars(self))
        try:
            self._use(cut)
            super().move_to(place)
        except BaseException:
            vars(self).update(kept)
            raise

    def read(self, place: Place) -> Reading:
        reading = super().read(place)
        while True:
            try:
                batch, collated, after = next(reading)
            except StopIteration as stop:
                return self._with_cut(stop.value)
            yield batch, collated, self._with_cut(after)

    def _with_cut(self, place: Place) -> Place:
        marked = place if place.state is None else place._replace(state=partial(self._cut.written_in, place.state))
        if place is self._end:
            self._end = marked
        return marked


class CutDatasetFeed(_CutFeed, DatasetFeed):
    """``read(function)`` gives ``function(dataset)``, from a process in which the data set may be read."""

    def __init__(
        self,
        dataset: Any,
        lengths: Any,
        keywords: Mapping[str, Any],
        collate: Collate,
        options: Mapping[str, Any],
        read: Callable[[Callable[[Any], Any]], Any],
    ) -> None:
        Feed.__init__(self, collate, options)
        self._samples, self._read = dataset, read
        self._counts = token_counts(lengths, keywords["oversize"])
        self._prepare(keywords)

    def _rows(self, cut: Cut) -> Rows:
        """Pieces that are cut again keep their places, and theirs come at the end, as data that has grown."""
        rows, longest = rows_of(self._counts, cut.max_length, self._policy), cut.max_length
        for length, waiting in cut.again:
            replaced = _between(rows, length, longest)
            replaced = rows[replaced[_unpacked(waiting, len(replaced))]]
            parts = rows_of(replaced[:, 2] - replaced[:, 1], length, self._policy)
            origins, starts = replaced[parts[:, 0], 0], replaced[parts[:, 0], 1]
            rows = np.concatenate([rows, np.column_stack([origins, starts + parts[:, 1], starts + parts[:, 2]])])
            longest = length
        return rows

    def _planned(self, cut: Cut) -> tuple[Pieces, dict[str, Any]]:
        pieces = Pieces(self._samples, self._counts, self._rows(cut), self._policy)
        return pieces, pieces.keywords_for(self._keywords, self._read)

    def _use(self, cut: Cut) -> None:
        pieces, keywords = self._planned(cut)
        if cut.again:
            self._refuse_longer_limit(cut, pieces)
            keywords["oversize"] = "skip"
        lengths = pieces.lengths.astype(np.float64)[:, np.newaxis]
        DatasetFeed.__init__(self, pieces, lengths, keywords, self.collate, self._options)
        if cut.again:  # What it skips has come already, or comes in shorter pieces.
            self.sampler._cursor._warned.update(each for each in self.sampler._planned.warnings() if "skip" in each)
        # Batches keep this, so it must not follow a later cut.
        self.indices_of = partial(_taken, pieces.origins)  # type: ignore[method-assign]
        self._cut = cut

    def total_updates(self, epochs: int) -> int:
        """The epochs after one that keeps an earlier cut have other pieces."""
        own, loaded = super().total_updates(epochs), self.sampler._loaded
        if self._cut == self._usual or epochs <= loaded.epoch + 1:
            return own
        pieces, keywords = self._planned(self._usual)
        later, rest = BatchSampler(pieces.lengths, **keywords), self.sampler._open(loaded.epoch, loaded)
        later.load_state_dict(rest._state_after(rest.plan.end_position).as_dict())
        return later.total_updates(epochs)

    def _refuse_longer_limit(self, cut: Cut, pieces: Pieces) -> None:
        """Only the limits keep the planner from the pieces that have been replaced."""
        if len(_between(pieces.rows, cut.longest, self._fitting)):
            raise CheckpointError(
                f'`oversize` "{self._policy}" has cut pieces to {cut.longest} in the middle of this epoch, and goes on '
                "only under limits that hold no longer sample; set them so until the epoch ends"
            )

    def _shortened(self, cut: Cut, state: dict[str, Any]) -> Cut:
        too_long = _between(self._rows(cut), self._fitting, cut.longest)
        if not len(too_long):
            return cut if cut.again else Cut(self._fitting)
        if {"source_labels", "epoch_samples"} & self._keywords.keys():
            raise _too_long(self._policy, cut, self._fitting, "a drawn epoch")
        pieces, keywords = self._planned(cut)
        keywords = {name: value for name, value in keywords.items() if name not in _NOT_FOR_LISTING}
        sampler = BatchSampler(pieces.lengths, **{**keywords, "rank": 0, "world_size": 1, "oversize": "alone"})
        rest, waiting = sampler._open(state["epoch"], State.read(state)), np.zeros(len(pieces), bool)
        for position in rest.positions(0):
            batch = rest.plan.batch(position, Batch, True)
            batch._source, batch._position = rest, position
            waiting[batch] |= not batch.filler
        return cut._replace(again=(*cut.again, (self._fitting, _packed(waiting[too_long]))))


class CutStreamFeed(_CutFeed, StreamFeed):
    """The stream's sampler does the cutting."""

    def __init__(
        self, source: Any, length: Any, keywords: Mapping[str, Any], collate: Collate, options: Mapping[str, Any]
    ) -> None:
        self._make = partial(StreamFeed.__init__, source=source, length=length, collate=collate, options=options)
        self._prepare(keywords)

    def _use(self, cut: Cut) -> None:
        self._make(self, keywords={**self._keywords, "max_length": cut.max_length})
        self._cut = cut

    def _starts_afresh(self, place: Place) -> bool:
        return place.finished and "steps" not in self._keywords

    def _shortened(self, cut: Cut, state: dict[str, Any]) -> Cut:
        raise _too_long(self._policy, cut, self._fitting, "a stream")


def _too_long(policy: str, cut: Cut, fitting: int, kind: str) -> CheckpointError:
    return CheckpointError(
        f'`oversize` "{policy}" has cut pieces of up to {cut.longest}, but now only {fitting} fit, and those of {kind} '
        "cannot be cut again on the way; keep limits that hold such a piece, or start with a lower `max_length`"
    )


def _between(rows: Rows, above: int, at_most: int) -> NDArray[np.intp]:
    lengths = rows[:, 2] - rows[:, 1]
    return np.flatnonzero((lengths > above) & (lengths <= at_most))


def _taken(origins: Rows, planned: list[int]) -> list[int]:
    return list(origins[planned].tolist())


def _packed(flags: NDArray[np.bool_]) -> str:
    return base64.b64encode(zlib.compress(np.packbits(flags).tobytes())).decode()


def _unpacked(text: str, count: int) -> NDArray[np.bool_]:
    try:
        data = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    except (ValueError, zlib.error):
        raise CheckpointError("`state` was altered: its 'cut' cannot be read") from None
    if len(data) != -(-count // 8):
        raise CheckpointError("`state` is of other samples, whose pieces were cut again in the middle of its epoch")
    return np.unpackbits(data, count=count).astype(bool)
