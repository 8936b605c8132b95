"""Which rank this process is, and of how many."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import Literal

from snugbatch import _arguments

Rank = int | Literal["all"]

#: The variables in which mpirun and srun give the number of tasks.
_TASK_COUNTS = ("OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")


@dataclass(frozen=True)
class Job:
    """What the surroundings say about this process."""

    rank: int | None
    world_size: int | None
    source: str


def _from_environment(name: str, lowest: int) -> int | None:
    value = os.environ.get(name, "").strip()
    if not value:
        return None
    if not value.isdecimal() or int(value) < lowest:
        raise ValueError(f"the environment variable {name} must be an integer of at least {lowest}, got {value!r}")
    return int(value)


def distributed_job() -> Job | None:
    # No process group can exist unless someone has imported the module, so there is no need to import it here.
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return Job(distributed.get_rank(), distributed.get_world_size(), "torch.distributed")


class Placement:
    """Looks rank and world size up on each use, since launchers often build a sampler before the process group."""

    def __init__(self, rank: Rank | None, world_size: int | None, own_shard: bool = False) -> None:
        self.own_shard = own_shard
        self._world_size = None if world_size is None else _arguments.integer("world_size", world_size, 1)
        self._rank: Rank | None = None
        if isinstance(rank, str):
            if rank != "all":
                raise ValueError(f'`rank` must be an integer or "all", got {rank!r}')
            self._rank = rank
        elif rank is not None:
            self._rank = _arguments.integer("rank", rank, 0)
        #: Stands in for torch.distributed in a spawned DataLoader worker, which has no process group.
        self.inherited: Job | None = None
        if self._rank is not None and self._world_size is not None:
            self.rank()

    @property
    def every_rank(self) -> bool:
        return self._rank == "all"

    def _job(self) -> Job:
        return (
            distributed_job()
            or self.inherited
            or Job(_from_environment("RANK", 0), _from_environment("WORLD_SIZE", 1), "the environment")
        )

    def world_size(self) -> int:
        return self._world_size or self._job().world_size or 1

    def rank(self) -> Rank:
        if self._rank == "all":
            return "all"
        world_size = self.world_size()
        rank = self._looked_up_rank(world_size) if self._rank is None else self._rank
        if rank >= world_size:
            raise ValueError(f"`rank` must be below `world_size`, which is {world_size}, got {rank}")
        return rank

    def _looked_up_rank(self, world_size: int) -> int:
        if self._world_size == 1:
            return 0
        job = self._job()
        if job.world_size not in (None, world_size):
            raise ValueError(
                f"`world_size` is {world_size} but {job.source} has {job.world_size} processes; "
                "pass this process's data-parallel `rank` too"
            )
        if job.rank is None and world_size > 1:
            raise ValueError(
                f"`world_size` is {world_size} but this process's rank is unknown; "
                "pass `rank`, initialise torch.distributed first, or set RANK"
            )
        return job.rank or 0

    def doubts(self, world_size: int) -> list[str]:
        """Signs that planning for ``world_size`` ranks does not suit the job that this process is part of."""
        job = self._job()
        processes = job.world_size
        if self.own_shard or self.every_rank:
            return []
        if self._world_size is not None:
            if job.source == "torch.distributed" and processes and 1 < processes < world_size:
                return [
                    f"`world_size` is {world_size} but torch.distributed has {processes} processes, so the other "
                    "ranks' samples will not be seen; leave out `rank` and `world_size`"
                ]
        elif processes not in (None, world_size):
            return [
                f"this sampler was made when the world size was {world_size}, but {job.source} now has {processes} "
                "processes, which would all train on the same samples; make it later, or pass `rank` and `world_size`"
            ]
        elif processes is None:
            return _doubts_about_tasks()
        return []


def _doubts_about_tasks() -> list[str]:
    name = next((name for name in _TASK_COUNTS if os.environ.get(name, "").isdecimal()), None)
    if name is None or int(os.environ[name]) < 2:
        return []
    return [
        f"{name} is {os.environ[name]} but there is no process group, so each task is rank 0 of 1 and gets all the "
        "samples; initialise torch.distributed or pass `rank` and `world_size` (`world_size=1` for independent tasks)"
    ]
