"""A sampler that the user has written, in the form that the extension calls."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Mapping, Set
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

Order = Callable[[NDArray[np.float64], "np.random.Generator"], Any]  # Quoted, as it is slow to import.


class BoundOrder:
    """The user's function with its lengths: one number for each sample, or one row where there are several axes."""

    def __init__(self, order: Order, table: NDArray[np.float64]) -> None:
        self._order = order
        self._lengths = (table[:, 0] if table.shape[1] == 1 else table).copy()

    def __call__(self, seed: int, samples: int) -> NDArray[np.int64]:
        """The order of the first ``samples``, which are all but where a state is replayed on data that has grown."""
        # The function may sort or scale the lengths in place. PCG64 is named, as NumPy may change its default.
        result = self._order(self._lengths[:samples].copy(), np.random.Generator(np.random.PCG64(seed)))
        if hasattr(result, "detach"):
            result = result.detach().cpu()
        elif isinstance(result, Iterable) and not isinstance(result, np.ndarray | str | Mapping | Set):
            result = list(islice(result, samples + 1))
        try:
            indices = np.asarray(result)
        except ValueError:
            indices = np.empty(())
        if indices.ndim != 1 or (indices.dtype.kind not in "iu" and indices.size > 0):
            raise TypeError(
                f"`order` must return a flat list or array of the samples' indices, got {reprlib.repr(result)}"
            )
        return np.array(indices, dtype=np.int64)
