"""The delivery of batches as Lhotse's samplers do it, under the epoch and resume rules of the `Cursor`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

from lhotse import CutSet
from lhotse.dataset.sampling.base import CutSampler, EpochDiagnostics, attach_dataloading_info

from snugbatch._cursor import Cursor, Run
from snugbatch._placement import Placement
from snugbatch._rank_check import LENGTHS, Identity, digest_of
from snugbatch._second_sharding import check_sharding
from snugbatch.lhotse import _state
from snugbatch.lhotse._pass import Pass
from snugbatch.lhotse._state import Position


class ResumableCutSampler(CutSampler):  # type: ignore[misc]
    """As in Lhotse, the sampler is its own iterator. A pass begins at the first ``next`` after an ``iter``."""

    def __init__(self, **keywords: Any) -> None:
        self._cursor: Cursor[Position, Pass] = Cursor()
        super().__init__(**keywords)
        #: Lhotse has fixed the ranks by now. This only tells whether they still suit the job when a pass begins.
        self._placement = Placement(None, keywords.get("world_size"))
        self._told_world_size = keywords.get("world_size") is not None
        self._iter_resets = False
        self._run: Run[Pass] | None = None
        self._steps: Iterator[tuple[list[Any], bool]] = iter(())

    def _open(self, origin: Position) -> Pass:
        """Prepares a pass, and raises CheckpointError if ``origin`` is seen not to be of these cuts."""
        raise NotImplementedError

    def _start_of(self, epoch: int) -> Position:
        return Position(epoch)

    @property
    def epoch(self) -> int:
        return self._cursor.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self._cursor.choose(epoch)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass. Naming the current epoch keeps a restored position."""
        self._cursor.set_epoch(epoch)
        self.diagnostics.set_epoch(self.epoch)

    def allow_iter_to_reset_state(self) -> None:
        """Makes the next ``iter`` discard a restored position, and so read the whole epoch."""
        # Not at once: Lhotse's combining samplers call this before every batch, the first included.
        self._iter_resets = True

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position after ``consumed`` batches of this epoch, as plain JSON data that any rank can load.

        By default that is after the batches yielded so far, less those that a DataLoader or a trainer has read ahead.
        """
        walk, consumed = self._cursor.to_save(consumed)
        position = self._cursor.origin or self._start_of(self.epoch)
        if walk is not None:
            position = walk.position(walk.step if consumed is None else consumed)
        elif consumed not in (None, position.step):
            raise ValueError(f"`consumed` must be {position.step} until the pass has begun, got {consumed}")
        return _state.write(position, self.diagnostics.stats_per_epoch)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass start from a saved position. Under other settings, the rest is planned afresh.

        A state that is damaged, of other cuts, or written by Lhotse inside an epoch raises CheckpointError and leaves
        the sampler as it was. Lazy cuts are compared only when the pass reads them.
        """
        position, statistics = _state.read(state_dict)
        if position.planner is not None:
            self._open(position)
        if not self._cursor.load(position):
            return
        self.diagnostics.stats_per_epoch = {each.epoch: each for each in statistics}
        self.diagnostics.set_epoch(position.epoch)
        self._record(position.step, position.kept, 0)
        self._run, self._iter_resets = None, False

    def _identity(self) -> Identity:
        """Lazy cuts are not compared, since reading them may change them."""
        cuts = self.cuts[0]
        in_memory = isinstance(cuts, list | tuple) or not getattr(cuts, "is_lazy", True)
        if self.world_size == 1 and self._told_world_size:  # How recipes say that each process reads its own shard.
            return Identity(0, 1, True, {})
        keywords = {name: value for name, value in vars(self).items() if not name.startswith("_") and name != "rank"}
        shared = {f"`{name}`": value for name, value in keywords.items() if isinstance(value, str | int | float)}
        if in_memory:
            shared[LENGTHS] = digest_of([getattr(cut, "duration", 0) for cut in cuts])
        shared |= self._cursor.shared_by_ranks(lambda origin: origin.step)
        return Identity(self.rank, self.world_size, False, shared)

    def _record(self, batches: int, kept: int, discarded: int) -> None:
        self.diagnostics.stats_per_epoch[self.epoch] = EpochDiagnostics(self.epoch, kept, discarded, batches)

    def __iter__(self) -> ResumableCutSampler:
        self._cursor.warn_once(check_sharding(self, self.world_size))
        if self._iter_resets:
            self._cursor.forget_load()
            self._cursor.origin = None
        self._cursor.rewind()
        self._run, self._steps = None, iter(())
        return self

    def _begin_pass(self) -> Run[Pass]:
        cursor = self._cursor
        cursor.warn_once(self._placement.doubts(self.world_size))
        origin = cursor.next_origin(epochs_differ=self.shuffle and isinstance(self.seed, int))
        walk = self._open(origin or self._start_of(self.epoch))
        self._run, self._steps = cursor.begin(walk, lambda: walk.step), iter(walk)
        return self._run

    def __next__(self) -> Any:
        run = self._run or self._begin_pass()
        walk, step = run.walk, next(self._steps, None)
        if step is not None:
            self._cursor.advance(run)
        if run is self._cursor.running:
            dealt, kept = walk.totals[-1]
            self._record(walk.step, kept, walk.reader.count - dealt if walk.ended else walk.reader.filtered)
        if step is None:
            raise StopIteration
        items, filler = step
        columns = zip(*items, strict=True) if walk.reader.zipped else [items]
        cut_sets = [CutSet.from_cuts(map(self._as_filler, cuts) if filler else cuts) for cuts in columns]
        batch = tuple(cut_sets) if walk.reader.zipped else cut_sets[0]
        for transform in self._transforms:
            batch = transform(batch)
        attach_dataloading_info(batch, rank=self.rank, world_size=self.world_size)
        for cuts in batch if isinstance(batch, tuple) else ():
            attach_dataloading_info(cuts, rank=self.rank, world_size=self.world_size)
        return batch

    def _as_filler(self, cut: Any) -> Any:
        """Marked as Lhotse marks the repeats that it gives to ranks for which no cut is left."""
        return cut.with_id(f"{cut.id}_dup{self.rank}") if hasattr(cut, "with_id") else cut

    def __getstate__(self) -> Any:
        idle = object.__new__(type(self))
        idle.__dict__ = {**vars(self), "_cursor": copy(self._cursor), "_run": None, "_steps": iter(())}
        return CutSampler.__getstate__(idle)
