"""The order of a Hugging Face `Dataset`'s rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._private import Library

_DATASETS = Library("datasets")


def row_order(dataset: Any) -> NDArray[np.int64] | None:
    """Where each row is stored, or None if they are in order.

    `select`, `shuffle` and `filter` leave the rows in place and keep an order beside them. The public ways to it would
    gather every row's tokens just to count them.
    """
    indices = _DATASETS.get(dataset, "_indices")
    return None if indices is None else np.asarray(indices.column(0).to_numpy(), np.int64)
