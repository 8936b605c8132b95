"""The position of a Lhotse sampler that runs in a loader's workers, as under IterableDatasetWrapper."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from torch.utils.data import DataLoader, get_worker_info

from snugbatch._core.samplers import CheckpointError
from snugbatch._private.callers import is_a

State = dict[str, Any]

_LOADER_SETTINGS = (
    "num_workers",
    "pin_memory",
    "timeout",
    "multiprocessing_context",
    "generator",
    "prefetch_factor",
)


class Position(NamedTuple):
    epoch: int
    step: int
    finished: bool = False


class WorkerPositions:
    """Each worker runs a copy of the sampler, and sends that copy's state along with each batch."""

    def __init__(self, sampler: Any) -> None:
        self._sampler = sampler
        self._restored: State | None = None
        #: The states after the batches that Lightning has taken but not yet trained on.
        self.after_batches: deque[State] = deque()

    def reads(self, loader: Any) -> bool:
        is_wrapped = isinstance(loader, DataLoader) and is_a(loader.dataset, "IterableDatasetWrapper")
        return is_wrapped and loader.dataset.sampler is self._sampler and loader.num_workers > 0

    def follows(self, loader: Any) -> bool:
        return isinstance(loader, FollowedLoader) and loader.dataset.sampler is self._sampler

    def load(self, state: State) -> Position:
        """Takes the state of several workers. That of one is the sampler's own."""
        self._restored = state
        self._sampler._cursor.move_to(state["epoch"])
        return Position(state["epoch"], state["step"])

    def forget(self) -> None:
        self._restored = None
        self.after_batches.clear()

    def refuse_unread_state(self) -> None:
        if self._restored is not None:
            raise _other_workers(len(self._restored["workers"]), 0)

    def _start(self, workers: int) -> State:
        sampler, start = self._sampler, self._restored
        if (origin := sampler._cursor.origin) is not None:
            start = {"epoch": origin.epoch, "step": origin.step, "turn": 0, "workers": [sampler.state_dict()]}
            sampler._cursor.move_to(origin.epoch)
        if start is not None and len(start["workers"]) != workers:
            raise _other_workers(len(start["workers"]), workers)
        self._restored = None
        return start or {"epoch": sampler.epoch, "step": 0, "turn": 0, "workers": [None] * workers}

    def batches(self, loader: Any, worker_init_fn: Any) -> Iterator[Any]:
        """Starts new workers for each pass, since persistent ones would hear of neither an epoch nor a state."""
        state = self._start(loader.num_workers)
        loader.dataset.set_epoch(state["epoch"])
        worker = _Worker(loader.collate_fn, worker_init_fn, state["workers"])
        settings = {name: getattr(loader, name) for name in _LOADER_SETTINGS}
        tagged = DataLoader(loader.dataset, None, collate_fn=worker.collate, worker_init_fn=worker.start, **settings)
        for number, of_worker, batch in _from_turn(tagged, state["turn"]):
            workers = [of_worker if at == number else each for at, each in enumerate(state["workers"])]
            state = {**state, "step": state["step"] + 1, "turn": (number + 1) % len(workers), "workers": workers}
            self.after_batches.append(state if len(workers) > 1 else of_worker)
            yield batch


class FollowedLoader:
    """What Lightning iterates in place of the user's loader."""

    def __init__(self, loader: Any, positions: WorkerPositions) -> None:
        self._loader, self._positions = loader, positions
        self.dataset, self.worker_init_fn = loader.dataset, loader.worker_init_fn  # Lightning may set the second.

    def __iter__(self) -> Iterator[Any]:
        return self._positions.batches(self._loader, self.worker_init_fn)


class _Worker:
    def __init__(self, collate_fn: Callable[[Any], Any], worker_init_fn: Any, states: list[State | None]) -> None:
        self._collate_fn, self._worker_init_fn, self._states = collate_fn, worker_init_fn, states
        self._step = 0

    def start(self, number: int) -> None:
        if self._worker_init_fn is not None:
            self._worker_init_fn(number)
        if self._states[number] is not None:
            sampler = get_worker_info().dataset.sampler
            sampler.load_state_dict(self._states[number])
            self._step = sampler._cursor.origin.step

    def collate(self, batch: Any) -> tuple[int, State, Any]:
        info = get_worker_info()
        self._step += 1
        return info.id, info.dataset.sampler.state_dict(consumed=self._step), self._collate_fn(batch)


def _from_turn(tagged: Iterable[Any], turn: int) -> Iterator[Any]:
    """A new loader asks worker 0 first. This gives the order of one that was about to ask worker ``turn``."""
    held: list[Any] = []
    previous = -1
    for item in tagged:
        if item[0] <= previous:
            yield from held
            held = []
        previous = item[0]
        if item[0] < turn:
            held.append(item)
        else:
            yield item
    yield from held


def _other_workers(saved: int, now: int) -> CheckpointError:
    return CheckpointError(
        f"the checkpoint is from inside an epoch, with the positions of {saved} copies of the sampler, one for each of "
        f"the loader's workers, but it now has {now}; resume with num_workers={saved}, or from an epoch's end"
    )
