"""Pads samples that are not token sequences: arrays, audio, and rows or tuples that hold them."""

from __future__ import annotations

import io
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from snugbatch._batches.batch import Batch
from snugbatch._measuring.headers import soundfile_library
from snugbatch._private.callers import is_a

_AUDIO_FILES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".aif", ".sph")
#: Transformers' models take these with an ``attention_mask``.
_MODEL_INPUTS = ("input_values", "input_features")
_TARGETS = ("label", "labels")
_IGNORED = -100


def is_tokens(sample: Any) -> bool:
    """Whether the token collators take it. Sixteen-bit integers are sound."""
    if isinstance(sample, Mapping):
        return "input_ids" in sample and not any(name in sample for name in ("audio", *_MODEL_INPUTS))
    if isinstance(sample, list | tuple):
        return all(isinstance(each, numbers.Integral) for each in sample[:4])
    kind = str(getattr(sample, "dtype", "")).removeprefix("torch.")
    return getattr(sample, "ndim", 0) == 1 and "int" in kind and kind != "int16"


def as_sequence(value: Any) -> Any:
    """An array or a tensor with at least one axis, or None. No file is opened."""
    if isinstance(value, Mapping):
        value = value.get("array")
    if isinstance(value, torch.Tensor):
        return value if value.ndim else None
    if not isinstance(value, list | tuple | np.ndarray):
        return None
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    if not len(array.shape) or array.dtype.kind not in "biufc":
        return None
    return array.astype(np.int64) if not array.size and isinstance(value, list) else array


def parts_of(sample: Any) -> dict[Any, Any]:
    """A row's columns by name, a tuple's by number, or the sample itself under None."""
    if isinstance(sample, Mapping) and not _is_sound(sample):
        return dict(sample)
    is_list_of_parts = isinstance(sample, list) and as_sequence(sample) is None
    if is_list_of_parts or (isinstance(sample, tuple) and not all(isinstance(each, numbers.Real) for each in sample)):
        return dict(enumerate(sample))
    return {None: sample}


def _is_sound(value: Any) -> bool:
    """Hugging Face's three forms: decoded, not yet decoded, and a decoder."""
    if isinstance(value, Mapping):
        return {"array", "sampling_rate"} <= value.keys() <= {"array", "sampling_rate", "path"} or (
            value.keys() == {"bytes", "path"} and (not value["path"] or _is_audio_path(value["path"]))
        )
    return is_a(value, "AudioDecoder")


def _is_audio_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and str(value).lower().endswith(_AUDIO_FILES)


def _read_sound(value: Any) -> tuple[Any, int]:
    if is_a(value, "AudioDecoder") or (isinstance(value, Mapping) and "array" in value):
        return value["array"], int(value["sampling_rate"])
    if isinstance(value, Mapping):
        value = io.BytesIO(value["bytes"]) if value["bytes"] else value["path"]
    samples, rate = soundfile_library().read(value, dtype="float32")
    return samples, rate


def columns_of(samples: Sequence[Any]) -> tuple[dict[Any, list[Any]], int | None]:
    """The samples' parts with their sounds read, and the sampling rate of those."""
    rows = [parts_of(sample) for sample in samples]
    for at, row in enumerate(rows):
        if row.keys() != rows[0].keys():
            raise ValueError(
                f"sample {at} of the batch has the parts {list(row)}, but the first has {list(rows[0])}; give all "
                "the same, or pass a `collate_fn`"
            )
    columns, rates = {name: [row[name] for row in rows] for name in rows[0]}, set()
    # Beside the sound or its features, a path only says where they came from.
    is_read = any(_is_sound(value) or _is_signal(as_sequence(value)) for value in rows[0].values())
    for name, column in columns.items():
        if _is_sound(column[0]) or (_is_audio_path(column[0]) and (name == "audio" or not is_read)):
            sounds = [_read_sound(value) for value in column]
            columns[name] = [sound for sound, _ in sounds]
            rates |= {rate for _, rate in sounds}
    if len(rates) > 1:
        raise ValueError(f"one batch has sounds at {sorted(rates)} Hz; resample them in the data set or a `collate_fn`")
    return columns, next(iter(rates), None)


def _is_signal(sequence: Any) -> bool:
    return sequence is not None and not is_tokens(sequence)


def _as_tensor(sequence: Any) -> torch.Tensor:
    """Doubles, which NumPy and Python give unasked, become PyTorch's default type."""
    if isinstance(sequence, torch.Tensor):
        return sequence
    tensor = torch.from_numpy(np.require(sequence, requirements=["C", "W"]))
    return tensor.to(torch.get_default_dtype()) if tensor.dtype == torch.float64 else tensor


class ArrayCollator:
    """Pads each part that has a length with zeros, and labels with -100. It stacks numbers, and lists the rest.

    ``extremes`` reads the shortest and the longest sample, whose shapes show which axis is time.
    """

    def __init__(self, extremes: Callable[[], list[Any]] | None = None) -> None:
        self._extremes = extremes
        self._time_axes: dict[Any, int] = {}
        self._rate: int | None = None

    def __call__(self, samples: Sequence[Any]) -> Any:
        columns, rate = columns_of(samples)
        if self._rate not in (None, rate):
            raise ValueError(
                f"the data has sounds at {self._rate} and at {rate} Hz; resample them in the data set or a `collate_fn`"
            )
        self._rate = rate
        rows = max(samples.pad_shape.size, len(samples)) if isinstance(samples, Batch) else len(samples)
        joined = {name: self._column(name, column, samples, rows) for name, column in columns.items()}
        if not any(isinstance(each, dict) for each in joined.values()):
            raise TypeError(
                f"without a `collate_fn`, a Loader pads token ids, arrays and audio, but got {_described(samples[0])}; "
                "tokenise or load the samples first, or pass a `collate_fn`"
            )
        about = {} if rate is None else {"sampling_rate": rate}
        if None in joined:
            return joined[None] | about
        if not isinstance(samples[0], Mapping):
            parts = [each | about if isinstance(each, dict) else each for each in joined.values()]
            return type(samples[0])(*parts) if hasattr(samples[0], "_fields") else tuple(parts)
        return _as_row(joined) | about

    def _column(self, name: Any, column: list[Any], samples: Sequence[Any], rows: int) -> Any:
        sequences, spare = [as_sequence(value) for value in column], rows - len(column)
        if all(each is not None for each in sequences):
            return self._padded(name, list(map(_as_tensor, sequences)), samples, rows)
        if any(each is not None and len(each) for each in sequences):
            raise ValueError(f"only some of the batch's samples have an array as their part {name!r}")
        is_number = [isinstance(value, numbers.Number | np.bool_) or getattr(value, "ndim", 1) == 0 for value in column]
        if not all(is_number) or isinstance(column[0], str):
            return column
        values = torch.stack(column) if isinstance(column[0], torch.Tensor) else _as_tensor(np.asarray(column))
        if spare and (name not in _TARGETS or values.is_floating_point()):
            raise ValueError(
                f"`max_shapes` asks for {spare} more rows than this batch has, and there is no value of {name!r} that "
                "a loss would ignore; remove that part, or leave out `max_shapes`"
            )
        return torch.cat([values, values.new_full((spare,), _IGNORED)]) if spare else values

    def _padded(self, name: Any, parts: list[torch.Tensor], samples: Sequence[Any], rows: int) -> dict[str, Any]:
        like = max(parts, key=torch.numel)
        parts = [part if part.numel() or part.ndim == like.ndim else like[:0] for part in parts]
        if any(part.ndim != like.ndim for part in parts):
            shapes = sorted({tuple(part.shape) for part in parts}, key=len)
            raise ValueError(
                f"one batch has the shapes {shapes[0]} and {shapes[-1]}, as mono and stereo sounds do; give them the "
                "same axes in the data set or a `collate_fn`"
            )
        axis = self._time_axis(name, parts)
        lengths = [part.shape[axis] for part in parts]
        shape = [max(sizes) for sizes in zip(*(part.shape for part in parts), strict=True)]
        shape[axis] = _room_for(lengths, samples)
        is_whole = not (like.is_floating_point() or like.is_complex() or like.dtype == torch.bool)
        is_target = name in _TARGETS and is_whole
        padded = like.new_full((rows, *shape), _IGNORED if is_target else 0, dtype=torch.int64 if is_target else None)
        for into, part in zip(padded, parts, strict=False):
            into[tuple(map(slice, part.shape))] = part
        counts = torch.tensor(lengths + [0] * (rows - len(parts)))
        return {"inputs": padded, "lengths": counts, "mask": torch.arange(shape[axis]) < counts[:, None]}

    def _time_axis(self, name: Any, parts: list[torch.Tensor]) -> int:
        """The one on which samples differ most, or else the longest."""
        if parts[0].ndim == 1:
            return 0
        if name not in self._time_axes:
            shapes = [part.shape for part in parts]
            if self._extremes is not None:
                others = (as_sequence(value) for value in columns_of(self._extremes())[0].get(name, ()))
                shapes += [each.shape for each in others if each is not None and each.ndim == parts[0].ndim]
            spreads = np.ptp(shapes, axis=0)
            if not spreads.any() and self._extremes is None:
                return int(np.argmax(shapes[0]))
            self._time_axes[name] = int(np.argmax(spreads if spreads.any() else shapes[0]))
        return self._time_axes[name]


def _room_for(lengths: list[int], samples: Sequence[Any]) -> int:
    """The planned length, as under ``length_multiple``, if that is in this part's unit."""
    if isinstance(samples, Batch) and not samples.packed and np.diff(samples.offsets).tolist() == lengths:
        return max(*lengths, int(samples.pad_shape.lengths[0]))
    return max(lengths)


def _as_row(joined: dict[str, Any]) -> dict[str, Any]:
    """Only what its model takes, if the row is named as Transformers' are."""
    main = next((name for name in _MODEL_INPUTS if isinstance(joined.get(name), dict)), None)
    row: dict[str, Any] = {}
    for name, column in joined.items():
        is_padded = isinstance(column, dict)
        if main is None:
            extras = {f"{name}_lengths": column["lengths"], f"{name}_mask": column["mask"]} if is_padded else {}
            row |= {name: column["inputs"] if is_padded else column}
            row |= {key: value for key, value in extras.items() if key not in joined}
        elif not isinstance(column, list):
            key = "labels" if name == "label" and "labels" not in joined else name
            row[key] = column["inputs"] if is_padded else column
    if main is not None and "attention_mask" not in row:
        row["attention_mask"] = joined[main]["mask"].long()
    return row


def _described(sample: Any) -> str:
    return f"a row with {list(sample)}" if isinstance(sample, Mapping) else f"a {type(sample).__name__}"
