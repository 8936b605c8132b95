"""Compares the lengths and the weight that a batch was planned with and those of its real samples."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from snugbatch._batches.batch import Batch
from snugbatch._collators.token_samples import Array, TokenSamples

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
    by_rank = batch._fact("budgets")
    for limit, budget in by_rank[batch.rank % len(by_rank)].items():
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


class LossScaleNeedsWeights:
    """Stands in for a ``loss_scale`` that would be wrong. It raises when used, since a loop may well not need it."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __repr__(self) -> str:
        return f"<{self._message}>"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(self._message)

    __float__ = __array__ = __bool__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


def loss_scale_of(batch: Batch[Any], read: TokenSamples, ignore_index: int) -> float | LossScaleNeedsWeights:
    """If the batch's scale does not suit its labels, ``batch.loss_scale`` raises from now on too."""
    facts = batch._facts()
    is_plain_mean = facts["loss_scale"] == batch.share == 1
    if not (is_plain_mean or batch.filler) and (fault := _fault_in_weight(batch, read, ignore_index)):
        facts["loss_scale"] = LossScaleNeedsWeights(
            f"`loss_scale` would give a wrong gradient: the sampler weighs this batch by its length, {batch.weight:g}, "
            f"but its loss is a mean over {fault}. If that weight is what you mean, give the collator check=False"
        )
    scale: float | LossScaleNeedsWeights = facts["loss_scale"]
    return scale


def _fault_in_weight(batch: Batch[Any], read: TokenSamples, ignore_index: int) -> str | None:
    """Any weights but the lengths are the user's word."""
    weight, count, tokens = batch.weight, len(batch), sum(read.lengths)
    is_length = weight == batch.offsets[-1] or abs(weight - tokens) <= _MARKER_TOKENS * count
    if weight == count or not is_length:
        return None
    if read.labels_follow_tokens():
        labels = read.token_labels()
        if all((row[1:] != ignore_index).all() for row in labels):
            is_in_tokens = all(isinstance(offset, int) for offset in batch.offsets)
            if not is_in_tokens or abs(weight - tokens) <= _MARKER_TOKENS * count:
                return None
            return f"{tokens} tokens. Read the lengths from the data set as the loader gets it"
        predicted, labelled = _count([row[1:] for row in labels], ignore_index), _count(labels, ignore_index)
        if weight in (predicted, labelled):
            return None
        return (
            f'{predicted} predicted tokens. Give the sampler weights=read_lengths(dataset, field="predicted_tokens"), '
            'or field="labelled_tokens" for a model that does not shift its labels; a stream takes a function'
        )
    given = [row for row in read.given_labels() if row is not None]
    if not all(row.ndim == 1 and row.dtype.kind in "iu" for row in given):
        return f'{count} samples. Give the sampler weight="samples"'
    labelled = _count(given, ignore_index)
    if labelled - _MARKER_TOKENS * count <= weight <= labelled:
        return None
    return (
        f'{labelled} targets. Give the sampler weights=read_lengths(dataset, field="labelled_tokens"), or '
        "`weight_axis` if the targets' lengths are an axis"
    )


def _count(rows: Sequence[Array], ignore_index: int) -> int:
    return sum(int(np.count_nonzero(row != ignore_index)) for row in rows)
