"""How good a plan is, whoever has made it. `Figures` mirrors the C++ struct, whose comments describe its fields."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from snugbatch import _arguments
from snugbatch._arguments import settings as _settings
from snugbatch._arguments.lengths import as_table
from snugbatch._batches.batch import Batch
from snugbatch._core import samplers as _samplers

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

    _Plan = Iterable[Iterable[Iterable[int] | None]]

_PRICING = {*_settings.LIMITS, "time_model", "accumulate", "length_multiple", "rank_memory", "rank_speed"}
_LAYOUT = "plan[step][rank] lists a batch's indices; for one rank, pass [[batch] for batch in batches]"


@dataclass(frozen=True)
class Figures:
    """How good one epoch is on all ranks, under the names of ``snugbatch plan --json``. Shares run from 0 to 1."""

    samples: int
    batches: int
    steps: int
    fewest_steps: int
    padding: float
    idle: float
    waste: float
    #: The share of its batch-mates that a sample meets again next epoch. NaN from `score` without a next plan.
    repeat: float
    drift: float
    peak: float
    over_budget: int
    missing: int
    duplicated: int
    #: Steps in which some rank has no batch, unless ``tail="uneven"`` allows it.
    ragged_steps: int
    fillers: int
    #: Samples left out by ``oversize="skip"``.
    skipped: int
    #: Samples left out by ``tail="drop"``.
    dropped: int
    #: Samples over budget that ``oversize="alone"`` let through.
    alone: int
    time_model: str
    warnings: list[str]
    waste_attention: float = 0.0
    waste_overhead: float = 0.0
    length_bias: float = 0.0
    updates: int = 0
    #: For each source of a mixture: its "name", "samples", "share", "length_share" and "passes" in this epoch.
    sources: list[dict[str, Any]] = field(default_factory=list)
    #: ``length_bias`` over any 8 updates in a row. Updates of one length in a random order give about 0.12.
    window_bias: float = 0.0
    #: How long the epoch takes under the time model, with its fixed part, in units of length.
    time: float = 0.0
    #: Whether ``step_lengths`` has given each step all lengths.
    mixed_steps: bool = False


def score(
    lengths: ArrayLike,
    plan: _Plan,
    *,
    next_plan: _Plan | None = None,
    world_size: int | None = None,
    **settings: Unpack[_settings.Keywords],
) -> Figures:
    """Prices any sampler's batches as `BatchSampler.figures` does ours. Broken promises are counted, not refused.

    >>> found = score([2, 4, 3], [[[0, 1], [1]]], max_padded=8)
    >>> found.padding, found.missing, found.duplicated
    (0.16666666666666666, 1, 1)

    An index out of range is an error. A step is ragged unless each rank has one batch that is not empty. Under
    ``max_total`` alone, batches count as packed.

    Args:
        lengths: A number for each sample, or a row of up to four.
        plan: ``plan[step][rank]`` lists indices into ``lengths``. A rank with no batch has None or an empty list.
        next_plan: The next epoch's plan. Without it, ``repeat`` is NaN.
        world_size: By default, the most batches that a step has.
        **settings: The limits, and perhaps ``time_model``, ``accumulate``, ``length_multiple``, ``rank_memory`` and
            ``rank_speed``.
    """
    checked = _settings.checked("score", settings)
    if unused := sorted(checked.keys() - _PRICING):
        raise TypeError(f"score has no keyword `{unused[0]}`: that is for making batches, and these are made already")
    ranks = {} if world_size is None else {"world_size": _arguments.integer("world_size", world_size)}
    table = as_table(lengths)
    given = _read("plan", plan, len(table))
    following = None if next_plan is None else _read("next_plan", next_plan, len(table))
    return Figures(**_samplers.score(table, given, following, checked | ranks))


def _read(name: str, plan: Any, samples: int) -> _samplers.GivenPlan:
    given = _samplers.GivenPlan(samples)
    for step, batches in enumerate(_in_order(name, plan)):
        for rank, batch in enumerate(_in_order(f"{name}[{step}]", batches)):
            # A stream's batch lists the samples themselves.
            listed, filler = (batch.indices, batch.filler) if isinstance(batch, Batch) else (batch, False)
            indices = [] if listed is None else _indices(f"{name}[{step}][{rank}]", listed)
            try:
                given.add(step, rank, indices, filler)
            except ValueError as error:
                raise ValueError(f"`{name}`: {error}") from None
    return given


def _in_order(place: str, values: object) -> Iterable[Any]:
    if not _arguments.is_ordered(values) or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"`{place}` is {reprlib.repr(values)}, not a list; {_LAYOUT}")
    return values


def _indices(place: str, batch: Any) -> list[int]:
    listed = list(
        batch if isinstance(batch, Set) else _in_order(place, batch.tolist() if hasattr(batch, "tolist") else batch)
    )
    if all(type(index) is int and abs(index) < 2**63 for index in listed):
        return listed
    return [_arguments.integer(f"{place}[{at}]", index) for at, index in enumerate(listed)]
