"""The sampler for sources that are read as they come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np

from snugbatch import _arguments, _settings
from snugbatch._batch import Batch, budgets_in
from snugbatch._core import samplers as _samplers
from snugbatch._figures import Figures
from snugbatch._placement import Placement, Rank
from snugbatch._resumable import Resumable, State
from snugbatch._stream_pass import StreamPass, Worker

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


def _as_numbers(value: Any, name: str) -> list[float]:
    several = name == "length" and (isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1)
    try:
        if not several or 1 <= len(value) <= 4:
            return [_arguments.number(name, each) for each in (value if several else [value])]
    except TypeError:
        pass
    expected = "a number, or up to four" if name == "length" else "a number"
    raise _arguments.wrong_type(name, f"a function that gives each sample {expected}", value)


class StreamingSampler(Resumable[StreamPass], Generic[T]):
    """Batches the samples of any iterable in one pass, endless ones included, holding at most ``buffer_size``.

    It yields each `Batch` as a list of the samples themselves. For a DataLoader's dataset, see `StreamingDataset`.

    >>> [sorted(batch) for batch in StreamingSampler(["aa", "b", "c"], len, max_padded=6)]
    [['aa', 'b', 'c']]

    Args:
        source: An iterable, or a function from the epoch to one. An iterable's own ``set_epoch`` is called before
            each pass. A resume needs it to give the epoch's samples again in the same order.
        length: Gives a sample's length, or a tuple of up to four. Without it, the samples are their own lengths.
        sampler: How each window's batches are formed.
        rank, world_size: As for `BatchSampler`: all ranks read the same stream, and take their own batch of each step.
        sharded: Instead, this rank reads a shard of its own, over and over, and plans for itself alone.
        steps: Ends each epoch after this many steps.
        buffer_size: The most samples held at once; 20,000 by default.
        weights: Gives what a sample counts for in the loss, in place of its length.
        **settings: The limits and options of `BatchSampler`.
    """

    def __init__(
        self,
        source: Iterable[T] | Callable[[int], Iterable[T]],
        length: Callable[[T], float | Sequence[float]] | None = None,
        *,
        sampler: Literal["bucketing", "packing"] = "bucketing",
        rank: Rank | None = None,
        world_size: int | None = None,
        sharded: bool = False,
        steps: int | None = None,
        buffer_size: int | None = None,
        weights: Callable[[T], float] | None = None,
        **settings: Unpack[_settings.Keywords],
    ) -> None:
        if isinstance(source, str | bytes | Mapping) or not (_is_iterable(source) or callable(source)):
            raise _arguments.wrong_type("source", "an iterable of samples, or a function from the epoch to one", source)
        if _arguments.text("sampler", sampler) not in ("bucketing", "packing"):
            raise ValueError(f'`sampler` must be "bucketing" or "packing" for a stream, got {sampler!r}')
        self._source: Any = source
        self._opened = False
        self._length = None if length is None else _arguments.function("length", length)
        self._weights = None if weights is None else _arguments.function("weights", weights)
        self._settings = _settings.checked(type(self).__name__, settings)
        self._settings |= {"packing": sampler == "packing", "sharded": _arguments.flag("sharded", sharded)}
        for name, count in (("steps", steps), ("buffer_size", buffer_size)):
            if count is not None:
                self._settings[name] = _arguments.integer(name, count)
        if sharded and (rank not in (None, 0) or world_size not in (None, 1)):
            raise ValueError(
                "with `sharded`, each rank plans for itself alone; leave out `rank` and `world_size`, and give all "
                "ranks the same `seed`"
            )
        placement = Placement(0, 1, own_shard=True) if sharded else Placement(rank, world_size)
        super().__init__(placement, self._settings.get("shuffle", True))
        _samplers.Stream(_settings.for_extension(self._settings, self.world_size), 0)

    def _worker(self) -> Worker:
        return Worker()

    def _settings_for(self, worker: Worker) -> dict[str, Any]:
        return self._settings

    def _open(self, epoch: int, origin: State | None) -> StreamPass:
        worker = self._worker()
        if origin and origin.worker and origin.worker[:2] != (worker.number, worker.count):
            raise _samplers.CheckpointError(
                f"`state` is only that of worker {origin.worker[0]} of {origin.worker[1]}; let a StatefulDataLoader "
                "with as many workers save and load it"
            )
        if origin and not origin.worker and not worker.takes_turns:
            raise _samplers.CheckpointError(
                f"`state` is of one whole stream, but {worker.count} workers each read a part; resume with as many "
                "workers as it was saved with"
            )
        world_size = self.world_size
        settings = _settings.for_extension(self._settings_for(worker), world_size)
        stream = _samplers.Stream(settings, origin.checkpoint if origin else epoch)
        saved = origin or self._cursor.outrun
        wait = saved.worker[2] if saved and saved.worker else None
        batches_a_step = world_size if self._placement.every_rank else 1
        return StreamPass(stream, origin, batches_a_step, worker, wait, budgets_in(self._settings))

    def _read(self, epoch: int, start: Callable[[], int] | None = None) -> Iterator[T]:
        source = self._source
        if isinstance(source, Iterator) and self._opened:
            raise ValueError(
                "`source` is an iterator that has been read before, so it cannot start again; pass an iterable, or a "
                "function from the epoch to a fresh iterator"
            )
        self._opened = True
        if not _is_iterable(source):
            source = source(epoch)
            if not _is_iterable(source):
                raise _arguments.wrong_type("source(epoch)", "an iterable of samples", source)
        elif hasattr(source, "set_epoch"):
            source.set_epoch(epoch)
        if isinstance(source, list | tuple | range | np.ndarray) and start and (position := start()):
            source = source[position:]
        samples: Iterator[T] = iter(source)
        return samples

    def _ruler(self) -> _samplers.Ruler:
        return _samplers.Ruler(self._length, self._weights, _as_numbers)

    @property
    def sampler(self) -> StreamingSampler[T]:
        """The sampler itself: Lightning and Accelerate call ``set_epoch`` on a batch sampler's ``sampler``."""
        return self

    def __iter__(self) -> Iterator[Batch[T]]:
        self._rewind()
        return self._batches()

    def _batches(self) -> Iterator[Batch[T]]:
        rank = self._placement.rank()
        run = self._begin_pass()
        for batch in run.walk.batches(partial(self._read, run.epoch), self._ruler(), rank, self._cursor.warn_once):
            self._cursor.advance(run)
            yield batch

    def figures(self, epoch: int | None = None) -> Figures:
        """Padding, waste and the rest for an epoch on all ranks; by default, the current one. It reads the source."""
        epoch = self.epoch if epoch is None else _arguments.integer("epoch", epoch, 0)
        settings = _settings.for_extension(self._settings, self.world_size)
        return Figures(**_samplers.stream_figures(settings, epoch, partial(self._read, epoch), self._ruler()))


def _is_iterable(source: object) -> bool:
    return isinstance(source, Iterable) or hasattr(source, "__getitem__")
