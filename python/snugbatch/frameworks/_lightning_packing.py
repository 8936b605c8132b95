"""Checks that the language model inside a LightningModule keeps packed samples apart."""

from __future__ import annotations

from functools import partial
from typing import Any

from snugbatch._batches.sampler import BatchSampler
from snugbatch._collators.collate import PackingCollator
from snugbatch._collators.packing_verdict import ADVICE, Verdict, record
from snugbatch._private import lightning_loop
from snugbatch._private.callers import is_a
from snugbatch._streams.dataset import StreamingDataset
from snugbatch._trials.packing_check import PackingCheck
from snugbatch._trials.row_runs import token_embedding
from snugbatch.frameworks._checks import longest_row

_WAY_OUT = "If your module keeps the samples apart by itself, give SamplerCallback check_packing=False"


def packs(sampler: Any) -> bool:
    if isinstance(sampler, StreamingDataset):
        return bool(sampler._settings.get("packing"))
    return isinstance(sampler, BatchSampler) and sampler._kind == "packing"


def language_model(module: Any) -> Any:
    """The Transformers model that is being trained, or else the first; None if there is none for text."""
    models = [each for each in module.modules() if is_a(each, "PreTrainedModel") and token_embedding(each) is not None]
    trained = [each for each in models if any(parameter.requires_grad for parameter in each.parameters())]
    return next(iter(trained or models), None)


def refuse_leaks(trainer: Any, sampler: Any) -> None:
    model = language_model(trainer.lightning_module)
    collators = [getattr(loader, "collate_fn", None) for loader in lightning_loop.loaders(trainer)]
    packing = [each for each in collators if isinstance(each, PackingCollator)]
    if packing and not any(each.check for each in packing):
        return
    call = caller_through_wrapper(trainer, model)
    try:
        with trainer.precision_plugin.forward_context():
            fault = PackingCheck(model, longest_row=longest_row(sampler), call=call).on_made_up_samples()
    except Exception as error:
        raise ValueError(
            f"could not check that packed samples stay apart in {type(model).__name__}: {error!r}. {_WAY_OUT}"
        ) from error
    if fault is not None:
        raise ValueError(f"{fault}; {ADVICE}. {_WAY_OUT}")
    record(Verdict(None))


def caller_through_wrapper(trainer: Any, model: Any) -> Any:
    """None if the model can be called as it is."""
    return partial(_call_through_wrapper, trainer, model) if is_a(trainer.model, "FullyShardedDataParallel") else None


def _call_through_wrapper(trainer: Any, model: Any, **inputs: Any) -> Any:
    """FSDP gathers the weights only around the forward pass of the module that it has wrapped."""
    module = trainer.lightning_module
    forward, module.forward = module.forward, model.__call__
    try:
        return trainer.model(**inputs)
    finally:
        module.forward = forward
