"""`check_packing`, and its latest verdict, which `PackingCollator` goes by in this process and its loaders' workers."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

from snugbatch import _arguments
from snugbatch._private.multiprocessing import inherited_by_children

ADVICE = "pad instead, with `max_padded`, or use attention kernels that take the samples' boundaries"

_KEY = "snugbatch_packing_verdict"


class Verdict(NamedTuple):
    #: What is wrong with packing, or None.
    fault: str | None
    longest_row: float = math.inf


_UNCHECKED = Verdict(
    "many models let packed samples see each other, and this one has not been checked; call "
    "snugbatch.check_packing(model) before iterating over the loader"
)


def latest_verdict() -> Verdict:
    verdict: Verdict = inherited_by_children().get(_KEY, _UNCHECKED)
    return verdict


def record(verdict: Verdict) -> None:
    inherited_by_children()[_KEY] = verdict


def refuse_unchecked_row(tokens: int, samples: int) -> None:
    fault, longest_row = latest_verdict()
    if fault is None and samples > 1 and tokens > longest_row:
        fault = (
            f"this row has {tokens} tokens, but the model was checked for rows of {longest_row}; give check_packing "
            "the sampler's `max_total`"
        )
    if fault is not None:
        raise ValueError(f"{fault}. If your own code keeps the samples apart, use PackingCollator(check=False)")


def check_packing(model: Any, *, max_total: int | None = None) -> bool:
    """Whether the samples of a `PackingCollator` row stay apart in this model. If not, a warning says what was seen.

    `PackingCollator` takes a sampler's batches only while the latest check has passed. The check runs the model on a
    few made-up rows, on its own device and with its own kernels, and leaves it as it was. Call it under the autocast
    that training uses, and on all processes if the model is sharded.

    Args:
        model: A language model, which may be wrapped, compiled or sharded.
        max_total: The tokens of the longest row, since some models go wrong only far into one. Without it, a row of
            512 is tried, and a model whose configuration shows such a fault at any length fails.
    """
    import torch

    from snugbatch._trials.packing_check import PackingCheck

    if not isinstance(model, torch.nn.Module):
        raise _arguments.wrong_type("model", "a torch.nn.Module", model)
    longest_row = None if max_total is None else _arguments.integer("max_total", max_total, 1)
    record(_UNCHECKED)
    fault = PackingCheck(model, longest_row=longest_row).on_made_up_samples()
    record(Verdict(fault and f"{fault}; {ADVICE}", longest_row or math.inf))
    if fault is not None:
        warnings.warn(f"{fault}; {ADVICE}", stacklevel=2)
    return fault is None
