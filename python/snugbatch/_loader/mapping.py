"""Runs a function on every sample once, in batches, and gives the results in the order of the data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from snugbatch._arguments import settings as _settings
from snugbatch._batches.batch import Batch, batch_of
from snugbatch._batches.input_order import in_input_order
from snugbatch._loader.batch import map_leaves
from snugbatch._loader.feeds import Feed
from snugbatch._loader.position import Place
from snugbatch._ranks.placement import distributed_job

if TYPE_CHECKING:
    from snugbatch._loader.loader import Loader

#: What shapes a batch. The other keywords draw, drop, order or weigh samples for training.
_KEPT = {*_settings.LIMITS, "sampler", "time_model", "oversize", "partition", "partition_by", "keep_apart"}
_KEPT |= {"length_multiple", "size_multiple", "max_shapes", "max_length", "buffer_size", "worker_source"}
_KEPT |= {"rank", "world_size", "rank_memory", "rank_speed"}

_Pairs = list[tuple[Batch[Any], list[Any]]]


def map_over(loader: Loader, function: Callable[[Any], Any]) -> list[Any]:
    feed = _feed_of(loader)
    is_shared = feed.sampler.world_size > 1
    if is_shared and distributed_job() is None:
        raise ValueError(
            f"`map` needs a process group to gather the results of {feed.sampler.world_size} ranks; initialise "
            "torch.distributed first, or pass world_size=1 to work through all the samples here"
        )
    pairs: _Pairs = []
    try:
        for number, (planned, collated, _) in enumerate(feed.read(Place(0))):
            batch = loader._checked(feed, planned, collated, 0, is_first=number == 0)
            with torch.no_grad():  # A filler is run too, since a sharded model needs every rank.
                results = _rows_of(function(batch.data), planned)
            pairs.append((batch_of((), {**planned._facts(), "state": None}), results))
        loader._check_last_lengths(feed)
    except Exception as error:
        if is_shared:  # The others would wait for this rank's results.
            _gathered(feed.sampler.rank, repr(error))
        raise
    if is_shared:
        shares = _gathered(feed.sampler.rank, pairs)
        for rank, share in shares.items():
            if isinstance(share, str):
                raise RuntimeError(f"`map` has failed on rank {rank}: {share}")
        pairs = [pair for share in shares.values() for pair in share]
    results = in_input_order(pairs)
    return results if loader._setup.is_stream else results + [None] * (len(loader._setup.lengths) - len(results))


def _feed_of(loader: Loader) -> Feed:
    keywords, has_parts = loader._keywords(), getattr(loader._planned(), "parts", 0)
    if keywords.get("sharded") or "steps" in keywords:
        raise ValueError("`map` reads one whole stream to its end; leave out `sharded` and `steps`")
    if keywords.get("oversize") == "split":
        raise ValueError('`map` gives one result for each sample, so it cannot split them; use oversize="truncate"')
    kept = {name: value for name, value in keywords.items() if name in _KEPT}
    # Workers that each read a part would not know their samples' places in the whole.
    options = {"persistent_workers": False} | ({"num_workers": 1} if has_parts else {})
    feed = loader._setup.feed({**kept, "shuffle": False, "weight": "samples"}, **options)
    assert feed is not None
    return feed


def _gathered(rank: int, own: Any) -> dict[int, Any]:
    """By rank, since several processes may share one."""
    shares: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(shares, (rank, own))
    return dict(sorted(shares, key=lambda share: isinstance(share[1], str)))


def _rows_of(results: Any, batch: Batch[Any]) -> list[Any]:
    if isinstance(results, Mapping) and results:
        columns = [_rows_of(column, batch) for column in results.values()]
        return [dict(zip(results, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(results, torch.Tensor):
        results = results.detach().cpu()
    is_listed = isinstance(results, Sized) and not isinstance(results, str | bytes) and getattr(results, "ndim", 1) > 0
    is_columns = type(results) is tuple and all(getattr(each, "shape", ())[:1] == (len(batch),) for each in results)
    if not is_listed or is_columns or len(results) not in (len(batch), batch.pad_shape.size):
        found = f"{len(results)} in a {type(results).__name__}" if is_listed else f"a {type(results).__name__}"
        raise ValueError(
            f"the function must give a result for each of the batch's {len(batch)} samples, as a list, an array, a "
            f"tensor or a dict of those, but gave {found}"
        )
    return [map_leaves(_own_copy, row) for row in list(results)[: len(batch)]]


def _own_copy(value: Any) -> Any:
    """A view would keep its whole batch in memory, and a device would fill up."""
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", copy=True)
    return value.copy() if isinstance(value, np.ndarray) else value
