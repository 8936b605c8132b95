"""Which rank this process is, and of how many."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import Any, Literal

from snugbatch import _arguments

Rank = int | Literal["all"]

#: The variables in which mpirun and srun give the number of tasks.
_TASK_COUNTS = ("OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")
#: From here on, SLURM's step numbers stand for a batch script, an interactive shell and the like.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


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


def is_spawning() -> bool:
    """Whether what is being pickled is for a new process, such as a DataLoader's worker."""
    from multiprocessing.context import get_spawning_popen  # Importing the package would rename __main__.

    return get_spawning_popen() is not None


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

    @property
    def is_independent(self) -> bool:
        return self._world_size == 1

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

    def check(self, world_size: int) -> None:
        """Raises if planning for ``world_size`` ranks would lose or repeat samples in this process's job."""
        job = self._job()
        processes = job.world_size
        if self.own_shard or self.every_rank:
            return
        if self._world_size is not None:
            # Some libraries start a group of one in each of a job's independent processes.
            if job.source == "torch.distributed" and processes and 1 < processes < world_size:
                raise ValueError(
                    f"`world_size` is {world_size} but torch.distributed has {processes} processes, so the other "
                    "ranks' samples would never be seen; leave out `rank` and `world_size`"
                )
        elif processes not in (None, world_size):
            raise ValueError(
                f"this sampler was made when the world size was {world_size}, but {job.source} now has {processes} "
                "processes, which would all train on the same samples; make it after the process group, or give "
                "`rank` and `world_size`, or `world_size=1` for independent tasks"
            )
        elif processes is None and (name := _count_of_several_tasks()):
            raise ValueError(
                f"{name} is {os.environ[name]} but there is no process group, so every task would get the same "
                "batches; initialise torch.distributed first, or give `rank` and `world_size`, or `world_size=1` for "
                "independent tasks"
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "inherited": (distributed_job() or self.inherited) if is_spawning() else None}


def _number_in(name: str) -> int | None:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else None


def _count_of_several_tasks() -> str | None:
    """The variable that shows this process to be one of several that were started together."""
    name = next((name for name in _TASK_COUNTS if _number_in(name) is not None), None)
    if name is None or int(os.environ[name]) < 2:
        return None
    if not name.startswith("SLURM") or _number_in("SLURM_PROCID"):
        return name
    # A batch script and an interactive shell are also told how many tasks were reserved, but each is one process.
    step = _number_in("SLURM_STEP_ID")
    by_srun = name == "SLURM_STEP_NUM_TASKS" if step is None else step < _FIRST_SPECIAL_STEP
    return name if by_srun and "SLURM_PTY_PORT" not in os.environ else None


def has_launched_peers() -> bool:
    """Whether a launcher has started other processes with this one. A lone process may look at any rank's batches."""
    return (_number_in("WORLD_SIZE") or 1) > 1 or _count_of_several_tasks() is not None
