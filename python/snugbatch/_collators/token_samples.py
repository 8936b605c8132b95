"""Reads a batch of tokenised samples into columns, for the collators."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: Columns that are 0 where a token's label does not count.
LOSS_MASKS = ("completion_mask", "assistant_masks")
_READ_BY_NAME = ("input_ids", "labels", "attention_mask", "position_ids", "seq_lengths", *LOSS_MASKS)
#: Models take these columns joined over the samples that have an image or a sound, and know which those are.
_OF_MEDIA = re.compile("pixel|image|video|audio|grid|patch|features")


class TokenSamples:
    """Each list has an entry for each sample. What ``attention_mask`` marks as padding is gone from all of them."""

    def __init__(self, samples: Sequence[Any], ignore_index: int) -> None:
        if len(samples) == 0:
            raise ValueError("`samples` is empty")
        self._ignore_index = ignore_index
        self._rows = [row if isinstance(row, Mapping) else {"input_ids": row} for row in samples]
        #: With any padding that they came with.
        self.given_ids = [_token_ids(row, at) for at, row in enumerate(self._rows)]
        self._kept = [self._mask("attention_mask", at) for at in range(len(samples))]
        self.tokens = [ids[kept] for ids, kept in zip(self.given_ids, self._kept, strict=True)]
        self.lengths = [len(ids) for ids in self.tokens]
        #: Other columns with an entry for each token, such as ``token_type_ids``.
        self.per_token: dict[str, list[Array]] = {}
        #: The remaining numeric columns; None where a sample lacks one.
        self.per_sample: dict[str, list[Array | None]] = {}
        for at in range(len(samples)):
            self._refuse_joined(at)
        for name in dict.fromkeys(name for row in self._rows for name in row if name not in _READ_BY_NAME):
            self._sort_column(name)

    def _mask(self, name: str, at: int) -> NDArray[np.bool_]:
        values, length = self._rows[at].get(name), len(self.given_ids[at])
        if values is None:
            return np.ones(length, bool)
        mask = np.asarray(values)
        if mask.shape != (length,) or not ((mask == 0) | (mask == 1)).all():
            raise ValueError(
                f"`{name}` must hold a 0 or a 1 for each of the {length} `input_ids` of sample {at} of the batch, "
                f"got the shape {mask.shape} and the values {np.unique(mask)[:5].tolist()}"
            )
        return mask.astype(bool)

    def _refuse_joined(self, at: int) -> None:
        row, kept = self._rows[at], self._kept[at]
        positions, parts = row.get("position_ids"), row.get("seq_lengths")
        if positions is not None:
            positions = np.asarray(positions)
            if positions.shape != kept.shape or (positions[kept] != np.arange(self.lengths[at])).any():
                raise ValueError(
                    f"sample {at} of the batch has `position_ids` that do not count from 0, which would be lost; "
                    "give the collator samples that are not yet packed, without that column"
                )
        if parts is not None and np.size(parts) > 1:
            raise ValueError(f"sample {at} of the batch is already packed, as its `seq_lengths` show; turn that off")

    def _sort_column(self, name: str) -> None:
        column = [_numbers_in(row.get(name)) for row in self._rows]
        present = [(values, ids) for values, ids in zip(column, self.given_ids, strict=True) if values is not None]
        if not present:
            return
        # An image may have as many patches, or its grid as many entries, as a short sample has tokens.
        of_images = name.startswith(("pixel_", "decoder_")) or name.endswith(("_thw", "_sizes"))
        if of_images or not all(values.shape[:1] == ids.shape for values, ids in present):
            self.per_sample[name] = column
            return
        like = present[0][0]
        self.per_token[name] = [
            np.zeros((length, *like.shape[1:]), like.dtype) if values is None else values[kept]
            for values, kept, length in zip(column, self._kept, self.lengths, strict=True)
        ]

    def given_labels(self) -> list[Array | None]:
        return [_numbers_in(row.get("labels")) for row in self._rows]

    def labels_follow_tokens(self) -> bool:
        """False for a class, and for the targets of an encoder-decoder even where they are padded like its input."""
        for labels, ids, kept in zip(self.given_labels(), self.given_ids, self._kept, strict=True):
            if labels is None:
                continue
            if labels.shape != ids.shape or (labels.size > 0 and labels.dtype.kind not in "iu"):
                return False
            if not ((labels == self._ignore_index) | (labels == ids) | kept).all():
                return False
        return True

    def token_labels(self) -> list[NDArray[np.int64]]:
        """Each token's label, or else the token itself, with ``ignore_index`` where a loss mask is 0."""
        listed = []
        for at, (row, ids) in enumerate(zip(self._rows, self.given_ids, strict=True)):
            labels = ids if row.get("labels") is None else _ids(row["labels"], "labels", at)
            if len(labels) != len(ids):
                raise ValueError(f"sample {at} of the batch has {len(ids)} `input_ids` but {len(labels)} `labels`")
            for name in LOSS_MASKS:
                if row.get(name) is not None:
                    labels = np.where(self._mask(name, at), labels, self._ignore_index)
            listed.append(labels[self._kept[at]])
        return listed


def joined(name: str, column: Sequence[Array | None]) -> Array | list[Array | None]:
    """Stacks numbers, vectors and single images. Other tensors have a leading axis, as processors give them.

    Vectors of several lengths, and values that some samples lack, stay a list: no filling is known to be harmless.
    """
    present = [values for values in column if values is not None]
    if len(present) < len(column) and all(values.ndim < 2 for values in present) and not _OF_MEDIA.search(name):
        return list(column)
    is_image = name.startswith("pixel_values")
    parts = [
        values[np.newaxis] if values.ndim < 2 or (is_image and values.ndim == 3 and len(values) == 3) else values
        for values in present
    ]
    shapes = sorted({part.shape[1:] for part in parts})
    if len(shapes) == 1:
        return np.concatenate(parts)
    if all(values.ndim == 1 for values in present):
        return list(column)
    raise ValueError(
        f"`{name}` cannot be joined, as its shapes in one batch end in both {shapes[0]} and {shapes[1]}; "
        "give it one shape, or remove the column"
    )


def _numbers_in(value: Any) -> Array | None:
    """None for text, images that are not yet tensors, and whatever else no model takes."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        return np.asarray(value.float() if value.is_floating_point() and value.element_size() < 4 else value)
    if not isinstance(value, list | tuple | np.ndarray | np.generic | numbers.Real):
        return None
    try:
        array = np.asarray(value)
    except ValueError:
        if all(_numbers_in(part) is not None for part in value):  # type: ignore[union-attr]
            raise ValueError("a column holds tensors of several shapes for one sample; give it one shape") from None
        return None
    if array.dtype.kind not in "biuf":
        return None
    is_python_floats = array.dtype.kind == "f" and not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if is_python_floats else array


def _token_ids(row: Mapping[str, Any], at: int) -> NDArray[np.int64]:
    if "input_ids" not in row:
        raise ValueError(f"sample {at} of the batch has no `input_ids`, only {list(row)}")
    return _ids(row["input_ids"], "input_ids", at)


def _ids(values: Any, name: str, at: int) -> NDArray[np.int64]:
    ids = np.asarray(values)
    if ids.ndim != 1 or (ids.size > 0 and ids.dtype.kind not in "iu"):
        raise TypeError(
            f"`{name}` must be a flat sequence of integers, but sample {at} of the batch has "
            f"{ids.dtype} in the shape {ids.shape}"
        )
    return ids.astype(np.int64, copy=False)
