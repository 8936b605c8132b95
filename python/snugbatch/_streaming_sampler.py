"""The sampler for sources that are read as they come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from snugbatch import _arguments, _settings
from snugbatch._batch import Batch, budgets_in
from snugbatch._core import samplers as _samplers
from snugbatch._figures import Figures
from snugbatch._interleave import Interleaved
from snugbatch._labels import label_text
from snugbatch._placement import Placement, Rank
from snugbatch._resumable import Resumable, State
from snugbatch._stream_pass import StreamPass, Watcher, Worker
from snugbatch._stream_source import Reading, is_hugging_face_stream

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

    It has no ``len``, and mixes samples only within its buffer, so shuffle the source in each epoch. With ``sharded``,
    loss scales and states are each rank's own. On several ranks, a Hugging Face stream that has been through
    ``split_dataset_by_node`` is refused without ``sharded``.

    Args:
        source: An iterable, or a function from the epoch to one. An iterable's own ``set_epoch`` is called before
            each pass. A resume needs it to give the epoch's samples again in the same order. One with ``state_dict``
            and ``load_state_dict`` is resumed from its own state. Any other is read again up to the position, and so
            is one whose state proves wrong. An iterator serves for one pass only.
        length: Gives a sample's length, or a tuple of up to four. Without it, the samples are their own lengths.
        sampler: "bucketing" makes padded batches of similar lengths, and "packing" lays samples end to end.
        rank, world_size: As for `BatchSampler`: all ranks read the same stream, and take their own batch of each step.
        sharded: Instead, this rank reads a shard of its own, over and over, and plans for itself alone.
        steps: Ends each epoch after this many steps.
        buffer_size: The most samples held at once; 20,000 by default.
        weights: Gives what a sample counts for in the loss, in place of its length.
        partition: Gives a sample's label, an integer or a string. No batch mixes labels.
        sync_seed: Ranks that are ``sharded`` and have the same one draw similar lengths at each step.
        inexact_resume: Where the source replays differently, a resume warns and goes on, in place of an error.
        **settings: The limits and options of `BatchSampler`.
    """

    # Samplers that were pickled by release 0.1 have only these defaults.
    _partition: Callable[[T], int | str] | None = None
    #: The shapes that ``max_shapes`` has chosen, and in which epoch. Later epochs keep them.
    _shapes: tuple[int, _samplers.Shapes] = (0, [])
    #: Whether a shard that ends is read again.
    _restarts = True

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
        partition: Callable[[T], int | str] | None = None,
        sync_seed: int = 0,
        inexact_resume: bool = False,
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
        self._partition = None if partition is None else _arguments.function("partition", partition)
        if _arguments.integer("sync_seed", sync_seed, 0, 2**64 - 1):
            self._settings["sync_seed"] = int(sync_seed)
        if _arguments.flag("inexact_resume", inexact_resume):
            self._settings["inexact_resume"] = True
        for name, count in (("steps", steps), ("buffer_size", buffer_size)):
            if count is not None:
                self._settings[name] = _arguments.integer(name, count)
        if sharded and (rank not in (None, 0) or world_size not in (None, 1)):
            raise ValueError("with `sharded`, each rank plans for itself alone; leave out `rank` and `world_size`")
        placement = Placement(0, 1, own_shard=True) if sharded else Placement(rank, world_size)
        super().__init__(placement, self._settings.get("shuffle", True))
        _samplers.Stream(_settings.for_extension(self._settings, self.world_size), 0, [])
        self._check_source(source)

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
        shapes = self._shapes_for(epoch)

        def make_stream(strict: bool) -> _samplers.Stream:
            if origin is None:
                return _samplers.Stream(settings, epoch, shapes)
            may_retry = strict and not isinstance(self._source, Iterator)
            return _samplers.Stream({**settings, "inexact_resume": False} if may_retry else settings, origin.checkpoint)

        saved = origin or self._cursor.outrun
        wait = saved.worker[2] if saved and saved.worker else None
        batches_a_step = world_size if self._placement.every_rank else 1
        reading = Reading(partial(self._source_for, epoch))
        return StreamPass(make_stream, reading, origin, batches_a_step, worker, wait, budgets_in(self._settings))

    def _shapes_for(self, epoch: int) -> _samplers.Shapes:
        return self._shapes[1] if epoch > self._shapes[0] else []

    def _keep_shapes(self, epoch: int, shapes: _samplers.Shapes) -> None:
        if shapes and shapes != self._shapes[1]:
            self._shapes = epoch, shapes

    def _shared_by_ranks(self) -> dict[str, Any]:
        shapes = {} if self._placement.own_shard else {"the shapes that they keep": repr(self._shapes_for(self.epoch))}
        return {**super()._shared_by_ranks(), **shapes}

    def _check_source(self, source: Any) -> None:
        for each in source.sources if isinstance(source, Interleaved) else ():
            self._check_source(each)
        split = getattr(source, "_distributed", None) if is_hugging_face_stream(source) else None
        if split is not None and split.world_size > 1 and self.world_size > 1:
            raise ValueError(
                "`source` has been through split_dataset_by_node, and splitting it among the ranks again would lose "
                "most samples; pass the whole stream, or set `sharded=True` and `steps`"
            )

    def _source_for(self, epoch: int) -> Any:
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
        self._check_source(source)
        return source

    def _ruler(self) -> _samplers.Ruler:
        partition = self._partition
        label = None if partition is None else lambda sample: label_text("partition(sample)", partition(sample))
        return _samplers.Ruler(self._length, self._weights, label, _as_numbers)

    def _watcher(self, epoch: int) -> Watcher:
        return SamplerWatcher(self, epoch)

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
        for batch in run.walk.batches(self._ruler(), rank, self._watcher(run.epoch), self._restarts):
            self._cursor.advance(run)
            yield batch

    def figures(self, epoch: int | None = None) -> Figures:
        """Padding, waste and the rest for an epoch on all ranks; by default, the current one. It reads the source."""
        epoch = self.epoch if epoch is None else _arguments.integer("epoch", epoch, 0)
        settings = _settings.for_extension(self._settings, self.world_size)
        return Figures(
            **_samplers.stream_figures(settings, epoch, lambda: iter(self._source_for(epoch)), self._ruler())
        )


class SamplerWatcher:
    """Passes a pass's warnings and shapes on to its sampler."""

    def __init__(self, sampler: StreamingSampler[Any], epoch: int) -> None:
        self._sampler = sampler
        self._epoch = epoch

    def warn(self, messages: list[str]) -> None:
        self._sampler._cursor.warn_once(messages)

    def began_round(self, stream: _samplers.Stream, buffer: list[Any]) -> None:
        self._sampler._keep_shapes(self._epoch, stream.shapes())

    def reached(self, stream: _samplers.Stream, step: int | None) -> None:
        pass


def _is_iterable(source: object) -> bool:
    return isinstance(source, Iterable) or hasattr(source, "__getitem__")
