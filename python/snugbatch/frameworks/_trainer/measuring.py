"""Reads samples' lengths and weights from what the collator makes of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from snugbatch._collators.token_samples import LOSS_MASKS
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch.frameworks._trainer.collating import Collator, Inputs

_MOST_AXES = 4
#: A table's own lengths are trusted once the collator agrees with them on this many samples.
_SPOT_CHECKS = 32


def samples_in(dataset: Any) -> Iterable[Any]:
    """Iterating over a table is much quicker than indexing it."""
    return iter(dataset) if hasattr(dataset, "with_format") else map(dataset.__getitem__, range(len(dataset)))


@dataclass(frozen=True)
class Ruler:
    collator: Collator
    main_input: str
    is_encoder_decoder: bool

    def lengths_of(self, sample: Any) -> list[int]:
        return self._lengths_in(self.collator([sample]))

    def _lengths_in(self, inputs: Inputs) -> list[int]:
        """An axis for each text, and one for an encoder-decoder's targets. A preference pair counts both its rows."""
        if "offsets" in inputs:
            return [int(inputs["offsets"][-1])]
        tensors = {key: value for key, value in inputs.items() if torch.is_tensor(value)}
        texts = [key for key in tensors if key.endswith("input_ids") and not key.startswith("decoder_")]
        lengths = [tensors[key].numel() for key in texts] or [self._frames_in(tensors)]
        if self.is_encoder_decoder:
            targets = tensors.get("labels", tensors.get("decoder_input_ids"))
            lengths.append(targets.shape[1] if targets is not None and targets.ndim == 2 else 0)
        return lengths if len(lengths) <= _MOST_AXES else [sum(lengths)]

    def _frames_in(self, tensors: Mapping[str, Any]) -> int:
        sequences = [value for value in tensors.values() if value.ndim > 1]
        if not sequences:
            raise ValueError(
                f"the collator gives no sequence to take a length from, only {list(tensors)}; "
                'put each sample\'s length in batching["lengths"]'
            )
        mask = tensors.get("attention_mask")
        if mask is not None and mask.ndim == 2:
            return int(mask.shape[1])
        return int(max(tensors.get(self.main_input, sequences[0]).shape[1:]))

    def _labels_in(self, inputs: Inputs) -> int | None:
        labels: Any = inputs.get("labels")
        if not torch.is_tensor(labels) or labels.ndim != 2 or labels.is_floating_point():
            return None
        return int((labels[:, 0 if self.is_encoder_decoder else 1 :] >= 0).sum())

    def measure(self, dataset: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The lengths, and the counts of labels where the samples have one for each token."""
        # A collator that masks at random must give every rank, and every run, the same numbers.
        with own_random_numbers(torch.device("cpu"), seed=0):
            return self._from_table(dataset) or self._one_by_one(dataset)

    def _one_by_one(self, dataset: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
        lengths, labels = [], []
        for sample in samples_in(dataset):
            inputs = self.collator([sample])
            lengths.append(self._lengths_in(inputs))
            labels.append(self._labels_in(inputs))
        return np.array(lengths), None if None in labels else np.array(labels)

    def _from_table(self, dataset: Any) -> tuple[NDArray[Any], NDArray[Any] | None] | None:
        """Tokenised text in a Hugging Face data set needs no Python object for each token."""
        columns = getattr(dataset, "column_names", ())
        if "input_ids" not in columns or self.is_encoder_decoder or set(columns) & set(LOSS_MASKS):
            return None
        if not len(dataset) or dataset.format["type"] == "custom":
            return None
        lengths = _counts(dataset, "input_ids")
        if lengths is None:
            return None
        multiple = getattr(self.collator.collate, "pad_to_multiple_of", None) or 1
        rounded = -(-lengths // multiple) * multiple
        spots = np.argsort(lengths)[np.linspace(0, len(lengths) - 1, _SPOT_CHECKS, dtype=int)]
        collated = [self.collator([dataset[int(spot)]]) for spot in spots]
        if [self._lengths_in(inputs) for inputs in collated] != [[length] for length in rounded[spots]]:
            return None
        if self._labels_in(collated[0]) is None:
            return rounded, None
        labels = _counts(dataset, "labels", only_labels=True) if "labels" in columns else None
        return rounded, np.maximum(lengths - 1, 0) if labels is None else labels


def tokens_in(policy: str, sample: Any) -> int:
    """As the sample is stored, for cutting it."""
    if not isinstance(sample, Mapping) or "input_ids" not in sample:
        found = f"has {list(sample)}" if isinstance(sample, Mapping) else f"is a {type(sample).__name__}"
        raise ValueError(
            f'`oversize` "{policy}" cuts samples that have `input_ids`, but this one {found}; tokenise them '
            'beforehand, or set `oversize` to "skip" or "alone"'
        )
    return len(sample["input_ids"])


def token_counts_in(dataset: Any, policy: str) -> NDArray[np.int64]:
    is_table = "input_ids" in getattr(dataset, "column_names", ()) and dataset.format["type"] != "custom"
    counts = _counts(dataset, "input_ids") if is_table else None
    return np.array([tokens_in(policy, sample) for sample in samples_in(dataset)]) if counts is None else counts


def _counts(dataset: Any, column: str, only_labels: bool = False) -> NDArray[np.int64] | None:
    """The entries of each list in a column, or those after the first that are not negative. None for other columns."""
    import pyarrow
    import pyarrow.compute

    counts = []
    for table in dataset.select_columns([column]).with_format("arrow").iter(batch_size=10_000):
        lists = table[column].combine_chunks()
        if not pyarrow.types.is_integer(getattr(lists.type, "value_type", pyarrow.null())) or lists.null_count:
            return None
        sizes = pyarrow.compute.list_value_length(lists).to_numpy().astype(np.int64)
        if only_labels:
            ends = np.cumsum(sizes)
            so_far = np.concatenate([[0], np.cumsum(lists.flatten().to_numpy(zero_copy_only=False) >= 0)])
            sizes = so_far[ends] - so_far[np.minimum(ends - sizes + 1, ends)]
        counts.append(sizes)
    return np.concatenate(counts)
