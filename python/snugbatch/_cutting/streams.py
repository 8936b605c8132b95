"""A stream's long samples, truncated or split as they are read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from snugbatch._cutting.long_sample import LongSample
from snugbatch._cutting.pieces import rows_of, token_counts
from snugbatch._streams.source import has_state, to_load_into


@dataclass(frozen=True)
class Cutter:
    policy: str
    max_length: int
    #: None where the samples are their own lengths.
    length: Callable[[Any], Any] | None
    weights: Callable[[Any], Any] | None

    def source_of_pieces(self, source: Any) -> Any:
        return (_ResumablePieces if has_state(source) else _Pieces)(source, self)

    def pieces_of(self, sample: Any, position: int) -> list[Any]:
        """The user's functions go on to measure the pieces, so they must be seen to do that rightly."""
        measure = self.length or float
        length = measure(sample)
        if np.ndim(length) == 0 and not length > self.max_length:
            return [sample]
        count = int(token_counts([length], self.policy, position)[0])
        long = LongSample(sample, position, count, self.policy)
        rows = rows_of([count], self.max_length, self.policy).tolist()
        pieces = [long.piece(start, stop) for _, start, stop in rows]
        if [measure(piece) for piece in pieces] != [stop - start for _, start, stop in rows]:
            long.refuse("the function for its length does not give that of a piece; let it count the tokens")
        if self.weights is not None and len(pieces) > 1:
            whole = self.weights(sample)
            if whole > 1 and all(self.weights(piece) == whole for piece in pieces):
                long.refuse(f"`weights` gives each piece the whole sample's {whole}; let it count the labels")
        return pieces


class _Pieces:
    def __init__(self, source: Any, cutter: Cutter) -> None:
        self._source, self._cutter = source, cutter

    def __iter__(self) -> Iterator[Any]:
        for position, sample in enumerate(self._source):
            yield from self._cutter.pieces_of(sample, position)


class _ResumablePieces(_Pieces):
    """Its state is the source's at the end of some sample, and the number of pieces since."""

    def __init__(self, source: Any, cutter: Cutter) -> None:
        super().__init__(source, cutter)
        self._state: Any = None
        self._since = 0
        self._is_between_samples = self._wants_state = False

    def __iter__(self) -> Iterator[Any]:
        skipped, self._since = self._since, 0
        return islice(self._counted(), skipped, None)

    def _counted(self) -> Iterator[Any]:
        for position, sample in enumerate(self._source):
            pieces = self._cutter.pieces_of(sample, position)
            for number, piece in enumerate(pieces, 1):
                self._since += 1
                self._is_between_samples = number == len(pieces)
                if self._wants_state:
                    self._note_state()
                yield piece

    def _note_state(self) -> None:
        self._wants_state = not self._is_between_samples
        if self._is_between_samples:
            # Lhotse's sources raise for parts that have no state, and the last one serves as well.
            try:
                self._state, self._since = deepcopy(self._source.state_dict()), 0
            except (NotImplementedError, AttributeError, RuntimeError, TypeError):
                return

    def state_dict(self) -> dict[str, Any]:
        self._note_state()
        return {"source": self._state, "pieces": self._since}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._state, self._since = state["source"], state["pieces"]
        if self._state is not None:
            self._source = to_load_into(self._source)
            self._source.load_state_dict(deepcopy(self._state))
