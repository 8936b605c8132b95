"""The figures of a plan, from its batches alone, so that every sampler is judged by the same code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import zip_longest

import numpy as np

#: For each rank, its batches in order; for each batch, its samples.
Ranks = list[list[list[int]]]


def repeat_rate(first: Ranks, second: Ranks) -> float:
    """The share of a sample's batch-mates that are with it again in the second epoch."""
    homes = {sample: (rank, step) for rank, own in enumerate(second) for step, b in enumerate(own) for sample in b}
    shares = []
    for batch in (batch for own in first for batch in own if len(batch) > 1):
        later = [homes.get(sample) for sample in batch]
        company = Counter(later)
        shares += [(company[home] - 1) / (len(batch) - 1) if home else 0 for home in later]
    return float(np.mean(shares)) if shares else 0.0


def waste_under(price: Callable[[np.ndarray], np.ndarray], lengths: np.ndarray, ranks: Ranks) -> float:
    """If a row of length d takes price(d)."""
    steps = zip_longest(*ranks, fillvalue=[])
    slowest = [max(len(batch) * price(lengths[batch].max(initial=0)) for batch in step) for step in steps]
    seen = list({sample for own in ranks for batch in own for sample in batch})
    return float(1 - price(lengths[seen]).sum() / (len(ranks) * sum(slowest))) if sum(slowest) else 0.0


def other_wastes(lengths: np.ndarray, ranks: Ranks) -> dict[str, float]:
    crossover, median = np.quantile(lengths, [0.99, 0.5], method="lower")
    return {
        "waste_attention": waste_under(lambda d: d + d * d / (crossover or np.inf), lengths, ranks),
        "waste_overhead": waste_under(lambda d: d + median / 5, lengths, ranks),
    }


def score(lengths: np.ndarray, budget: float, first: Ranks, second: Ranks) -> dict[str, float]:
    steps = list(zip_longest(*first, fillvalue=[]))
    costs = np.array([[len(batch) * lengths[batch].max(initial=0) for batch in step] for step in steps])
    costs = costs.reshape(len(steps), len(first))
    visits = np.bincount([sample for step in steps for batch in step for sample in batch], minlength=len(lengths))
    return {
        "waste": waste_under(lambda d: d, lengths, first),
        "repeat": repeat_rate(first, second),
        "steps": len(steps),
        "over_budget": int((costs > budget * (1 + 1e-12)).sum()),
        "missing": int((visits == 0).sum()),
        "duplicated": int((visits[visits > 0] - 1).sum()),
        "ragged_steps": sum(not all(step) for step in steps),
        "peak": float(costs.max(initial=0) / budget),
    }
