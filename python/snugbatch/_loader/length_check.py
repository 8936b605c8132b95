"""Notices lengths that are of other samples, whatever their unit.

Seconds, samples, frames and tokens all put the samples in about the same order, and so do lengths that were clipped or
that augmentation has changed. So the orders are compared.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._loader.arrays import as_sequence, is_tokens, parts_of

#: Each way to measure a batch's samples, with the size of each.
Readings = dict[Any, list[int]]

_FROM_A_BATCH, _FIRST_LOOK, _ENOUGH = 16, 32, 512
#: A pair counts if one is this much longer as planned, and if one is this much longer in truth.
_PLANNED_RATIO, _REAL_RATIO = 1.5, 1.1
#: Unrelated lengths put half of the pairs in the wrong order, and crops of a random share of each sample at most this.
_MOST_REVERSED = 0.3


def readings_of(samples: Sequence[Any], is_own: bool) -> Readings:
    """Empty if the lengths may be of something that only the user's collator reads, such as a file."""
    readings: Readings = {}
    for sample in samples[:_FROM_A_BATCH]:
        for name, value in parts_of(sample).items():
            is_long_list = isinstance(value, list) and len(value) > 0 and isinstance(value[0], int | float)
            sequence = value if is_long_list else as_sequence(value)
            if sequence is not None:
                for axis, size in enumerate((len(value),) if is_long_list else sequence.shape):
                    readings.setdefault((name, axis), []).append(size)
            elif not (
                isinstance(value, int | float) or getattr(value, "ndim", 1) == 0 or (is_own and is_tokens(sample))
            ):
                return {}
    return readings


class LengthCheck:
    """Looks at the first few hundred samples."""

    def __init__(self) -> None:
        #: A row for each sample: its index, its size and its lengths, which a later plan's pieces may not share.
        self._pairs: dict[Any, list[tuple[float, ...]]] = {}
        #: The samples so far, those at the last look that found nothing, and those at the next.
        self._count, self._has_passed, self._next_look = 0, 0, _FIRST_LOOK

    def add(self, indices: Sequence[int], readings: Readings, lengths: NDArray[np.float64]) -> bool:
        """Whether it wants more."""
        if self._count >= _ENOUGH:
            return False
        for name, sizes in readings.items():
            if name == "mask" and sizes in (sorted(sizes), sorted(sizes, reverse=True)):
                planned = lengths[indices, 0]
                if planned.max() > _PLANNED_RATIO * planned.min():  # The collator may have sorted the samples.
                    continue
            if len(sizes) in (len(indices), _FROM_A_BATCH):
                rows = zip(indices, sizes[:_FROM_A_BATCH], *lengths[indices].T, strict=False)
                self._pairs.setdefault(name, []).extend(rows)
        self._count += min(len(indices), _FROM_A_BATCH)
        if self._count >= self._next_look:
            self._next_look = min(2 * self._count, _ENOUGH)
            self.look()
        return True

    def look(self) -> None:
        """Raises if some reading contradicts the lengths, and none bears them out."""
        if self._has_passed == self._count:
            return
        columns = [np.array(pairs).T for pairs in self._pairs.values()]
        verdicts = [_judge(each[:2].astype(np.int64), axis) for each in columns for axis in each[2:]]
        examples = [verdict for verdict in verdicts if verdict is not None]
        if examples and all(examples):
            self._count, self._has_passed, self._next_look = 1, 0, 0  # It goes on refusing.
            raise ValueError(
                f"the lengths are not those of the samples: {examples[0]}, and so on for many others. Was the data set "
                "shuffled, sorted or filtered after the lengths were read? Read them from the data set as the Loader "
                "gets it. If they are meant to differ, pass check=False"
            )
        self._has_passed = self._count


def _judge(pairs: NDArray[np.int64], planned: NDArray[np.float64]) -> str | None:
    """An example if the orders differ, "" if they agree, and None if the sizes tell nothing."""
    indices, real = pairs
    is_longer = planned[:, None] > _PLANNED_RATIO * planned
    kept, turned = (
        is_longer & each for each in (real[:, None] > _REAL_RATIO * real, _REAL_RATIO * real[:, None] < real)
    )
    counted = kept | turned
    samples = min(counted.any(axis=0).sum(), counted.any(axis=1).sum())
    if samples < _FROM_A_BATCH // 2:
        return None
    if turned.sum() / counted.sum() <= _MOST_REVERSED + 0.6 / np.sqrt(2 * samples):
        return ""
    one, other = np.argwhere(turned)[0]
    return (
        f"sample {indices[one]} is given as {planned[one]:g} long and sample {indices[other]} as {planned[other]:g}, "
        f"but their sizes are {real[one]} and {real[other]}"
    )
