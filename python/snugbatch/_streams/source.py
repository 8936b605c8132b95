"""Reading a stream's source, and getting back to a place in it without reading all that came before.

A saved state has one of two *bookmarks* under "source", or none if the source cannot give one:

- ``position`` and ``state``: the source's own ``state_dict()`` from before the oldest sample that was held;
- those from when the round began, with ``held``: a token for each sample held then, where samples can be fetched.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from copy import copy, deepcopy
from itertools import chain
from typing import Any

import numpy as np

from snugbatch._core import samplers as _samplers
from snugbatch._private.callers import is_a
from snugbatch._private.datasets import has_shuffle_buffer, is_hugging_face_stream
from snugbatch._private.lhotse import origin_of
from snugbatch._streams.marks import Marks, some_marks

Bookmark = dict[str, Any]

#: The rounds for which bookmarks are kept. A state from further behind the reader resumes by reading it all.
_ROUNDS_KEPT = 16

#: Set while a source is read for planner 1 or 2, under which `interleave` gave every cycle the same order. It reaches
#: through whatever the user has wrapped around that.
cycles_are_alike: ContextVar[bool] = ContextVar("cycles_are_alike", default=False)


def can_jump(source: object) -> bool:
    return isinstance(source, list | tuple | range | np.ndarray)


def has_state(source: Any) -> bool:
    """Hugging Face's state leaves out what is in a shuffle buffer."""
    methods = (getattr(source, name, None) for name in ("state_dict", "load_state_dict"))
    return all(map(callable, methods)) and not (is_hugging_face_stream(source) and has_shuffle_buffer(source))


def to_load_into(source: Any) -> Any:
    """Hugging Face's stream would start from a loaded state in every later pass of the epoch too, so it is copied."""
    if not is_hugging_face_stream(source):
        return source
    copied = copy(source)
    copied.__dict__ = dict(vars(source))
    return copied


class Reading:
    """An epoch's reading of the source, which ``open_source(stream)`` gives afresh for each pass through it."""

    def __init__(self, open_source: Callable[[_samplers.Stream], Any], is_repeatable: bool) -> None:
        self._open_source = open_source
        self.is_repeatable = is_repeatable
        self._source: Any = None
        self._has_state = False
        self._states: deque[Bookmark] = deque(maxlen=_ROUNDS_KEPT)
        #: By round. It is replaced and never changed, so a batch can keep it.
        self.bookmarks: dict[tuple[int, int], Bookmark] = {}
        self.marks: dict[tuple[int, int], Marks] = {}

    def start(self, stream: _samplers.Stream, at: tuple[int, int] | None, bookmark: Bookmark | None) -> Iterator[Any]:
        """The samples from where ``stream`` needs them. ``at`` is the round that a resume is in."""
        source = self._open_source(stream)
        self._has_state = has_state(source)
        self._states.clear()
        needed = stream.first_needed()
        if at and bookmark and self._has_state and stream.replaying():
            self._keep(at, bookmark)
            return self._from_bookmark(stream, source, bookmark)
        if needed and can_jump(source):
            stream.seek(needed)
            source = source[needed:]
        self._source = source
        samples: Iterator[Any] = iter(source)
        return samples

    def take_over(self, earlier: Reading) -> None:
        self._source, self._has_state, self._states = earlier._source, earlier._has_state, earlier._states

    def _from_bookmark(self, stream: _samplers.Stream, source: Any, bookmark: Bookmark) -> Iterator[Any]:
        self._source = source = to_load_into(source)
        try:
            held = [_fetcher(source)[token] for token in bookmark.get("held", ())]
            source.load_state_dict(deepcopy(bookmark["state"]))
        except Exception as error:
            raise _samplers.CheckpointError(f"`source` cannot load the state that it gave: {error!r}") from error
        if held:
            stream.seek_held_only()
        else:
            stream.seek(bookmark["position"])
            self._states.append(bookmark)
        return chain(drain(deque(held)), source)

    def note_round(self, stream: _samplers.Stream, buffer: list[Any]) -> None:
        """To be called when a round has begun, before the next read."""
        first_step, start, end = stream.round()
        self.marks = dict([*self.marks.items(), ((first_step, end), some_marks(stream, buffer))][-_ROUNDS_KEPT:])
        if (first_step, end) in self.bookmarks:
            if stream.rounds() == 1:  # It is the one that was resumed from.
                return
            self.bookmarks = {at: each for at, each in self.bookmarks.items() if at != (first_step, end)}
        if not self._has_state:
            return
        try:
            now = {"position": end, "state": deepcopy(self._source.state_dict())}
        except (NotImplementedError, AttributeError, RuntimeError, TypeError):
            self._has_state = False  # Lhotse's say so of the parts that have no state.
            return
        fetcher = _fetcher(self._source)
        if getattr(fetcher, "has_constant_time_access", False):
            token_of = getattr(fetcher, "token_of", origin_of)
            tokens = [token_of(buffer[index]) for index in stream.round_slots()]
            if tokens and all(token is not None for token in tokens):
                self._keep((first_step, end), {**now, "held": tokens})
                return
        self._states.append(now)
        if earlier := [each for each in self._states if each["position"] <= start]:
            self._keep((first_step, end), earlier[-1])

    def _keep(self, at: tuple[int, int], bookmark: Bookmark) -> None:
        self.bookmarks = dict([*self.bookmarks.items(), (at, bookmark)][-_ROUNDS_KEPT:])


def _fetcher(source: Any) -> Any:
    return source.data if is_a(source, "CutSet") else source


def drain(items: deque[Any]) -> Iterator[Any]:
    """Lets go of each item as it is yielded, since a sample may hold its audio."""
    while items:
        yield items.popleft()
