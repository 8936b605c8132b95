"""Where a trainer's process stands among the data-parallel ranks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch


class Ranks(NamedTuple):
    rank: int
    world_size: int
    #: The neighbouring processes that work on the same batch.
    replicas: int
    #: Of those, how many take a slice of each sequence.
    context_size: int

    @classmethod
    def of(cls, trainer: Any) -> Ranks:
        context = parallel_size(trainer, "cp_size")
        replicas = max(trainer.get_tp_size(), parallel_size(trainer, "tp_size")) * context
        return cls(trainer.args.process_index // replicas, trainer.args.world_size // replicas, replicas, context)


def parallel_size(trainer: Any, name: str) -> int:
    return int(getattr(getattr(trainer.accelerator, "parallelism_config", None), name, None) or 1)


def over_processes(trainer: Any, numbers: Sequence[float], operation: str = "SUM") -> list[float]:
    """Reduces each of the numbers over all processes."""
    if trainer.args.world_size == 1:
        return list(numbers)
    device = trainer.args.device
    tensor = torch.tensor(numbers, dtype=torch.float32 if device.type == "mps" else torch.float64, device=device)
    torch.distributed.all_reduce(tensor, getattr(torch.distributed.ReduceOp, operation))
    return list(tensor.tolist())
