"""One given batch as micro-batches for each rank."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from snugbatch import _arguments
from snugbatch._arguments import settings as _settings
from snugbatch._arguments.labels import Labels
from snugbatch._arguments.lengths import as_table, as_weights
from snugbatch._batches.batch import Batch, budgets_in
from snugbatch._core import samplers as _samplers

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

_KEYWORDS = {*_settings.LIMITS, "time_model", "oversize", "length_multiple", "weight", "weight_axis", "min_count"}
_KEYWORDS |= {"rank_memory", "rank_speed"}


@dataclass(frozen=True)
class _Facts:
    planned: _samplers.PlannedBatch
    known: dict[str, Any]
    #: They keep the caller's functions alive.
    settings: dict[str, Any]

    def facts(self, position: int) -> dict[str, Any]:
        return {**self.planned.facts(), **self.known}


def split_batch(
    lengths: ArrayLike,
    *,
    world_size: int = 1,
    groups: Iterable[int | str] | None = None,
    equal_counts: bool = False,
    step_multiple: int = 1,
    weights: ArrayLike | None = None,
    **settings: Unpack[_settings.Keywords],
) -> list[list[Batch[int]]]:
    """Splits one batch into as few steps as can be found, with a `Batch` for each rank in each: ``steps[step][rank]``.

    No batch is over budget, and the ranks take about the same time at each step and over them all. The steps are one
    update, which each batch's ``loss_scale`` is for. Under summed limits alone, the batches are packed.

    >>> [[sorted(batch) for batch in step] for step in split_batch([6, 3, 3], world_size=2, max_total=6)]
    [[[1, 2], [0]]]

    Args:
        lengths: A number for each sample of the batch, or a row of up to four.
        world_size: The number of ranks. Unlike a sampler's, it is never looked up.
        groups: A label for each sample. Those of one label go to one rank, though perhaps in several steps.
        equal_counts: Gives every rank the same number of samples, to within one.
        step_multiple: Makes the number of steps a multiple of this, as a pipeline may need.
        weights: What each sample counts for in the loss, in place of its length.
        **settings: The limits, and perhaps ``time_model``, ``oversize``, ``length_multiple``, ``weight``,
            ``weight_axis``, ``min_count``, ``rank_memory`` and ``rank_speed``. With the last two, level steps go before
            few ones.
    """
    checked = _settings.checked("split_batch", settings)
    for name in checked.keys() - _KEYWORDS:
        raise TypeError(f"`{name}` is for planning an epoch, and split_batch splits one update; leave it out")
    if groups is not None:
        checked["groups"] = Labels("groups", groups)
    table, world_size = as_table(lengths), _arguments.integer("world_size", world_size, 1)
    steps = _samplers.split_batch(
        table,
        as_weights(weights, len(table)),
        _settings.for_extension(checked, world_size),
        _arguments.flag("equal_counts", equal_counts),
        _arguments.integer("step_multiple", step_multiple, 1),
    )
    shared = {"state": None, "ranks": world_size, "budgets": budgets_in(checked)}

    def as_batch(indices: list[int], planned: _samplers.PlannedBatch) -> Batch[int]:
        batch = Batch(indices)
        batch._source, batch._position = _Facts(planned, {**shared, "indices": indices}, checked), 0
        return batch

    return [[as_batch(*each) for each in step] for step in steps]
