"""How good a plan is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figures:
    """One epoch on all ranks, under the names of ``snugbatch plan --json``. Shares are fractions from 0 to 1."""

    samples: int
    batches: int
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
    over_budget: int
    missing: int
    duplicated: int
    ragged_steps: int
    fillers: int
    skipped: int
    dropped: int
    alone: int
    time_model: str
    warnings: list[str]
    #: ``waste`` if a row of length d takes d + d**2 / Q, where Q is the 99th percentile of the lengths.
    waste_attention: float = 0.0
    #: ``waste`` if a row of length d takes d + X, where X is a fifth of the median length.
    waste_overhead: float = 0.0
    #: The share of the variation in length that lies between updates: 0 if each is a fair sample of the data.
    length_bias: float = 0.0
