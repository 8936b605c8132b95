"""The methods by which training frameworks move a sampler. The rules are the `Cursor`'s."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from snugbatch._arguments.labels import Labels
from snugbatch._ranks.check import EPOCH, STEP, Identity
from snugbatch._ranks.placement import Placement, Rank
from snugbatch._ranks.second_sharding import check_sharding
from snugbatch._ranks.watch import PassCheck, RankWatch
from snugbatch._resuming.cursor import Cursor, Saved
from snugbatch._resuming.run import Progress, Run, Walk
from snugbatch._resuming.state import State
from snugbatch._resuming.unwatched_lightning import watch_lightning

if TYPE_CHECKING:
    from typing_extensions import Self


class Resumable(Generic[Saved, Walk]):
    """What all samplers have in common, Lhotse's too. ``Saved`` is a position, and ``Walk`` a pass."""

    def _prepare(self, placement: Placement, epochs_differ: bool) -> None:
        self._placement = placement
        self._cursor: Cursor[Saved, Walk] = Cursor(epochs_differ)
        #: None in a sampler that plans for another.
        self._watch: RankWatch | None = RankWatch(placement.is_independent)

    def _open(self, epoch: int, origin: Saved | None) -> Walk:
        """Prepares a pass, and raises CheckpointError if ``origin`` is seen not to be of this sampler's data."""
        raise NotImplementedError

    def _shared_by_ranks(self) -> dict[str, Any]:
        """What must be the same in every process, by name."""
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
    def rank(self) -> Rank:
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

    def _identity(self) -> Identity:
        own_shard, (epoch, origin) = self._placement.own_shard, self._cursor.upcoming()
        position = {} if own_shard else {EPOCH: epoch, STEP: origin.step if origin else 0}
        return Identity(self.rank, self.world_size, own_shard, {**self._shared_by_ranks(), **position})

    def _rewind(self) -> None:
        watch_lightning(self)
        placement = self._placement
        check_sharding(self, self.world_size, placement.every_rank, placement.own_shard)
        self._cursor.rewind()

    def _begin_pass(self) -> Run[Walk]:
        """What the first ``next`` does."""
        cursor, world_size = self._cursor, self.world_size
        self._placement.check(world_size)
        has_peers = world_size > 1 and not self._placement.every_rank
        origin = cursor.next_origin(has_peers and not (self._watch and self._watch.group()))
        run = cursor.begin(self._open(cursor.current_epoch, origin))
        run.ranks = self._check_of(run, origin.step if origin else 0)
        return run

    def _check_of(self, run: Run[Walk], step: int) -> PassCheck:
        if self._watch is None:
            return PassCheck()
        return self._watch.begin(self.rank, self.world_size, self._shared_by_ranks, self._cursor.start_of(run, step))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cursor": copy(self._cursor)}


class Pass(Progress, Protocol):
    def state(self, consumed: int | None) -> State:
        """The position after ``consumed`` batches, or after those yielded so far."""


PassType = TypeVar("PassType", bound=Pass)


class PlanningSampler(Resumable[State, PassType]):
    """What the samplers of known lengths and of streams add: their settings, and a position that is a `State`."""

    _settings: dict[str, Any]

    @property
    def sampler(self) -> Self:
        """The sampler itself: Lightning and Accelerate call ``set_epoch`` on a batch sampler's ``sampler``."""
        return self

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

    def _shared_by_ranks(self) -> dict[str, Any]:
        settings = {f"`{name}`": _comparable(value) for name, value in self._settings.items()}
        if self._placement.own_shard:  # Another seed only matches the ranks' lengths less well.
            return {name: value for name, value in settings.items() if name in ("`steps`", "`accumulate`")}
        return settings

    def _begin_pass(self) -> Run[PassType]:
        run = super()._begin_pass()
        walk = run.walk
        run.state_after = lambda consumed: walk.state(consumed).as_dict()
        return run


def _comparable(setting: Any) -> Any:
    return "a function" if callable(setting) else repr(setting) if isinstance(setting, Labels) else setting
