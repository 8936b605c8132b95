"""The class that a Lhotse recipe imports."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from lhotse.dataset.dataloading import get_rank, get_world_size, resolve_seed
from torch.utils.data import get_worker_info

from snugbatch import _arguments
from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import NEWEST_PLANNER
from snugbatch._private.lhotse import filter_of
from snugbatch.lhotse._limits import Limits, checked_bins, has_two_axes, limits_of, positive
from snugbatch.lhotse._pass import Pass
from snugbatch.lhotse._randomness import stand_ins_for
from snugbatch.lhotse._reading import Reader, in_memory
from snugbatch.lhotse._resumable import ResumableCutSampler
from snugbatch.lhotse._state import Position


class DynamicBucketingSampler(ResumableCutSampler):
    """Takes the keywords of Lhotse's class of this name, and yields CutSets, or a tuple of them for several.

    No batch is over budget, unless it is one cut that is so by itself. The batches of a step cost about the same on
    all ranks. CutSets in memory are planned whole; lazy ones pass through a buffer of ``buffer_size`` cuts.
    Each CutSet that it yields has a ``loss_scale`` and an ``ends_update``, as a `Batch` does.

    Of zipped CutSets, the first bears the limits and each cut gets ``dataloading_info``. They must be equally long,
    or endless. After its source has raised an error, a pass raises again and does not end, since its end would look
    like the epoch's. ``diagnostics`` counts filtered and dropped cuts as discarded cuts, and no discarded batches. A
    copy or a pickle keeps the epoch and a restored position, but not a pass under way. There is no ``rng`` or
    ``cuts_iter`` attribute.

    Args:
        max_duration, max_cuts, quadratic_duration: The same costs as in Lhotse, and never exceeded.
        constraint: A ``TimeConstraint`` or ``TokenConstraint`` is read by its fields, and ``concatenate_cuts`` limits
            the summed duration. Under a ``FixedBucketBatchSizeConstraint``, a cut beyond the last bucket goes alone.
            Any other, subclasses included, is asked how many copies of a cut it allows, by one ``add`` for each. That
            is slow unless it goes by ``measure_length`` alone, and ``select_bucket`` is not called. The last two kinds
            refuse ``length_scale``. ``measure_length`` must return one number, except for buckets on two axes.
        num_buckets: The planner chooses the buckets, and this only bounds their width. Batch-mates of cuts in memory
            meet again at most 5% of the time, unless one and a half times this many of Lhotse's buckets would repeat
            more. Then that rate is allowed, so that a small data set does not pad more than it did.
        shuffle: If False, every epoch has the same batches, in the tightest buckets and with long and short ones mixed.
            Cuts do not keep their order within a bucket.
        drop_last: Drops random cuts until whole steps remain. If none does, the epoch is empty, with a warning.
        consistent_ids: As in Lhotse, but checked as the cuts are read.
        duration_bins: Fixes the buckets' edges. A length equal to an edge goes below it. Each batch keeps to one
            bucket, as in Lhotse.
        num_cuts_for_bins_estimate: Warns if changed. It only sets how many cuts the attributes ``duration_bins`` and
            ``num_buckets`` read, from a copy.
        buffer_size: The most lazy cuts held at once. If the first buffer cannot fill a batch on every rank, it is
            doubled until it can, up to a million, with a warning.
        world_size, rank: As in Lhotse, and unlike `BatchSampler`: the keywords, else WORLD_SIZE and RANK, else
            ``torch.distributed``, read in the constructor.
        seed: "randomized" and "trng" draw one for each epoch, which is saved with the state. With ``world_size`` above
            1 they count as 0, since the ranks must agree on one plan.
        sync_buckets: With ``world_size`` above 1, a step's batches are always matched in cost, and False warns. With
            ``world_size=1``, processes that each read their own shard are matched in length, whatever their seeds.
        concurrent: Has no effect. Cuts are read on the calling thread, so that batches are reproducible.
        strict: Warns, and has no effect.
        shuffle_buffer_size: Is added to ``buffer_size``.
        length_scale: Not in Lhotse. Leaves room for cuts to grow after sampling: 1 / 0.9 for a speed of 0.9.
        max_repeat: Not in Lhotse. The share of its batch-mates that a cut may meet again in the next epoch. It
            overrides ``num_buckets``.
        planner: Not in Lhotse. The planner's version; 1 gives the batches of snugbatch 0.1.
        accumulate: Not in Lhotse. The steps in one optimiser update, which is then a fair sample of the lengths.
        inexact_resume: Not in Lhotse. Where lazy cuts come in another order, a resume warns and goes on.
        step_lengths, time_model: Not in Lhotse. As in `BatchSampler`, in seconds. Shards mix only if they are lazy.
    """

    #: Always None, which is how Lhotse's samplers say that they do not know.
    remaining_duration = remaining_cuts = num_cuts = None

    def __init__(
        self,
        *cuts: Iterable[Any],
        max_duration: float | None = None,
        max_cuts: int | None = None,
        constraint: Any = None,
        num_buckets: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
        consistent_ids: bool = True,
        duration_bins: Sequence[float] | Sequence[Sequence[float]] | None = None,
        num_cuts_for_bins_estimate: int = 10_000,
        buffer_size: int = 20_000,
        quadratic_duration: float | None = None,
        world_size: int | None = None,
        rank: int | None = None,
        seed: int | Literal["randomized", "trng"] | None = 0,
        sync_buckets: bool = True,
        concurrent: bool = False,
        strict: bool | None = None,
        shuffle_buffer_size: int | None = None,
        length_scale: float = 1.0,
        max_repeat: float | None = None,
        planner: int | None = None,
        accumulate: int = 1,
        inexact_resume: bool = False,
        step_lengths: Literal["auto", "matched", "mixed"] = "auto",
        time_model: Any = None,
    ) -> None:
        if not cuts:
            raise TypeError("`cuts` is missing; give one CutSet or several, before the keywords")
        for each in cuts:
            if isinstance(each, str | bytes | Mapping) or not isinstance(each, Iterable):
                raise _arguments.wrong_type("cuts", "a CutSet or another iterable of cuts", each)
        if isinstance(seed, str) and seed not in ("randomized", "trng"):
            raise ValueError(f'`seed` must be an integer, "randomized" or "trng", got {seed!r}')
        try:
            super().__init__(
                shuffle=_flag("shuffle", shuffle),
                drop_last=_flag("drop_last", drop_last),
                world_size=None if world_size is None else _arguments.integer("world_size", world_size, 1),
                rank=None if rank is None else _arguments.integer("rank", rank, 0),
                seed=seed if seed is None or isinstance(seed, str) else _arguments.integer("seed", seed, highest=2**64),
            )
        except AssertionError:
            raise ValueError(
                f"`rank` must be below `world_size`, which is {self.world_size}, got {self.rank}"
            ) from None
        self.cuts = cuts
        self.max_duration = max_duration
        self.max_cuts = max_cuts
        self.constraint = constraint
        self.quadratic_duration = quadratic_duration
        self.length_scale = positive("length_scale", length_scale) or 1.0
        self.max_repeat = max_repeat
        self.planner = planner
        self.accumulate = _arguments.integer("accumulate", accumulate, 1)
        self.inexact_resume = _flag("inexact_resume", inexact_resume)
        self.step_lengths = step_lengths
        self.time_model = time_model
        self.consistent_ids = _flag("consistent_ids", consistent_ids)
        self.sync_buckets = _flag("sync_buckets", sync_buckets)
        self.concurrent = _flag("concurrent", concurrent)
        self.num_cuts_for_bins_estimate = _arguments.integer(
            "num_cuts_for_bins_estimate", num_cuts_for_bins_estimate, 1
        )
        self.buffer_size = _arguments.integer("buffer_size", buffer_size, 1, 2**31 - 1)
        if shuffle_buffer_size is not None:
            self.buffer_size += _arguments.integer("shuffle_buffer_size", shuffle_buffer_size, 0, 2**31 - 1)
        self._asked_buckets = None if num_buckets is None else _arguments.integer("num_buckets", num_buckets, 1)
        self._bins = None if duration_bins is None else checked_bins(duration_bins, constraint)
        self._limits()
        # Refuses bad values now.
        BatchSampler([], max_count=1, rank=0, world_size=1, **self._planning_keywords(), step_lengths=step_lengths)
        # A DataLoader worker may have no process group to ask.
        self._reads_a_shard = self.world_size == 1 and get_world_size() > 1 and not all(map(in_memory, cuts))
        self._shard = get_rank() if self.world_size == 1 else 0
        if step_lengths == "mixed" and self.world_size == 1 < get_world_size() and not self._reads_a_shard:
            raise ValueError(
                "`step_lengths` mixed does not work on a shard that is in memory; make the cuts lazy, or give every "
                "rank all the cuts and leave out `world_size` and `rank`"
            )
        for message in self._unhonoured(strict):
            warnings.warn(message, stacklevel=2)

        self._filters = False

    def _unhonoured(self, strict: bool | None) -> Iterator[str]:
        if self.num_cuts_for_bins_estimate != 10_000:
            yield "`num_cuts_for_bins_estimate` does not change the batches: buckets are chosen from all cuts at hand"
        if self.quadratic_duration is not None and self.max_duration is None:
            yield "`quadratic_duration` has no effect without `max_duration`"
        if strict is not None:
            yield "`strict` has no effect: limits are always strict"
        if not self.sync_buckets and self.world_size > 1:
            yield '`sync_buckets=False` is not used; for different lengths in a step, give `step_lengths="mixed"`'
        if self.planner == 1 and self.shuffle and not isinstance(self.seed, int):
            if self.world_size > 1:
                yield f"with `seed` {self.seed!r}, ranks may plan differently and so repeat cuts; use a number"
            elif self._reads_a_shard and self.sync_buckets:
                yield f"`sync_buckets` cannot match lengths across ranks with `seed` {self.seed!r}; use a number"

    def _limits(self) -> Limits:
        return limits_of(self.max_duration, self.max_cuts, self.quadratic_duration, self.constraint, self.length_scale)

    def _max_repeat(self) -> float | None:
        # Without `shuffle`, Lhotse still mixes long and short batches. So this is one fixed shuffle, not a sort.
        return self.max_repeat if self.shuffle or self.max_repeat is not None else 1.0

    def _planning_keywords(self) -> dict[str, Any]:
        return {"max_repeat": self._max_repeat(), "planner": self.planner, "time_model": self.time_model}

    def _step_lengths(self) -> str:
        """One process counts as a shard in case there are others, but alone it has nobody to mix with."""
        if self.world_size > 1 or self._reads_a_shard:
            return self.step_lengths
        if self.step_lengths == "mixed" and not all(map(in_memory, self.cuts)):
            return "mixed"
        return "auto" if self.time_model is None else "matched"

    def _with_seed(self, origin: Position) -> Position:
        """Draws a seed that is left to chance, once for the epoch. Ranks that share a plan cannot each draw one."""
        if isinstance(self.seed, int) or not self.shuffle:
            return replace(origin, seed=None)
        if self.world_size > 1 and origin.planner_version != 1:
            return replace(origin, seed=0)
        return origin if origin.seed is not None else replace(origin, seed=resolve_seed(self.seed) % 2**64)

    def _edges(self) -> list[float] | None:
        if self._bins is None or has_two_axes(self.constraint):
            return None
        return sorted({edge * self.length_scale for edge in self._bins if 0 < edge < math.inf})

    def _with_bins(self, origin: Position) -> Position:
        """An epoch keeps the bins that it began with. Planners 1 and 2 let a batch run over their edges."""
        if origin.planner is not None:
            return origin
        return replace(origin, bins=(self._edges() or None) if self._version_of(origin) > 2 else None)

    def _version_of(self, origin: Position) -> int:
        return origin.planner_version or self.planner or NEWEST_PLANNER

    def _settings(self, origin: Position) -> dict[str, Any]:
        settings = {
            "seed": origin.seed if origin.seed is not None else self.seed if self.shuffle else 0,
            **self._planning_keywords(),
            "step_lengths": self._step_lengths(),
            "oversize": "alone",
            "tail": "drop" if self.drop_last else "split",
            "world_size": self.world_size,
            "accumulate": self.accumulate,
            "inexact_resume": self.inexact_resume,
        }
        if (edges := self._edges()) is not None:
            settings["buckets"] = edges or "count:1"
        worker = getattr(get_worker_info(), "id", 0)
        if self.world_size == 1 and (self.sync_buckets or settings["step_lengths"] == "mixed"):
            # Other processes may have shards of their own, whether or not this one knows of them.
            if origin.planner_version != 1:
                settings |= {"sharded": True, "sync_seed": 0 if self.planner == 1 else worker}
            elif self._reads_a_shard and origin.seed is None:
                settings |= {"sharded": True, "seed": settings["seed"] + worker}
        elif self.shuffle and self._version_of(origin) > 2:
            settings["seed"] += self._shard  # With one seed, shards would go through the lengths in one order.
        settings["seed"] %= 2**64
        return settings

    def _reader(self, cuts: Sequence[Iterable[Any]]) -> Reader:
        return Reader(cuts, filter_of(self) if self._filters else None, self.consistent_ids)

    def _open(self, epoch: int, origin: Position | None) -> Pass:
        origin = self._with_bins(self._with_seed(origin or self._start_of(epoch)))
        return Pass(
            self._reader(self.cuts),
            self._limits(),
            self._settings(origin),
            origin,
            rank=self.rank,
            planner_epoch=origin.epoch if self.shuffle else 0,
            buffer_size=self.buffer_size,
            num_buckets=self._asked_buckets,
        )

    def __len__(self) -> int:
        """The batches of this rank's whole epoch. Only cuts that are in memory have a length."""
        if not all(map(in_memory, self.cuts)):
            raise TypeError("lazy cuts have no known number of batches; call to_eager() on them, or count steps")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The pass itself gives them.
            return self._open(*self._cursor.to_measure()).steps()

    def __bool__(self) -> bool:
        return True

    @property
    def duration_bins(self) -> list[Any]:
        """The edges given, or else those that the planner would choose for the first cuts."""
        if self._bins is not None:
            return self._bins
        if has_two_axes(self.constraint):
            return list(map(tuple, self.constraint.max_seq_len_buckets))
        limits = self._limits()
        with nullcontext(self.cuts) if all(map(in_memory, self.cuts)) else stand_ins_for(self.cuts) as cuts:
            reader = self._reader(cuts)
            lengths = [
                limits.measure(reader.first_of(item)) for item in islice(reader, self.num_cuts_for_bins_estimate)
            ]
        if not lengths:
            return []
        settings = {**self._planning_keywords(), **limits.settings}
        planner = BatchSampler(lengths, rank=0, world_size=1, oversize="alone", **settings)
        return [edge / self.length_scale for edge in sorted(set(planner.bucket_edges()))[:-1]]

    @duration_bins.setter
    def duration_bins(self, bins: Sequence[float] | None) -> None:
        self._bins = None if bins is None else checked_bins(bins, self.constraint)

    @property
    def num_buckets(self) -> int:
        """One more than the number of ``duration_bins``."""
        return len(self.duration_bins) + 1

    def filter(self, predicate: Any) -> DynamicBucketingSampler:
        """From the next pass on, keeps only the cuts that ``predicate`` accepts. Of zipped cuts it must accept all."""
        super().filter(_arguments.function("predicate", predicate))
        self._filters = True
        return self


def _flag(name: str, value: Any) -> bool:
    """Recipes take flags from argparse, some as 0 or 1."""
    return bool(value) if type(value) is int and value in (0, 1) else _arguments.flag(name, value)
