"""Measures samples stretch by stretch, in several processes where that is worth starting them."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._measuring.identity import Identity

Rows = NDArray[np.float64]

_MOST_JOBS = 16
_LONGEST_STRETCH = 1024
_STRETCH_SECONDS = 0.1
#: Less work than this is done before workers would have started.
_WORTH_SECONDS = 0.3


@dataclass(frozen=True)
class Work:
    count: int
    #: A row for each sample from a start to a stop.
    measure: Callable[[int, int], Rows]
    identity: Identity
    #: False where forked workers might share an open file, and so read each other's samples.
    is_safe_to_fork: bool
    #: The fewest samples that are measured at once.
    stretch: int = 64


def measure_all(work: Work, jobs: int | None, progress: bool | None) -> Rows:
    parts: list[Rows] = []
    with _progress_bar(work.count, progress) as advance, contextlib.closing(_stretches(work, jobs)) as stretches:
        for rows in stretches:
            if parts and rows.shape[1] != parts[0].shape[1]:
                raise ValueError(
                    f"sample {sum(map(len, parts))} has {rows.shape[1]} lengths, but sample 0 has {parts[0].shape[1]}"
                )
            parts.append(rows)
            advance(len(rows))
    return np.concatenate(parts) if parts else np.empty((0, 1))


@contextlib.contextmanager
def _progress_bar(count: int, progress: bool | None) -> Iterator[Callable[[int], Any]]:
    if progress is False or (progress is None and importlib.util.find_spec("tqdm") is None):
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    shown = {"disable": False} if progress or "ipykernel" in sys.modules else {"disable": None, "delay": 0.5}
    with tqdm(total=count, desc="measuring", unit=" samples", **shown) as bar:
        yield bar.update


def _can_fork() -> bool:
    """Only Linux forks safely, and a DataLoader's worker may have no workers of its own."""
    import multiprocessing

    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _stretches(work: Work, jobs: int | None) -> Any:
    if not _can_fork():
        jobs = 1
    elif jobs is None:
        jobs = min(len(os.sched_getaffinity(0)), _MOST_JOBS) if work.is_safe_to_fork else 1
    start, size = 0, work.stretch
    if jobs > 1 and not work.is_safe_to_fork:  # Before a first read opens anything that they would share.
        yield from _in_workers(work, jobs, 0, max(size, min(work.count // (16 * jobs), 64)))
        return
    while start < work.count:
        began, stop = time.perf_counter(), min(start + size, work.count)
        rows = work.measure(start, stop)
        seconds_each = max(time.perf_counter() - began, 1e-9) / (stop - start)
        yield rows
        # The first stretch also pays for imports and the like, so it says little of the rest.
        is_timed = start > 0
        start, size = stop, max(work.stretch, min(int(_STRETCH_SECONDS / seconds_each), 4 * size, _LONGEST_STRETCH))
        if jobs > 1 and is_timed and seconds_each * (work.count - start) > _WORTH_SECONDS:
            yield from _in_workers(work, jobs, start, size)
            return


def _in_workers(work: Work, jobs: int, first: int, size: int) -> Iterator[Rows]:
    import collections
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    starts = range(first, work.count, size)
    if not starts:
        return
    # Forked workers inherit the data and the function, so neither has to be pickled.
    pool = ProcessPoolExecutor(min(jobs, len(starts)), multiprocessing.get_context("fork"), _start_worker, (work,))
    bounds = ((start, min(start + size, work.count)) for start in starts)
    pending: collections.deque[Any] = collections.deque()
    try:
        while True:
            while len(pending) < 8 * jobs and (stretch := next(bounds, None)):
                pending.append((stretch, pool.submit(_measure_in_worker, *stretch)))
            if not pending:
                return
            stretch, future = pending.popleft()
            rows = future.result()
            yield work.measure(*stretch) if rows is None else rows
    finally:
        pool.shutdown(cancel_futures=True)


_work_of_worker: Work


def _start_worker(work: Work) -> None:
    global _work_of_worker
    _work_of_worker = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _measure_in_worker(start: int, stop: int) -> Rows | None:
    """None after an error. The parent then meets it itself, with its type and its traceback."""
    try:
        return _work_of_worker.measure(start, stop)
    except Exception:
        return None
