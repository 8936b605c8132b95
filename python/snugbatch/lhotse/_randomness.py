"""The random state of lazy CutSets and of transforms, as JSON data, so that a resume makes the same choices."""

from __future__ import annotations

import base64
import itertools
import random
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from lhotse.lazy import LazyInfiniteApproximateMultiplexer, LazyRepeater

from snugbatch._core.samplers import CheckpointError
from snugbatch._resuming.sample_marks import random_state_kept

#: Where Lhotse's lazy iterators keep those that they read from, and their counts of passes, which seed their shuffles.
_INNER = ("cuts", "iterator", "iterators", "source", "sources", "mix_in_cuts")
_COUNTS = ("num_iters", "num_times_iterated", "epoch")
_FIRST_PLACE, _ORDER = "_snugbatch_place", "order of parts"
_WORDS = struct.Struct("<625I")


def _generators_of(owner: Any) -> dict[str, Any]:
    saved: dict[str, Any] = {}
    for name, value in getattr(owner, "__dict__", {}).items():
        if type(value) is random.Random:
            _, words, spare_gauss = value.getstate()
            saved[name] = [base64.b64encode(_WORDS.pack(*words)).decode(), spare_gauss]
        elif isinstance(value, np.random.Generator) and isinstance(value.bit_generator, np.random.PCG64):
            saved[name] = dict(value.bit_generator.state)
    return saved


def _restore(owner: Any, saved: dict[str, Any]) -> None:
    for name, value in saved.items():
        found = getattr(owner, name, None)  # Some are made on first use, and some are shared with their caller.
        if isinstance(value, list):
            found = found if isinstance(found, random.Random) else random.Random()
            found.setstate((3, _WORDS.unpack(base64.b64decode(value[0])), value[1]))
        elif isinstance(value, dict):
            found = found if isinstance(found, np.random.Generator) else np.random.default_rng()
            found.bit_generator.state = value
        else:
            found = value
        setattr(owner, name, found)


def _shuffled_in_place(part: Any) -> list[Any]:
    """Before Lhotse 2.0, a chain shuffles its own list, so each order follows from the last. Its parts are numbered."""
    inner = vars(part).get("iterators") if vars(part).get("shuffle_iters") else None
    if not isinstance(inner, list) or not all(hasattr(each, "__dict__") for each in inner):
        return []
    for place, each in enumerate(inner):
        vars(each).setdefault(_FIRST_PLACE, place)
    return inner


def _first_place(part: Any) -> int:
    return int(getattr(part, "__dict__", {}).get(_FIRST_PLACE, 0))


def _lazy_parts(cut_sets: Iterable[Any]) -> Iterator[Any]:
    for part in cut_sets:
        fields = getattr(part, "__dict__", None)
        if fields is None or not isinstance(part, Iterable):
            continue
        yield part
        if shuffled := _shuffled_in_place(part):
            yield from _lazy_parts(sorted(shuffled, key=_first_place))
            continue
        for inner in (fields[name] for name in _INNER if name in fields):
            is_several = isinstance(inner, list | tuple) and len(inner) > 0 and isinstance(inner[0], Iterable)
            yield from _lazy_parts(inner if is_several else [inner])


def is_endless(cuts: Any) -> bool:
    """Whether they were made to go on for ever, as those that are zipped with shorter ones may be."""
    return isinstance(cuts, itertools.cycle | itertools.repeat) or any(
        isinstance(part, LazyInfiniteApproximateMultiplexer) or (isinstance(part, LazyRepeater) and part.times is None)
        for part in _lazy_parts([cuts])
    )


def shuffles_of(cut_sets: Sequence[Any]) -> list[list[Any]] | None:
    """What decides the order of the next pass, beyond the seeds in the program: each part's place, class and fields."""
    saved = []
    for place, part in enumerate(_lazy_parts(cut_sets)):
        counts = {name: count for name in _COUNTS if type(count := vars(part).get(name)) is int}
        order = {_ORDER: list(map(_first_place, inner))} if (inner := _shuffled_in_place(part)) else {}
        if fields := _generators_of(part) | counts | order:
            saved.append([place, type(part).__name__, fields])
    return saved or None


def restore_shuffles(cut_sets: Sequence[Any], saved: list[list[Any]] | None) -> None:
    """Cuts that are built otherwise are left alone; their order is checked as they are read."""
    parts = list(_lazy_parts(cut_sets)) if saved else []
    for place, kind, fields in saved or ():
        if place < len(parts) and type(parts[place]).__name__ == kind:
            _restore(parts[place], {name: value for name, value in fields.items() if name != _ORDER})
            turns = {first_place: turn for turn, first_place in enumerate(fields.get(_ORDER, ()))}
            _shuffled_in_place(parts[place]).sort(key=lambda each: turns.get(_first_place(each), 0))


@contextmanager
def stand_ins_for(cut_sets: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Lazy cuts to read with no effect on a later pass, since ranks that do not read them must get the same order."""
    if any(isinstance(each, Iterator) for each in cut_sets):
        raise ValueError("`cuts` can be read only once, so they cannot be looked at first; give `duration_bins`")
    shuffles = shuffles_of(cut_sets)
    try:
        copies = deepcopy(cut_sets)
    except Exception:  # An open file, say. The shuffles that are known of are still put back.
        copies = cut_sets
    try:
        with random_state_kept():
            yield copies
    finally:
        restore_shuffles(cut_sets, shuffles)


def transform_states(transforms: Sequence[Any]) -> list[dict[str, Any]] | None:
    """Each one's own ``state_dict()``, or else its random generators."""
    saved = [
        {"state": each.state_dict()} if hasattr(each, "load_state_dict") else {"generators": _generators_of(each)}
        for each in transforms
    ]
    return saved if any("state" in each or each["generators"] for each in saved) else None


def restore_transforms(transforms: Sequence[Any], saved: list[dict[str, Any]] | None) -> None:
    if saved is None or len(saved) != len(transforms):
        return
    try:
        for transform, own in zip(transforms, saved, strict=True):
            if "generators" in own:
                _restore(transform, own["generators"])
            elif hasattr(transform, "load_state_dict"):
                transform.load_state_dict(deepcopy(own["state"]))
    except (KeyError, TypeError, ValueError, struct.error) as error:
        raise CheckpointError(f"`state` is not of these transforms ({error!r}); map the same ones as before") from None
