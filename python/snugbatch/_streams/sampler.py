"""The sampler for sources that are read as they come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from snugbatch import _arguments
from snugbatch._arguments import settings as _settings
from snugbatch._arguments.labels import label_text
from snugbatch._batches.batch import Batch, budgets_in
from snugbatch._batches.score import Figures
from snugbatch._core import samplers as _samplers
from snugbatch._cutting.pieces import piece_length
from snugbatch._cutting.streams import Cutter
from snugbatch._private.datasets import is_hugging_face_stream, is_split_by_node
from snugbatch._ranks.placement import Placement, Rank
from snugbatch._ranks.watch import PassCheck
from snugbatch._resuming.resumable import PlanningSampler
from snugbatch._resuming.state import State
from snugbatch._streams.epoch_ends import EpochEnds, OpenSource
from snugbatch._streams.interleave import Interleaved
from snugbatch._streams.marks import telling_ids
from snugbatch._streams.source import Reading, can_jump
from snugbatch._streams.stream_pass import StreamPass, Worker

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

_FOR_KNOWN_LENGTHS = {
    "keep_apart": "list the lengths and use a BatchSampler",
    "source_labels": "to mix streams, join them with `interleave`",
}


def _as_numbers(value: Any, name: str) -> list[float]:
    several = name == "length" and (isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1)
    try:
        if not several or 1 <= len(value) <= 4:
            return [_arguments.number(name, each) for each in (value if several else [value])]
    except TypeError:
        pass
    expected = "a number, or up to four" if name == "length" else "a number"
    raise _arguments.wrong_type(name, f"a function that gives each sample {expected}", value)


class StreamingSampler(PlanningSampler[StreamPass], Generic[T]):
    """Batches the samples of any iterable in one pass, endless ones included, holding at most ``buffer_size``.

    It yields each `Batch` as a list of the samples themselves. For a DataLoader's dataset, see `StreamingDataset`.

    >>> [sorted(batch) for batch in StreamingSampler(["aa", "b", "c"], len, max_padded=6)]
    [['aa', 'b', 'c']]

    It has no ``len``, and mixes samples only within its buffer, so shuffle the source in each epoch. With ``sharded``,
    loss scales and states are each rank's own. On several ranks, a Hugging Face stream that has been through
    ``split_dataset_by_node`` is refused without ``sharded``.

    Args:
        source: An iterable, or a function from a number to one. That function, or the iterable's own ``set_epoch``,
            gets a new number to shuffle by for each pass through the source: usually the epoch. A resume needs the
            same samples in the same order for the same number. A source with ``state_dict`` and ``load_state_dict`` is
            resumed from its own state. Any other is read again up to the position, and so is one whose state proves
            wrong. An iterator serves for one pass only.
        length: Gives a sample's length, or a tuple of up to four. Without it, the samples are their own lengths.
        sampler: "bucketing" makes padded batches of similar lengths, and "packing" lays samples end to end.
        rank, world_size: As for `BatchSampler`: all ranks read the same stream, and take their own batch of each step.
        sharded: Instead, this rank reads a shard of its own, over and over, and plans for itself alone.
        steps: Ends each epoch after this many steps. The next goes on from there, unless ``shuffle`` is False.
        buffer_size: The most samples held at once; 20,000 by default.
        weights: Gives what a sample counts for in the loss, in place of its length.
        partition: Gives a sample's label, an integer or a string. No batch mixes labels.
        sync_seed: Ranks that are ``sharded`` and have the same one draw similar lengths at each step.
        inexact_resume: Where the source replays differently, a resume warns and goes on, in place of an error.
        max_length: What ``oversize="truncate"`` or ``"split"`` cuts samples to, if less than the limits hold. Each
            piece then counts as a sample of the stream, and is measured, weighed and labelled as one.
        **settings: The limits and options of `BatchSampler`.
    """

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
        max_length: int | None = None,
        **settings: Unpack[_settings.Keywords],
    ) -> None:
        if isinstance(source, str | bytes | Mapping) or not (_is_iterable(source) or callable(source)):
            raise _arguments.wrong_type("source", "an iterable of samples, or a function from the epoch to one", source)
        if _arguments.text("sampler", sampler) not in ("bucketing", "packing"):
            raise ValueError(f'`sampler` must be "bucketing" or "packing" for a stream, got {sampler!r}')
        for name in _FOR_KNOWN_LENGTHS.keys() & settings.keys():
            raise TypeError(f"`{name}` is for known lengths, and a stream has none; {_FOR_KNOWN_LENGTHS[name]}")
        self._source: Any = source
        self._ends = EpochEnds()
        self._opened = False
        #: The shapes that ``max_shapes`` has chosen, and in which epoch. Later epochs keep them.
        self._shapes: tuple[int, _samplers.Shapes] = (0, [])
        self._length = None if length is None else _arguments.function("length", length)
        self._weights = None if weights is None else _arguments.function("weights", weights)
        self._settings = _settings.checked(type(self).__name__, settings)
        _settings.check_max_length(max_length, settings)
        self._cutter = None
        if self._settings.get("oversize") in _settings.CUTTING:
            longest = piece_length({**settings, "sampler": sampler}, max_length)
            self._cutter = Cutter(self._settings.pop("oversize"), longest, self._length, self._weights)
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
        self._prepare(placement, self._settings.get("shuffle", True) or "ramp" in self._settings)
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
        start = origin or self._start_after_earlier(epoch, worker)
        from_where = (epoch, self._shapes_for(epoch)) if start is None else (start.checkpoint,)
        saved = origin or self._cursor.finished_earlier
        wait = saved.worker[2] if saved and saved.worker else None
        batches_a_step = world_size if self._placement.every_rank else 1
        reading = Reading(partial(self._source_to_read, epoch), not isinstance(self._source, Iterator))
        make_stream = partial(_samplers.Stream, settings, *from_where)
        return StreamPass(make_stream, reading, start, batches_a_step, worker, wait, budgets_in(self._settings))

    def _joins_epochs(self) -> bool:
        return "steps" in self._settings and self._cursor.epochs_differ and self._settings.get("planner") not in (1, 2)

    def _start_after_earlier(self, epoch: int, worker: Worker) -> State | None:
        return self._ends.start_of(epoch, worker.part, ()) if self._joins_epochs() else None

    def _note_end(self, end: State, still_open: OpenSource | None) -> None:
        if self._joins_epochs():
            # A list may be changed between epochs, which only a fresh look at it would show.
            self._ends.note(self._worker().part, end, None if can_jump(self._source) else still_open)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass start from ``state``, as for a `BatchSampler`. The source is checked when it is read."""
        super().load_state_dict(state)
        self._ends = EpochEnds()
        if (loaded := State.read(state)).finished and loaded.step > 0:
            self._note_end(loaded, None)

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
        if is_hugging_face_stream(source) and is_split_by_node(source) and self.world_size > 1:
            raise ValueError(
                "`source` has been through split_dataset_by_node, and splitting it among the ranks again would lose "
                "most samples; pass the whole stream, or set `sharded=True` and `steps`"
            )

    def _source_to_read(self, epoch: int, stream: _samplers.Stream) -> Any:
        source = self._source_for(epoch, stream.source_pass())
        if isinstance(source, Interleaved):
            stream.source_mixes(source._fingerprint())
        return self._in_pieces(source)

    def _in_pieces(self, source: Any) -> Any:
        return source if self._cutter is None else self._cutter.source_of_pieces(source)

    def _source_for(self, epoch: int, source_pass: int | None) -> Any:
        source, number = self._source, epoch if source_pass is None else source_pass
        if isinstance(source, Iterator) and self._opened:
            raise ValueError(
                "`source` is an iterator that has been read before, so it cannot start again; pass an iterable, or a "
                "function from the epoch to a fresh iterator"
            )
        self._opened = True
        if not _is_iterable(source):
            source = source(number)
            if not _is_iterable(source):
                raise _arguments.wrong_type("source(epoch)", "an iterable of samples", source)
        elif hasattr(source, "set_epoch"):
            source.set_epoch(number)
        self._check_source(source)
        return source

    def _ruler(self) -> _samplers.Ruler:
        partition = self._partition
        label = None if partition is None else lambda sample: label_text("partition(sample)", partition(sample))
        return _samplers.Ruler(self._length, self._weights, label, _as_numbers)

    def _watcher(self, epoch: int, ranks: PassCheck) -> Watcher:
        return Watcher(self, epoch, ranks)

    def __iter__(self) -> Iterator[Batch[T]]:
        self._rewind()
        return self._batches()

    def _batches(self) -> Iterator[Batch[T]]:
        rank = self._placement.rank()
        run = self._begin_pass()
        for batch in run.walk.batches(self._ruler(), rank, self._watcher(run.epoch, run.ranks), self._restarts):
            batch._pass = run.tag
            self._cursor.advance(run)
            yield batch
        run.end()

    def figures(self, epoch: int | None = None) -> Figures:
        """Padding, waste and the rest for an epoch on all ranks; by default, the current one. It reads the source."""
        epoch = self.epoch if epoch is None else _arguments.integer("epoch", epoch, 0)
        settings = _settings.for_extension(self._settings, self.world_size)
        return Figures(
            **_samplers.stream_figures(
                settings, epoch, lambda number: iter(self._in_pieces(self._source_for(epoch, number))), self._ruler()
            )
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_ends": copy(self._ends)}


class Watcher:
    """Passes what a pass finds on to its sampler, and to the other ranks."""

    def __init__(self, sampler: StreamingSampler[Any], epoch: int, ranks: PassCheck) -> None:
        self._ranks = ranks
        self._sampler = sampler
        self._epoch = epoch

    def warn(self, messages: list[str]) -> None:
        self._sampler._cursor.warn_once(messages)

    def prepare(self, stream: _samplers.Stream) -> None:
        """Before the source is opened."""

    def began_round(self, stream: _samplers.Stream, buffer: list[Any]) -> None:
        self._sampler._keep_shapes(self._epoch, stream.shapes())

    def reached(self, stream: _samplers.Stream, step: int | None) -> None:
        """The source has been read as far as this step needs, or for None, to the end of the pass."""

    def has_read(self, stream: _samplers.Stream, buffer: list[Any]) -> None:
        """At each round that the pass plans afresh in its own epoch."""
        if self._ranks:
            self._ranks.saw((stream.read(), stream.fingerprint(), telling_ids(stream, buffer)))

    def open_source(self) -> OpenSource | None:
        """That of an earlier epoch, if this one is to go on with it."""
        return self._sampler._ends.take_open_source(self._epoch)

    def ended(self, state: State, still_open: OpenSource | None) -> None:
        self._sampler._note_end(state, still_open)


def _is_iterable(source: object) -> bool:
    return isinstance(source, Iterable) or hasattr(source, "__getitem__")
