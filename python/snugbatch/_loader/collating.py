"""What happens to a batch's samples where they are read, which may be in a worker."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from numpy import count_nonzero

from snugbatch._batches.batch import Batch
from snugbatch._collators.collate import PackingCollator, PaddingCollator, checked_by_trainer
from snugbatch._loader.arrays import ArrayCollator, is_tokens
from snugbatch._loader.length_check import Readings, readings_of
from snugbatch._loader.loss_terms import UNKNOWN, fault_in_weight

#: A worker is not told when the lengths have been checked, so it stops reading them after so many batches.
_BATCHES_MEASURED = 64


class Findings:
    """It is no container, so pinning leaves it alone."""

    __slots__ = ("fault", "readings")

    def __init__(self, fault: str | None, readings: Readings | None) -> None:
        #: Why ``loss_scale`` would be wrong.
        self.fault = fault
        self.readings = readings


class Collated(NamedTuple):
    data: Any
    findings: Findings


class OwnCollator:
    """The default, or one of snugbatch's collators that the user has set up."""

    def __init__(self, given: Any, packs: bool, pad_token_id: int, extremes: Callable[[], list[Any]] | None) -> None:
        self._is_default, self._packs = given is None, packs
        self._tokens = given or (PackingCollator if packs else PaddingCollator)(pad_token_id=pad_token_id)
        self._arrays = ArrayCollator(extremes)
        self.ignore_index: int = self._tokens._ignore_index

    def __call__(self, samples: Sequence[Any]) -> Any:
        if self._is_default and not is_tokens(samples[0]):
            if self._packs:
                raise TypeError(
                    f"without a `collate_fn`, a Loader packs only token ids, but got a {type(samples[0]).__name__} "
                    "that has none; pad instead, with `max_padded`, or pass a `collate_fn`"
                )
            return self._arrays(samples)
        data = self._tokens(checked_by_trainer(samples))
        for name in ("loss_scale", "offsets", "longest") if self._is_default else ("loss_scale",):
            data.pop(name, None)  # No model takes them.
        return data


class Collate:
    """The DataLoader's ``collate_fn``."""

    def __init__(self, function: Callable[[Any], Any], weight_is_given: bool, packs: bool, measures: bool) -> None:
        self.function = function
        self._own = function if isinstance(function, OwnCollator) else None
        self._weight_is_given, self._packs = weight_is_given, packs
        self._to_measure = _BATCHES_MEASURED * measures

    def stop_measuring(self) -> None:
        self._to_measure = 0

    def __call__(self, samples: Batch[Any]) -> Collated:
        readings, fault = None, None if self._weight_is_given else UNKNOWN
        if self._to_measure > 0:  # Before the collator, which may change the samples.
            self._to_measure -= 1
            readings = readings_of(samples, is_own=self._own is not None)
        # A user's function may call PackingCollator, which need not check the model again.
        data = self.function(checked_by_trainer(samples) if self._packs else samples)
        if fault and self._own:
            fault = None if samples.filler else fault_in_weight(samples, data, samples.weight, self._own.ignore_index)
        if readings is not None and (mask := _mask_in(data)) is not None and len(mask) == len(samples):
            readings["mask"] = mask.count_nonzero(dim=1).tolist()
        return Collated(data, Findings(fault, readings))


def _mask_in(data: Any) -> torch.Tensor | None:
    """Transformers' or the Loader's own. Others' masks may as well mark the padding. No device is read."""
    if type(data) is tuple and data:
        data = data[0]
    if type(data) is not dict and not isinstance(data, Mapping):
        return None
    mask = data.get("attention_mask")
    if mask is None:
        name = next((name for name in data if str(name).endswith("lengths")), None)
        mask = name and data.get(name.removesuffix("lengths") + "mask")
    return mask if isinstance(mask, torch.Tensor) and mask.ndim == 2 and mask.is_cpu else None


def room_taken(data: Any, batch: Batch[Any], total: float, longest: float, packs: bool) -> float:
    """A batch's length with its padding, by its mask or its tensor's shape; failing those, as planned."""
    mask = _mask_in(data)
    if mask is not None and (
        real := int(count_nonzero(flags := (mask.bool() if mask.is_floating_point() else mask).numpy()))
    ):
        return float(total * flags.size / real)
    first = next(iter(data.values()), None) if isinstance(data, Mapping) else data
    first = first[0] if isinstance(first, tuple | list) and first else first
    shape: Sequence[int] = getattr(first, "shape", ())
    if packs:
        width = data["input_ids"].shape[-1] if isinstance(data, Mapping) and "position_ids" in data else total
        return max(width, total)
    # Only ids are sure to be in the unit of the lengths.
    is_ids = len(shape) == 2 and shape[0] >= len(batch) and "int" in str(first.dtype) and total == int(total)  # type: ignore[union-attr]
    return shape[0] * shape[1] if is_ids and shape[1] >= longest else len(batch) * longest
