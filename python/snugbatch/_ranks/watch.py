"""Compares each pass with those of the other processes, with no call by the user and no waiting.

The processes of a job run one program. So samplers correspond if the same chain of calls made them, and passes if the
same chain began them. Samplers that each process has made in a place of its own correspond if one loop reads them.
A sampler or a pass that only some processes have finds no partner, and is left alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from snugbatch._private.callers import call_site
from snugbatch._ranks.check import EPOCH, PLANS, STEP
from snugbatch._ranks.group_store import Group
from snugbatch._ranks.notes import Contradiction, Note, exchange, findings_of, short_digest
from snugbatch._ranks.placement import Rank, is_spawning

#: The names under which a stream's samples and a loader's data set are compared.
READ = "the samples that they have read"
DATA = "the order of their data"

_CURES = {
    EPOCH: "call set_epoch with the same number on every process before each pass. Until it is called, each pass moves "
    "the sampler on to the next epoch, and so does a look through the loader on one process",
    STEP: "load the same state on every process",
    READ: "every process must read the same stream, so seed each of its shuffles with the same number on all of them. "
    "If each is meant to read a part of its own, set `sharded=True` and `steps`, or give a Lhotse sampler "
    "`world_size=1` and `rank=0`",
    DATA: "seed each shuffle of the data with the same number on every process",
}
_SAME_SAMPLER = (
    "give every process the same seed, settings and whole data set, and the sampler will deal the batches out. For "
    "processes that are independent, pass `world_size=1`"
)

_MOST_UNSENT = 16
_MAKERS_TOLD = 32

#: How many samplers each place in the program has made.
_samplers_by_site: Counter[str] = Counter()


def _after(count: int) -> int:
    """Looks thin out, since an answer that has not come soon may never come."""
    return count + 1 + count // 8


class Start(NamedTuple):
    """Where in the program a pass begins, and where in the data."""

    site: str
    epoch: int
    step: int
    epoch_was_named: bool


class PassCheck:
    """One pass's notes. It raises ValueError when another process contradicts one."""

    def __init__(
        self, group: Group | None = None, seat: tuple[int, int] = (0, 1), topics: tuple[str, ...] = (), start: Any = ()
    ) -> None:
        """Without a ``group`` it does nothing."""
        self._group, self._seat, self._topics, self._start = group, seat, topics, start
        self._new: list[Note] = []
        self._waiting: list[Note] = []
        self._batches = self._next_look = self._sights = self._next_sight = 0

    def __bool__(self) -> bool:
        return self._group is not None

    def note(self, topic: Any, moment: int | str | None, values: Mapping[str, Any], **terms: Any) -> None:
        findings = findings_of({**values, "`world_size`": self._seat[1]})
        self._new = [*self._new[-_MOST_UNSENT:], Note(short_digest(topic), moment, findings, *self._seat, **terms)]
        self._batches = self._next_look = 0

    def saw(self, finding: Any, name: str = READ, given: Any = None) -> None:
        """Takes what the pass has read or planned so far. The calls of all processes are matched by their count.

        Only processes with the same ``given`` are compared.
        """
        count, self._sights = self._sights, self._sights + 1
        if self._group is None or count < self._next_sight:
            return
        self._next_sight = _after(count)
        moment = short_digest(self._start, count, given)
        for topic in self._topics:  # The first sight has topics of its own, so that a slow process still finds it.
            self.note((topic, name, count > 0), moment, {name: short_digest(moment, finding)})
        self.look()

    def count_batch(self) -> None:
        self._batches += 1
        if self._batches > self._next_look:
            self._next_look = _after(self._batches) - 1
            self.look()

    def look(self) -> None:
        group, new, waiting = self._group, self._new, self._waiting
        if group is None or not (new or waiting) or (not group.is_worker and Group.current() != group):
            return
        outcome = group.ask(lambda store: exchange(store, group, new, waiting))
        if outcome is None:
            return
        if outcome.contradiction is not None:
            raise ValueError(_complaint(group.process, outcome.contradiction))
        self._new, self._waiting = [], outcome.open


def _complaint(process: int, contradiction: Contradiction) -> str:
    own, other, theirs = contradiction
    for name in own.findings | theirs.findings:
        if own.findings.get(name) != theirs.findings.get(name):
            mine, others = (each.findings.get(name, "the default") for each in (own, theirs))
            values = f": {mine} in process {process}, but {others} in process {other}"
            where = f", in processes {process} and {other}" if name in (READ, DATA, PLANS) else values
            cure = _CURES.get(name, _SAME_SAMPLER)
            return f"the samplers differ in {name}{where}. They would lose some samples and repeat others; {cure}"
    return (
        f"the samplers of processes {process} and {other} have the ranks {own.rank} and {theirs.rank}, and some of the "
        f"{own.world_size} ranks have no process, so their samples would never be seen; leave out `rank`, or give "
        "each process its data-parallel rank"
    )


class RankWatch:
    """A sampler's name among the processes, and its count of epochs at each place that reads it."""

    def __init__(self, is_independent: bool) -> None:
        self._site = short_digest(call_site(), is_independent)
        self._number = _samplers_by_site[self._site]
        _samplers_by_site[self._site] += 1
        self._epochs_read: dict[str, tuple[int, int]] = {}
        self._inherited: Group | None = None

    def group(self) -> Group | None:
        return Group.current() or self._inherited

    def begin(self, rank: Rank, world_size: int, shared: Callable[[], dict[str, Any]], start: Start) -> PassCheck:
        """Nothing is posted until the pass has seen something, or has a batch."""
        group = self.group() if world_size > 1 else None
        if group is None or (rank == "all" and world_size != group.processes) or _is_later_worker():
            return PassCheck()
        name = f"{self._site} {self._number}"
        seat = (group.process if rank == "all" else rank, world_size)
        check = PassCheck(group, seat, (name, f"{name} {start.site}"), (start.epoch, start.step))
        settings = shared()
        check.note(self._site, self._number, settings)
        if not group.is_worker:  # A worker does not see which loop reads it.
            makers = " ".join(site[:6] for site in (self._site, *list(_samplers_by_site)[-_MAKERS_TOLD:]))
            check.note(start.site, "latest", settings, makers=makers)
        count, epoch = self._epochs_read.get(start.site, (-1, -1))
        if group.is_worker or epoch != start.epoch:
            self._epochs_read[start.site] = count + 1, start.epoch
            moment, position = None if group.is_worker else count + 1, {EPOCH: start.epoch, STEP: start.step}
            check.note((name, start.site), moment, position, may_be_out_of_step=start.epoch_was_named)
        return check

    def __getstate__(self) -> dict[str, Any]:
        group = self.group() if is_spawning() else None
        return {**vars(self), "_inherited": group and group.for_spawned_worker()}


def _is_later_worker() -> bool:
    """A DataLoader's first worker speaks for them all."""
    from torch.utils.data import get_worker_info

    return bool(getattr(get_worker_info(), "id", 0))
