"""The delivery of batches as Lhotse's samplers do it, under the epoch and resume rules of the `Cursor`."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from lhotse import CutSet
from lhotse.dataset.sampling.base import CutSampler, EpochDiagnostics, attach_dataloading_info

from snugbatch._batches.batch import Batch
from snugbatch._core.samplers import NEWEST_PLANNER
from snugbatch._private.lhotse import transforms_of
from snugbatch._ranks.check import LENGTHS, Identity, digest_of
from snugbatch._ranks.placement import Placement
from snugbatch._resuming.cursor import Cursor
from snugbatch._resuming.resumable import Resumable
from snugbatch._resuming.run import Run
from snugbatch.lhotse import _state
from snugbatch.lhotse._pass import Pass
from snugbatch.lhotse._randomness import restore_shuffles, restore_transforms, shuffles_of, transform_states
from snugbatch.lhotse._reading import in_memory
from snugbatch.lhotse._state import Position
from snugbatch.lhotse._worker_epochs import WorkerEpochs


class ResumableCutSampler(Resumable[Position, Pass], CutSampler):  # type: ignore[misc]
    """As in Lhotse, the sampler is its own iterator. A pass begins at the first ``next`` after an ``iter``."""

    #: This process's rank. As in Lhotse, it is fixed when the sampler is made.
    rank: Any = None
    #: The number of ranks.
    world_size: Any = None

    def __init__(self, **keywords: Any) -> None:
        self._cursor = Cursor()  # Lhotse sets the epoch, which is not the user's doing.
        super().__init__(**keywords)
        # Lhotse has fixed the ranks by now. The placement only tells whether they still suit the job.
        self._prepare(Placement(None, keywords.get("world_size")), self.shuffle)
        self._failure: BaseException | None = None
        self._worker_epochs = WorkerEpochs() if self.shuffle else None
        self._told_world_size = keywords.get("world_size") is not None
        self._iter_resets = False
        self._run: Run[Pass] | None = None
        self._steps: Iterator[tuple[list[Any], Batch[Any]]] = iter(())

    def _start_of(self, epoch: int) -> Position:
        return Position(epoch, planner_version=int(self.planner or NEWEST_PLANNER))

    def _as_it_stands(self, start: Position) -> Position:
        shuffles = None if all(map(in_memory, self.cuts)) else shuffles_of(self.cuts)
        return replace(start, shuffles=shuffles, transforms=transform_states(transforms_of(self)))

    #: The epoch to train from, counted from 0. Only ``set_epoch`` and a load change it.
    epoch = property(lambda self: self._cursor.epoch, Resumable.set_epoch)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass, by the rules of `BatchSampler`."""
        super().set_epoch(epoch)
        self.diagnostics.set_epoch(self.epoch)

    def allow_iter_to_reset_state(self) -> None:
        """Makes the next ``iter`` discard a restored position, and so read the whole epoch."""
        # Not at once: Lhotse's combining samplers call this before every batch, the first included.
        self._iter_resets = True

    def state_dict(self, consumed: int | None = None) -> dict[str, Any]:
        """The position after ``consumed`` batches of this epoch, as plain JSON data that any rank can load.

        By default that is after the batches yielded so far, less those that a DataLoader or a trainer has read ahead.

        To know what was read ahead, it looks at private fields of PyTorch's and Lightning's loaders. The state has the
        keys "epoch" and "snugbatch", and Lhotse's own class cannot load it.
        """
        walk, consumed = self._cursor.to_save(consumed)
        position = self._cursor.origin or self._as_it_stands(self._start_of(self._cursor.current_epoch))
        if walk is not None:
            position = walk.position(walk.yielded if consumed is None else consumed)
        elif consumed not in (None, position.step):
            raise ValueError(f"`consumed` must be {position.step} until the pass has begun, got {consumed}")
        return _state.write(position, self.diagnostics.stats_per_epoch)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass start from a saved position. Under other settings, the rest is planned afresh.

        A state that is damaged, of other cuts, or written by Lhotse inside an epoch raises CheckpointError and leaves
        the sampler as it was. Lazy cuts are compared only when the pass reads them.

        Unlike Lhotse, it leaves the dict alone. Lhotse 2.0's indexed manifests go straight to the position, and other
        lazy cuts are read again up to it. Transforms given to ``map`` get their ``state_dict`` or their own random
        generators back, which is exact for the rank that saved the state. The global ``random`` is not restored.
        """
        position, statistics = _state.read(state_dict)
        if position.planner is not None:
            self._open(position.epoch, position)
        # Now as well as when a pass begins, since the next pass may be the next epoch's.
        restore_transforms(transforms_of(self), position.transforms)
        restore_shuffles(self.cuts, position.shuffles)
        if self._worker_epochs is not None:
            self._worker_epochs.forget()
        if not self._cursor.load(position):
            return
        self.diagnostics.stats_per_epoch = {each.epoch: each for each in statistics}
        self.diagnostics.set_epoch(position.epoch)
        self._record(position.step, position.kept, 0)
        self._run, self._iter_resets = None, False

    def _shared_by_ranks(self) -> dict[str, Any]:
        """Lazy cuts are compared only as a pass reads them, since reading them may change them."""
        ignored = ("rank", "concurrent", *(() if self.shuffle else ("seed",)))
        keywords = {name: value for name, value in vars(self).items() if name[0] != "_" and name not in ignored}
        shared = {f"`{name}`": value for name, value in keywords.items() if isinstance(value, str | int | float)}
        if in_memory(self.cuts[0]):
            shared[LENGTHS] = digest_of([getattr(cut, "duration", 0) for cut in self.cuts[0]])
        return shared

    def _identity(self) -> Identity:
        if self.world_size == 1 and self._told_world_size:  # How recipes say that each process reads its own shard.
            return Identity(0, 1, True, {})
        return super()._identity()

    def _record(self, batches: int, kept: int, discarded: int) -> None:
        epoch = self._cursor.current_epoch
        self.diagnostics.stats_per_epoch[epoch] = EpochDiagnostics(epoch, kept, discarded, batches)

    def __iter__(self) -> ResumableCutSampler:
        if self._iter_resets:
            self._cursor.forget_load()
            self._cursor.origin = None
        self._rewind()
        self._run, self._steps, self._failure = None, iter(()), None
        return self

    def _begin_pass(self) -> Run[Pass]:
        cursor = self._cursor
        reached = self._worker_epochs.next_epoch() if self._worker_epochs and cursor.counts_passes else 0
        if reached > cursor.current_epoch:
            cursor.go_on_to(reached)
        run = super()._begin_pass()
        self.diagnostics.set_epoch(run.epoch)
        restore_transforms(transforms_of(self), cursor.origin.transforms if cursor.origin else None)
        self._note_transforms(run.walk)
        run.walk.ranks = run.ranks
        self._run, self._steps, self._failure = run, iter(run.walk), None
        return run

    def _note_transforms(self, walk: Pass) -> None:
        if transforms_of(self):
            walk.transforms.append(pickle.dumps(transform_states(transforms_of(self))))

    def _next_step(self) -> tuple[list[Any], Batch[Any]] | None:
        """A pass that has failed fails again: its end would pass for that of the epoch."""
        if self._failure is not None:
            raise RuntimeError(
                f"this pass has failed with {self._failure!r}, and cannot go on; load_state_dict(state_dict()) and "
                "iterate again to go on from its last batch"
            ) from self._failure
        try:
            return next(self._steps, None)
        except BaseException as error:
            self._failure = error
            raise

    def __next__(self) -> Any:
        run = self._run or self._begin_pass()
        walk, step = run.walk, self._next_step()
        if step is not None:
            self._cursor.advance(run)
        elif not run.ended:
            run.end()
        if self._worker_epochs is not None:
            self._worker_epochs.note(run.epoch, walk.yielded - run.first, step is None)
        if run is self._cursor.running:
            dealt, kept = walk.dealt[-1], walk.kept[-1]
            self._record(walk.yielded, kept, walk.reader.count - dealt if walk.ended else walk.reader.filtered)
        if step is None:
            raise StopIteration
        items, planned = step
        filler = planned.filler
        columns = zip(*items, strict=True) if walk.reader.zipped else [items]
        cut_sets = [CutSet.from_cuts(map(self._as_filler, cuts) if filler else cuts) for cuts in columns]
        batch = tuple(cut_sets) if walk.reader.zipped else cut_sets[0]
        try:
            for transform in transforms_of(self):
                batch = transform(batch)
        finally:
            self._note_transforms(walk)
        for cuts in batch if isinstance(batch, tuple) else [batch]:
            if isinstance(cuts, CutSet):
                cuts.loss_scale, cuts.ends_update = planned.loss_scale, planned.ends_update
        attach_dataloading_info(batch, rank=self.rank, world_size=self.world_size)
        for cuts in batch if isinstance(batch, tuple) else ():
            attach_dataloading_info(cuts, rank=self.rank, world_size=self.world_size)
        return batch

    def _as_filler(self, cut: Any) -> Any:
        """Marked as Lhotse marks the repeats that it gives to ranks for which no cut is left."""
        return cut.with_id(f"{cut.id}_dup{self.rank}") if hasattr(cut, "with_id") else cut

    def __getstate__(self) -> Any:
        idle = object.__new__(type(self))
        idle.__dict__ = {**super().__getstate__(), "_run": None, "_steps": iter(()), "_failure": None}
        return CutSampler.__getstate__(idle)
