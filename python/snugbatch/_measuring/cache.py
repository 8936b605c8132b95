"""Keeps measured lengths for later runs, and lets one process measure for all that want the same at once.

Ranks meet at a lock on a file and never in a collective call, so none waits for a rank that does not come.
"""

from __future__ import annotations

import contextlib
import io
import os
import uuid
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Measure = Callable[[], NDArray[np.float64]]


def default_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("SNUGBATCH_CACHE") or Path(caches, "snugbatch", "lengths"))


def cached(folder: Path, key: str, measure: Measure) -> NDArray[np.float64]:
    path = folder / f"{key}.npz"
    if (found := _read(path)) is not None:
        return found
    with _turn(folder / f"{key}.lock"):
        if (found := _read(path)) is not None:
            return found
        lengths = measure()
        _store(path, lengths)
        return lengths


def shared(folder: Path, key: str, measure: Measure, agrees: Callable[[Any], bool]) -> NDArray[np.float64]:
    """For lengths that may not be kept. They reach only the processes that have waited while they were measured."""
    path = folder / f"{key}.lock"
    with _turn(path) as lock:
        if lock is None:
            return measure()
        found = _read(io.BytesIO(lock.read()))
        if found is None:
            lengths = measure()
            with contextlib.suppress(OSError):  # The others then measure for themselves.
                path.unlink()  # First, so that no later run can find it.
                lock.write(_packed(lengths))
            return lengths
    return found if agrees(found) else measure()


@contextlib.contextmanager
def _turn(path: Path) -> Iterator[IO[bytes] | None]:
    """None where there are no locks. This kind of lock ends with its process, and forked workers do not inherit it."""
    with contextlib.ExitStack() as stack:
        lock: IO[bytes] | None = None
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(open(path, "a+b", buffering=0))
            stack.callback(_remove, path)
            os.lockf(file.fileno(), os.F_LOCK, 0)
            file.seek(0)
            lock = file
        yield lock


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _packed(lengths: NDArray[np.float64]) -> bytes:
    np.savez(file := io.BytesIO(), lengths=lengths)
    return file.getvalue()


def _read(file: Path | IO[bytes]) -> NDArray[np.float64] | None:
    """None too for a damaged file, which its checksum shows."""
    try:
        with zipfile.ZipFile(file) as stored:
            return np.asarray(np.load(io.BytesIO(stored.read("lengths.npy"))))
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile):
        return None


def _store(path: Path, lengths: NDArray[np.float64]) -> None:
    draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(_packed(lengths))
        draft.replace(path)
    except OSError as error:
        _remove(draft)
        warnings.warn(
            f"the lengths cannot be cached in {path.parent} ({error.strerror}), so each run will measure them again; "
            "set SNUGBATCH_CACHE to another folder",
            stacklevel=2,
        )
