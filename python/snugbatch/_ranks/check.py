"""Compares the samplers of all processes in one exchange, for which each of them waits."""

from __future__ import annotations

import hashlib
import reprlib
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from snugbatch import _arguments
from snugbatch._ranks.placement import distributed_job

#: The name under which a sampler that knows its lengths shares their digest.
LENGTHS = "their lengths"
#: The same for its plan, which is named only if no cause is found.
PLANS = "their plans"
EPOCH = "their epoch"
STEP = "their restored step"


class Identity(NamedTuple):
    """A sampler's place among the ranks, and all that must be the same on each of them, by name."""

    rank: int | str
    world_size: int
    #: It reads a shard of its own, and so is rank 0 of 1 on every process.
    own_shard: bool
    shared: dict[str, Any]


def digest_of(numbers: Any) -> str:
    numbers = np.ascontiguousarray(numbers, dtype=np.float64)
    return f"{len(numbers)} with the digest {hashlib.sha256(numbers).hexdigest()[:12]}"


def check_ranks(sampler: Any, group: Any = None) -> None:
    """Raises ValueError, on every process, unless their samplers follow one plan and each has a rank of its own.

    It compares the lengths, the settings, the world size and the position, in one exchange. Call it on all processes,
    after any ``load_state_dict``. Without a process group there is nothing to compare. Samplers also compare
    themselves as they run; this call finds a difference sooner, and waits for every process.

    Args:
        sampler: Any of snugbatch's samplers.
        group: The data-parallel process group, if that is not all processes, as with tensor parallelism.
    """
    compare_ranks(sampler, group)


def compare_ranks(sampler: Any, group: Any = None, replicas: int = 1) -> bool:
    """Whether each process has data, and so a position, of its own.

    ``replicas`` is the number of processes that share a rank, as under tensor parallelism.
    """
    if not hasattr(sampler, "_identity"):
        raise _arguments.wrong_type("sampler", "one of snugbatch's samplers", sampler)
    if distributed_job() is None:
        return False
    from torch import distributed

    # A process that raised by itself would leave the others waiting.
    own: Identity | str
    try:
        own = sampler._identity()
    except ValueError as error:
        own = str(error)
    gathered: list[Any] = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(gathered, own, group)
    for process, identity in enumerate(gathered):
        if isinstance(identity, str):
            raise ValueError(f"in process {process}, {identity}")
    if _plan_alone(gathered, replicas):
        warnings.warn(
            "each process's sampler has `world_size` 1, which is right only if each has data of its own and as many "
            "batches as the others; loss scales and saved positions then hold for one process only",
            stacklevel=3,
        )
        return True
    are_shards = all(identity.own_shard for identity in gathered)
    if not are_shards:
        _check_places(gathered, replicas)
    _check_shared(gathered)
    return are_shards and len(gathered) > 1


def _plan_alone(identities: list[Identity], replicas: int) -> bool:
    """Whether the user may have split the data among the processes by hand."""
    if len(identities) == replicas or any(each.world_size > 1 or each.own_shard for each in identities):
        return False
    lengths = {each.shared.get(LENGTHS) for each in identities}
    return lengths == {None} or len(lengths) > 1


def _check_places(identities: list[Identity], replicas: int) -> None:
    size = len(identities) // replicas
    for process, identity in enumerate(identities):
        if identity.world_size != size:
            harm = "never be seen" if identity.world_size > size else "be seen several times"
            raise ValueError(
                f"the sampler of process {process} has `world_size` {identity.world_size}, but the job has {size} "
                f"data-parallel ranks, so samples would {harm}; leave out `rank` and `world_size`, or give those of "
                "the data-parallel group. A Lhotse sampler must be made after the processes have started"
            )
    ranks = [identity.rank for identity in identities]
    if set(ranks) == {"all"}:
        return
    if Counter(ranks) != dict.fromkeys(range(size), replicas):
        raise ValueError(
            f"the processes' samplers have the ranks {reprlib.repr(ranks)}, so some samples would be seen twice and "
            "others never; leave out `rank`, or give each process its data-parallel rank"
        )


def _check_shared(identities: list[Identity]) -> None:
    first = identities[0].shared
    for process, identity in enumerate(identities):
        for name in sorted(first | identity.shared, key=lambda name: name == PLANS):
            if first.get(name) != identity.shared.get(name):
                values = [str(each.get(name, "the default"))[:80] for each in (first, identity.shared)]
                raise ValueError(
                    f"the samplers differ in {name}: {values[0]} in process 0, but {values[1]} in process {process}. "
                    "They would follow different plans, and lose and repeat samples; give every process the same"
                )
