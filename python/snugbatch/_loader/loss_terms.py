"""What the loss is a mean over, as far as the labels of the Loader's own collators show it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from snugbatch._batches.dataset_order import is_plain_data
from snugbatch._collators.token_samples import LOSS_MASKS
from snugbatch._loader.arrays import as_sequence, is_tokens, parts_of
from snugbatch._resuming.sample_marks import places_to_mark, random_state_kept

WAYS_TO_WEIGH = (
    'Give the Loader weight="samples" if the loss is a mean over samples, weight="length" if over their tokens or '
    "frames, or `weights` with a number for each sample, such as its count of labels"
)
UNKNOWN = f"`loss_scale` depends on what the loss is a mean over, which the Loader cannot tell here. {WAYS_TO_WEIGH}"

#: Reading more samples than this only to count their labels would hold up the start of a job.
_MOST_READ = 100_000


def terms_of(sample: Any, ignore_index: int) -> int | None:
    """The number of terms that a sample adds to the loss, or None if its labels do not show it."""
    if not is_tokens(sample):
        parts = parts_of(sample)
        names = ("labels", "label") if isinstance(sample, Mapping) else (1,) if len(parts) == 2 else ()
        label = next((parts[name] for name in names if name in parts), None)
        # A sequence of targets may be for CTC, whose losses are averaged in several ways.
        return None if label is None or isinstance(label, str) or as_sequence(label) is not None else 1
    if not isinstance(sample, Mapping):
        return max(len(sample) - 1, 0)
    given, masks = sample.get("labels", sample.get("label")), [sample.get(name) for name in LOSS_MASKS]
    if given is None and sample.get("attention_mask") is None and all(mask is None for mask in masks):
        return None if "start_positions" in sample else max(len(sample["input_ids"]) - 1, 0)
    if given is None and "start_positions" in sample:
        return 1
    if isinstance(given, int | float):
        return 1
    ids = np.asarray(sample["input_ids"])
    labels = ids if given is None else np.asarray(given.float() if _is_float_tensor(given) else given)
    if labels.ndim == 0 or (labels.size and labels.dtype.kind not in "iu"):
        return 1 if labels.shape != ids.shape else None
    counts = labels != ignore_index
    if labels.shape != ids.shape:
        return int(counts.sum())
    is_shifted = (labels == ids)[counts].all()  # Then the model predicts each token from those before it.
    for mask in (mask for mask in masks if mask is not None):
        counts &= np.asarray(mask, bool)
    if is_shifted and sample.get("attention_mask") is not None:
        counts = counts[np.asarray(sample["attention_mask"], bool)]
    return int(counts[int(is_shifted) :].sum())


def _is_float_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def weight_in_stream(ignore_index: int, sample: Any) -> int:
    """Each batch is checked, so a stand-in does no harm."""
    terms = terms_of(sample, ignore_index)
    return 1 if terms is None else terms


def weighing_of(dataset: Any, lengths: NDArray[np.float64], ignore_index: int) -> dict[str, Any]:
    """The sampler's keywords for this data set's loss. It reads a few samples, and all only if it has to."""
    places = places_to_mark(len(lengths))
    with random_state_kept():
        terms = [terms_of(dataset[place], ignore_index) for place in places]
        if not terms or terms != [terms_of(dataset[place], ignore_index) for place in places]:
            return {}
        first = dataset[0]
        # A sample may have as many tokens as there are classes.
        if terms.count(1) > terms.count(None) == len(terms) - terms.count(1) and not _has_token_labels(first):
            return {"weight": "samples"}
        if None in terms:
            return {}
        can_read_all = is_plain_data(dataset) or len(lengths) <= _MOST_READ
        shortfalls = [set(axis[places] - terms) for axis in lengths.T]
        if not (can_read_all and _may_be_masked(first)):
            for axis, shortfall in zip(lengths.T, shortfalls, strict=True):
                if len(shortfall) == 1:
                    return {"weights": np.maximum(axis - shortfall.pop(), 0)}
        if can_read_all:
            return {"weights": [terms_of(sample, ignore_index) or 0 for sample in _all_of(dataset, len(lengths))]}
    return {}


def _has_token_labels(sample: Any) -> bool:
    if not isinstance(sample, Mapping):
        return is_tokens(sample)
    labels = sample.get("labels", sample.get("label"))
    return is_tokens(sample) and "start_positions" not in sample and (labels is None or is_tokens(labels))


def _may_be_masked(sample: Any) -> bool:
    return isinstance(sample, Mapping) and any(name in sample for name in ("labels", "label", *LOSS_MASKS))


def _all_of(dataset: Any, count: int) -> Any:
    if hasattr(dataset, "select_columns") and dataset.format["type"] != "custom":  # Ten times as fast as its lists.
        wanted = {"input_ids", "labels", "label", "attention_mask", *LOSS_MASKS}
        return dataset.select_columns([name for name in dataset.column_names if name in wanted]).with_format("numpy")
    return (dataset[index] for index in range(count))


def _predicted_tokens(data: Mapping[str, Any], ignore_index: int) -> int | None:
    """The commonest case, counted at once. None if the labels are not the ids."""
    labels, ids = data["labels"], np.asarray(data["input_ids"])
    if isinstance(labels, list) or labels.shape != ids.shape:
        return None
    labels = np.asarray(labels)
    counts = labels != ignore_index
    return None if (counts & (labels != ids)).any() else int(np.count_nonzero(counts[:, 1:]))


def fault_in_weight(samples: Sequence[Any], data: Any, weight: float, ignore_index: int) -> str | None:
    """Why a batch that was planned with this weight would get a wrong ``loss_scale``."""
    if is_tokens(samples[0]) and "start_positions" not in data and _predicted_tokens(data, ignore_index) == weight:
        return None
    terms = [terms_of(sample, ignore_index) for sample in samples]
    if None in terms:
        return UNKNOWN
    total = sum(filter(None, terms))
    if total == weight:
        return None
    return (
        f"`loss_scale` would give a wrong gradient: the labels of this batch show a mean over {total} terms, but it "
        f"was planned with {weight:g}, as the labels change from read to read or are too many to read. {WAYS_TO_WEIGH}"
    )
