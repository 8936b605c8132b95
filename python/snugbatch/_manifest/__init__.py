"""What the readers return and raise."""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray


class ReadError(ValueError):
    """A file or table cannot be read as lengths.

    `file` names it. `line` counts from 1, and is 0 where there is none, as in Parquet, whose messages give the row.
    """

    __module__ = "snugbatch"

    def __init__(self, message: str, file: str = "", line: int = 0) -> None:
        super().__init__(message)
        self.file = file
        self.line = line


@dataclasses.dataclass(frozen=True, eq=False)
class Manifest:
    """The lengths that `read_manifest` found, and what it took them from."""

    lengths: NDArray[np.float64]
    """One number for each sample, or with several axes one row."""
    weights: NDArray[np.float64] | None
    """With `weight_field`, one for each sample."""
    ids: list[str] | None = dataclasses.field(repr=False)
    """With `keep_ids` or `id_field`, one for each sample, unless the source has none."""
    format: str
    """Such as "Lhotse cuts"."""
    fields: tuple[str, ...]
    """What was read for each axis."""
