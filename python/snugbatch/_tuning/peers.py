"""The processes that tune together."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from snugbatch._ranks.placement import distributed_job, has_launched_peers

T = TypeVar("T")


class Peers:
    """``world_size`` is that of the plan, and None if each has a shard."""

    def __init__(self, rank: int, world_size: int | None) -> None:
        job = distributed_job()
        processes = (job and job.world_size) or 1
        self.rank, self.world_size = rank, world_size or 1
        self.are_several = processes > 1 and world_size != 1
        self.is_first = not self.are_several or torch.distributed.get_rank() == 0
        #: Each process is one rank of the plan, and so can be given budgets of its own.
        self.are_ranks = self.are_several and processes == world_size
        if self.world_size > 1 and not self.are_several:
            message = f"`world_size` is {world_size} but there is no process group, through which the ranks could agree"
            if has_launched_peers():
                raise ValueError(f"{message} on what they measure; initialise torch.distributed before tuning")
            warnings.warn(f"{message}; give the other ranks the keywords that tuning finds here", stacklevel=4)

    def each(self, work: Callable[[], T]) -> list[T]:
        """Every process's result, by rank. A failure of one is raised on all, which would otherwise wait for it."""
        if not self.are_several:
            return [work()]
        gathered: list[Any] = [None] * torch.distributed.get_world_size()
        try:
            result = work()
        except Exception as error:
            torch.distributed.all_gather_object(gathered, (self.rank, None, repr(error)))
            raise
        torch.distributed.all_gather_object(gathered, (self.rank, result, None))
        for process, (_, _, failure) in enumerate(gathered):
            if failure is not None:
                raise RuntimeError(f"tuning failed in process {process}: {failure}")
        return [result for _, result, _ in sorted(gathered, key=lambda each: each[0])]
