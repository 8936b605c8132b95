"""Changes to a trainer that last for one call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from accelerate.utils import gather, pad_across_processes, recursively_apply

from snugbatch._trials.left_as_found import temporarily


def gather_ragged(tensors: Any) -> Any:
    """Accelerate's ``gather``, for tensors whose number of rows differs between the processes."""

    def gather_rows(tensor: Any) -> Any:
        if tensor.ndim == 0:
            return gather(tensor)
        counts = gather(torch.tensor([len(tensor)], device=tensor.device)).tolist()
        if len(counts) == 1 or not any(counts):
            return tensor
        blocks = gather(pad_across_processes(tensor.contiguous(), dim=0)).split(max(counts))
        return torch.cat([block[:count] for block, count in zip(blocks, counts, strict=True)])

    return recursively_apply(gather_rows, tensors, error_on_other_type=True)


@contextlib.contextmanager
def as_if_alone(trainer: Any, before_gathering: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Makes the trainer compute a loss as if its batch were a whole update on a single process."""

    def gather_any_size(tensors: Any) -> Any:
        before_gathering()
        return gather_ragged(tensors)

    with (
        temporarily(trainer.args, average_tokens_across_devices=False, gradient_accumulation_steps=1),
        temporarily(trainer, current_gradient_accumulation_steps=1),
        temporarily(trainer.accelerator, gather=gather_any_size),
    ):
        yield


@contextlib.contextmanager
def records_restored(trainer: Any) -> Iterator[None]:
    """Trainers note metrics as they compute a loss. Those of a trial must not reach the logs."""
    found = dict(vars(trainer))
    vars(trainer).update({name: _copy_of(value) for name, value in found.items() if "dataset" not in name})
    try:
        yield
    finally:
        vars(trainer).clear()
        vars(trainer).update(found)


def _copy_of(value: Any, depth: int = 3) -> Any:
    if depth and type(value) is list:
        return value.copy()
    if depth and isinstance(value, dict):
        copied = value.copy()
        copied.update({key: _copy_of(item, depth - 1) for key, item in value.items()})
        return copied
    return value
