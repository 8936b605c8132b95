"""How good a plan is."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Figures:
    """How good one epoch is on all ranks, under the names of ``snugbatch plan --json``. Shares run from 0 to 1."""

    #: The samples that the epoch had to place.
    samples: int
    #: The batches of all ranks together.
    batches: int
    #: The steps of the epoch.
    steps: int
    #: A lower bound on the steps of any plan.
    fewest_steps: int
    #: The share of the batches' cost that is not real length.
    padding: float
    #: The share of GPU time spent waiting for each step's costliest batch.
    idle: float
    #: Padding and idle time together.
    waste: float
    #: The share of its batch-mates that a sample meets again next epoch. NaN from `score` without a next plan.
    repeat: float
    #: How far the mean length strays along the epoch; nearly always under 2 when steps are shuffled.
    drift: float
    #: The costliest batch, as a share of its budget.
    peak: float
    #: Batches over a limit. This and the next three count broken promises, and so are 0 for snugbatch's samplers.
    over_budget: int
    #: Samples that are in no batch.
    missing: int
    #: How many times a sample came again.
    duplicated: int
    #: Steps in which some rank has no batch, unless ``tail="uneven"`` allows it.
    ragged_steps: int
    #: Repeats of weight 0, given to ranks for which no sample was left.
    fillers: int
    #: Samples left out by ``oversize="skip"``.
    skipped: int
    #: Samples left out by ``tail="drop"``.
    dropped: int
    #: Samples over budget that ``oversize="alone"`` let through.
    alone: int
    #: What a batch's time was taken to be, in words.
    time_model: str
    #: Sentences about what could be better.
    warnings: list[str]
    #: ``waste`` if a row of length d takes d + d**2 / Q, where Q is the 99th percentile of the lengths.
    waste_attention: float = 0.0
    #: ``waste`` if a row of length d takes d + X, where X is a fifth of the median length.
    waste_overhead: float = 0.0
    #: The share of the variation in length that lies between updates: 0 if each is a fair sample of the data.
    length_bias: float = 0.0
    #: How many times the optimiser runs.
    updates: int = 0
    #: For each source of a mixture: its "name", "samples", "share", "length_share" and "passes" in this epoch.
    sources: list[dict[str, Any]] = field(default_factory=list)
