"""Makes sure that all ranks rewind together. It uses the group's store, as the others may be in a collective."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from snugbatch._ranks.group_store import Connection, Group
from snugbatch._ranks.placement import has_launched_peers

SECONDS_TO_WAIT = 20.0

_HOW = (
    "Every rank must call it in the same update, with the same settings, or they would follow different plans. Tell "
    "the others first, as by an all_reduce of a flag that each rank takes part in at every step; or let the job end, "
    "and resume it under lower limits"
)
_rewinds_by_group: dict[Group, int] = {}


def agree_on_rewind(sampler: Any, describe: Callable[[], str]) -> None:
    """Raises RuntimeError unless every other rank comes here soon, with the same description of its rewind."""
    group, is_shard = Group.current(), sampler._placement.own_shard
    if sampler.world_size == 1 and not is_shard:
        return
    if group is None:
        if has_launched_peers():
            raise RuntimeError(f"with no process group, `rewind` cannot tell whether the other ranks follow. {_HOW}")
        return
    seat, seats = (group.process, group.processes) if is_shard else (sampler.rank, sampler.world_size)
    number, own = _rewinds_by_group.get(group, 0), describe()
    deadline = time.monotonic() + SECONDS_TO_WAIT
    notes: dict[int, str] = {}
    while len(notes) < seats and time.monotonic() < deadline:
        notes = group.ask(partial(_exchange, group, number, [seat, own, time.time()])) or notes
        time.sleep(0.02 * (len(notes) < seats))
    if len(notes) < seats:
        group.ask(partial(_exchange, group, number, None))
        absent = min(set(range(seats)) - notes.keys() - {seat}, default="another")
        raise RuntimeError(
            f"rank {seat} has called `rewind`, but rank {absent} has not within {SECONDS_TO_WAIT:g} seconds. {_HOW}"
        )
    _rewinds_by_group[group] = number + 1
    for other, theirs in notes.items():
        if theirs != own:
            raise RuntimeError(f"rank {seat} would rewind to {own}, but rank {other} to {theirs}. {_HOW}")


def _exchange(group: Group, number: int, note: list[Any] | None, connection: Connection) -> dict[int, str]:
    """Posts the note, or withdraws it. Returns those of this attempt of the job, by rank."""
    board = Connection(connection._store, f"{connection._prefix}/rewind/{number}")
    board.swap(group.process, board.read(group.process), json.dumps(note))
    notes = (json.loads(board.read(process) or "null") for process in range(group.processes))
    return {seat: text for seat, text, posted in filter(None, notes) if posted >= group.born}
