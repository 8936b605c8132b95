"""Puts evaluation results back in the order of the samples."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from snugbatch._batches.batch import Batch

Result = TypeVar("Result")


def in_input_order(gathered: Iterable[tuple[Batch[Any], Iterable[Result]]]) -> list[Result | None]:
    """Puts each evaluation result at its sample's index, and leaves out those of fillers.

    ``gathered`` holds a pair for each batch of each rank, in any order: the batch, and one result for each of its
    samples. A sample that was skipped or dropped, or whose batch is not there, has None. A missing rank is an error.
    """
    by_sample: dict[int, Result] = {}
    batches = []
    for batch, results in gathered:
        if not isinstance(batch, Batch):
            raise TypeError(f"`gathered` must hold pairs of a Batch and its results, got a {type(batch).__name__}")
        _check_pass(batch)
        batches.append(batch)
        if batch.filler:
            continue
        indices, listed = batch.indices, list(results)
        if len(listed) != len(indices):
            raise ValueError(
                f"`gathered` has {len(listed)} results for the {len(indices)} samples of step {batch.step}, "
                f"rank {batch.rank}; give one result for each sample"
            )
        for index, result in zip(indices, listed, strict=True):
            if index in by_sample:
                raise ValueError(f"`gathered` has two results for sample {index}; gather each batch of one epoch once")
            by_sample[index] = result
    if not batches:
        return []
    _check_ranks(batches)
    count = max(max(by_sample, default=-1) + 1, *(batch._facts().get("samples", 0) for batch in batches))
    return [by_sample.get(index) for index in range(count)]


def _check_pass(batch: Batch[Any]) -> None:
    tag = batch._facts().get("pass")
    if tag is not None and tag.has_unlike_twin:
        raise ValueError(
            "the sampler was read twice, and each pass has other batches, so these results may be of other samples; "
            "give the sampler `shuffle=False`, or call set_epoch with the same number before both passes"
        )


def _check_ranks(batches: list[Batch[Any]]) -> None:
    """The caller may have left the fillers out. They have no share, so a gap counts only if some share is missing."""
    updates = len({batch.step for batch in batches if batch.ends_update})
    lacks_share = sum(batch.share for batch in batches) < updates - 1e-6
    ranks = max(batch._fact("ranks") for batch in batches)
    absent = sorted(set(range(ranks)) - {batch.rank for batch in batches})
    if absent and lacks_share:
        raise ValueError(
            f"`gathered` has no batch of rank {absent[0]}, one of {len(absent)} missing of the {ranks} ranks; gather "
            "every rank's pairs first, as with torch.distributed.all_gather_object"
        )
