"""Reads lengths from the headers of files."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._manifest import ReadError
from snugbatch._measuring import optional_library

#: What libsndfile gives as the frames of a file whose header does not say.
_UNKNOWN_FRAMES = 2**62
_SECOND = 10**9


def _unreadable(name: str, problem: str) -> ReadError:
    return ReadError(f"{name}: {problem}", name)


def seconds_in(file: Any, name: str, soundfile: Any) -> float:
    """``file`` is a path in bytes, or an open file."""
    try:
        with soundfile.SoundFile(file) as sound:
            frames, rate, is_mp3 = int(sound.frames), int(sound.samplerate), sound.format == "MP3"
        if is_mp3 and not _states_its_length(file):  # The frames are then a guess, from the first one's bit rate.
            frames = len(soundfile.read(file, dtype="int16")[0])
    except (RuntimeError, TypeError) as error:
        if isinstance(file, bytes) and not os.access(file, os.R_OK):
            raise _unreadable(name, "this file is missing, or may not be read") from None
        reason = str(getattr(error, "error_string", error)).rstrip(".")
        problem = f"soundfile cannot read this as audio ({reason}); convert it to WAV or FLAC, or leave it out"
        raise _unreadable(name, problem) from None
    if frames >= _UNKNOWN_FRAMES:
        raise _unreadable(name, "its header gives no length, as when a file is cut off or piped; encode it again")
    return frames / rate


def _states_its_length(mp3: Any) -> bool:
    """Whether its first frame, which follows any ID3 tag, is a header of Xing's kind."""
    with open(mp3, "rb") if isinstance(mp3, bytes) else contextlib.nullcontext(mp3) as file:
        file.seek(0)
        tag = file.read(10)
        file.seek(10 + sum(byte << 7 * at for at, byte in enumerate(tag[:5:-1])) if tag.startswith(b"ID3") else 0)
        frame = file.read(64)
        file.seek(0)
    return b"Xing" in frame or b"Info" in frame


def shape_in(path: str) -> tuple[int, ...]:
    try:
        return tuple(np.load(path, mmap_mode="r").shape)
    except (OSError, ValueError, EOFError) as error:
        raise _unreadable(path, f"NumPy cannot read this as an array ({error})") from None


def soundfile_library() -> Any:
    return optional_library("soundfile", "audio")


def versions_of(paths: Sequence[str]) -> NDArray[np.uint64]:
    """Numbers that change with any write to these files, even one that puts their size and their time back."""
    rows = []
    for path in paths:
        try:
            found = os.stat(path)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise _unreadable(path, f"this file cannot be opened ({reason}); restore it, or leave it out") from None
        if not stat.S_ISREG(found.st_mode):
            raise _unreadable(path, "this is not a file; give one file for each sample")
        rows.append((found.st_ctime_ns, found.st_mtime_ns % 2**64, found.st_size, found.st_ino % 2**64))
    versions = np.array(rows, np.uint64).reshape(-1, 4)
    _wait_out_tick(int(versions[:, 0].max(initial=0)))
    return versions


def _wait_out_tick(latest_change: int) -> None:
    """File systems' clocks are coarse: a second write within one tick would leave a file's times as they are."""
    tick = _SECOND // 40 if latest_change % _SECOND else 2 * _SECOND
    time.sleep(min(max(latest_change + tick - time.time_ns(), 0), tick) / _SECOND)
