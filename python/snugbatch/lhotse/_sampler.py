"""The class that a Lhotse recipe imports."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

from lhotse.dataset.dataloading import get_world_size, resolve_seed
from torch.utils.data import get_worker_info

from snugbatch import _arguments
from snugbatch._batch_sampler import BatchSampler
from snugbatch._core.samplers import NEWEST_PLANNER
from snugbatch.lhotse._limits import Limits, checked_bins, limits_of, positive
from snugbatch.lhotse._pass import Pass
from snugbatch.lhotse._reading import Reader, in_memory
from snugbatch.lhotse._resumable import ResumableCutSampler
from snugbatch.lhotse._state import Position


class DynamicBucketingSampler(ResumableCutSampler):
    """Takes the keywords of Lhotse's class of this name, and yields CutSets, or a tuple of them for several.

    No batch is over budget, unless it is one cut that is so by itself. The batches of a step cost about the same on
    all ranks. CutSets in memory are planned whole; lazy ones, ``buffer_size`` cuts at a time.

    Args:
        num_buckets: The planner chooses the buckets, but on few cuts keeps them narrower than this many would be.
        length_scale: Not in Lhotse. Leaves room for cuts to grow after sampling: 1 / 0.9 for a speed of 0.9.
        max_repeat: Not in Lhotse. The share of its batch-mates that a cut may meet again in the next epoch.
        planner: Not in Lhotse. The planner's version; 1 gives the batches of snugbatch 0.1.
    """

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
        duration_bins: Sequence[float] | None = None,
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
        self._bins = None if duration_bins is None else checked_bins(duration_bins)
        self._limits()
        # Refuses a bad `max_repeat` or `planner` now.
        BatchSampler([], max_count=1, rank=0, world_size=1, max_repeat=max_repeat, planner=planner)
        # A DataLoader worker may have no process group to ask.
        self._reads_a_shard = self.world_size == 1 and get_world_size() > 1 and not all(map(in_memory, cuts))
        for message in self._unhonoured(num_buckets, strict, shuffle_buffer_size):
            warnings.warn(message, stacklevel=2)

        self._filters = False

    def _unhonoured(self, num_buckets: int | None, strict: bool | None, shuffle_buffer: int | None) -> Iterator[str]:
        if num_buckets is not None and self._bins is None:
            yield f"`num_buckets` {num_buckets} only bounds how wide buckets get: their number is optimised"
        elif num_buckets is not None and self._bins is not None and num_buckets - len(self._bins) not in (0, 1):
            yield f"`num_buckets` {num_buckets} is not used, as `duration_bins` has {len(self._bins)} edges"
        if self.num_cuts_for_bins_estimate != 10_000:
            yield "`num_cuts_for_bins_estimate` does not change the batches: buckets are chosen from all cuts at hand"
        if self.quadratic_duration is not None and self.max_duration is None:
            yield "`quadratic_duration` has no effect without `max_duration`"
        if self.concurrent:
            yield "`concurrent` is not used: cuts are read on the calling thread, so that the batches are reproducible"
        if strict is not None:
            yield "`strict` has no effect: limits are always strict"
        if shuffle_buffer is not None:
            yield f"`shuffle_buffer_size` is added to `buffer_size`, which makes {self.buffer_size}"
        if not self.sync_buckets and self.world_size > 1:
            yield "`sync_buckets=False` is not used: the batches of a step are always matched in cost"
        if self.shuffle and not isinstance(self.seed, int):
            if self.world_size > 1:
                yield f"with `seed` {self.seed!r}, ranks may plan differently and so repeat cuts; use a number"
            elif self._reads_a_shard and self.sync_buckets:
                yield f"`sync_buckets` cannot match lengths across ranks with `seed` {self.seed!r}; use a number"

    def _limits(self) -> Limits:
        return limits_of(self.max_duration, self.max_cuts, self.quadratic_duration, self.constraint, self.length_scale)

    def _settings(self) -> dict[str, Any]:
        # Without `shuffle`, Lhotse still mixes long and short batches. So this is one fixed shuffle, not a sort.
        settings = {
            "seed": resolve_seed(self.seed) if self.shuffle else 0,
            "max_repeat": self.max_repeat if self.shuffle or self.max_repeat is not None else 1.0,
            "oversize": "alone",
            "tail": "drop" if self.drop_last else "split",
            "world_size": self.world_size,
            "planner": self.planner,
        }
        if self._bins is not None:
            edges = sorted({edge * self.length_scale for edge in self._bins if 0 < edge < math.inf})
            settings["buckets"] = edges or "count:1"
        same_seed = isinstance(self.seed, int) or not self.shuffle
        if self._reads_a_shard and self.world_size == 1 and self.sync_buckets and same_seed:
            settings["sharded"] = True
            settings["seed"] += getattr(get_worker_info(), "id", 0)
        settings["seed"] %= 2**64
        return settings

    def _reader(self) -> Reader:
        return Reader(self.cuts, self._filter_fn if self._filters else None, self.consistent_ids)

    def _start_of(self, epoch: int) -> Position:
        return Position(epoch, planner_version=int(self.planner or NEWEST_PLANNER))

    def _open(self, origin: Position) -> Pass:
        return Pass(
            self._reader(),
            self._limits(),
            self._settings(),
            origin,
            rank=self.rank,
            planner_epoch=origin.epoch if self.shuffle else 0,
            buffer_size=self.buffer_size,
            num_buckets=self._asked_buckets,
        )

    @property
    def duration_bins(self) -> list[float]:
        """The edges given, or else those that the planner would choose for the first cuts."""
        if self._bins is not None:
            return self._bins
        reader, limits = self._reader(), self._limits()
        lengths = [limits.measure(reader.first_of(item)) for item in islice(reader, self.num_cuts_for_bins_estimate)]
        if not lengths:
            return []
        settings = {"max_repeat": self._settings()["max_repeat"], "planner": self.planner, **limits.settings}
        planner = BatchSampler(lengths, rank=0, world_size=1, oversize="alone", **settings)
        return [edge / self.length_scale for edge in sorted(set(planner.bucket_edges()))[:-1]]

    @duration_bins.setter
    def duration_bins(self, bins: Sequence[float] | None) -> None:
        self._bins = None if bins is None else checked_bins(bins)

    @property
    def num_buckets(self) -> int:
        return len(self.duration_bins) + 1

    @property
    def remaining_duration(self) -> None:
        return None

    @property
    def remaining_cuts(self) -> None:
        return None

    @property
    def num_cuts(self) -> None:
        return None

    def filter(self, predicate: Any) -> DynamicBucketingSampler:
        """From the next pass on, keeps only the cuts that ``predicate`` accepts. Of zipped cuts it must accept all."""
        super().filter(_arguments.function("predicate", predicate))
        self._filters = True
        return self


def _flag(name: str, value: Any) -> bool:
    """Recipes take flags from argparse, some as 0 or 1."""
    return bool(value) if type(value) is int and value in (0, 1) else _arguments.flag(name, value)
