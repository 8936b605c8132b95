"""Notices that equally long cuts have changed places.

Many of Lhotse's operations give new random ids, so other ids prove nothing. The same ones in other places do.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from snugbatch._core.samplers import CheckpointError
from snugbatch._resuming.sample_marks import id_of, places_to_mark


def _digest(names: Sequence[str]) -> str:
    return hashlib.blake2b("\n".join(names).encode(errors="replace"), digest_size=6).hexdigest()


def names_of(cuts: Sequence[Any]) -> dict[str, list[str]]:
    """Two ways to name each cut: by its id, and by the stretch of a recording that it is."""
    return {
        "ids": [id_of(cut) or "" for cut in cuts],
        "recordings": [f"{getattr(cut, 'recording_id', '')} {getattr(cut, 'start', '')}" for cut in cuts],
    }


def contents_and_order(names: Sequence[str]) -> tuple[str, str]:
    return _digest(sorted(names)), _digest(names)


def order_of(cuts: Sequence[Any]) -> dict[str, str]:
    """For each way to name them: the digests of all names sorted, of all in order, and of a few single ones."""
    places = places_to_mark(len(cuts))
    return {
        kind: " ".join([*contents_and_order(names), *(_digest([names[place]]) for place in places)])
        for kind, names in names_of(cuts).items()
    }


def _have_moved(saved: str, names: list[str]) -> bool:
    contents, _, rest = saved.partition(" ")
    order, *singles = rest.split(" ")
    contents_now, order_now = contents_and_order(names)
    if contents == contents_now:
        return order != order_now
    marked = zip(places_to_mark(len(names)), singles, strict=False)
    gone = {single for place, single in marked if single != _digest([names[place]])}
    return bool(gone) and any(_digest([name]) in gone for name in names)


def check_order(saved: Mapping[str, Any], cuts: Sequence[Any]) -> None:
    for kind, names in names_of(cuts).items():
        if kind in saved and _have_moved(str(saved[kind]), names):
            raise CheckpointError(
                f"`state` is of cuts in another order, as their {kind} show, so the rest of the epoch would lose some "
                "and repeat others; build the CutSet as before, with its shuffles seeded"
            )
