"""The checks that a training loop of your own can run before its first step."""

from __future__ import annotations

import warnings
from typing import Any

from snugbatch import _arguments
from snugbatch._rank_check import compare_ranks


def check_packing(model: Any) -> bool:
    """Whether the samples of a `PackingCollator` row stay apart in this model. If not, a warning says what was seen.

    It runs the model on a few short made-up rows, on its own device and with its own kernels, and leaves it as it was.
    A model that is sharded over processes needs the call on all of them.
    """
    import torch

    from snugbatch._packing_check import ADVICE, PackingCheck

    if not isinstance(model, torch.nn.Module):
        raise _arguments.wrong_type("model", "a torch.nn.Module", model)
    fault = PackingCheck(model).on_made_up_samples()
    if fault is not None:
        warnings.warn(f"{fault}; {ADVICE}", stacklevel=2)
    return fault is None


def check_ranks(sampler: Any, group: Any = None) -> None:
    """Raises ValueError, on every process, unless their samplers follow one plan and each has a rank of its own.

    It compares the lengths, the settings, the world size and the position, in one exchange. Call it on all processes,
    after any ``load_state_dict``. Without a process group there is nothing to compare.

    Args:
        sampler: Any of snugbatch's samplers.
        group: The data-parallel process group, if that is not all processes, as with tensor parallelism.
    """
    compare_ranks(sampler, group)
