"""Compares the lengths that a batch was planned with and those of its real samples."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from snugbatch._batches.batch import Batch

#: Lengths are often read without the tokens that mark a sample's start and end, and that does no harm.
_MARKER_TOKENS = 2

_CAUSES = (
    "Was the data set shuffled, sorted, filtered or tokenised after the lengths were read? Read them from the data set "
    "as the loader gets it"
)


def check_lengths(batch: Batch[Any], real: Sequence[int], *other_readings: Sequence[int], warn: bool = True) -> None:
    """Raises if the real lengths break the budget, and warns if they only differ from the planned ones.

    ``other_readings`` are lengths that the user may as well have planned with, such as those of the labels.
    """
    planned = [end - start for start, end in pairwise(batch.offsets)]
    in_tokens = len(batch.pad_shape.lengths) == 1 and all(isinstance(length, int) for length in planned)
    if not in_tokens or not any(planned) or len(real) != len(planned):
        return
    # Packed offsets are rounded up, so a real length may lie that much below the planned one.
    rounding = max(int(batch._fact("length_multiple")) - 1, 0) if batch.packed else 0
    for reading in (real, *other_readings):
        gaps = (other - one for one, other in zip(reading, planned, strict=True))
        if all(-_MARKER_TOKENS <= gap <= _MARKER_TOKENS + rounding for gap in gaps):
            return
    worst = max(range(len(real)), key=lambda at: real[at] - planned[at])
    bare = [length - _MARKER_TOKENS for length in real]
    sizes = {"max_padded": (len(real) * max(bare), len(real) * max(real)), "max_total": (sum(bare), sum(real))}
    for limit, budget in batch._fact("budgets").items():
        if bare[worst] > planned[worst] and sizes[limit][0] > budget:
            raise ValueError(
                f"the sampler's lengths are not those of the samples: sample {batch.indices[worst]} has {real[worst]} "
                f"tokens but was planned with {planned[worst]}, so its batch takes {sizes[limit][1]} where `{limit}` "
                f"is {budget:g}. {_CAUSES}"
            )
    if warn:  # One wording, so that Python shows it once.
        warnings.warn(
            f"the sampler's lengths are not those of the samples, so padding and loss scales are off. {_CAUSES}",
            stacklevel=3,
        )
