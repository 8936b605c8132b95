"""`measure_lengths`."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch import _arguments
from snugbatch._arguments.lengths import as_table, is_number
from snugbatch._manifest import ReadError
from snugbatch._measuring import cache as _cache
from snugbatch._measuring import tokens
from snugbatch._measuring.columns import Column, lengths_in
from snugbatch._measuring.files import open_paths
from snugbatch._measuring.identity import UNKNOWN, identity_of
from snugbatch._measuring.samples import Samples, samples_of
from snugbatch._measuring.workers import Rows, Work, measure_all
from snugbatch._ranks.placement import Placement

_PREPARED_COLUMNS = ("input_ids", "input_values", "input_features")
_TEXT_COLUMNS = ("messages", "text")
_AUDIO_COLUMNS = ("audio", "audio_filepath", "audio_path", "wav", "path", "file", "file_name")
#: How many samples a rank measures itself before it takes another's lengths that the cache may not keep.
_SPOT_CHECKS = 4


def measure_lengths(
    data: Any,
    field: str | int | Sequence[str] | Callable[[Any], Any] | None = None,
    *,
    tokenizer: Any = None,
    tokenizer_kwargs: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cache: bool | str | os.PathLike[str] = True,
    progress: bool | None = None,
) -> NDArray[np.float64]:
    """Each sample's length, in the data's order: seconds of audio, tokens of text, or what a function says.

    >>> measure_lengths([{"words": ["a", "b"]}, {"words": ["c"]}], "words").tolist()
    [2.0, 1.0]

    Of audio, only the headers are read, but an MP3 without one is decoded. Text is tokenised in batches, with its
    special tokens, and a chat goes through the tokenizer's template, with any ``tools`` and ``chat_template_kwargs``
    beside it. A list counts its entries, and an array or a ``.npy`` file those on the axis that differs most between
    samples. A sample or a file that cannot be measured raises `ReadError`, which names it.

    The cache is keyed by all that a result depends on: the files' names, sizes and times of change, or the text, the
    tokenizer and its template. A function's results are kept only if it can be seen to depend on nothing but its
    sample, plain values and tokenizers. Ranks that see one cache measure once between them, and any may call it alone.

    Args:
        data: A Hugging Face data set, a frame, a list or any map-style data set. Or a path: anything that `audio_files`
            takes, a JSON Lines, CSV or Parquet table, a saved data set, or a text file with one sample a line.
        field: A column's name or dotted path, or a list of those with one for each axis. Or a function of a sample,
            which gives a number or a row of up to four. Without it, the usual column or a tuple's first part is
            measured, and ``input_ids`` are counted without the padding that an ``attention_mask`` marks.
        tokenizer: One of Transformers or of the tokenizers library, a model's name, or a function from text to tokens.
        tokenizer_kwargs: What training gives the tokenizer, such as ``{"truncation": True, "max_length": 512}``.
        jobs: The most processes that work at once, on Linux. The default is one for each core, up to 16, but only this
            one for a data set or a function that may hold an open file. Little work is always done in this one.
        cache: A folder, or False to neither keep nor share the result. The default is SNUGBATCH_CACHE, or else
            ``~/.cache/snugbatch/lengths``.
        progress: Whether to show a bar. By default, a terminal or a notebook has one.
    """
    measurer = Measurer.of(tokenizer, tokenizer_kwargs, jobs, cache, progress)
    if isinstance(data, str | bytes | os.PathLike):
        has_field = field is not None and not callable(field)
        data = open_paths([os.fsdecode(data)], has_field, tokenizer is not None).data
    samples, field = samples_of(data, field)
    if callable(field):
        return measurer.by_function(samples, field)
    return measurer.lengths_of(measurer.columns_of(samples, field))


@dataclass(frozen=True)
class Measurer:
    tokenizer: Any
    options: Mapping[str, Any]
    jobs: int | None
    folder: Path | None
    progress: bool | None

    @classmethod
    def of(cls, tokenizer: Any, options: Any, jobs: Any, cache: Any, progress: Any) -> Measurer:
        if options is not None and (tokenizer is None or not isinstance(options, Mapping)):
            raise _arguments.wrong_type("tokenizer_kwargs", "a dict of keywords for the `tokenizer`", options)
        if isinstance(cache, str | os.PathLike):
            folder: Path | None = Path(cache).expanduser()
        else:
            folder = _cache.default_folder() if _arguments.flag("cache", cache) else None
        return cls(
            None if tokenizer is None else tokens.loaded(tokenizer),
            dict(options or {}),
            None if jobs is None else _arguments.integer("jobs", jobs, 1),
            folder,
            None if progress is None else _arguments.flag("progress", progress),
        )

    def columns_of(self, samples: Samples, field: Any) -> list[Column]:
        given = [self._usual_field(samples)] if field is None else field if _arguments.is_ordered(field) else [field]
        columns = []
        for each in given:
            if field is not None and (isinstance(each, bool) or not isinstance(each, str | int)):
                raise _arguments.wrong_type("field", "a column's name, a list of names, or a function", field)
            if each is not None:
                samples.check_field(str(each))
            if field is None and each == "input_ids" and "attention_mask" in samples.names():
                columns.append(Column(samples, "attention_mask", None, {}, is_mask=True))
            else:
                columns.append(Column(samples, None if each is None else str(each), self.tokenizer, self.options))
        if not 1 <= len(columns) <= 4:
            raise ValueError(f"`field` must name 1 to 4 columns, one for each axis, got {len(columns)}")
        return columns

    def _usual_field(self, samples: Samples) -> str | None:
        names = samples.names()
        if not names and len(samples) and _is_record(samples.rows(0, 1)[0]):
            return "0"
        if not names or {"array", "sampling_rate"} <= set(names) or {"bytes", "path"} == set(names):
            return None
        if self.tokenizer is not None:
            usual = [name for name in _TEXT_COLUMNS if name in names]
        else:
            audio = [name for name in _AUDIO_COLUMNS if name in names][:1]
            prepared = [name for name in _PREPARED_COLUMNS if name in names]
            usual = prepared if prepared and "input_ids" not in names else [*prepared, *audio]
        if len(usual) != 1 and len(names) != 1:
            raise ValueError(
                f"the data has the columns {', '.join(map(str, names))}; name the `field` to measure"
                + ("" if self.tokenizer is not None else ", and for text a `tokenizer`")
            )
        return str((usual or names)[0])

    def lengths_of(self, columns: Sequence[Column]) -> NDArray[np.float64]:
        axes = [lengths_in(self._run(column.work(self.folder is not None))) for column in columns]
        return axes[0] if len(axes) == 1 else np.column_stack(axes)

    def by_function(self, samples: Samples, function: Callable[[Any], Any]) -> NDArray[np.float64]:
        if self.tokenizer is not None:
            raise ValueError("`tokenizer` is for a column of text; a function calls its tokenizer itself")

        def measure(start: int, stop: int) -> Rows:
            rows = [_call(function, sample, index) for index, sample in enumerate(samples.rows(start, stop), start)]
            for index, row in enumerate(rows, start):
                if len(row) != len(rows[0]):
                    raise ValueError(f"sample {index} has {len(row)} lengths, but sample {start} has {len(rows[0])}")
            return np.array(rows, np.float64)

        own = identity_of(function)
        may_be_kept = own.is_complete and samples.is_plain
        is_needed = self.folder is not None and own.key is not None and (may_be_kept or _has_other_ranks())
        # A list of objects may hold open files as well as a data set can.
        is_needed |= self.jobs is None and own.key is not None and isinstance(samples.data, list | tuple)
        identity = identity_of(function, samples.contents()) if is_needed else UNKNOWN
        is_safe = samples.is_plain and (identity if is_needed else own).key is not None
        rows = self._run(Work(len(samples), measure, identity, is_safe, stretch=1))
        return rows[:, 0] if rows.shape[1] == 1 else rows

    def _run(self, work: Work) -> Rows:
        def measure() -> Rows:
            return measure_all(work, self.jobs, self.progress)

        def agrees(rows: Rows) -> bool:
            spots = np.linspace(0, work.count - 1, min(work.count, _SPOT_CHECKS), dtype=int).tolist()
            return len(rows) == work.count and all(
                np.array_equal(work.measure(at, at + 1)[0], rows[at]) for at in spots
            )

        key, is_complete = work.identity
        if self.folder is None or key is None:
            return measure()
        if is_complete:
            return _cache.cached(self.folder, key, measure)
        return _cache.shared(self.folder, key, measure, agrees) if _has_other_ranks() else measure()


def _is_record(sample: Any) -> bool:
    """Such as an input and its label, as against a tuple of token ids or of messages."""
    return isinstance(sample, tuple) and not all(is_number(part) or isinstance(part, Mapping) for part in sample)


def _has_other_ranks() -> bool:
    return Placement(None, None).world_size() > 1


def _call(function: Callable[[Any], Any], sample: Any, index: int) -> Sequence[float]:
    try:
        length = function(sample)
    except Exception as error:
        name = f"sample {index}" + (f" ({os.fspath(sample)})" if _is_file(sample) else "")
        raise ReadError(f"{name}: the function raised {type(error).__name__}: {error}") from error
    try:
        row = [length] if type(length) in (int, float) else as_table([_arguments.scalar(length)])[0].tolist()
    except (TypeError, ValueError):
        row = []
    if not row or not all(0 <= each < np.inf for each in row):
        raise ReadError(
            f"sample {index}: the function gave {reprlib.repr(length)}, but a length is a number that is not negative, "
            "or a row of up to four"
        )
    return row


def _is_file(sample: Any) -> bool:
    return isinstance(sample, os.PathLike) or (isinstance(sample, str) and os.path.isfile(sample))
