"""Cuts the columns of one sample together, or says why that cannot be done rightly."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from snugbatch._collators.token_samples import LOSS_MASKS

#: A sound or a picture belongs to tokens that a cut might take away from it.
_MEDIA = re.compile(r"pixel|image|video|audio|speech|wave?form|^wav$|input_values|input_features")
#: These point at places among the tokens.
_PLACES = re.compile(r"^(start|end)_positions?$|(^|_)spans?$")
#: Text that names a sample, and so cannot be its transcript.
_NAME = re.compile(r"id$|^key$|^__|path|file|name|url|speaker|^spk|lang|label|source|split", re.IGNORECASE)
_LENGTHS = ("length", "num_tokens", "n_tokens", "seq_len")
_ONLY_COLUMN = "input_ids"


def _size(value: Any) -> int | None:
    """None for what is no sequence. Text is none, since its characters are not its tokens."""
    return len(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0 else None


def _is_fractional(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, float) or "float" in str(getattr(value, "dtype", ""))


def _columns_of(sample: Any) -> dict[Any, Any]:
    if isinstance(sample, Mapping):
        return dict(sample)
    if isinstance(sample, tuple) and any(_size(part) is not None for part in sample):
        return dict(zip(getattr(sample, "_fields", range(len(sample))), sample, strict=True))
    return {_ONLY_COLUMN: sample}


class LongSample:
    """A sample of ``length`` tokens or frames. Columns with an entry for each of those are cut, and others kept whole.

    A sample is a sequence, a tuple or a mapping. ``whole`` names columns that are known not to follow the tokens.
    """

    def __init__(self, sample: Any, index: int, length: int, policy: str, whole: Collection[Any] = ()) -> None:
        self._sample, self._index, self._length, self._policy = sample, index, length, policy
        self._columns = columns = _columns_of(sample)
        self._first, self._stored = self._unpadded()
        sizes = {name: size for name, value in columns.items() if (size := _size(value)) is not None}
        self._cut = [name for name, size in sizes.items() if size == self._stored and name not in whole]
        #: The sequences that do not follow the tokens.
        self.whole = [name for name in sizes if name not in self._cut]
        if not self._cut or _ONLY_COLUMN in self.whole:
            self._refuse_length(sizes)
        self._refuse_parts_that_belong_together()

    def refuse(self, problem: str) -> NoReturn:
        raise ValueError(f'`oversize` "{self._policy}" cannot cut sample {self._index}: {problem}')

    def _unpadded(self) -> tuple[int, int]:
        """Where the tokens start, and how many entries a column has with any padding that the length leaves out."""
        if self._columns.get("attention_mask") is None:
            return 0, self._length
        mask = np.asarray(self._columns["attention_mask"])
        if mask.ndim != 1:
            self.refuse(f"its `attention_mask` has the shape {mask.shape}; give it one entry for each token")
        if len(mask) == self._length:
            return 0, self._length
        kept = np.flatnonzero(mask)
        is_padded = len(kept) == self._length and kept[-1] - kept[0] < self._length
        return (int(kept[0]), len(mask)) if is_padded else (0, self._length)

    def _refuse_length(self, sizes: Mapping[Any, int]) -> NoReturn:
        found = ", ".join(f"`{name}` has {size}" for name, size in sizes.items()) or "it holds no sequence"
        self.refuse(
            f"its length is {self._length}, but {found}. Only tokens or frames are cut, so tokenise text first and "
            'count the tokens as the data set gives them. Cut audio by the rows of cut_long, or set `oversize` "skip"'
        )

    def _refuse_parts_that_belong_together(self) -> None:
        columns = self._columns
        instead = '; remove that column if the model does not take it, or set `oversize` to "skip" or "alone"'
        is_signal = _ONLY_COLUMN not in columns and _is_fractional(columns[self._cut[0]])
        for name, value in columns.items():
            if name in self._cut or value is None or _size(value) == 0:
                continue
            is_text, is_sequence = isinstance(value, str), name in self.whole
            is_targets = is_sequence and not _is_fractional(value)
            if _PLACES.search(str(name)) or (name == "seq_lengths" and np.size(value) > 1):
                self.refuse(f"its `{name}` points at places in the whole sample{instead}")
            if _MEDIA.search(str(name)) and not (is_text and is_signal) and not isinstance(value, int | float):
                self.refuse(f"nothing says which part of its `{name}` goes with each piece{instead}")
            if is_signal and (is_targets or (is_text and not _NAME.search(str(name)))):
                self.refuse(f"its `{name}` may be a transcript, which a piece of the sound would not match{instead}")
            is_read = not isinstance(name, str) or name.endswith(("labels", "_ids", "mask", "masks", "targets"))
            if self._policy == "split" and is_targets and (is_read or _ONLY_COLUMN not in columns):
                self.refuse(
                    f"its `{name}` has {len(value)} entries for {self._stored} tokens, and nothing says which go with "
                    f'each piece; "truncate" keeps it whole. Or else{instead[1:]}'
                )
        if "position_ids" in self._cut:
            positions = np.asarray(columns["position_ids"][self._first : self._first + self._length])
            if positions.ndim != 1 or (np.diff(positions) != 1).any():
                self.refuse("its `position_ids` do not count up, as in a sample that is packed already; turn that off")

    def piece(self, start: int, stop: int) -> Any:
        """Of the same type as the sample, but that any mapping becomes a dict. Positions start again in each piece."""
        columns = dict(self._columns)
        for name in self._cut:
            first = self._first + (0 if name == "position_ids" else start)
            columns[name] = columns[name][first : first + stop - start]
        for name in _LENGTHS:
            if name in columns and _size(columns[name]) is None and columns[name] == self._length:
                columns[name] = columns[name] - self._length + (stop - start)
        if "seq_lengths" in self.whole:
            columns["seq_lengths"] = [stop - start]
        if isinstance(self._sample, Mapping):
            return columns
        if columns.keys() == {_ONLY_COLUMN} and not hasattr(self._sample, "_fields"):
            return columns[_ONLY_COLUMN]
        return getattr(self._sample, "_make", tuple)(columns.values())

    def has_label_of_its_own(self) -> bool:
        """A class, or an encoder-decoder's targets."""
        return any(self._columns.get(name) is not None and name not in self._cut for name in ("label", "labels"))

    def _tokens_of(self, name: str) -> NDArray[Any]:
        return np.asarray(self._columns[name])[self._first : self._first + self._length]

    def loss_tokens(self) -> tuple[NDArray[np.bool_], bool]:
        """Which tokens have a label, and whether those are the tokens themselves, as in a causal language model."""
        labelled, is_causal = np.ones(self._length, bool), True
        for name in ("attention_mask", *LOSS_MASKS):
            if name in self._cut:
                labelled &= self._tokens_of(name) != 0
        if "labels" in self._cut and (labels := self._tokens_of("labels")).ndim == 1:
            labelled &= labels >= 0
            is_causal = _ONLY_COLUMN in self._cut and bool((labels == self._tokens_of(_ONLY_COLUMN))[labelled].all())
        return labelled, is_causal
