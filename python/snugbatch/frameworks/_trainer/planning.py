"""Makes a trainer's `Source` for training and for evaluation, from ``batching`` or from the user's own sampler."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from transformers.trainer_utils import has_length

from snugbatch._batch_sampler import BatchSampler
from snugbatch._collate import BOUNDARY_KEYS, PackingCollator, PaddingCollator
from snugbatch._packing_check import takes
from snugbatch._streaming_dataset import StreamingDataset
from snugbatch._token_samples import LOSS_MASKS
from snugbatch._trial_runs import own_random_numbers
from snugbatch.frameworks._checks import check_accumulation, training_sampler
from snugbatch.frameworks._trainer.collating import Collate, Collator, Rejoined, is_one_row
from snugbatch.frameworks._trainer.measuring import Ruler
from snugbatch.frameworks._trainer.ranks import Ranks
from snugbatch.frameworks._trainer.refusals import trains_sentence_transformers
from snugbatch.frameworks._trainer.source import Source

#: What an evaluation takes from ``batching``: the limits, and what prices a batch under them.
_BUDGET = (
    "max_padded",
    "max_total",
    "max_count",
    "max_padded_per_axis",
    "max_total_per_axis",
    "max_cost",
    "cost",
    "quadratic",
    "overhead",
)


def _prepared(trainer: Any, dataset: Any, collate: Collate) -> tuple[Any, Collator]:
    """Drops the columns that the model does not take, as the Trainer would, but not those that our collators read."""
    is_ours = isinstance(collate, Rejoined | PackingCollator | PaddingCollator)
    unwanted = ["loss_scale"]
    if is_ours:
        optional = (*BOUNDARY_KEYS, *(("use_cache", "attention_mask") if isinstance(collate, Rejoined) else ()))
        unwanted += [key for key in optional if not takes(trainer.model, key)]
        trainer._set_signature_columns_if_needed()
        trainer._signature_columns = list(dict.fromkeys([*trainer._signature_columns, "attention_mask", *LOSS_MASKS]))
    without_unused_columns = list
    if not trains_sentence_transformers(trainer):  # Its columns are texts, whatever their names.
        if hasattr(dataset, "remove_columns") and has_length(dataset):  # A table need not even decode them.
            dataset = trainer._remove_unused_columns(dataset, description="training")
        else:
            without_unused_columns = trainer._get_collator_with_removed_columns(list, description="training")
    return dataset, Collator(collate, without_unused_columns, tuple(unwanted))


def _ruler(trainer: Any, collator: Collator) -> Ruler:
    is_encoder_decoder = getattr(getattr(trainer.model, "config", None), "is_encoder_decoder", False)
    return Ruler(collator, getattr(trainer.model, "main_input_name", "input_ids"), bool(is_encoder_decoder))


def _padding(trainer: Any, makes_labels: bool) -> Rejoined:
    owners = (getattr(trainer.model, "config", None), trainer.processing_class)
    token = next((found for owner in owners if (found := getattr(owner, "pad_token_id", None)) is not None), 0)
    return Rejoined(trainer.data_collator, PaddingCollator(pad_token_id=token), makes_labels)


def _has_weights(sampler: BatchSampler | StreamingDataset[Any]) -> bool:
    listed = len(sampler._planner().weights()) if isinstance(sampler, BatchSampler) else sampler._weights is not None
    return bool(listed or {"weight", "weight_axis"} & set(sampler._settings))


def source_of_sampler(trainer: Any, sampler: BatchSampler | StreamingDataset[Any]) -> Source:
    dataset, collator = _prepared(trainer, trainer.train_dataset, trainer.data_collator)
    return Source(dataset, sampler, collator, lengths_are_given=True, weights_are_given=_has_weights(sampler))


def _training_keywords(trainer: Any, batching: Mapping[str, Any]) -> dict[str, Any]:
    args, ranks = trainer.args, Ranks.of(trainer)
    for name, value in (("rank", ranks.rank), ("world_size", ranks.world_size)):
        if batching.get(name, value) != value:
            raise ValueError(f"`batching` has `{name}` {batching[name]}, but the trainer's is {value}; leave it out")
    defaults = {
        "seed": args.seed if args.data_seed is None else args.data_seed,
        "accumulate": args.gradient_accumulation_steps,
    }
    if batching.get("update_samples") is not None:  # A clash with the trainer's own setting is named later.
        del defaults["accumulate"]
    return {**defaults, **batching, "rank": ranks.rank, "world_size": ranks.world_size}


def source_of_batching(trainer: Any, batching: Mapping[str, Any]) -> Source:
    keywords, collate = _training_keywords(trainer, batching), trainer.data_collator
    if keywords.get("sampler") == "packing" and not isinstance(collate, PackingCollator):
        collate = Rejoined(collate, PackingCollator(), makes_labels=True)
    elif keywords.get("max_shapes") and "lengths" not in keywords and not isinstance(collate, PaddingCollator):
        collate = _padding(trainer, makes_labels=False)
    dataset, collator = _prepared(trainer, trainer.train_dataset, collate)
    given = any(keywords.get(name) is not None for name in ("weights", "weight", "weight_axis"))
    if isinstance(dataset, torch.utils.data.IterableDataset) or not has_length(dataset):
        source = _stream(trainer, dataset, collator, keywords, given)
    elif "lengths" in keywords:
        source = Source(dataset, BatchSampler(**keywords), collator, True, given)
    else:
        lengths, labels = _ruler(trainer, collator).measure(dataset)
        if not given:
            keywords |= {"weight": "samples"} if labels is None else {"weights": labels}
        source = Source(dataset, BatchSampler(lengths, **keywords), collator, False, given)
    training_sampler("batching", source.sampler)
    check_accumulation(source.sampler, "gradient_accumulation_steps", trainer.args.gradient_accumulation_steps)
    return source


def _stream(trainer: Any, dataset: Any, collator: Collator, keywords: dict[str, Any], has_weights: bool) -> Source:
    is_given = "length" in keywords
    keywords = {
        "length": _ruler(trainer, collator).lengths_of,
        **({} if has_weights else {"weight": "samples"}),
        **keywords,
    }
    stream = StreamingDataset(dataset, **keywords)
    source = Source(stream, stream, collator, is_given, has_weights)
    if "worker_source" in keywords or trainer.args.dataloader_num_workers <= 1:
        return source
    warnings.warn(
        "one worker reads this stream, since several could not share one position; if each of them would get all the "
        'samples, say so with batching["worker_source"] = "whole"',
        stacklevel=2,
    )
    return replace(source, most_workers=1)


def _packs(collator: Collator, dataset: Any) -> bool:
    if isinstance(collator.collate, PackingCollator) or not has_length(dataset) or not len(dataset):
        return isinstance(collator.collate, PackingCollator)
    with own_random_numbers(torch.device("cpu")):
        return is_one_row(collator([dataset[0], dataset[0]]))


def evaluation_source(
    trainer: Any, whole: Any, batching: Mapping[str, Any] | None, predicts: bool, lowered_budget: float | None
) -> Source | None:
    """None where the Trainer's own batches are to be used."""
    can_measure = batching is not None and not {"lengths", "length"} & set(batching)
    dataset, collator = _prepared(trainer, whole, trainer.data_collator)
    if not can_measure and not predicts:
        return None
    packs = _packs(collator, dataset)
    if isinstance(dataset, torch.utils.data.IterableDataset) or not has_length(dataset) or not len(dataset):
        if packs and predicts:
            raise ValueError(
                "packed rows cannot give a prediction for each sample of a stream; give a data set with a length"
            )
        return None
    ranks = Ranks.of(trainer)
    keywords: dict[str, Any] = {"rank": ranks.rank, "world_size": ranks.world_size, "shuffle": False}
    if batching is None or not can_measure:
        if not packs:
            return None
        # A row of its own is the one form of packing whose outputs belong to one sample.
        return Source(dataset, BatchSampler([0] * len(dataset), max_count=1, **keywords), collator, True, False)

    keywords |= {name: batching[name] for name in _BUDGET if batching.get(name) is not None}
    if packs or batching.get("sampler") == "packing":
        dataset, collator = _prepared(trainer, whole, _padding(trainer, makes_labels=True))
    elif batching.get("max_shapes"):
        dataset, collator = _prepared(trainer, whole, _padding(trainer, makes_labels=False))
    # Rows are padded here, so a limit on their real tokens would not bound the memory.
    budgets = [keywords.get("max_padded"), keywords.get("max_total"), lowered_budget]
    keywords["max_padded"] = min(filter(None, budgets), default=None)
    sampler = BatchSampler(_ruler(trainer, collator).measure(dataset)[0], oversize="alone", **keywords)
    return Source(dataset, sampler, collator, False, False)
