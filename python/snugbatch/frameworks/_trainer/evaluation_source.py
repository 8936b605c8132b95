"""Plans the batches of an evaluation set, under the limits of training."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from numpy.typing import NDArray

from snugbatch._arguments.lengths import as_table
from snugbatch._arguments.settings import LIMITS
from snugbatch._batches.batch import Batch, with_samples
from snugbatch._collators.collate import PackingCollator
from snugbatch._cutting.pieces import piece_length
from snugbatch._trials.row_runs import most_positions
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch.frameworks._trainer import cutting, planning
from snugbatch.frameworks._trainer.collating import Collator, Inputs, is_one_row
from snugbatch.frameworks._trainer.measuring import Ruler, samples_in
from snugbatch.frameworks._trainer.ranks import Ranks
from snugbatch.frameworks._trainer.refusals import trains_sentence_transformers
from snugbatch.frameworks._trainer.source import Source, on_device

#: A stream is planned this many samples at a time.
_WINDOW = 1024


class EvaluationStream(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """As in the plain trainer, the first process reads the stream for all."""

    first_window: Source

    def __init__(self, stream: Any, plan: Callable[[list[Any]], Source]) -> None:
        self._stream, self._plan = stream, plan
        self._yielded: deque[Batch[int]] = deque()

    def evaluation_loader(self, trainer: Any) -> Any:
        self._reads = trainer.args.process_index == 0
        pins = trainer.args.dataloader_pin_memory
        return on_device(trainer, torch.utils.data.DataLoader(self, batch_size=None, collate_fn=dict, pin_memory=pins))

    def __iter__(self) -> Iterator[Inputs]:
        self._yielded.clear()
        samples, start = iter(self._stream if self._reads else ()), 0
        while window := broadcast_object_list([list(itertools.islice(samples, _WINDOW))])[0]:
            source = self._plan(window)
            if start == 0:
                self.first_window = source
            for batch in source.sampler:
                self._yielded.append(with_samples(batch, [start + at for at in batch]))
                yield source.collator(with_samples(batch, [source.dataset[at] for at in batch]))
            start += len(source.dataset)

    def taken(self) -> Iterator[Batch[int]]:
        """The batch of each of the inputs that the loader gives."""
        while True:
            yield self._yielded.popleft()


def evaluation_source(
    trainer: Any,
    dataset: Any,
    training: Source | None,
    batching: Mapping[str, Any] | None,
    predicts: bool,
    lowered_budget: float | None,
) -> Source | EvaluationStream | None:
    """None for an empty set. ``training`` is None if there is no training set."""
    if training is None and batching is None:
        return None
    planner = _Planner(trainer, training, batching, lowered_budget, predicts)
    generates = predicts and getattr(trainer.args, "predict_with_generate", False) and not planning.has_decoder(trainer)
    if planning.is_stream(dataset):
        return EvaluationStream(dataset, lambda window: planner.source(window, generates))
    return planner.source(dataset, generates) if len(dataset) else None


class _Planner:
    def __init__(
        self,
        trainer: Any,
        training: Source | None,
        batching: Mapping[str, Any] | None,
        lowered_budget: float | None,
        predicts: bool,
    ) -> None:
        self._trainer, self._training, self._batching = trainer, training, batching
        self._lowered_budget, self._predicts = lowered_budget, predicts
        stated = planning.stated_in(training.sampler) if training and batching is None else batching or {}
        self._stated = {name: value for name, value in stated.items() if value is not None}
        self._is_measured = not {"lengths", "length"} & set(self._stated)

    def source(self, raw_dataset: Any, generates: bool) -> Source:
        trainer, stated, ranks = self._trainer, self._stated, Ranks.of(self._trainer)
        raw_dataset = self._cut(raw_dataset)
        keywords = {name: stated[name] for name in (*LIMITS, "weight", "weight_axis", "rank_memory") if name in stated}
        # Rows are padded here, so a limit on their real tokens would not bound the memory.
        budgets = [keywords.get("max_padded"), keywords.get("max_total"), self._lowered_budget]
        keywords["max_padded"] = min(filter(None, budgets), default=None)
        is_training_set = raw_dataset is trainer.train_dataset
        known = {name: stated[name] for name in planning.PER_SAMPLE if name in stated}
        known = {name: value for name, value in known.items() if is_training_set or callable(value)}
        keywords |= planning.listed(known, raw_dataset)
        lacks_partition = "partition" in stated and "partition" not in known
        lacks_partition &= not trains_sentence_transformers(trainer)  # Its texts can all be collated together.

        dataset, collator = planning.prepared(trainer, raw_dataset, trainer.data_collator)
        packs = _packs(collator, dataset)
        # The user's own packing may be the only form that the model takes. A row of one sample gives its outputs.
        keeps_packing = packs and not self._is_measured and not generates
        if keeps_packing or lacks_partition:
            keywords["max_count"] = 1
        is_packed = (packs and not keeps_packing) or (not packs and self._has("sampler") == "packing")
        if is_packed or (self._has("max_shapes") and self._is_measured and not packs):
            collate = planning.padding(trainer, raw_dataset, makes_labels=is_packed, on_left=generates)
            dataset, collator = planning.prepared(trainer, raw_dataset, collate)
        lengths = self._lengths_of(raw_dataset, dataset, planning.ruler_of(trainer, collator), is_training_set)
        keywords |= {"rank": ranks.rank, "world_size": ranks.world_size, "shuffle": False, "oversize": "alone"}
        has_weights = planning.states_weights(keywords)
        sampler = planning.sampler_of(trainer, dataset, {**keywords, "lengths": lengths})
        return Source(dataset, sampler, collator, not self._is_measured, has_weights, lacks_partition=lacks_partition)

    def _cut(self, dataset: Any) -> Any:
        """As in training, but that predictions need one piece of each sample."""
        trainer, stated = self._trainer, self._stated
        if cutting.cuts(self._batching):
            policy = "truncate" if self._predicts else stated["oversize"]
            longest: int | None = piece_length(stated, cutting.longest_piece(trainer, stated))
        else:  # In TRL's place, but only what the model could not take.
            policy, is_ours = "truncate", trainer._trl_length.is_lifted and "input_ids" in dataset[0]
            longest = most_positions(trainer.model) if is_ours else None
        if longest is None:
            return dataset
        ruler = planning.ruler_of(trainer, planning.prepared(trainer, dataset, trainer.data_collator)[1])
        pieces = cutting.pieces_of(dataset, ruler, policy, longest)
        return pieces if len(pieces._cut) else dataset

    def _has(self, name: str) -> Any:
        """Only under ``batching`` do snugbatch's collators stand in for the trainer's."""
        return (self._batching or {}).get(name)

    def _lengths_of(self, raw_dataset: Any, dataset: Any, ruler: Ruler, is_training_set: bool) -> Any:
        """In the unit of the limits."""
        if "length" in self._stated:
            return list(map(self._stated["length"], samples_in(raw_dataset)))
        if "lengths" in self._stated and is_training_set:
            return self._stated["lengths"]
        if self._is_measured or self._training is None:
            return ruler.measure(dataset)[0]
        samples = self._training.trial_samples()
        try:
            known, measured = (as_table(ruler.measure(each)[0]) for each in (samples.items, dataset))
        except (ValueError, TypeError, AttributeError):  # No length can be read, so each is taken for the longest.
            return np.tile(samples.lengths.max(0), (len(dataset), 1))
        return np.stack([_in_unit_of(given, known, measured) for given in samples.lengths.T], axis=1)


def _in_unit_of(given: NDArray[Any], known: NDArray[Any], measured: NDArray[Any]) -> NDArray[Any]:
    """Some samples have both ``given`` and ``known`` lengths. The reading that follows those best is scaled to them."""

    def readings(table: NDArray[Any]) -> NDArray[Any]:
        return np.array([*table.T, table.sum(1), table.max(1)], dtype=float)

    if known.shape[1] != measured.shape[1]:  # As when a test set has no targets.
        known, measured = known[:, :1], measured[:, :1]
    tried = readings(known)
    scales = given.sum() / np.maximum(tried.sum(1), 1)
    best = np.abs(tried * scales[:, None] - given).sum(1).argmin()
    # A few special tokens more are still tokens.
    return np.asarray(readings(measured)[best] * (1 if 0.8 < scales[best] < 1 else scales[best]))


def _packs(collator: Collator, dataset: Any) -> bool:
    if isinstance(collator.collate, PackingCollator):
        return True
    with own_random_numbers(torch.device("cpu")):
        return is_one_row(collator([dataset[0], dataset[0]]))
