"""A Loader's arguments, and the feed that they give under any settings."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sized
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from snugbatch import _arguments
from snugbatch._arguments import settings as _settings
from snugbatch._arguments.lengths import as_table
from snugbatch._batches.dataset_order import check_size, is_plain_data
from snugbatch._batches.sampler import BatchSampler
from snugbatch._collators.collate import PackingCollator, PaddingCollator
from snugbatch._loader.arrays import as_sequence, is_tokens, parts_of
from snugbatch._loader.collating import Collate, OwnCollator
from snugbatch._loader.feeds import DatasetFeed, Feed
from snugbatch._loader.long_samples import CutDatasetFeed, CutStreamFeed
from snugbatch._loader.loss_terms import weighing_of, weight_in_stream
from snugbatch._loader.stream_feed import STREAM_KEYWORDS, ReadOnce, StreamFeed
from snugbatch._measuring.measure import measure_lengths

LOADER_KEYWORDS = inspect.signature(DataLoader).parameters.keys() - {"sampler", "shuffle", "batch_size", "drop_last"}
_SAMPLER_KEYWORDS = {*inspect.signature(BatchSampler).parameters, *STREAM_KEYWORDS, "max_length"}
_BUDGETS = _settings.LIMITS - {"cost", "quadratic", "overhead"}
_WEIGHING = {"weight", "weights", "weight_axis"}


class Setup:
    """All that stays the same when the settings change."""

    def __init__(
        self, data: Any, lengths: Any, collate_fn: Any, pad_token_id: int, check: bool, keywords: Mapping[str, Any]
    ) -> None:
        given = {name: _listed(value) for name, value in keywords.items() if value is not None}
        #: The DataLoader's keywords, and the sampler's.
        self.options = {name: value for name, value in given.items() if name in LOADER_KEYWORDS}
        self.keywords = {name: value for name, value in given.items() if name not in LOADER_KEYWORDS}
        _check_keywords(self.keywords, self.options)
        self.options.setdefault("pin_memory", torch.cuda.is_available())
        DataLoader([], **self.options)  # It refuses bad values here, and not at the first pass.
        self.data, self.check = data, check
        self.is_stream = _is_stream(data, lengths, self.keywords)
        if self.is_stream and isinstance(data, Iterator) and not hasattr(data, "state_dict"):
            self.data = ReadOnce(data)
        self.packs = self.keywords.get("sampler") == "packing" or isinstance(collate_fn, PackingCollator)
        if not self.is_stream and _is_to_be_measured(lengths):
            lengths = self.read(partial(measure_lengths, field=lengths))
        #: A row for each sample, or a stream's function.
        self.lengths: Any
        if self.is_stream:
            self.lengths = _length_function(lengths)
        else:
            self.lengths = as_table(lengths).copy()
            check_size(data, len(self.lengths))
        self.collate_fn: Callable[[Any], Any] = collate_fn
        if collate_fn is None or type(collate_fn) in (PackingCollator, PaddingCollator):
            ends = [] if self.is_stream else _shortest_and_longest(self.lengths)
            extremes = partial(_samples_at, data, ends) if ends else None
            self.collate_fn = OwnCollator(collate_fn, self.packs, pad_token_id, extremes)
        _arguments.function("collate_fn", self.collate_fn)
        self._weighing: dict[str, Any] | None = None

    def collate(self, keywords: Mapping[str, Any]) -> Collate:
        measures = self.check and not self.is_stream
        is_settled = bool(_WEIGHING & keywords.keys()) or "weight" in self._weighing_from_labels()
        return Collate(self.collate_fn, is_settled, self.packs, measures)

    @staticmethod
    def has_budget(keywords: Mapping[str, Any]) -> bool:
        return bool(_BUDGETS & keywords.keys())

    def feed(self, keywords: Mapping[str, Any], **other_options: Any) -> Feed | None:
        """None if there is no budget."""
        _check_keywords(keywords, self.options)
        if not self.has_budget(keywords):
            return None
        collate, data, lengths = self.collate(keywords), self.data, self.lengths
        if not _WEIGHING & keywords.keys():
            keywords = {**keywords, **self._weighing_from_labels()}
        options = {**self.options, **other_options}
        if keywords.get("oversize") in _settings.CUTTING:
            kind = CutStreamFeed if self.is_stream else partial(CutDatasetFeed, read=self.read)
            return kind(data, lengths, keywords, collate, options)
        return (StreamFeed if self.is_stream else DatasetFeed)(data, lengths, keywords, collate, options)

    def _weighing_from_labels(self) -> dict[str, Any]:
        if not isinstance(self.collate_fn, OwnCollator):
            return {}
        if self.is_stream:
            return {"weights": partial(weight_in_stream, self.collate_fn.ignore_index)}
        if self._weighing is None:
            self._weighing = self.read(
                partial(weighing_of, lengths=self.lengths, ignore_index=self.collate_fn.ignore_index)
            )
        return self._weighing

    def read(self, function: Callable[[Any], Any]) -> Any:
        """``function(dataset)``. Data sets often open their files on first use, which workers must not inherit."""
        if is_plain_data(self.data) or not self.options.get("num_workers"):
            return function(self.data)
        options = {name: self.options.get(name) for name in ("worker_init_fn", "multiprocessing_context")}
        options |= {"sampler": [0], "batch_size": None, "num_workers": 1, "generator": torch.Generator()}
        (result,) = DataLoader(_Call(self.data, function), collate_fn=_unchanged, **options)
        return result


def _shortest_and_longest(lengths: Any) -> list[int]:
    return [int(lengths[:, 0].argmin()), int(lengths[:, 0].argmax())] if len(lengths) else []


class _Call:
    def __init__(self, dataset: Any, function: Callable[[Any], Any]) -> None:
        self.dataset, self._function = dataset, function

    def __getitem__(self, _: int) -> Any:
        return self._function(self.dataset)


def _unchanged(value: Any) -> Any:
    return value


def _listed(value: Any) -> Any:
    """Labels are read again whenever the settings change."""
    return list(value) if hasattr(value, "__next__") else value


def _samples_at(dataset: Any, places: list[int]) -> list[Any]:
    return [dataset[place] for place in places]


def _check_keywords(keywords: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    if "batch_sampler" in options or not isinstance(keywords.get("sampler", ""), str):
        raise TypeError('a Loader makes its own sampler; `sampler` is a name, such as "bucketing" or "packing"')
    if not options.get("in_order", True):
        raise ValueError("with in_order=False, updates would be broken up and no position could be saved; leave it out")
    if isinstance(keywords.get("rank"), str):
        raise ValueError("a Loader gives one rank's batches, and no framework deals them out again; leave `rank` out")
    _settings.check_max_length(keywords.get("max_length"), keywords)
    _settings.checked("Loader", {name: value for name, value in keywords.items() if name not in _SAMPLER_KEYWORDS})


def _is_stream(data: Any, lengths: Any, keywords: Mapping[str, Any]) -> bool:
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__") or hasattr(data, "iloc") or _is_splits(data):
        raise _arguments.wrong_type("data", "a data set that is indexed by sample, or an iterable of samples", data)
    is_indexed = hasattr(data, "__getitem__") and not isinstance(data, IterableDataset)
    for_streams = [name for name in STREAM_KEYWORDS if name in keywords]
    if _is_to_be_measured(lengths):
        return bool(for_streams) or not (is_indexed and isinstance(data, Sized))
    if not is_indexed or for_streams:
        why = f"`{for_streams[0]}` is for streams" if is_indexed else f"a {type(data).__name__} is read as a stream"
        raise TypeError(f"{why}, so `lengths` must be a function that gives a sample's length")
    return False


def _is_to_be_measured(lengths: Any) -> bool:
    return lengths is None or callable(lengths) or isinstance(lengths, str)


def _is_splits(data: Any) -> bool:
    return isinstance(data, Mapping) and isinstance(next(iter(data), None), str)


def _length_function(lengths: Any) -> Callable[[Any], Any]:
    return lengths if callable(lengths) else partial(_length_of, lengths)


def _length_of(column: str | None, sample: Any) -> int:
    if column is None and is_tokens(sample):
        if not isinstance(sample, Mapping):
            return len(sample)
        mask = sample.get("attention_mask")
        return len(sample["input_ids"]) if mask is None else int(np.count_nonzero(mask))
    value = sample if column is None else parts_of(sample)[column]
    if column is not None and isinstance(value, int | float):
        return value  # type: ignore[return-value]
    sequence = None if isinstance(value, Mapping) else as_sequence(value)
    if sequence is None or sequence.ndim != 1:
        raise TypeError("only token ids and flat arrays show their length; pass a function that gives it as `lengths`")
    return len(sequence)
