"""Tells a stream's samples apart where their lengths cannot, by their ids or token ids."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from snugbatch._core import samplers as _samplers
from snugbatch._resuming.sample_marks import id_of, marks_of, places_to_mark

#: A state has the marks of one sample in this many, since marking is slower than batching; but of at least a few.
_ONE_IN, _FEWEST = 64, 6
_MOST_COMPARED = 4096
#: Augmentation draws such ids afresh at each read.
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}")

#: For each kind of mark, those of some samples, with spaces between them.
Marks = Mapping[str, str]


def _marks(samples: list[Any]) -> Marks:
    found = [marks_of(sample) for sample in samples]
    return {kind: " ".join(each.get(kind, "-") for each in found) for kind in sorted(set().union(*found))}


def _some_samples(stream: _samplers.Stream, buffer: list[Any]) -> list[Any]:
    indices = stream.round_slots()
    places, wanted = places_to_mark(len(indices)), max(len(indices) // _ONE_IN, _FEWEST)
    return [buffer[indices[place]] for place in places[:: max(len(places) // wanted, 1)]]


def some_marks(stream: _samplers.Stream, buffer: list[Any]) -> Marks:
    """Of the round that has just begun; none if the samples have nothing to be known by."""
    return _marks(_some_samples(stream, buffer))


def telling_ids(stream: _samplers.Stream, buffer: list[Any]) -> list[str | None]:
    """For comparing processes. Each may augment in its own way, so ids count only where the lengths tell nothing."""
    ids = list(map(id_of, _some_samples(stream, buffer))) if stream.round_is_equally_long() else []
    return [] if any(_RANDOM_ID.search(each or "") for each in ids) else ids


class Look(NamedTuple):
    """One read of a round's samples."""

    some: Marks
    many: Marks

    @classmethod
    def at(cls, stream: _samplers.Stream, buffer: list[Any]) -> Look:
        newest = stream.round_slots()[-_MOST_COMPARED:]
        return cls(some_marks(stream, buffer), _marks([buffer[index] for index in newest]))


def _have_moved(before: str, in_their_places: str, held: str) -> bool:
    """Augmentation makes new marks. Only another order brings old ones in other places, but for chance."""
    pairs, counts = list(zip(before.split(), in_their_places.split(), strict=False)), Counter(held.split())
    by_chance = 2 + 4 * sum(len(counts) / 16 ** len(old) for old, _ in pairs if old != "-")
    stayed = sum(old == new for old, new in pairs)
    return sum(old != new and counts[old] == 1 for old, new in pairs) > stayed + by_chance


def are_other_samples(saved: Marks, now: Look, before: Look | None) -> bool:
    """A source that can be read again has been, once ``before``. Only what the two reads agree on is trusted."""
    for kind in saved.keys() & now.some.keys() & now.many.keys():
        old, some, many = str(saved[kind]), now.some[kind], now.many[kind]
        if old == some:
            continue
        if before is None:
            if _have_moved(old, some, many) or (kind == "id" and saved.get("tokens", "") != now.some.get("tokens")):
                return True
        elif (before.many.get(kind) == many and before.some.get(kind) == some) or _have_moved(
            before.many.get(kind, ""), many, many
        ):
            return True
    return False
