"""The cuts of one pass: zipped, filtered and counted."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

from lhotse import CutSet

from snugbatch._private.lhotse import origin_of
from snugbatch._streams.source import drain
from snugbatch.lhotse._randomness import is_endless, restore_shuffles

_ENDED = object()


def in_memory(cuts: Iterable[Any]) -> bool:
    return not cuts.is_lazy if isinstance(cuts, CutSet) else isinstance(cuts, list | tuple)


def _zipped(cut_sets: Sequence[Iterable[Any]], consistent_ids: bool) -> Iterator[tuple[Any, ...]]:
    for position, cuts in enumerate(zip_longest(*cut_sets, fillvalue=_ENDED)):
        if any(cut is _ENDED for cut in cuts):
            if all(cut is _ENDED or is_endless(each) for cut, each in zip(cuts, cut_sets, strict=True)):
                return
            raise ValueError(
                f"one of the CutSets ends after {position} cuts, so the rest of the others would never come; give "
                f"them the same cuts, or shorten the others with subset(first={position})"
            )
        if consistent_ids and any(cut.id != cuts[0].id for cut in cuts):
            raise ValueError(
                f"the CutSets have different ids at position {position}: {[cut.id for cut in cuts]}; "
                "put them in the same order, or pass `consistent_ids=False`"
            )
        yield cuts


class Reader:
    """Yields cuts, or a tuple of them for each position of several CutSets. ``count`` includes those filtered out.

    It is a stream's source with a state of its own, if its CutSets are.
    """

    def __init__(
        self, cut_sets: Sequence[Iterable[Any]], keeps: Callable[[Any], bool] | None, consistent_ids: bool
    ) -> None:
        self.cut_sets = cut_sets
        self._keeps = keeps
        self._consistent_ids = consistent_ids
        self.zipped = len(cut_sets) > 1
        self.in_memory = all(map(in_memory, cut_sets))
        self.count = 0
        self.filtered = 0
        #: What `shuffles_of` gave at the start of the epoch, which every reading from the start goes back to.
        self.shuffles: list[list[Any]] | None = None
        self._loaded = False
        self._begun: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        begun, self._begun = self._begun, None
        return self._items() if begun is None else begun

    def put_back(self, head: deque[Any], rest: Iterator[Any]) -> None:
        """The next ``iter`` goes on with a reading that has begun."""
        self._begun = chain(drain(head), rest)

    def _items(self) -> Iterator[Any]:
        if not self._loaded:
            restore_shuffles(self.cut_sets, self.shuffles)
            self.count = self.filtered = 0
        self._loaded = False
        keeps, zipped = self._keeps, self.zipped
        for item in _zipped(self.cut_sets, self._consistent_ids) if zipped else self.cut_sets[0]:
            self.count += 1
            if keeps is None or (all(map(keeps, item)) if zipped else keeps(item)):
                yield item
            else:
                self.filtered += 1

    def first_of(self, item: Any) -> Any:
        """The cut that the limits apply to."""
        return item[0] if self.zipped else item

    def state_dict(self) -> dict[str, Any]:
        """Raises AttributeError where the cuts have no state, as before Lhotse 2.0."""
        cut_sets: Sequence[Any] = self.cut_sets
        return {"cuts": [each.state_dict() for each in cut_sets], "count": self.count, "filtered": self.filtered}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        cut_sets: Sequence[Any] = self.cut_sets
        restore_shuffles(cut_sets, self.shuffles)
        for each, own in zip(cut_sets, state["cuts"], strict=True):
            each.load_state_dict(own)
        self.count, self.filtered, self._loaded = state["count"], state["filtered"], True

    @property
    def has_constant_time_access(self) -> bool:
        return all(getattr(each, "has_constant_time_access", False) for each in self.cut_sets)

    def token_of(self, item: Any) -> Any:
        if not self.zipped:
            return origin_of(item)
        tokens = list(map(origin_of, item))
        return None if any(token is None for token in tokens) else tokens

    def __getitem__(self, token: Any) -> Any:
        parts: list[Any] = [each.data if isinstance(each, CutSet) else each for each in self.cut_sets]
        if not self.zipped:
            return parts[0][token]
        return tuple(part[own] for part, own in zip(parts, token, strict=True))
