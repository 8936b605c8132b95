"""What a DataLoader's workers tell each other of their streams, through shared memory."""

from __future__ import annotations

import hashlib
import pickle
import time
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from snugbatch._core import samplers as _samplers
from snugbatch._ranks.notes import short_digest

#: Later workers post nothing, but still check themselves against these.
_MOST_WORKERS = 32
#: Workers are never further apart than a loader's prefetching. The last note is for the end of the pass.
_NOTES = 61
#: Shapes beyond this many are not handed on to the next epoch's workers.
_MOST_SHAPES = 256
SECONDS_TO_WAIT = 120


def _as_word(*parts: Any) -> int:
    return int(short_digest(*parts), 16) >> 33


def digest_of_samples(samples: list[Any]) -> str | None:
    try:
        return hashlib.blake2b(pickle.dumps(samples)).hexdigest()
    except Exception:  # Any of a user's classes may refuse in its own way.
        return None


class InSharedMemory:
    """Keeps its tensors there. A spawned worker gets them already shared; any other copy gets its own."""

    def _share(self) -> None:
        for tensor in filter(torch.is_tensor, vars(self).values()):
            tensor.share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share()


class Board(InSharedMemory):
    """Each note is one word, a topic and what a worker has found on it, so that no reader sees half of one."""

    def __init__(self) -> None:
        self._notes = torch.zeros((_NOTES + 1, _MOST_WORKERS), dtype=torch.int64)
        #: A row of the epoch, the number of shapes and of axes, and the note of `first_workers`.
        #: Then a row for each shape, with its rows and lengths.
        self._shapes = torch.zeros((_MOST_SHAPES + 1, 5), dtype=torch.float64)
        self._share()

    def clear(self, worker: int) -> None:
        self._notes[:, worker : worker + 1] = 0

    def post(self, worker: int, place: int | None, topic: Any, finding: Any) -> dict[int, bool]:
        """For each other worker that has posted on the topic, whether it found the same."""
        notes = self._notes.numpy()[_NOTES if place is None else place % _NOTES]
        subject = _as_word(topic) | 1
        own = subject << 32 | _as_word(finding)
        notes[worker : worker + 1] = own
        seen = notes.copy()
        return {
            int(other): int(seen[other]) == own for other in np.flatnonzero(seen >> 32 == subject) if other != worker
        }

    def first_workers(self, worker: int, name_of_pass: int, own: float) -> float:
        """The first number that worker 0 gives in a pass. The others wait for it, as the loader does for its batch."""
        note = self._shapes.numpy()[0, 3:]
        if worker == 0 and note[0] != name_of_pass + 1:
            note[1] = own
            note[0] = name_of_pass + 1
        deadline = time.monotonic() + 5 * SECONDS_TO_WAIT
        while note[0] != name_of_pass + 1:
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"worker 0 has not filled its buffer long after worker {worker}; lower `buffer_size`"
                )
            time.sleep(0.005)
        return float(note[1])

    def keep_shapes(self, epoch: int, shapes: _samplers.Shapes) -> None:
        table = self._shapes.numpy()
        if not shapes or len(shapes) > _MOST_SHAPES or shapes == self.shapes()[1]:
            return
        table[0, :3] = epoch, 0, len(shapes[0][1])
        for row, (size, lengths) in enumerate(shapes, 1):
            table[row, : 1 + len(lengths)] = size, *lengths
        table[0, 1] = len(shapes)

    def shapes(self) -> tuple[int, _samplers.Shapes]:
        table = self._shapes.numpy()
        epoch, count, axes = map(int, table[0, :3])
        return epoch, [(int(row[0]), row[1 : 1 + axes].tolist()) for row in table[1 : 1 + count]]


class EndBoard(InSharedMemory):
    """The states at which the last two epochs ended, for the workers of the next. Each part has room of its own."""

    def __init__(self, buffer_size: int) -> None:
        self._bytes = torch.zeros((2, min((1 << 18) + 16 * buffer_size, 1 << 23)), dtype=torch.uint8)
        self._share()

    def clear(self) -> None:
        self._bytes.zero_()

    def _rooms(self, part: tuple[int, int] | None) -> NDArray[np.uint8]:
        number, count = part or (0, 1)
        size = self._bytes.shape[1] // count
        rooms: NDArray[np.uint8] = self._bytes.numpy()[:, number * size : (number + 1) * size]
        return rooms

    def post(self, part: tuple[int, int] | None, end: dict[str, Any]) -> None:
        """Less than the whole state, or none of it, only makes the next workers read more."""
        room = self._rooms(part)[end["epoch"] % 2]
        for state in (end, {**end, "source": None}):
            try:
                packed = zlib.compress(pickle.dumps((part, state)))
            except Exception:  # A source's own state may refuse in its own way.
                continue
            if len(packed) <= len(room):
                room[: len(packed)] = np.frombuffer(packed, np.uint8)
                return

    def ends(self, part: tuple[int, int] | None) -> Iterator[dict[str, Any]]:
        for room in self._rooms(part):
            try:
                whose, end = pickle.loads(zlib.decompress(room.tobytes()))
            except zlib.error:  # It is empty, or being written.
                continue
            if whose == part:
                yield end
