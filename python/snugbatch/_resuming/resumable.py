"""A saved position, and the methods by which training frameworks move a sampler."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

from snugbatch import _arguments
from snugbatch._arguments.labels import Labels
from snugbatch._core import samplers as _samplers
from snugbatch._ranks.check import EPOCH, STEP, Identity
from snugbatch._ranks.placement import Placement
from snugbatch._ranks.second_sharding import check_sharding
from snugbatch._ranks.watch import PassCheck, RankWatch
from snugbatch._resuming.cursor import Cursor, Run
from snugbatch._resuming.unwatched_lightning import watch_lightning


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
        source = state.get("source")
        if source is not None:
            if not isinstance(source, Mapping) or type(source.get("position")) is not int or "state" not in source:
                raise _samplers.CheckpointError(f"`state` was altered: its 'source' is {reprlib.repr(source)}")
            read = replace(read, source=dict(source))
        samples = state.get("samples")
        if samples is not None:
            if not isinstance(samples, Mapping):
                raise _samplers.CheckpointError(f"`state` was altered: its 'samples' is {reprlib.repr(samples)}")
            read = replace(read, samples=dict(samples))
        worker = state.get("worker")
        if worker is None:
            return read
        if not isinstance(worker, list) or len(worker) != 3 or any(type(n) is not int or n < 0 for n in worker):
            raise _samplers.CheckpointError(f"`state` was altered: its 'worker' is {reprlib.repr(worker)}")
        return replace(read, worker=(worker[0], worker[1], worker[2]))

    def as_dict(self) -> dict[str, Any]:
        state = {"checkpoint": self.checkpoint, "epoch": self.epoch, "step": self.step, "finished": self.finished}
        if self.source is not None:
            state["source"] = dict(self.source)
        if self.samples is not None:
            state["samples"] = dict(self.samples)
        return state if self.worker is None else {**state, "worker": list(self.worker)}


def _comparable(setting: Any) -> Any:
    return "a function" if callable(setting) else repr(setting) if isinstance(setting, Labels) else setting


class Pass(Protocol):
    """One walk through an epoch."""

    @property
    def yielded(self) -> int:
        """The batches so far, from the start of the epoch."""
        ...

    def state(self, consumed: int | None) -> State:
        """The position after ``consumed`` batches, or after those yielded so far."""
        ...


PassType = TypeVar("PassType", bound=Pass)


class Resumable(Generic[PassType]):
    """What samplers of known lengths and of streams have in common. The rules are the `Cursor`'s."""

    _settings: dict[str, Any]
    #: Samplers that were pickled by earlier releases have none, and nor have those that plan for another.
    _watch: RankWatch | None = None

    def __init__(self, placement: Placement, epochs_differ: bool) -> None:
        self._placement = placement
        self._epochs_differ = epochs_differ
        self._cursor: Cursor[State, PassType] = Cursor(epochs_differ)
        self._watch = RankWatch(placement.is_independent)

    def _open(self, epoch: int, origin: State | None) -> PassType:
        """Prepares a pass, and raises CheckpointError if ``origin`` is not of this sampler's data."""
        raise NotImplementedError

    @property
    def epoch(self) -> int:
        """The epoch to train from, as in ``range(sampler.epoch, n)``. Only ``set_epoch`` and a load change it."""
        return self._cursor.epoch

    @property
    def world_size(self) -> int:
        """The number of ranks: from the keyword, else torch.distributed, else WORLD_SIZE, else 1."""
        return self._placement.world_size()

    @property
    def rank(self) -> int | str:
        """This process's rank: from the keyword, else torch.distributed, else RANK."""
        return self._placement.rank()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass. Naming the current epoch keeps a restored position.

        Until it is first called, each new pass starts in the next epoch. An epoch before that of a position which has
        just been loaded raises ValueError.

        A wrapper that passes on its own count of passes, as Accelerate's and Fabric's loaders do, does not overrule an
        epoch that was set or loaded: later passes count on from there.
        """
        self._cursor.set_epoch(epoch)

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position, as plain JSON data that is the same on every rank.

        ``consumed`` is the number of batches trained on since the start of the epoch. Without it, the position is
        after the batches yielded so far, less those that a DataLoader, Accelerate or Lightning has read ahead. A
        position inside an update counts as that update's start, and so does one that is asked for while an
        out-of-memory error is being handled. If another thread reads the sampler, ``consumed`` is needed.
        """
        walk, consumed = self._cursor.to_save(consumed)
        if walk is not None:
            return walk.state(consumed).as_dict()
        origin = self._cursor.origin
        if origin is not None and consumed is None:
            return origin.as_dict()
        return self._open(self._cursor.current_epoch, origin).state(consumed).as_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass start from ``state``. Under other settings, the rest of the epoch is planned afresh.

        A state that is damaged, or of other data, raises CheckpointError and leaves the sampler as it was.

        The position serves the next pass, once. It is kept if your code looks through the loader first and then calls
        ``set_epoch`` with the same epoch, and an ``iter()`` that is never advanced counts for nothing. The finished
        state of one epoch does nothing if the sampler is already at the next.
        """
        restored = State.read(state)
        self._open(restored.epoch, restored)
        self._cursor.load(restored)

    def _identity(self) -> Identity:
        own_shard, (epoch, origin) = self._placement.own_shard, self._cursor.upcoming()
        position = {} if own_shard else {EPOCH: epoch, STEP: origin.step if origin else 0}
        return Identity(self.rank, self.world_size, own_shard, {**self._shared_by_ranks(), **position})

    def _shared_by_ranks(self) -> dict[str, Any]:
        settings = {f"`{name}`": _comparable(value) for name, value in self._settings.items()}
        if self._placement.own_shard:  # Another seed only matches the ranks' lengths less well.
            return {name: value for name, value in settings.items() if name in ("`steps`", "`accumulate`")}
        return settings

    def _rewind(self) -> None:
        watch_lightning(self)
        placement = self._placement
        check_sharding(self, self.world_size, placement.every_rank, placement.own_shard)
        self._cursor.rewind()

    def _begin_pass(self) -> Run[PassType]:
        """What the first ``next`` does."""
        cursor = self._cursor
        world_size = self.world_size
        self._placement.check(world_size)
        has_peers = world_size > 1 and not self._placement.every_rank
        origin = cursor.next_origin(has_peers and not (self._watch and self._watch.group()))
        walk = self._open(cursor.current_epoch, origin)
        run = cursor.begin(walk, lambda: walk.yielded)
        run.state_after = lambda consumed: walk.state(consumed).as_dict()
        run.ranks = self._check_of(run, origin.step if origin else 0)
        return run

    def _check_of(self, run: Run[PassType], step: int) -> PassCheck:
        if self._watch is None:
            return PassCheck()
        start = self._cursor.start_of(run, step)
        return self._watch.begin(self._placement.rank(), self.world_size, self._shared_by_ranks, start)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cursor": copy(self._cursor)}
