"""Turns the room that each rank has into one set of a sampler's keywords."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snugbatch._tuning import TunedLimits
from snugbatch._tuning.budgets import levelled, rounded, scaled
from snugbatch._tuning.room import Room
from snugbatch._tuning.trial_batches import TrialBatches

#: Ranks whose room differs by less than this factor count as equal. Probing itself is good to a few percent.
_SAME_MEMORY = 0.88
#: Where memory sets no limit, an epoch still gets about this many steps.
_FEWEST_STEPS = 20


def shared_limits(rooms: Sequence[Room], batches: TrialBatches, world_size: int, may_differ: bool) -> dict[str, Any]:
    """The keywords that change. ``rooms`` has one for each rank, or just one for all."""
    stated = batches.keywords
    if all(room.holds_own_limits for room in rooms):
        return {}
    if not any(room.is_full for room in rooms):
        rooms = [_sensible(rooms, batches, world_size)]
    is_plain = batches.has_budget or batches.lengths.shape[1] > 1
    rooms = [_plain(room, batches) for room in rooms] if is_plain else rooms
    sizes = np.unique(batches.sizes)
    # A rank that ran out of memory has found how that grows with the length.
    best = max(rooms, key=lambda room: (room.is_full, float(room.at(np.array(batches.quantile(0.5))))))
    scales = [float((room.at(sizes) / best.at(sizes)).min()) for room in rooms]
    changes: dict[str, Any] = {}
    if "rank_memory" in stated:
        shares = stated["rank_memory"] if len(rooms) > 1 else [max(stated["rank_memory"])]
    else:
        shares = [rounded(each, digits=2) for each in levelled(scales, _SAME_MEMORY if may_differ else 0)]
        changes |= {"rank_memory": shares} if min(shares) < 1 else {}
    budget = best.limits.max_padded * min(scale / share for scale, share in zip(scales, shares, strict=True))
    changes |= _budgets(replace(best.limits, max_padded=budget), batches)
    count = min((room.limits.max_count or math.inf) / share for room, share in zip(rooms, shares, strict=True))
    if count < min(stated.get("max_count", math.inf), batches.samples):
        changes["max_count"] = max(math.floor(count), stated.get("min_count", 1), stated.get("size_multiple", 1))
    most = float(best.at(batches.sizes[-1:])[0]) * budget / best.limits.max_padded * max(shares)
    if most < 1 and "oversize" not in stated and all(room.holds_longest for room in rooms):
        changes["oversize"] = "alone"
    return changes


def _sensible(rooms: Sequence[Room], batches: TrialBatches, world_size: int) -> Room:
    """A power of two, so that a little noise in the steps' times seldom changes it."""
    steps = _FEWEST_STEPS * world_size * batches.keywords.get("accumulate", 1)
    tried = min(room.limits.max_padded for room in rooms)
    budget = 2.0 ** math.floor(math.log2(min(tried, batches.mean_size * batches.samples / steps)))
    fewest = max(batches.keywords.get("min_count", 1), batches.keywords.get("size_multiple", 1))
    budget = max(budget, rounded(fewest * min(float(batches.sizes[-1]), tried), math.ceil))
    count = min((room.limits.max_count for room in rooms if room.limits.max_count), default=None)
    return Room(TunedLimits(budget, None, 0, count), False, False)


def _plain(room: Room, batches: TrialBatches) -> Room:
    """The same room or less, with no other term than the size: only the first axis could have one."""
    if not room.limits.quadratic and not room.limits.overhead:
        return room
    sizes = np.unique(batches.sizes)
    areas = sizes * room.at(sizes)
    # The shortest samples are held back by their count, so that their overhead need not lower the budget.
    first = int(np.argmax((sizes >= batches.quantile(0.05)) & (areas >= min(areas[-1], sizes[-1]))))
    count = min(max(math.floor(areas[first] / sizes[first]), 1), room.limits.max_count or batches.most_count)
    return replace(room, limits=TunedLimits(float(areas[first:].min()), None, 0, count))


def _budgets(limits: TunedLimits, batches: TrialBatches) -> dict[str, Any]:
    stated, name = batches.keywords, "max_total" if batches.packs else "max_padded"
    factor = limits.max_padded / batches.unit
    if batches.has_budget:
        budgets = scaled(stated, min(factor, 1))
        if not batches.packs and "max_total" in budgets:  # The trials had no padding, and real batches have.
            budgets.setdefault("max_padded", budgets["max_total"])
        return budgets
    terms = {"quadratic": limits.quadratic, "overhead": limits.overhead or None}
    if batches.lengths.shape[1] == 1:
        return {name: rounded(limits.max_padded, digits=5), **terms}
    # Rounded up by a hair, as the largest sample must still fit on whichever axis makes it so.
    per_axis = [rounded(each * factor, math.ceil, 5) if each < math.inf else None for each in batches.budgets]
    return {f"{name}_per_axis": per_axis, **terms}
