"""Reads the few samples that tuning trains on, from a data set or from the start of a stream."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from snugbatch._arguments.labels import Labels
from snugbatch._arguments.lengths import as_table
from snugbatch._arguments.settings import CUTTING
from snugbatch._batches.batch import Batch, batch_of
from snugbatch._cutting.pieces import Pieces, piece_length, rows_of, token_counts
from snugbatch._streams.sampler import StreamingSampler
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch._tuning.budgets import LENGTH_BUDGETS
from snugbatch._tuning.peers import Peers
from snugbatch._tuning.trial_batches import TrialBatches

#: So many of a stream's samples are read.
FIRST_SAMPLES = 2000
#: A stream's batch draws on a buffer, which by default holds this many.
_BUFFER = 20_000
#: Where samples may be cut, the longest is tried at this many lengths.
_CUTS = 48

#: Gives ``function(data)``, from a process in which the data may be read.
Read = Callable[[Callable[[Any], Any]], Any]


@dataclass(frozen=True)
class TrialData:
    batches: TrialBatches
    #: For each index that ``batches`` may choose, the sample's own index and the sample.
    samples: Mapping[int, tuple[int, Any]]

    def batch(self, indices: list[int]) -> Batch[Any]:
        """Of copies, since a collator may change its samples."""
        planned = self.batches.as_batch(indices)
        own_indices, samples = zip(*map(self.samples.__getitem__, planned), strict=True)
        return batch_of(map(copy.copy, samples), {**planned._facts(), "indices": list(own_indices)})


def of_dataset(
    read: Read, lengths: NDArray[np.float64], keywords: Mapping[str, Any], samples: int | None = None
) -> TrialData:
    origins, view = np.arange(len(lengths)), None
    if keywords.get("oversize") in CUTTING and len(lengths):
        counts = token_counts(lengths, keywords["oversize"])
        rows = _rows_to_try(counts, keywords)
        origins, lengths = rows[:, 0], as_table(rows[:, 2] - rows[:, 1])
        view = partial(Pieces, counts=counts, rows=rows, policy=keywords["oversize"])
    labels = None if keywords.get("partition") is None else Labels("partition", keywords["partition"]).codes[origins]
    batches = TrialBatches(lengths, {**keywords, "partition": labels}, samples)
    with own_random_numbers(torch.device("cpu")):
        fetched = read(partial(_fetched, view, batches.indices))
    return TrialData(batches, {at: (int(origins[at]), each) for at, each in zip(batches.indices, fetched, strict=True)})


def _rows_to_try(counts: NDArray[np.int64], keywords: Mapping[str, Any]) -> NDArray[np.int64]:
    """The pieces as they would be now, and shorter ones, in case those do not fit."""
    has_budget = any(keywords.get(name) is not None for name in (*LENGTH_BUDGETS, "max_cost"))
    most = keywords.get("max_length")
    longest = max(min(piece_length(keywords, most) if has_budget else most or counts.max(), counts.max()), 1)
    stops = np.unique(np.geomspace(min(8, longest), longest, _CUTS).round().astype(np.int64))
    shorter = np.column_stack([np.full_like(stops, counts.argmax()), np.zeros_like(stops), stops])
    return np.concatenate([rows_of(counts, int(longest), keywords["oversize"]), shorter])


def _fetched(view: Callable[[Any], Any] | None, indices: list[int], dataset: Any) -> list[Any]:
    dataset = dataset if view is None else view(dataset)
    return [dataset[index] for index in indices]


def of_stream(read: Read, length: Callable[[Any], Any], keywords: Mapping[str, Any], peers: Peers) -> TrialData:
    """All ranks get the first one's samples, as their shards may differ."""

    def first_ranks() -> TrialData:
        with own_random_numbers(torch.device("cpu")):
            items = read(_first_samples)
            lengths = as_table(list(map(length, items)))
        partition = keywords.get("partition")
        samples = None if len(items) < FIRST_SAMPLES else keywords.get("buffer_size") or _BUFFER
        listed = {**keywords, "partition": partition and list(map(partition, items))}
        return of_dataset(lambda function: function(items), lengths, listed, samples)

    def to_share() -> TrialData | None:
        data = first_ranks() if peers.is_first else None
        if data is not None:
            data.batches.keywords = {}  # Their functions may not pickle.
        return data

    data = next(filter(None, peers.each(to_share)))
    data.batches.keywords = {name: value for name, value in keywords.items() if value is not None}
    return data


def _first_samples(source: Any) -> list[Any]:
    if isinstance(source, Iterator):
        raise ValueError(
            "tuning would use up the first samples of an iterator; pass an iterable, or a function from the epoch to "
            "a fresh iterator"
        )
    source = copy.deepcopy(source) if hasattr(source, "state_dict") else source  # It may go on from where it was left.
    reader: StreamingSampler[Any] = StreamingSampler(source, max_count=1, world_size=1)
    return list(islice(reader._source_for(0, None), FIRST_SAMPLES))
