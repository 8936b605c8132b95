"""`Loader.tune`, and what becomes of its settings in a state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Any

import torch

from snugbatch import _arguments
from snugbatch._arguments.settings import CUTTING, LIMITS
from snugbatch._batches.batch import Batch
from snugbatch._loader.batch import LoadedBatch, Origin
from snugbatch._loader.feeds import Feed
from snugbatch._loader.stream_feed import ReadOnce
from snugbatch._ranks.placement import Placement
from snugbatch._trials.row_runs import most_positions
from snugbatch._tuning import trial_data
from snugbatch._tuning.devices import as_bytes
from snugbatch._tuning.peers import Peers
from snugbatch._tuning.step_meter import check_trained
from snugbatch._tuning.tune import DEFAULT_HEADROOM, Trainee, tune_keywords
from snugbatch._tuning.tuned import PER_RANK, Tuned

if TYPE_CHECKING:
    from snugbatch._loader.loader import Loader

#: Tuning starts from the user's own values of these, whatever earlier devices have made of them.
_OF_THE_DEVICES = {*LIMITS, *PER_RANK, "time_model"}


def tune(
    self: Loader,
    step: Callable[[LoadedBatch], object],
    *,
    model: Any = None,
    optimizer: Any = None,
    memory: float | str | None = None,
    headroom: float = DEFAULT_HEADROOM,
) -> dict[str, Any]:
    """Finds limits and a time model by training on real batches, and plans with them from the position on.

    It prints the keywords that it has found, and returns them. Call it on every rank: all get the same ones, with
    ``rank_memory`` and ``rank_speed`` where their devices clearly differ. Limits that the Loader was given are kept if
    they fit, and lowered if not. The time model lets the planner mix lengths in a step, where that costs little.

    Running out of memory ends only that trial, and DistributedDataParallel exchanges nothing during them. A sharded
    model, a wrapper with ``static_graph``, or a step that communicates by itself, raises ValueError. Afterwards the
    model, its gradients, its optimisers, their schedulers, gradient scalers and the random numbers are as they were.

    On the CPU, batches double until one takes about a second or the process a quarter of the memory. Where nothing runs
    out, the budget leaves an epoch about 20 updates or more. A stream is judged by its first 2,000 samples.

    The result is kept in the state. After ``load_state_dict`` on the same kind of devices, no trial is run. A state
    that is loaded after tuning also brings its own settings back, so the batches are the same in either order.

    Args:
        step: ``step(batch)`` takes a batch as the loop does, and runs forward and backward. If it does not step
            ``optimizer``, that is done for it.
        model: The module that ``step`` trains, on its device, wrapped or not.
        optimizer: Its state counts in the memory, and its step in the time.
        memory: What training may use, in bytes or as a size such as "24GiB". On a GPU the default is all that is free.
        headroom: The part of the memory to leave free; 5% by default.
    """
    model = self._leak_check._model if model is None and self._leak_check else model
    check_trained(step, torch.nn.Module() if model is None else model, optimizer)
    if not 0 <= _arguments.number("headroom", headroom) < 1:
        raise ValueError(f"`headroom` must be a fraction from 0 to below 1, got {headroom}; write 5% as 0.05")
    trainee = Trainee(step, model, optimizer, None if memory is None else as_bytes("memory", memory), headroom)
    self._meet_host()
    earlier = None if self._tuned is None else Tuned.read(self._tuned)
    replaced = _OF_THE_DEVICES | (earlier.settings.keys() if earlier else set())
    kept = {name: value for name, value in self._changes.items() if name not in replaced}
    keywords = self._keywords(kept)
    if keywords.get("oversize") in CUTTING and "max_length" not in keywords and (most := most_positions(model)):
        kept["max_length"] = keywords["max_length"] = most
    placement = Placement(keywords.get("rank"), keywords.get("world_size"))
    peers = Peers(0, None) if keywords.get("sharded") else Peers(int(placement.rank()), placement.world_size())
    collate = self._setup.collate({**keywords, "weight": "samples"})

    def as_loaded(samples: Batch[Any]) -> LoadedBatch:
        return self._on_device(collate(samples).data, Origin(samples, self.epoch))

    tuned, is_new = tune_keywords(
        trainee,
        peers,
        keywords,
        partial(_trial_data, self, keywords, peers),
        as_loaded,
        lambda settings: self._setup.feed(self._keywords({**kept, **settings})),
        earlier if self._tuning_is_loaded else None,
    )
    if is_new and {**kept, **tuned.settings} != self._changes:
        self._adopt({**kept, **tuned.settings}, self._trail.back(self._looker is not None), self._trail.was_chosen)
    self._tuned, self._tuning_is_loaded = tuned.as_dict(), False
    return tuned.keywords(keywords)


def _trial_data(loader: Loader, keywords: Mapping[str, Any], peers: Peers) -> trial_data.TrialData:
    setup = loader._setup
    if not setup.is_stream:
        return trial_data.of_dataset(setup.read, setup.lengths, keywords)
    if not isinstance(setup.data, ReadOnce):
        return trial_data.of_stream(setup.read, setup.lengths, keywords, peers)

    def read_and_put_back(function: Callable[[Any], Any]) -> Any:
        first = list(islice(setup.data._samples, trial_data.FIRST_SAMPLES))
        setup.data._samples = chain(first, setup.data._samples)
        return function(first)

    return trial_data.of_stream(read_and_put_back, setup.lengths, keywords, peers)


def predicted_seconds(tuned: Mapping[str, Any] | None, feed: Feed, batch: Batch[Any], longest: float) -> float | None:
    if tuned is None:
        return None
    lengths = [longest] * len(batch)
    if packs := feed.collate._packs:
        lengths = [end - start for start, end in pairwise(batch.offsets)]
    rank = batch.rank if len(tuned["seconds_per_unit"]) > 1 else 0
    return Tuned(**tuned).seconds(rank, packs, lengths)


def to_go_on_with(
    loader: Loader, changes: dict[str, Any], saved: dict[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """A state's changes and tuning, as they hold here. Each rank comes to the same answer without asking the others."""
    if saved is None:
        return {**loader._changes, **changes}, loader._tuned
    tuned = Tuned.read(saved)
    if loader._tuned is not None and not loader._tuning_is_loaded:
        own = Tuned.read(loader._tuned)
        if not tuned.suits(own.stated, own.devices):
            others = changes.keys() - _OF_THE_DEVICES - tuned.settings.keys()
            return {**loader._changes, **{name: changes[name] for name in others}}, loader._tuned
    # The saved limits have been trained with, and only they give exactly the batches that would have followed.
    keywords = loader._keywords(changes)
    world_size = Placement(None, keywords.get("world_size")).world_size()
    if tuned.suits_ranks(world_size):
        return changes, tuned.as_dict()
    tuned = tuned.for_any_rank(keywords)
    return {name: value for name, value in changes.items() if name not in PER_RANK} | tuned.settings, tuned.as_dict()
