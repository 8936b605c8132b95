"""Where to cut long samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from snugbatch import _arguments
from snugbatch._arguments.lengths import as_table
from snugbatch._core import pieces as _pieces

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def cut_long(lengths: ArrayLike, max_length: float) -> NDArray[Any]:
    """Cuts each sample that is longer than ``max_length`` into pieces of that length and a rest.

    Each row is a piece's ``(index, start, stop)``, and every other sample is one piece. The rows are in the samples'
    order and cover each exactly once. They hold integers if all cuts are whole, as with tokens, and else floats.

    >>> cut_long([10, 3], 4).tolist()
    [[0, 0, 4], [0, 4, 8], [0, 8, 10], [1, 0, 3]]

    A sampler plans the pieces by their lengths, ``pieces[:, 2] - pieces[:, 1]``. To truncate, keep the rows whose start
    is 0. For tokens, `Loader` does all this under ``oversize="split"`` or ``"truncate"``.
    """
    rows = _pieces.cut_long(as_table(lengths), _arguments.number("max_length", max_length))
    is_whole = (rows == np.floor(rows)).all() and (rows < 2**53).all()
    return rows.astype(np.int64) if is_whole else rows
