"""Chooses the real samples that tuning trains on."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.labels import Labels
from snugbatch._batches.batch import Batch, batch_of
from snugbatch._batches.sampler import BatchSampler
from snugbatch._tuning.budgets import LENGTH_BUDGETS
from snugbatch._tuning.step_meter import MOST_ROWS_ON_CUDA

#: A trial repeats the few samples that are this close to its size, so that it is as full as a batch can be.
_CLOSE = 0.98
#: Trials choose among samples that are spread evenly over the data, and as many that are spread over its sizes.
_SPREAD = 100
#: Batches of different labels may hold different things, so each trial runs on the commonest and on the largest's.
_COMMONEST_LABELS = 3
#: The batches to time are planned from at most this many samples, at this many lengths.
_PLANNED, _TIMED_LENGTHS = 20_000, 5


class TrialBatches:
    """Gives each sample one *size*, so that the search for limits has one axis however many the lengths have.

    A size is the largest share that the sample takes of any axis's budget, times ``unit``. Without budgets, the axes
    get theirs in proportion to their mean lengths. On one axis, a size is then just the length.

    ``keywords`` are the sampler's. ``samples`` is how many a batch can draw on, if not just those of ``lengths``.
    """

    def __init__(self, lengths: NDArray[np.float64], keywords: Mapping[str, Any], samples: int | None = None) -> None:
        self.keywords = {name: value for name, value in keywords.items() if value is not None}
        self.packs = self.keywords.get("sampler") == "packing"
        self.samples = samples or len(lengths)
        self._given = lengths
        multiple = self.keywords.get("length_multiple")
        self.lengths = np.ceil(lengths / multiple) * multiple if multiple else lengths
        if not self.lengths.any():
            raise ValueError("there is nothing to tune for: there are no samples, or every length is 0")
        costs = self.lengths.copy()
        self.budgets = _budgets_by_axis(self.keywords, lengths.shape[1])
        self.has_budget = bool(np.isfinite(self.budgets).any())
        if self.has_budget:
            costs[:, 0] += costs[:, 0] ** 2 / self.keywords.get("quadratic", math.inf)
            costs[:, 0] += self.keywords.get("overhead", 0)
        else:
            self.budgets = np.where(costs.any(0), costs.mean(0), math.inf)
        self.unit = float(self.budgets[np.isfinite(self.budgets)][0])
        sizes = (costs * (self.unit / self.budgets)).max(1)
        most = self.unit * max(self.keywords.get("rank_memory", [1]))
        skips = self.has_budget and self.keywords.get("oversize") == "skip"
        usable = np.flatnonzero((sizes > 0) & (sizes <= (most if skips else math.inf)))
        if not len(usable):
            raise ValueError("there is nothing to tune for: no sample fits the budget")
        labels = self.keywords.get("partition")
        self._labels = None if labels is None else Labels("partition", labels).codes
        self.mean_size = float(sizes[usable].mean())
        by_size = usable[np.argsort(sizes[usable], kind="stable")]
        self._typical = by_size[_evenly(len(by_size), _SPREAD)]
        kept = [self._telling(group, sizes[group]) for group in self._by_label(by_size)]
        #: All that any trial may hold.
        self.indices: list[int] = np.unique(np.concatenate([self._typical, *kept])).tolist()
        #: Those that can be tried, ascending.
        self.sizes: NDArray[np.float64] = np.sort(sizes[np.concatenate(kept)])
        self._typical_sizes: NDArray[np.float64] = sizes[self._typical]
        self._groups = [(group, sizes[group]) for group in kept]

    def _by_label(self, by_size: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        if self._labels is None:
            return [by_size]
        labels = self._labels[by_size]
        commonest = np.argsort(-np.bincount(labels), kind="stable")[:_COMMONEST_LABELS]
        tried = dict.fromkeys([labels[-1], labels[0], *commonest])
        return [by_size[labels == label] for label in tried if label in labels]

    def _telling(self, by_size: NDArray[np.intp], sizes: NDArray[np.float64]) -> NDArray[np.intp]:
        """Samples of all sizes, each with those that are longest on some axis among the smaller ones."""
        over_sizes = np.searchsorted(sizes, np.geomspace(sizes[0], sizes[-1], _SPREAD)).clip(max=len(sizes) - 1)
        places = np.union1d(_evenly(len(sizes), _SPREAD), over_sizes)
        lengths = self._with_sum(by_size)
        is_record = lengths == np.maximum.accumulate(lengths)
        leaders = np.maximum.accumulate(is_record * np.arange(len(sizes))[:, np.newaxis])
        return np.take(by_size, np.union1d(places, leaders[places]))

    def _with_sum(self, indices: NDArray[np.intp]) -> NDArray[np.float64]:
        """Their lengths, and last how long they are on all axes together."""
        lengths = self.lengths[indices]
        return np.column_stack([lengths, (lengths / self.budgets).sum(1)])

    def at_most(self, size: float) -> float:
        """The nearest real size that is no larger, or the smallest."""
        return float(self.sizes[max(int(np.searchsorted(self.sizes, size, "right")) - 1, 0)])

    def quantile(self, part: float) -> float:
        return self.at_most(self._typical_sizes[round(part * (len(self._typical) - 1))])

    @property
    def most_count(self) -> int:
        return int(min(self.samples, self.keywords.get("max_count", math.inf), MOST_ROWS_ON_CUDA))

    def count_under_cost(self, size: float) -> int:
        """How many samples of this size the user's own cost lets into a batch."""
        if "cost" not in self.keywords:
            return self.most_count
        row = self._given[self.fullest(self.lengths.shape[1], size)[0]].max(0)
        limits = {name: self.keywords[name] for name in ("cost", "max_cost")}
        return len(_planned(np.tile(row, (self.most_count, 1)), sampler="sequential", **limits)[0])

    def fullest(self, count: int, size: float) -> list[list[int]]:
        """The heaviest batch of ``count`` samples of up to this size, for each label that is tried."""
        batches = []
        for indices, sizes in self._groups:
            if end := int(np.searchsorted(sizes, size, "right")):
                near = indices[:end][sizes[:end] >= _CLOSE * sizes[end - 1]][::-1].tolist()
                leaders = indices[self._with_sum(indices[:end]).argmax(0)].tolist()
                chosen = leaders[-1:] if count < len(leaders) - 1 else list(dict.fromkeys(leaders + near))
                batches.append(np.resize(chosen, count).tolist())
        return batches

    def to_time(self, limits: Mapping[str, Any], least: int) -> list[list[int]]:
        """Planned batches from the shortest to the longest, and parts of each, which show the fixed part."""
        indices = np.resize(self._typical, min(self.samples, _PLANNED))
        labels = None if self._labels is None else self._labels[indices]
        kind = "sorted" if self.packs else "bucketing"
        planned = _planned(self.lengths[indices], sampler=kind, partition=labels, **limits)
        batches = [indices[batch] for batch in planned if not batch.alone] or [self._typical[:1]]
        batches.sort(key=lambda batch: float(self.lengths[batch, 0].max()))
        parts = []
        for place in _evenly(len(batches), _TIMED_LENGTHS):
            batch = batches[place]
            counts = (max(math.ceil(len(batch) * part), least) for part in (1, 0.4, 0.1))
            parts += [tuple(np.resize(batch, count).tolist()) for count in counts]
        return [list(part) for part in dict.fromkeys(parts)]

    def as_batch(self, indices: list[int]) -> Batch[int]:
        """With the facts that a collator may ask for. It is a whole update."""
        rows = self.lengths[indices]
        kind: dict[str, Any] = (
            {"sampler": "packing", "max_total": 2 * rows.sum() + 1} if self.packs else {"sampler": "sequential"}
        )
        kind["length_multiple"] = self.keywords.get("length_multiple")
        (batch,) = _planned(self._given[indices], max_count=len(rows), weight="samples", **kind)
        chosen = [indices[place] for place in batch]
        return batch_of(chosen, {**batch._facts(), "indices": chosen})


def _evenly(count: int, most: int) -> NDArray[np.intp]:
    """Places among ``count``, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _planned(lengths: NDArray[np.float64], **keywords: Any) -> list[Batch[int]]:
    return list(BatchSampler(lengths, rank=0, world_size=1, shuffle=False, oversize="alone", **keywords))


def _budgets_by_axis(keywords: Mapping[str, Any], axes: int) -> NDArray[np.float64]:
    budgets = np.full(axes, math.inf)
    for name in set(LENGTH_BUDGETS) & set(keywords):
        for axis, budget in enumerate(keywords[name] if name.endswith("_per_axis") else [keywords[name]]):
            budgets[axis] = min(budgets[axis], budget or math.inf)
    return budgets
