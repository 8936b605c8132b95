"""A saved position, and its form as JSON data."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from snugbatch import _arguments
from snugbatch._core import samplers as _samplers


@dataclass(frozen=True)
class State:
    """A position in an epoch. The checkpoint says it all; the rest can be read without a planner."""

    checkpoint: str
    epoch: int
    step: int
    finished: bool
    #: Set if only one DataLoader worker can resume here: its number, their count, and the batches until its turn.
    worker: tuple[int, int, int] | None = None
    #: A stream's round, and how its source can get there without reading it all again; see _streams/source.py.
    round: tuple[int, int] | None = None
    source: dict[str, Any] | None = field(default=None, compare=False)
    #: Marks of some samples, by which a new order of equally long ones is noticed.
    samples: dict[str, Any] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, checkpoint: str, finished: bool) -> State:
        return cls.of_fields(_samplers.read_checkpoint(checkpoint), finished)

    @classmethod
    def of_fields(cls, fields: _samplers.StateFields, finished: bool) -> State:
        return cls(*fields[:3], finished, round=fields[3])

    @classmethod
    def read(cls, state: Any) -> State:
        if not isinstance(state, Mapping):
            raise _arguments.wrong_type("state", "a dict from state_dict()", state)
        for key, kind in (("checkpoint", str), ("epoch", int), ("step", int), ("finished", bool)):
            if not isinstance(state.get(key), kind):
                raise _samplers.CheckpointError(
                    f"`state` has no {kind.__name__} under {key!r}, so it is cut off or another sampler's; "
                    f"its keys are {reprlib.repr(list(state))}"
                )
        read = cls.of(_arguments.text("state", state["checkpoint"]), state["finished"])
        if (read.epoch, read.step) != (state["epoch"], state["step"]):
            raise _samplers.CheckpointError(
                f"`state` was altered: it says epoch {state['epoch']}, step {state['step']}, but was saved at epoch "
                f"{read.epoch}, step {read.step}; use set_epoch and state_dict(consumed=...) to choose a position"
            )
        source, samples, worker = map(state.get, ("source", "samples", "worker"))
        for name, is_valid in (
            ("source", isinstance(source, Mapping) and type(source.get("position")) is int and "state" in source),
            ("samples", isinstance(samples, Mapping)),
            ("worker", isinstance(worker, list) and [type(n) is int and n >= 0 for n in worker] == [True] * 3),
        ):
            if state.get(name) is not None and not is_valid:
                raise _samplers.CheckpointError(f"`state` was altered: its {name!r} is {reprlib.repr(state[name])}")
        samples = None if samples is None else dict(samples)
        return replace(read, source=source and dict(source), samples=samples, worker=worker and tuple(worker))

    def as_dict(self) -> dict[str, Any]:
        state = {"checkpoint": self.checkpoint, "epoch": self.epoch, "step": self.step, "finished": self.finished}
        if self.source is not None:
            state["source"] = dict(self.source)
        if self.samples is not None:
            state["samples"] = dict(self.samples)
        return state if self.worker is None else {**state, "worker": list(self.worker)}


def check_consumed(consumed: int, lowest: int, highest: int) -> None:
    if not lowest <= consumed <= highest:
        raise ValueError(
            f"`consumed` counts batches from the start of the epoch, so it must be from {lowest} to {highest} here, "
            f"got {consumed}"
        )
