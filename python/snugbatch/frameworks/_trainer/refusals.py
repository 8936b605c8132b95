"""The trainers and the arguments under which the batches or the gradient would be wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import transformers

from snugbatch._private import transformers as private
from snugbatch.frameworks._trainer.equal_texts import asks_for_no_duplicates
from snugbatch.frameworks._trainer.ranks import parallel_size

_CHOOSING_BATCHES = ("get_train_dataloader", private.sampler_method(transformers.Trainer, True), "get_batch_samples")
_CHOOSING_EVALUATION_BATCHES = (
    "get_eval_dataloader",
    "get_test_dataloader",
    private.sampler_method(transformers.Trainer, False),
)


def _is_of_sentence_transformers(cls: type) -> bool:
    return cls.__module__.startswith("sentence_transformers.")


def trains_sentence_transformers(trainer: Any) -> bool:
    return any(map(_is_of_sentence_transformers, type(trainer).__mro__))


def _own_method(classes: tuple[type, ...], names: tuple[str, ...]) -> str | None:
    """Sentence Transformers builds its own loaders, but by default with plain shuffled batches."""
    for cls in classes[: classes.index(transformers.Trainer)]:
        for name in names:
            if name in vars(cls) and not _is_of_sentence_transformers(cls):
                return f"{cls.__name__}.{name}"
    return None


def check_class(cls: type) -> None:
    if method := _own_method(cls.__mro__, _CHOOSING_BATCHES):
        raise TypeError(
            f"snugbatch cannot serve {cls.__name__}: it chooses its own batches in {method}, which snugbatch would "
            "replace. If the training does not depend on those batches, remove that method"
        )


def evaluates_its_own_way(served: tuple[type, ...]) -> bool:
    return _own_method(served, _CHOOSING_EVALUATION_BATCHES) is not None


def why_batches_are_split(trainer: Any) -> str | None:
    """These take the plain mean of their parts' losses, which only a loss that is told its count makes up for."""
    if trainer.args.n_gpu > 1:
        return "nn.DataParallel splits each batch again; start a process for each GPU with torchrun"
    if parallel_size(trainer, "cp_size") > 1:
        return "context parallelism splits each sample's loss; set cp_size=1"
    return None


def refuse_split_batches(trainer: Any) -> None:
    if reason := why_batches_are_split(trainer):
        raise ValueError(f"snugbatch cannot vouch for the gradient, as {reason}")


def check_arguments(trainer: Any, batching: Mapping[str, Any] | None) -> None:
    args, from_batching = trainer.args, batching is not None
    if parallel_size(trainer, "sp_size") > 1:
        raise ValueError(
            "sequence parallelism deals the batches out again, so snugbatch cannot serve it; set sp_size=1"
        )
    if trainer.accelerator.gradient_accumulation_steps != 1 and not trainer.is_deepspeed_enabled:
        raise ValueError(
            f"Accelerate would divide each loss by {trainer.accelerator.gradient_accumulation_steps}; set "
            "`gradient_accumulation_steps` in the training arguments, and not in Accelerate's configuration"
        )
    if from_batching:
        refuse_split_batches(trainer)
    if from_batching and getattr(args, "packing", False):
        raise ValueError(
            '`packing=True` joins the samples before snugbatch sees them; use batching={"sampler": "packing"}'
        )
    names_no_order = batching is not None and not {"sampler", "order"} & set(batching)
    if names_no_order and getattr(args, "train_sampling_strategy", None) == "sequential":
        raise ValueError(
            '`train_sampling_strategy` is "sequential", but `batching` would shuffle; add "sampler": "sequential" to it'
        )
    if trains_sentence_transformers(trainer):
        _check_sentence_transformers(trainer)


def _check_sentence_transformers(trainer: Any) -> None:
    if trainer.args.batch_sampler != "batch_sampler" and not asks_for_no_duplicates(trainer):
        raise ValueError(
            f"the training arguments have `batch_sampler`={trainer.args.batch_sampler}, whose rule snugbatch's batches "
            "would not keep; leave it out"
        )
    if isinstance(trainer.train_dataset, Mapping):
        raise ValueError("`train_dataset` holds several data sets, whose samples must not share a batch; give one")
    losses = trainer.loss.values() if isinstance(trainer.loss, Mapping) else [trainer.loss]
    gathers = any(getattr(module, "gather_across_devices", False) for loss in losses for module in loss.modules())
    if gathers and trainer.args.world_size > 1:
        raise ValueError("`gather_across_devices` needs batches of one size on all ranks; turn it off in the loss")
