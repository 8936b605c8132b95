"""What the column readers need of a frame or an Arrow table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

#: A column's name, then the keys and the positions in lists that lead to a value.
Path = tuple[str | int, ...]

# What a list holds: `list_content` of io/detail/list_rules.hpp.
VALUES, RECORDS, SENTENCES, UNEVEN_LISTS = range(4)

# Few enough that long token lists stay small in memory.
ROWS_AT_ONCE = 1024


class Cells(NamedTuple):
    """As much of each row's value as a length can depend on."""

    #: The value, or the first number inside it. NaN if it has none.
    numbers: NDArray[np.float64]
    #: For each row, the size of its list, of that list's first list, and so on; -1 where there is none.
    sizes: NDArray[np.int64]
    #: The elements of the innermost of those lists that are not `uncounted`. All 0 unless asked for.
    counted: NDArray[np.int64]
    #: What each row's list holds.
    contents: NDArray[np.int64]


class Lists(NamedTuple):
    """Some rows' lists of numbers, end to end."""

    numbers: NDArray[np.float64]
    #: -1 where a row has none.
    sizes: NDArray[np.int64]


class Table(Protocol):
    """Some rows of an Arrow table or of a frame."""

    def keys(self, path: Path) -> list[str]:
        """The names under `path`; under the empty path, the columns."""

    def holds_lists(self, path: Path) -> bool:
        """Whether the values at `path` are lists."""

    def cells(self, path: Path, *, firsts: bool = False, uncounted: float | None = None) -> Cells:
        """The values at `path`. Lists are looked into only for what is asked."""

    def lists(self, paths: Sequence[Path]) -> Iterator[tuple[NDArray[np.int64], list[Lists]]]:
        """A few rows at a time, in any order: their positions, and their lists at each path. NaN is no number."""

    def values(self, path: Path, rows: slice) -> list[Any]:
        """The values at `path` as Python objects, with None where one is missing."""


def label(path: Path) -> str:
    """The path as `field` spells it."""
    return ".".join(map(str, path))


def number_in(text: str) -> float:
    """NaN if the text is no number."""
    try:
        return float(text)
    except ValueError:
        return float("nan")
