"""A data set with its long samples truncated or split, and a sampler's keywords for it."""

from __future__ import annotations

import bisect
import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch import _arguments
from snugbatch._arguments.labels import Labels
from snugbatch._arguments.lengths import as_table, as_weights
from snugbatch._arguments.settings import CUTTING as CUTTING
from snugbatch._arguments.settings import LIMITS
from snugbatch._batches.dataset_order import check_size, is_plain_data
from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import SampleError
from snugbatch._cutting.cut_long import cut_long
from snugbatch._cutting.long_sample import LongSample
from snugbatch._private.callers import is_a
from snugbatch._resuming.sample_marks import places_to_mark

#: Longer than any sample.
_ENDLESS = 2**48
_LABELS = ("partition", "keep_apart", "source_labels")
_DECIDE_WHAT_FITS = {*LIMITS, "length_multiple", "min_count"}


def piece_length(keywords: Mapping[str, Any], max_length: int | None = None) -> int:
    """The most tokens, up to ``max_length``, that a sample may have under a sampler's keywords.

    The planner is asked, so that every limit counts as it does there. Of unequal ranks, the largest counts.
    """
    most = _ENDLESS if max_length is None else _arguments.integer("max_length", max_length, 1)
    limits = {name: value for name, value in keywords.items() if name in _DECIDE_WHAT_FITS}
    if keywords.get("sampler") == "packing":
        limits["sampler"] = "packing"
    if keywords.get("rank_memory") is not None:
        limits["rank_memory"] = [max(keywords["rank_memory"])]

    def is_too_long(length: int) -> bool:
        try:
            BatchSampler([length] * (limits.get("min_count") or 1), rank=0, world_size=1, **limits)
        except SampleError:
            return True
        return False

    # Upwards first, since a user's cost may not bear a huge length.
    bound = 1
    while bound < most and not is_too_long(bound):
        bound *= 2
    length = bisect.bisect(range(1, min(bound, most) + 1), False, lo=bound // 2, key=is_too_long)
    if not length:
        raise ValueError(f'`oversize` "{keywords["oversize"]}" finds that not even one token fits; raise the limit')
    return length


def token_counts(lengths: Any, policy: str, first: int = 0) -> NDArray[np.int64]:
    """``first`` is the index of the first sample, for errors."""
    table = as_table(lengths)
    if table.shape[1] != 1:
        raise ValueError(
            f'`oversize` "{policy}" cuts samples of one length, but these have {table.shape[1]}, and nothing says '
            'which parts of them belong together; shorten them beforehand, or set `oversize` to "skip" or "alone"'
        )
    for index in np.flatnonzero(~((table >= 0) & (table < _ENDLESS) & (table == np.floor(table))))[:1]:
        raise ValueError(
            f'`oversize` "{policy}" cuts tokens or frames, but sample {first + index} has the length '
            f"{table[index, 0]:g}. A piece of audio would not match its transcript: without one, cut by the rows of "
            'cut_long; with one, set `oversize` to "skip" or "alone"'
        )
    return table[:, 0].astype(np.int64)


def rows_of(counts: Any, max_length: int, policy: str) -> NDArray[np.int64]:
    return cut_long(counts if policy == "split" else np.minimum(counts, max_length), max_length)


class Pieces:
    """A map-style data set whose samples are the pieces of another's. A sample that needs no cut comes as it is.

    Args:
        counts: Each sample's tokens, from `token_counts`.
        rows: Each piece's index, start and stop.
    """

    def __init__(self, dataset: Any, counts: NDArray[np.int64], rows: NDArray[np.int64], policy: str) -> None:
        check_size(dataset, len(counts))
        self.dataset, self.rows, self.policy, self._counts = dataset, rows, policy, counts
        #: The sample of ``dataset`` that each piece is from.
        self.origins = rows[:, 0]
        self.lengths = rows[:, 2] - rows[:, 1]
        self._cut = np.flatnonzero(self.lengths < counts[self.origins])
        # A few samples show early what cannot be cut, and which columns are as long as the tokens only by chance.
        self._whole: set[Any] = set()
        if is_plain_data(dataset):
            for origin in np.unique(self.origins[self._cut[places_to_mark(len(self._cut))]]).tolist():
                self._whole.update(self._long(dataset[origin], origin).whole)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self._piece_of(self.dataset[int(self.origins[index])], index)

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        origins = self.origins[list(indices)].tolist()
        fetch_many = getattr(self.dataset, "__getitems__", None)
        samples = fetch_many(origins) if fetch_many else None
        if not isinstance(samples, Sequence):
            samples = [self.dataset[origin] for origin in origins]
        return [self._piece_of(sample, index) for sample, index in zip(samples, indices, strict=True)]

    def _long(self, sample: Any, origin: int) -> LongSample:
        return LongSample(sample, origin, int(self._counts[origin]), self.policy, self._whole)

    def _piece_of(self, sample: Any, index: int) -> Any:
        origin, start, stop = self.rows[index].tolist()
        return sample if stop - start == self._counts[origin] else self._long(sample, origin).piece(start, stop)

    def keywords_for(self, keywords: Mapping[str, Any], read: Callable[[Any], Any] | None = None) -> dict[str, Any]:
        """A `BatchSampler`'s keywords for the whole samples, as those for the pieces.

        ``read(function)`` gives ``function(dataset)`` from another process, where this one may not read samples.
        """
        followed = {name: value for name, value in keywords.items() if name != "oversize"}
        for name in _LABELS:
            if keywords.get(name) is not None:
                followed[name] = self._labels(name, keywords[name])
        if keywords.get("weights") is not None:
            weights = partial(_weights_in, self._counts, self.rows, self.policy, keywords["weights"])
            followed["weights"] = read(weights) if read and len(self._cut) else self.weights(keywords["weights"])
        return followed

    def _labels(self, name: str, given: Any) -> Labels:
        labels = copy.copy(Labels(name, given))
        if len(labels.codes) != len(self._counts):
            raise ValueError(
                f"`{name}` has {len(labels.codes)} labels for {len(self._counts)} samples; give one for each sample, "
                "and its pieces get it too"
            )
        labels.codes = labels.codes[self.origins]
        return labels

    def weights(self, given: Any) -> NDArray[np.float64]:
        """Each piece's weight, by the rule that the samples' weights show: tokens, or tokens that count in the loss."""
        given = as_weights(given, len(self._counts))
        weights: NDArray[np.float64] = given[self.origins]
        cut = self._cut
        for unpredicted in (0, 1):
            is_count = (weights[cut] == self._counts[self.origins[cut]] - unpredicted).all()
            if is_count and (not unpredicted or next(self._long_samples())[1].loss_tokens()[1]):
                weights[cut] = self.lengths[cut] - unpredicted
                return weights
        if (given == 1).all():
            return weights
        weights[cut] = self._counted_again(given)
        emptied = np.unique(self.origins[(weights == 0) & (given[self.origins] > 0)])
        if self.policy == "truncate" and len(emptied):
            warnings.warn(
                f'`oversize` "truncate" leaves {len(emptied)} samples, such as sample {emptied[0]}, with no token that '
                'counts in the loss; raise the limit, or keep every token with "split"',
                stacklevel=2,
            )
        return weights

    def _long_samples(self) -> Iterator[tuple[int, LongSample, NDArray[np.int64]]]:
        """Each sample that is cut, with the starts and stops of its pieces."""
        origins = self.origins[self._cut]
        firsts = np.flatnonzero(np.diff(origins, prepend=-1))
        # Hugging Face's data sets give arrays many times as fast as lists.
        source = self.dataset
        if is_a(source, "DatasetInfoMixin") and source.format["type"] is None:
            source = source.with_format("numpy", columns=source.format["columns"])
        for origin, bounds in zip(
            origins[firsts].tolist(), np.split(self.rows[self._cut, 1:], firsts[1:]), strict=True
        ):
            yield origin, self._long(source[origin], origin), bounds

    def _counted_again(self, given: NDArray[np.float64]) -> NDArray[np.float64]:
        """The weights of the pieces that are cut. A rule holds only if it gives every long sample its weight."""
        by_rule: dict[str, list[NDArray[Any]]] = {"predicted": [], "labelled": [], "kept": []}
        all_are_causal = True
        for origin, sample, bounds in self._long_samples():
            labelled, is_causal = sample.loss_tokens()
            all_are_causal &= is_causal
            before = np.concatenate([[0], np.cumsum(labelled)])
            starts, stops = bounds.T
            has_own = sample.has_label_of_its_own()
            found = {
                "predicted": (
                    not has_own and given[origin] == before[-1] - before[1],
                    before[stops] - before[starts + 1],
                ),
                "labelled": (not has_own and given[origin] == before[-1], before[stops] - before[starts]),
                "kept": (has_own and self.policy == "truncate", given[origin : origin + 1]),
            }
            by_rule = {rule: weights for rule, weights in by_rule.items() if found[rule][0]}
            for rule, weights in by_rule.items():
                weights.append(found[rule][1])
            if not by_rule:
                sample.refuse(
                    f"its weight, {given[origin]:g}, is not a count of its tokens or of its labels, so nothing says "
                    'what a piece weighs; give such counts as `weights`, or set `weight` to "samples"'
                )
        if not all_are_causal and "labelled" in by_rule:
            return np.concatenate(by_rule["labelled"])
        return np.concatenate(next(iter(by_rule.values())))


def _weights_in(counts: Any, rows: Any, policy: str, given: Any, dataset: Any) -> NDArray[np.float64]:
    return Pieces(dataset, counts, rows, policy).weights(given)


def cut_to_fit(
    dataset: Any, lengths: Any, keywords: Mapping[str, Any], max_length: int | None = None
) -> tuple[Pieces, dict[str, Any]]:
    """Applies an ``oversize`` of `CUTTING`. Plan with ``BatchSampler(pieces.lengths, **keywords)``.

    ``lengths`` are exact counts of tokens. Samples are cut to what the limits allow, or to ``max_length`` if less.
    """
    policy = keywords["oversize"]
    counts, longest = token_counts(lengths, policy), piece_length(keywords, max_length)
    pieces = Pieces(dataset, counts, rows_of(counts, longest, policy), policy)
    return pieces, pieces.keywords_for(keywords)
