"""The saved form of the Lhotse sampler's position."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from lhotse.dataset.sampling.base import EpochDiagnostics

from snugbatch import _arguments
from snugbatch._core.samplers import NEWEST_PLANNER, CheckpointError
from snugbatch._resuming.state import State

_OPTIONAL = ("seed", "read", "shuffles", "transforms", "bins")


@dataclass(frozen=True)
class Position:
    epoch: int
    step: int = 0
    finished: bool = False
    #: The state of the BatchSampler or StreamingSampler; None where no step has been taken.
    planner: dict[str, Any] | None = None
    #: What a stream's buffer was raised to, else 0.
    grown_buffer: int = 0
    #: The cuts that all ranks together have been given, and those of the rank that saved.
    dealt: int = 0
    kept: int = 0
    #: The repeat rate that ``num_buckets`` led to at the start of the epoch, if any.
    max_repeat: float | None = None
    #: The planner that began the epoch, or is to, if not the sampler's own. It decides how the keywords are read.
    planner_version: int | None = None
    #: What "trng" or "randomized" came to.
    seed: int | None = None
    #: How many lazy cuts there were, once the epoch is finished.
    read: int | None = None
    #: From _randomness.py: of the cuts at the start of the epoch, or once it is finished; of the transforms, here.
    shuffles: list[list[Any]] | None = None
    transforms: list[dict[str, Any]] | None = None
    #: The edges that no batch of this epoch crosses.
    bins: list[float] | None = None


def write(position: Position, statistics: Mapping[int, Any]) -> dict[str, Any]:
    own = {name: value for name, value in vars(position).items() if value is not None or name not in _OPTIONAL}
    own["planner"] = position.planner and dict(position.planner)
    own["statistics"] = [asdict(each) for epoch, each in statistics.items() if epoch != position.epoch]
    return {"epoch": own.pop("epoch"), "snugbatch": own}


def _from_lhotse(state: Mapping[str, Any]) -> tuple[Position, list[Any]]:
    epoch = _arguments.integer("epoch", state["epoch"], 0)
    statistics = [EpochDiagnostics(**each) for each in state["diagnostics"]["stats_per_epoch"].values()]
    taken = sum(each.kept_batches for each in statistics if each.epoch == epoch)
    if taken:
        raise CheckpointError(
            f"`state` was written by Lhotse's own sampler, {taken} batches into epoch {epoch}, and does not say which "
            "cuts those held; finish the epoch with Lhotse, or leave the state out and call set_epoch, which starts "
            "an epoch afresh"
        )
    return Position(epoch), statistics


def _from_own(state: Mapping[str, Any]) -> tuple[Position, list[Any]]:
    own = state["snugbatch"]
    counts = {name: _arguments.integer(name, own[name], 0) for name in ("step", "grown_buffer", "dealt", "kept")}
    planner = None if own["planner"] is None else State.read(own["planner"])
    if counts["step"] != (planner.step if planner else 0):
        raise ValueError(f"its step {counts['step']} is not that of its checkpoint")
    is_from_release_1 = planner is None or " format=1 " in planner.checkpoint
    version = own.get("planner_version", 1) if is_from_release_1 else own["planner_version"]
    if version is not None and _arguments.integer("planner_version", version, 1) > NEWEST_PLANNER:
        raise CheckpointError(f"`state` is from a newer snugbatch, with planner {version}; upgrade snugbatch")
    position = Position(
        _arguments.integer("epoch", state["epoch"], 0),
        finished=_arguments.flag("finished", own["finished"]),
        planner=planner.as_dict() if planner else None,
        max_repeat=None if own["max_repeat"] is None else _arguments.number("max_repeat", own["max_repeat"]),
        planner_version=version,
        seed=None if own.get("seed") is None else _arguments.integer("seed", own["seed"], 0, 2**64),
        read=None if own.get("read") is None else _arguments.integer("read", own["read"], 0),
        shuffles=[[int(place), kind, dict(fields)] for place, kind, fields in own.get("shuffles") or ()] or None,
        transforms=list(map(dict, own.get("transforms") or ())) or None,
        bins=[_arguments.number("bins", edge) for edge in own.get("bins", ())] or None,
        **counts,
    )
    return position, [EpochDiagnostics(**each) for each in own["statistics"]]


def read(state: Any) -> tuple[Position, list[Any]]:
    """The position, and the statistics of the epochs before it."""
    if not isinstance(state, Mapping):
        raise _arguments.wrong_type("state", "a dict from state_dict()", state)
    if "snugbatch" not in state and "diagnostics" not in state:
        raise CheckpointError(
            f"`state` is neither this sampler's nor Lhotse's; its keys are {reprlib.repr(list(state))}"
        )
    try:
        return _from_own(state) if "snugbatch" in state else _from_lhotse(state)
    except CheckpointError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(f"`state` is cut off or altered ({error!r}); use an earlier one") from None
