"""The sampler for lengths that are known up front."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from snugbatch import _arguments
from snugbatch._arguments import settings as _settings
from snugbatch._arguments.labels import Labels
from snugbatch._arguments.lengths import as_table, as_weights
from snugbatch._arguments.order import BoundOrder, Order
from snugbatch._batches.batch import Batch
from snugbatch._batches.epoch_pass import EpochPass
from snugbatch._batches.score import Figures
from snugbatch._core import samplers as _samplers
from snugbatch._ranks.check import LENGTHS, PLANS, Identity, digest_of
from snugbatch._ranks.placement import Placement, Rank
from snugbatch._ranks.watch import DATA
from snugbatch._resuming.lightning_estimate import refuse_wrong_estimate
from snugbatch._resuming.resumable import PlanningSampler
from snugbatch._resuming.state import State
from snugbatch._resuming.unwatched_lightning import nominal_batch_size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack


class BatchSampler(PlanningSampler[EpochPass]):
    """Plans batches of sample indices from their lengths, for a DataLoader's ``batch_sampler``.

    No batch is over budget, each sample comes once an epoch, and all ranks take the same number of steps without
    waiting for each other. The same lengths and settings give the same batches in C++ and on the command line.

    >>> sampler = BatchSampler([2, 2, 2, 2, 25], max_padded=40, sampler="sequential")
    >>> list(sampler)
    [[0, 1, 2, 3], [4]]

    ``rank`` and ``world_size`` come from the keywords, else ``torch.distributed``, else the variables RANK and
    WORLD_SIZE. They are looked up on use, so the sampler may be built before the process group. An unknown rank on
    several processes is an error, and so is being sharded again by Accelerate or Lightning. So is ``mpirun`` or
    ``srun`` with no process group, unless ``world_size`` is given. In a process group, ranks that differ in their
    lengths, settings or position raise ValueError in the first steps of a pass.

    Store a sampler through its ``state_dict``. It pickles, if its functions do, but only for workers: another release
    may not read that. Planning releases the GIL, and Ctrl-C interrupts it.

    Args:
        lengths: A number for each sample, or a row of up to four, as a list, array or tensor. They are copied as
            doubles and taken exactly, so three float32 values of 1.1 do not fit a budget of 3.3.
        sampler: "bucketing" draws padded batches among samples of similar length, and "packing" lays samples end to
            end under ``max_total``. "sorted", "random" and "sequential" are baselines to compare with.
        rank: This process's data-parallel rank, or "all" for every rank's batches, step by step. ``len`` and
            ``consumed`` then count all of those.
        world_size: The number of data-parallel ranks. With tensor or pipeline parallelism, give this and ``rank``.
        weights: What each sample counts for in the loss, in place of its length.
        order: A sampler of your own: ``order(lengths, rng)`` returns each index once, and neighbours in it share a
            batch. It may be called several times an epoch, and must take all its random numbers from ``rng``.
        partition: A label for each sample. No batch mixes labels, nor does a step under ``partition_by="step"``.
        keep_apart: A label for each sample. No batch holds a label twice.
        source_labels: Each sample's source. An epoch is then drawn by ``proportions`` or ``temperature``.
        **settings: At least one limit, such as ``max_padded``, and any options of docs/reference/options.md.
            None leaves one at its default. ``time_model`` is "linear", a function of a `BatchShape`, or ``(Q, X, F)``
            for a batch that takes ``F + count * (X + d + d**2 / Q)``. Q may be None, and F left out.
    """

    def __init__(
        self,
        lengths: ArrayLike,
        *,
        sampler: str = "bucketing",
        rank: Rank | None = None,
        world_size: int | None = None,
        weights: ArrayLike | None = None,
        order: Order | None = None,
        partition: Iterable[int | str] | None = None,
        keep_apart: Iterable[int | str] | None = None,
        source_labels: Iterable[int | str] | None = None,
        **settings: Unpack[_settings.Keywords],
    ) -> None:
        self._settings = _settings.checked("BatchSampler", settings)
        for name, labels in (("partition", partition), ("keep_apart", keep_apart), ("source_labels", source_labels)):
            if labels is not None:
                self._settings[name] = Labels(name, labels)
        self._kind = _arguments.text("sampler", sampler)
        if self._kind == "streaming":
            raise ValueError('`sampler` "streaming" is a class of its own: StreamingSampler')
        if order is not None:
            if self._kind not in ("bucketing", "custom"):
                raise ValueError(f'`order` takes the place of `sampler` "{self._kind}"; give one or the other')
            self._kind = "custom"
        self._order = None if order is None else _arguments.function("order", order)
        self._digests: dict[str, str] | None = None
        draws = {"source_labels", "epoch_samples", "update_samples"} & self._settings.keys()
        is_fixed = self._kind in ("sorted", "sequential") and not draws and self._settings.get("tail") != "drop"
        epochs_differ = (self._settings.get("shuffle", True) and not is_fixed) or "ramp" in self._settings
        self._prepare(Placement(rank, world_size), epochs_differ)
        table = as_table(lengths)
        #: The world size when ``len`` was last asked for, and the answer.
        self._told_length: tuple[int, int] | None = None
        #: The state that was last loaded, from which the run's updates are counted on.
        self._loaded: State | None = None
        # Planned for the world size known so far, so that bad settings and samples are refused here.
        self._plan_for(self.world_size, table, as_weights(weights, len(table)))

    def _plan_for(self, world_size: int, table: Any, weights: Any) -> None:
        settings = _settings.for_extension(self._settings, world_size)
        if self._order is not None:
            self._bound_order = BoundOrder(self._order, table)
            settings["order"] = weakref.proxy(self._bound_order)  # Weak, as `for_extension` explains.
        self._planned = _samplers.Planner(self._kind, table, weights, settings)
        self._planned_world_size = world_size
        self._latest: tuple[tuple[int, State | None], _samplers.Epoch] | None = None
        self._counting_on: _samplers.Planner | None = None

    def _planner(self) -> _samplers.Planner:
        world_size = self.world_size
        if world_size != self._planned_world_size:
            self._plan_for(world_size, self._planned.lengths(), self._planned.weights())
        return self._planned

    def _run_planner(self) -> _samplers.Planner:
        """The planner that knows how many updates the run had taken at the state that was loaded."""
        planner = self._planner()
        if self._loaded is None:
            return planner
        if self._counting_on is None:
            self._counting_on = planner.after(self._open(self._loaded.epoch, self._loaded).plan)
        return self._counting_on

    def _open(self, epoch: int, origin: State | None) -> EpochPass:
        planner = self._planner()
        latest = self._latest
        if latest is None or latest[0] != (epoch, origin):
            plan = (
                self._run_planner().epoch(epoch)
                if origin is None
                else planner.resume(origin.checkpoint, origin.finished)
            )
            latest = self._latest = (epoch, origin), plan
        return EpochPass(latest[1], self._placement.every_rank, self._settings, len(planner.lengths()), origin)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass start from ``state``. Under other settings, the rest of the epoch is planned afresh.

        The state of a finished epoch loads on any data. One from inside an epoch loads on the same data, or on data
        that has only grown at its end; the new samples then join the rest of that epoch. A state that is damaged, or of
        other data, raises CheckpointError and leaves the sampler as it was.

        The position serves the next pass, once. It is kept if your code looks through the loader first and then calls
        ``set_epoch`` with the same epoch, and an ``iter()`` that is never advanced counts for nothing. The finished
        state of one epoch does nothing if the sampler is already at the next.
        """
        super().load_state_dict(state)
        self._loaded, self._counting_on = State.read(state), None
        self._run_planner()  # While the state's plan is at hand.

    def _shared_by_ranks(self) -> dict[str, Any]:
        if self._digests is None:
            planner = self._planner()
            self._digests = {LENGTHS: digest_of(planner.lengths()), "their `weights`": digest_of(planner.weights())}
        shared = {**self._digests, "`sampler`": self._kind, **super()._shared_by_ranks()}
        if not self._cursor.epochs_differ:  # If the seed matters all the same, the plans show it.
            shared.pop("`seed`", None)
        return shared

    def _identity(self) -> Identity:
        identity = super()._identity()
        return identity._replace(shared={**identity.shared, PLANS: self._open(*self._cursor.upcoming()).digest()})

    @property
    def batch_size(self) -> int:
        """Exists only for Lightning's DeepSpeed strategy, which logs it. Batches differ in size."""
        return nominal_batch_size()

    def __len__(self) -> int:
        """The batches of this rank's whole epoch, with those before a restored position.

        After a resume under other settings, that is the steps already taken plus those of the new plan. Under a
        ``ramp`` it changes with the epoch, so take a schedule's length from ``total_updates``.
        """
        plan = self._open(*self._cursor.to_measure()).plan
        steps, ranks_with_one_more = divmod(plan.end_position, plan.world_size)
        if self._placement.every_rank:
            length = plan.end_position
        else:
            length = steps + (ranks_with_one_more > 0 and int(self.rank) < ranks_with_one_more)
        if "ramp" in self._settings:
            refuse_wrong_estimate(self)
        self._warn_of_outdated_length()
        self._told_length = plan.world_size, length
        return length

    def _warn_of_outdated_length(self) -> None:
        world_size, length = self._told_length or (self.world_size, 0)
        if world_size != self.world_size:
            self._told_length = None
            message = (
                f"len() gave {length} batches while the world size was {world_size}, but it is now {self.world_size}. "
                "A learning-rate schedule built on that length is wrong, and may differ between the processes, whose "
                "models then drift apart. Ask for the length once the processes have started (under Lightning, use "
                "trainer.estimated_stepping_batches in configure_optimizers), or pass `world_size`"
            )
            self._cursor.warn_once([message])

    def __iter__(self) -> Iterator[Batch[int]]:
        self._rewind()
        return self._batches()

    def _batches(self) -> Iterator[Batch[int]]:
        rank, cursor = self._placement.rank(), self._cursor
        self._warn_of_outdated_length()
        run = self._begin_pass()
        walk, tag, reader = run.walk, run.tag, run.read_ahead
        if reader.loader is not None:
            walk.meet(reader.loader, self)
        if run.ranks:
            run.ranks.saw(walk.digest(), PLANS)
            lengths = self._planned.lengths()
            if (lengths == lengths[:1]).all() and walk.marks():  # Other lengths would show another order.
                run.ranks.saw(walk.marks(), DATA)
        is_followed, this_thread = reader.note is not None or bool(run.ranks), threading.get_ident
        cursor.warn_once([*self._planned.warnings(), *walk.plan.warnings()])
        # Only a user's function can lead from a batch back to whoever holds it.
        acyclic = not _settings.has_functions(self._settings)
        batch_at = walk.plan.batch
        for position in walk.positions(rank):
            batch = batch_at(position, Batch, acyclic)
            batch._source, batch._position, batch._pass = walk, position, tag
            walk.yielded += 1
            # The call would slow a plain pass.
            if is_followed or cursor.running is not run or this_thread() != reader.thread:
                cursor.advance(run)
            yield batch
        walk.ended = True
        run.end()

    @property
    def updates(self) -> int:
        """The optimiser's updates in the epoch. Under ``update_samples`` they are the same on any cluster.

        In an epoch that was resumed under other settings, they are those already taken plus those of the new plan.
        """
        return self._open(*self._cursor.to_measure()).plan.updates()

    def total_updates(self, epochs: int) -> int:
        """The optimiser's updates in the first ``epochs`` epochs, exactly: the length of a learning-rate schedule.

        It allows for a ``ramp``. After ``load_state_dict``, it counts the updates that were really taken up to that
        state, also on other ranks or data, and those that this sampler will take from there.

        >>> BatchSampler([1] * 100, max_count=10, ramp=(0.5, 10)).total_updates(epochs=3)
        33
        """
        return self._run_planner().total_updates(_arguments.integer("epochs", epochs, 0))

    def figures(self, epoch: int | None = None) -> Figures:
        """Padding, waste and the rest for a whole epoch on all ranks; by default, the current one."""
        epoch = self.epoch if epoch is None else _arguments.integer("epoch", epoch, 0)
        return Figures(**self._run_planner().figures(epoch))

    def bucket_edges(self) -> list[float]:
        """The longest length in each bucket, on the first axis, ascending. It is empty if there are no buckets."""
        return self._planner().bucket_edges()

    def __getstate__(self) -> dict[str, Any]:
        planner = self._planned
        return {
            **super().__getstate__(),
            "_planned": (planner.lengths(), planner.weights()),
            "_latest": None,
            "_counting_on": None,
            "_bound_order": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan_for(self._planned_world_size, *state["_planned"])
