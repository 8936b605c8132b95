"""Keeps gradient clipping from favouring some lengths over others.

An update holds about one length, and so perhaps one class. Its gradient is then large however well the model fits the
whole, and only the other updates cancel it. Cutting each to one norm would let the lengths with most updates win.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable

#: Enough updates to hold the rare lengths, and few enough to follow the norms as they fall in training.
_WINDOW = 300
#: A spike is clipped as ever, and shrinks the updates after it by no more than this.
_MOST_GROWTH = 2


class SharedClipping:
    """All updates are shrunk alike, by what the largest of the last ones needed. The trainer still clips the rest."""

    def __init__(self, max_norm: float, norms: Iterable[float] = ()) -> None:
        self._max_norm = max_norm
        self.norms = deque(norms, maxlen=_WINDOW)

    @property
    def scale(self) -> float:
        return self._max_norm / max([self._max_norm, *self.norms])

    def note(self, norm: float) -> None:
        """``norm`` is an update's, before it was shrunk or clipped. float16 skips an update that has none."""
        if math.isfinite(norm):
            self.norms.append(min(norm, _MOST_GROWTH * self._max_norm / self.scale) if self.norms else norm)
