"""Where a stream's epochs ended, since under ``steps`` the next goes on from there."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from snugbatch._core import samplers as _samplers
from snugbatch._resuming.state import State
from snugbatch._streams.source import Reading

#: A worker's number and the count of workers, if it has a stream of its own.
Part = tuple[int, int] | None


@dataclass
class OpenSource:
    """A pass that has ended with its epoch, before its source did. Only the process that opened it may read on."""

    stream: _samplers.Stream
    reading: Reading
    samples: Iterator[Any]
    buffer: list[Any]
    process: int = field(default_factory=os.getpid)


class EpochEnds:
    """Keeps the last two, so that an epoch can be asked for again."""

    def __init__(self) -> None:
        self._ends: list[tuple[Part, State]] = []
        self._open: OpenSource | None = None

    def note(self, part: Part, end: State, still_open: OpenSource | None = None) -> None:
        if end.round is None:  # Nothing was read.
            return
        earlier = [each for each in self._ends if each[1].epoch < end.epoch]
        self._ends, self._open = [*earlier[-1:], (part, end)], still_open

    def start_of(self, epoch: int, part: Part, others: Iterable[State]) -> State | None:
        """The nearest end of an earlier epoch, as the start of this one. ``others`` are from other processes."""
        ends = [*(end for whose, end in self._ends if whose == part), *others]
        end = max((each for each in ends if each.epoch < epoch), key=lambda each: each.epoch, default=None)
        if end is None:
            return None
        start = State.of(_samplers.as_start_of(epoch, end.checkpoint), False)
        return replace(start, source=end.source, samples=end.samples)

    def take_open_source(self, epoch: int) -> OpenSource | None:
        still_open = self._open
        if still_open is None or still_open.process != os.getpid() or self._ends[-1][1].epoch >= epoch:
            return None
        self._open = None
        return still_open

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": None}
