"""The saved form of the Lhotse sampler's position."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from lhotse.dataset.sampling.base import EpochDiagnostics

from snugbatch import _arguments
from snugbatch._core.samplers import NEWEST_PLANNER, CheckpointError
from snugbatch._resumable import State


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
    #: The planner that is to begin the epoch, if not the sampler's own. After a step, ``planner`` says it instead.
    planner_version: int | None = None


def write(position: Position, statistics: Mapping[int, Any]) -> dict[str, Any]:
    own = asdict(position)
    if position.planner is not None:
        del own["planner_version"]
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
    version = own.get("planner_version", 1)  # Release 0.1 named none.
    if version is not None and _arguments.integer("planner_version", version, 1) > NEWEST_PLANNER:
        raise CheckpointError(f"`state` is from a newer snugbatch, with planner {version}; upgrade snugbatch")
    position = Position(
        _arguments.integer("epoch", state["epoch"], 0),
        finished=_arguments.flag("finished", own["finished"]),
        planner=planner.as_dict() if planner else None,
        max_repeat=None if own["max_repeat"] is None else _arguments.number("max_repeat", own["max_repeat"]),
        planner_version=version,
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
