"""Makes a trainer's `Source` for training, from ``batching`` or from the user's own sampler."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from transformers.trainer_utils import has_length

from snugbatch._batches.sampler import BatchSampler
from snugbatch._collators.collate import BOUNDARY_KEYS, PackingCollator, PaddingCollator
from snugbatch._collators.token_samples import LOSS_MASKS
from snugbatch._private import transformers as private
from snugbatch._streams.dataset import StreamingDataset
from snugbatch._trials.row_runs import takes
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch.frameworks._trainer import equal_texts
from snugbatch.frameworks._trainer.collating import Collate, Collator, Rejoined
from snugbatch.frameworks._trainer.measuring import Ruler, samples_in
from snugbatch.frameworks._trainer.ranks import Ranks
from snugbatch.frameworks._trainer.refusals import trains_sentence_transformers
from snugbatch.frameworks._trainer.source import Source

#: The keywords that ``batching`` may give as a function of a sample, which then serves for any data set.
PER_SAMPLE = ("weights", "partition", "keep_apart")
#: Enough samples that some differ in length.
_SIDE_SAMPLES = 32


def prepared(trainer: Any, dataset: Any, collate: Collate) -> tuple[Any, Collator]:
    """Drops the columns that the model does not take, as the Trainer would, but not those that our collators read."""
    is_ours = isinstance(collate, Rejoined | PackingCollator | PaddingCollator)
    unwanted = ["loss_scale"]
    if is_ours:
        optional = (*BOUNDARY_KEYS, *(("use_cache", "attention_mask") if isinstance(collate, Rejoined) else ()))
        unwanted += [key for key in optional if not takes(trainer.model, key)]
        private.keep_columns(trainer, ["attention_mask", *LOSS_MASKS])
    without_unused_columns = list
    if not trains_sentence_transformers(trainer):  # Its columns are texts, whatever their names.
        if hasattr(dataset, "remove_columns") and has_length(dataset):  # A table need not even decode them.
            dataset = private.without_unused_columns(trainer, dataset)
        else:
            without_unused_columns = private.column_remover(trainer)
    return dataset, Collator(collate, without_unused_columns, tuple(unwanted))


def is_stream(dataset: Any) -> bool:
    return isinstance(dataset, torch.utils.data.IterableDataset) or not has_length(dataset)


def has_decoder(trainer: Any) -> bool:
    return bool(getattr(getattr(trainer.model, "config", None), "is_encoder_decoder", False))


def ruler_of(trainer: Any, collator: Collator) -> Ruler:
    return Ruler(collator, getattr(trainer.model, "main_input_name", "input_ids"), has_decoder(trainer))


def padding(trainer: Any, dataset: Any, makes_labels: bool, on_left: bool = False) -> Rejoined:
    """Pads on the side that the trainer's own collator does."""
    owners = (getattr(trainer.model, "config", None), trainer.processing_class)
    token = next((found for owner in owners if (found := getattr(owner, "pad_token_id", None)) is not None), 0)
    on_left = on_left or _pads_on_left(trainer, dataset)
    return Rejoined(
        trainer.data_collator, PaddingCollator(pad_token_id=token), makes_labels, on_left, has_decoder(trainer)
    )


def _pads_on_left(trainer: Any, dataset: Any) -> bool:
    """Tries the collator on samples that differ in length. A stream's cannot be spared, so its tokeniser is asked."""
    if is_stream(dataset):
        return getattr(getattr(trainer.data_collator, "tokenizer", None), "padding_side", None) == "left"
    dataset, collator = prepared(trainer, dataset, trainer.data_collator)
    samples = [dataset[index] for index in range(0, len(dataset), len(dataset) // _SIDE_SAMPLES + 1)]
    try:
        with own_random_numbers(torch.device("cpu")):
            mask: Any = collator(samples).get("attention_mask")
    except (ValueError, RuntimeError):  # It does not pad.
        return False
    return bool(torch.is_tensor(mask) and mask.ndim == 2 and mask[:, -1].all() and not mask[:, 0].all())


def listed(keywords: Mapping[str, Any], dataset: Any) -> dict[str, Any]:
    """The keywords, with each function of a sample replaced by its values."""
    values: dict[str, list[Any]] = {name: [] for name in PER_SAMPLE if callable(keywords.get(name))}
    for sample in samples_in(dataset) if values else ():
        for name, column in values.items():
            column.append(keywords[name](sample))
    return {**keywords, **values}


def stated_in(sampler: Any) -> dict[str, Any]:
    """A sampler's keywords, as ``batching`` would hold them."""
    stated = dict(sampler._settings)
    if isinstance(sampler, BatchSampler):
        planner = sampler._planner()
        stated |= {"lengths": planner.lengths(), "weights": planner.weights() if len(planner.weights()) else None}
    else:
        stated |= {"length": sampler._length or (lambda sample: sample), "weights": sampler._weights}
        stated["partition"] = sampler._partition
    return stated


def states_weights(keywords: Mapping[str, Any]) -> bool:
    return any(keywords.get(name) is not None for name in ("weights", "weight", "weight_axis"))


def source_of_sampler(trainer: Any, sampler: BatchSampler | StreamingDataset[Any]) -> Source:
    _check_no_duplicates(trainer, sampler)
    dataset, collator = prepared(trainer, trainer.train_dataset, trainer.data_collator)
    return Source(dataset, sampler, collator, True, weights_are_given=states_weights(stated_in(sampler)))


def training_keywords(trainer: Any, batching: Mapping[str, Any]) -> dict[str, Any]:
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


def sampler_of(trainer: Any, dataset: Any, keywords: Mapping[str, Any], separates_texts: bool = True) -> BatchSampler:
    sampler = BatchSampler(**keywords)
    if not trains_sentence_transformers(trainer) or keywords.get("keep_apart") is not None:
        return sampler
    # `update_samples` draws its updates at random, and the others cannot keep samples apart.
    is_able = not (keywords.get("update_samples") or keywords.get("max_shapes") or keywords.get("planner") in (1, 2))
    if not equal_texts.asks_for_no_duplicates(trainer) and not (separates_texts and is_able):
        return sampler
    labels = equal_texts.labels_of(trainer, dataset, len(sampler) * sampler.world_size)
    return sampler if labels is None else BatchSampler(**{**keywords, "keep_apart": labels})


def _check_no_duplicates(trainer: Any, sampler: BatchSampler | StreamingDataset[Any]) -> None:
    is_asked = trains_sentence_transformers(trainer) and equal_texts.asks_for_no_duplicates(trainer)
    if is_asked and "keep_apart" not in sampler._settings:
        raise ValueError(
            "the training arguments ask for `no_duplicates`, which needs `batching` and a data set with a length, or "
            "a sampler that has `keep_apart`"
        )


def source_of_stream(
    trainer: Any, dataset: Any, collator: Collator, keywords: dict[str, Any], has_weights: bool
) -> Source:
    is_given = "length" in keywords
    keywords = {
        "length": ruler_of(trainer, collator).lengths_of,
        **({} if has_weights else {"weight": "samples"}),
        **keywords,
    }
    stream = StreamingDataset(dataset, **keywords)
    _check_no_duplicates(trainer, stream)
    source = Source(stream, stream, collator, is_given, has_weights)
    if "worker_source" in keywords or trainer.args.dataloader_num_workers <= 1:
        return source
    warnings.warn(
        "one worker reads this stream, since several could not share one position; if each of them would get all the "
        'samples, say so with batching["worker_source"] = "whole"',
        stacklevel=2,
    )
    return replace(source, most_workers=1)
