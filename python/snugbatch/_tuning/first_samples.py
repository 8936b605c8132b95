"""Takes the samples to tune on from the start of a stream."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import torch

from snugbatch._arguments.lengths import as_table
from snugbatch._batches.batch import Batch, with_samples
from snugbatch._streams.sampler import StreamingSampler
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch._tuning.trial_batches import TrialBatches
from snugbatch._tuning.tune import Peers

#: So many samples are read, and so many of those are kept, evenly over their lengths.
_READ, _KEPT = 2000, 200
#: A stream's batch draws on a buffer, which by default holds this many.
_BUFFER = 20_000


def first_samples(
    stream: StreamingSampler[Any], keywords: Mapping[str, Any], peers: Peers
) -> tuple[TrialBatches, Callable[[Batch[int]], Batch[Any]]]:
    """The trials, and the samples of each. All ranks get the first one's, as their shards may differ."""
    items, lengths, count = next(filter(None, peers.each(lambda: _read(stream) if peers.is_first else None)))
    labels = None if stream._partition is None else list(map(stream._partition, items))
    samples = count if count < _READ else keywords.get("buffer_size") or _BUFFER
    batches = TrialBatches(lengths, {**keywords, "partition": labels}, samples)
    return batches, lambda batch: with_samples(batch, [copy.copy(items[index]) for index in batch])


def _read(stream: StreamingSampler[Any]) -> tuple[list[Any], Any, int]:
    if isinstance(stream._source, Iterator):
        raise ValueError(
            "tuning would use up the first samples of an iterator; pass an iterable, or a function from the epoch to "
            "a fresh iterator"
        )
    reader = copy.copy(stream)
    if hasattr(stream._source, "state_dict"):  # It may go on from wherever it was left.
        reader._source = copy.deepcopy(stream._source)
    with own_random_numbers(torch.device("cpu")):
        items = list(islice(reader._source_for(stream.epoch, None), _READ))
        lengths = as_table(items if stream._length is None else list(map(stream._length, items)))
    if not items:
        raise ValueError("there is nothing to tune for: the stream is empty")
    places = np.linspace(0, len(items) - 1, _KEPT).round().astype(int)
    kept = np.unique([*np.argsort(lengths[:, 0])[places], *lengths.argmax(0)])
    return [items[index] for index in kept], lengths[kept], len(items)
