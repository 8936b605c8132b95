"""The check that a training loop of your own can run before its first step."""

from __future__ import annotations

from typing import Any

from snugbatch._rank_check import compare_ranks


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
