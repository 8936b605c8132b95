"""A Loader's state: its sampler's, with what `tune` and `rewind` have changed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from snugbatch._core.samplers import CheckpointError
from snugbatch._loader.position import Place
from snugbatch._ranks.placement import distributed_job

_OWN_KEYS = ("changed", "tuned", "process")
_UNSAVED = "a function"


def written(
    place: Place, given: Mapping[str, Any], changes: Mapping[str, Any], tuned: dict[str, Any] | None
) -> dict[str, Any]:
    """A Loader that has read nothing of its epoch needs no plan to say so."""
    state: dict[str, Any] = (
        {"epoch": place.epoch, "step": 0, "finished": False, "unread": True} if place.state is None else place.state()
    )
    if given.get("sharded") and (process := _process()):
        state["process"] = process
    if changes:
        state["changed"] = {name: as_json([given.get(name), value]) for name, value in changes.items()}
    return state if tuned is None else {**state, "tuned": as_json(tuned)}


def read(state: Any, given: Mapping[str, Any]) -> tuple[Place, dict[str, Any], dict[str, Any] | None]:
    """The place, the changes and what was tuned. The changes hold only while the keywords that they replaced do."""
    if not isinstance(state, Mapping):
        return Place.of(state), {}, None
    state = _own_shard_of(state)
    changed, tuned = state.get("changed", {}), state.get("tuned")
    is_pairs = isinstance(changed, Mapping) and all(
        isinstance(each, list) and len(each) == 2 for each in changed.values()
    )
    if not is_pairs or not isinstance(tuned, Mapping | None):
        raise CheckpointError(f"`state` was altered: its settings are {changed!r} and {tuned!r}")
    if state.get("unread") is True and type(state.get("epoch")) is int and state["epoch"] >= 0:
        place = Place(state["epoch"])
    else:
        place = Place.of({key: value for key, value in state.items() if key not in _OWN_KEYS})
    holds = all(as_json(given.get(name)) == before and now != _UNSAVED for name, (before, now) in changed.items())
    if not holds:
        return place, {}, None
    return place, {name: now for name, (_, now) in changed.items()}, None if tuned is None else dict(tuned)


def _process() -> list[int | None] | None:
    job = distributed_job()
    return [job.rank, job.world_size] if job and job.world_size != 1 else None


def _own_shard_of(state: Mapping[str, Any]) -> Mapping[str, Any]:
    process, shards = _process(), state.get("shards", [state])
    for shard in shards:
        if "process" not in shard or shard["process"] == process or (process is None and shard is state):
            return shard  # type: ignore[no-any-return]
    number, count = shards[0]["process"]
    raise CheckpointError(
        f"`state` has the position of process {number} of {count} in its own shard, and none for this one; save and "
        "load each process's own state, on as many processes"
    )


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else _UNSAVED))
