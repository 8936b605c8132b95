"""Keeps equal texts out of one batch under Sentence Transformers, where each would be taken for the other's negative.

Equal texts are equally long, so batches of one length bring them together far more often than shuffled ones do.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from snugbatch.frameworks._trainer.measuring import samples_in
from snugbatch.frameworks._trainer.ranks import over_processes

#: This many samples may share a label however few batches there are.
_SMALL_GROUP = 16
#: The anchor and the positive. A text that is only ever a negative is no one's true match.
_MATCHING_COLUMNS = 2


def asks_for_no_duplicates(trainer: Any) -> bool:
    return trainer.args.batch_sampler in ("no_duplicates", "no_duplicates_hashed")


def _texts_in(trainer: Any, sample: Mapping[str, Any]) -> Iterator[tuple[int, bytes]]:
    """Each text's column and digest."""
    others = ("dataset_name", *getattr(trainer.data_collator, "valid_label_columns", ()))
    for column, value in enumerate(value for name, value in sample.items() if name not in others):
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str):
                yield column, hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()


def labels_of(trainer: Any, dataset: Any, batches: int) -> list[int] | None:
    """One label for samples that share a text, directly or through others. None if no text comes twice.

    A label needs a batch for each of its samples, and shared negatives can chain most of a data set together. So
    unless ``no_duplicates`` is asked for, a label stops growing at the ``batches`` that the epoch has anyway.
    """
    owners: dict[bytes, list[int]] = defaultdict(list)
    matching: set[bytes] = set()
    for index, sample in enumerate(samples_in(dataset)):
        for column, text in _texts_in(trainer, sample):
            owners[text].append(index)
            if column < _MATCHING_COLUMNS:
                matching.add(text)
    shared = [(text in matching, indices) for text, indices in owners.items() if indices[0] != indices[-1]]
    if not shared:
        return None
    shared.sort(key=lambda each: (not each[0], -len(each[1])))
    most = max(batches, _SMALL_GROUP)
    if asks_for_no_duplicates(trainer):
        labels = _joined((indices for _, indices in shared), len(dataset), len(dataset))
        _refuse_long_chains(labels, max(most, *(len(indices) for _, indices in shared)))
        return labels
    has_scores = any(name in dataset[0] for name in getattr(trainer.data_collator, "valid_label_columns", ()))
    if shared[0][0] and not has_scores:  # Without a score, the other samples are the negatives.
        most = max(most, len(shared[0][1]))
    return _joined((indices for _, indices in shared), len(dataset), most)


def _joined(groups: Iterable[list[int]], count: int, most: int) -> list[int]:
    parents, sizes = list(range(count)), [1] * count

    def root_of(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for first, *others in groups:
        root = root_of(first)
        for other in map(root_of, others):
            if other != root and sizes[root] + sizes[other] <= most:
                parents[other], sizes[root] = root, sizes[root] + sizes[other]
            else:
                root = other
    return list(map(root_of, range(count)))


def _refuse_long_chains(labels: list[int], expected: int) -> None:
    if (largest := max(Counter(labels).values())) > 4 * expected:
        raise ValueError(
            f"shared texts chain {largest} samples together, and under `no_duplicates` each would need a batch of its "
            "own. Leave `batch_sampler` out of the training arguments, which keeps the closest ones apart"
        )


def refuse_frequent_meetings(trainer: Any, batches: Sequence[Sequence[Any]]) -> None:
    """For a stream or the user's own sampler, whose ``batches`` snugbatch cannot plan otherwise."""
    texts = [{text for _, text in _texts_in(trainer, sample)} for batch in batches for sample in batch]
    ends = np.cumsum([len(batch) for batch in batches])[:-1]

    def meetings(order: Any) -> int:
        total = 0
        for batch in np.split(order, ends):
            counts = Counter(text for at in batch for text in texts[at])
            total += sum(any(counts[text] > 1 for text in texts[at]) for at in batch)
        return total

    orders = np.arange(len(texts)), np.random.default_rng(0).permutation(len(texts))
    met, by_chance, samples = over_processes(trainer, [*map(meetings, orders), len(texts)])
    if met > 1.5 * by_chance + 0.05 * samples + 4:
        raise ValueError(
            f"{met / samples:.0%} of the first samples share a text with another in their batch, which this loss would "
            "take for a negative. Give `batching` and a data set with a length, or give your sampler `keep_apart`"
        )
