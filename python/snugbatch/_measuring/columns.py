"""How a column is measured, which its first value tells."""

from __future__ import annotations

import io
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.lengths import is_number
from snugbatch._manifest import ReadError
from snugbatch._measuring import tokens
from snugbatch._measuring.audio_files import names_audio
from snugbatch._measuring.headers import seconds_in, shape_in, soundfile_library, versions_of
from snugbatch._measuring.identity import UNKNOWN, identity_of
from snugbatch._measuring.samples import ArrowSamples, Samples, stretches_of
from snugbatch._measuring.workers import Rows, Work

Kind = Literal["audio", "text", "chat", "array file", "array", "number"]
_PATHS = (str, os.PathLike)
_MOST_DIMENSIONS = 4


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _is_audio_record(value: Any) -> bool:
    names = value.keys() if isinstance(value, Mapping) else set()
    return {"array", "sampling_rate"} <= names or "path" in names or "bytes" in names


def kind_of(value: Any, has_tokenizer: bool) -> Kind | None:
    if isinstance(value, _PATHS):
        path = os.fspath(value)
        is_file = isinstance(value, os.PathLike) or (os.path.isfile(path) and (not has_tokenizer or names_audio(path)))
        if is_file or (not has_tokenizer and (names_audio(path) or path.endswith(".npy"))):
            return "array file" if path.endswith(".npy") else "audio"
        return "text"
    if isinstance(value, bytes) or _is_audio_record(value):
        return "audio"
    if _is_sequence(value):
        first = value[0] if len(value) else None
        return "chat" if isinstance(first, Mapping) else "text" if has_tokenizer and isinstance(first, str) else "array"
    return "number" if is_number(value) or getattr(value, "ndim", None) == 0 else None


def _shape_of(value: Any) -> Sequence[int]:
    """A list counts as having rows only if they are lists of numbers, of which the first and the last are as long."""
    if hasattr(value, "shape") and len(value.shape) and getattr(value, "dtype", None) != np.dtype(object):
        return tuple(value.shape)
    if not _is_sequence(value):
        raise TypeError("it is no array or list, as the first sample's is")
    if len(value) and _is_sequence(value[0]) != _is_sequence(value[-1]):
        raise TypeError("its parts are of several kinds; give the number of the one to measure as the `field`")
    has_rows = len(value) and _is_sequence(value[0]) and _is_sequence(value[-1]) and len(value[0]) == len(value[-1])
    return (len(value), *_shape_of(value[0])) if has_rows else (len(value),)


def _as_row(shape: Sequence[int]) -> list[int]:
    return [*shape, *[0] * _MOST_DIMENSIONS][:_MOST_DIMENSIONS]


def lengths_in(rows: Rows) -> NDArray[np.float64]:
    """Of shapes, the axis that differs most between samples. If none does, the first that is longer than stereo."""
    if not len(rows):
        return rows[:, 0]
    spans = np.ptp(rows, axis=0)
    return np.ascontiguousarray(rows[:, np.argmax(spans if spans.any() else rows[0] > 2)])


@dataclass
class Column:
    samples: Samples
    field: str | None
    tokenizer: Any
    options: Mapping[str, Any]
    #: Only its entries that are not 0 count.
    is_mask: bool = False

    def __post_init__(self) -> None:
        stored = str(self.samples.stored(self.field))
        self._is_stored_audio = stored.startswith("struct<") and "bytes: " in stored and "path: " in stored
        self.kind: Kind = "audio" if self._is_stored_audio else self._first_kind()
        self._is_stored_list = self.kind == "array" and "list<" in stored and stored.count("<") == 1
        #: Whether the values are paths.
        self.names_files = self.kind in ("audio", "array file") and not self._is_stored_audio
        self.names_files = self.names_files and isinstance(self._values(0, 1)[0], _PATHS)
        if self.kind == "audio" and self.names_files and "offset" in self.samples.names():
            self._refuse_segments()

    def _refuse_segments(self) -> None:
        """NeMo's rows may name a part of a file."""
        for index, offset in enumerate(self.samples.values("offset", 0, len(self.samples))):
            if offset and is_number(offset):
                raise ReadError(
                    f"sample {index} starts at an `offset` of {offset} in its file, so that file's length is not its "
                    "own; name the `field` that holds it, such as 'duration', or measure it with a function"
                )

    def _first_kind(self) -> Kind:
        for index in range(len(self.samples)):
            (value,) = self.samples.values(self.field, index, index + 1)
            if _is_sequence(value) and not len(value):
                continue
            kind = kind_of(value, self.tokenizer is not None)
            if kind is None:
                raise self._misfit(index, value, "it is no audio, text, chat or array; measure it with a function")
            if kind in ("text", "chat") and self.tokenizer is None:
                raise self._misfit(index, value, "it names no audio file, and text is counted only by a `tokenizer`")
            return kind
        return "array"

    def _name(self, index: int) -> str:
        return f"sample {index}" if self.field is None else f"{self.field!r} of sample {index}"

    def _misfit(self, index: int, value: Any, problem: Any) -> ReadError:
        if value is None:
            return ReadError(f"{self._name(index)} is missing; fill it in, or leave that sample out")
        return ReadError(f"{self._name(index)} is {reprlib.repr(value)}: {problem}")

    def _values(self, start: int, stop: int) -> list[Any]:
        if self._is_stored_audio:
            return [_stored_audio(scalar) for scalar in self.samples.arrays(self.field, start, stop)]
        values = self.samples.values(self.field, start, stop)
        if self.kind != "chat":
            return values
        nothing = [None] * len(values)
        beside = [self.samples.values(name, start, stop) if self.field else nothing for name in tokens.CHAT_COLUMNS]
        return list(zip(values, *beside, strict=True))

    def work(self, needs_identity: bool) -> Work:
        count, take, is_plain = len(self.samples), self._values, self.samples.is_plain
        if self._is_stored_list:
            return Work(count, self._stored_lengths, UNKNOWN, False, stretch=1024)
        if not is_plain and (self.names_files or self.kind in ("text", "chat")):
            # These are small, and reading them once here leaves the workers no data set to share.
            held = take(0, count)
            take, is_plain = lambda start, stop: held[start:stop], True
        identity = UNKNOWN
        if self.kind in ("text", "chat") and needs_identity:
            keys = [identity_of(take(*stretch)) for stretch in stretches_of(count)]
            identity = identity_of(self.kind, self.tokenizer, self.options, [each.key for each in keys])
            identity = identity if all(each.is_complete for each in keys) else UNKNOWN
        elif self._is_stored_audio and (embedded := self.samples.embedded_audio(self.field)):
            identity = identity_of(soundfile_library().__libsndfile_version__, self.field, embedded)
        elif self.kind in ("audio", "array file") and is_plain:
            identity = self._identity_of_files(take)
        measure = self._measurer()
        return Work(count, lambda start, stop: self._checked(measure, take(start, stop), start), identity, is_plain)

    def _identity_of_files(self, take: Callable[[int, int], list[Any]]) -> Any:
        """It also finds a missing file before the work starts."""
        paths = [_path_of(value) for stretch in stretches_of(len(self.samples)) for value in take(*stretch)]
        files = [path for path in paths if path is not None]
        versions = versions_of(files)
        reader = self.kind == "audio" and soundfile_library().__libsndfile_version__
        if len(files) == len(paths):
            return identity_of(reader, files, versions)
        if isinstance(self.samples, ArrowSamples):
            return identity_of(reader, paths, versions, self.field, self.samples.storage())
        return UNKNOWN

    def _stored_lengths(self, start: int, stop: int) -> Rows:
        import pyarrow.compute

        lists = self.samples.arrays(self.field, start, stop)
        counts = np.asarray(pyarrow.compute.list_value_length(lists).to_numpy(), np.float64)
        for missing in np.flatnonzero(np.isnan(counts))[:1]:
            raise self._misfit(start + missing, None, None)
        if self.is_mask:
            before = np.concatenate([[0], np.cumsum(pyarrow.compute.list_flatten(lists).to_numpy() != 0)])
            counts = np.diff(before[np.cumsum(counts).astype(np.int64)], prepend=0).astype(np.float64)
        return counts[:, np.newaxis]

    def _measurer(self) -> Callable[[list[Any], int], Sequence[Any]]:
        """It takes values, and the index of the first."""
        if self.is_mask:
            return lambda masks, _: [np.count_nonzero(np.asarray(mask)) for mask in masks]
        if self.kind == "audio":
            soundfile = soundfile_library()
            return lambda values, start: [self._seconds(value, at, soundfile) for at, value in enumerate(values, start)]
        by_kind: dict[Kind, Callable[[list[Any], int], Sequence[Any]]] = {
            "text": lambda texts, _: tokens.count_texts(self.tokenizer, self._texts(texts), self.options),
            "chat": lambda rows, _: tokens.count_chats(self.tokenizer, rows, self.options),
            "array file": lambda paths, _: [_as_row(shape_in(os.fspath(path))) for path in paths],
            "array": lambda values, _: [_as_row(_shape_of(value)) for value in values],
            "number": lambda values, _: [float(value) for value in values],
        }
        return by_kind[self.kind]

    def _texts(self, texts: list[Any]) -> list[Any]:
        if self.options.get("is_split_into_words"):
            return [list(words) for words in texts]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError('it is no text; for lists of words, give tokenizer_kwargs={"is_split_into_words": True}')
        return texts

    def _checked(self, measure: Callable[[list[Any], int], Sequence[Any]], values: list[Any], start: int) -> Rows:
        try:
            return np.array(measure(values, start), np.float64).reshape(len(values), -1)
        except ReadError:
            raise
        except Exception as error:
            if len(values) == 1:
                raise self._misfit(start, values[0][0] if self.kind == "chat" else values[0], error) from error
        # One by one, to name the sample that is at fault.
        return np.concatenate([self._checked(measure, [value], at) for at, value in enumerate(values, start)])

    def _seconds(self, value: Any, index: int, soundfile: Any) -> float:
        if (path := _path_of(value)) is not None:
            return seconds_in(os.fsencode(path), path, soundfile)
        if not isinstance(value, Mapping):
            value = {"bytes": value}
        if value.get("array") is not None:
            shape = _shape_of(value["array"])
            return float(max(shape) / value["sampling_rate"]) if all(shape) else 0.0
        name = self._name(index) + (f" ({value['path']})" if value.get("path") else "")
        data = value["bytes"]
        if isinstance(data, bytes | bytearray):
            return seconds_in(io.BytesIO(data), name, soundfile)
        if not hasattr(data, "address"):
            raise TypeError("it is no audio, as the first sample's is")
        import pyarrow

        return seconds_in(pyarrow.BufferReader(data), name, soundfile)


def _stored_audio(scalar: Any) -> dict[str, Any] | None:
    """The bytes stay where they are, so that only their header is read from the disk."""
    if not scalar.is_valid:
        return None
    data = scalar["bytes"]
    return {"bytes": data.as_buffer() if data.is_valid else None, "path": scalar["path"].as_py()}


def _path_of(value: Any) -> str | None:
    """None unless the value only names a file."""
    if isinstance(value, Mapping) and value.get("bytes") is None and value.get("array") is None:
        value = value.get("path")
    return os.fspath(value) if isinstance(value, _PATHS) else None
