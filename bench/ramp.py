#!/usr/bin/env python3
"""Times the planning of an epoch under a ramp of 500 updates, against the same without. It needs SNUGBATCH_SHARED.

Each time is the least processor time of several interleaved runs, to make a sampler and plan its first epoch. The
target is a ratio of at most 2. `filled` is the mean load of the ramp's batches over their share of the budget.
"""

from __future__ import annotations

import argparse
import time
import warnings
from typing import Any

import gpu_prices
import numpy as np
from corpora import BUDGETS
from numpy.typing import NDArray

import snugbatch

RAMP = (0.25, 500)
MOST_RATIO = 2
#: A corpus, how many times it is repeated, its sampler and its ranks.
CASES = [
    ("librispeech", 1, "bucketing", 1),
    ("librispeech", 1, "bucketing", 8),
    ("librispeech", 1, "bucketing", 64),
    ("librispeech", 10, "bucketing", 8),
    ("librispeech", 10, "bucketing", 64),
    ("librispeech", 100, "bucketing", 64),
    ("ami", 1, "bucketing", 8),
    ("commonvoice", 1, "bucketing", 8),
    ("arxiv", 1, "bucketing", 8),
    ("arxiv", 1, "packing", 1),
    ("arxiv", 1, "packing", 8),
    ("arxiv", 10, "packing", 8),
    ("openchat", 1, "packing", 8),
]


def seconds_to_plan(lengths: NDArray[np.float64], settings: dict[str, Any]) -> float:
    start = time.process_time()
    len(snugbatch.BatchSampler(lengths, **settings))
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore")
    print(f"{'case':42}{'steps':>15}{'ms':>16}{'ratio':>7}{'waste':>15}{'filled':>8}")
    missed = 0
    for corpus, copies, kind, ranks in CASES:
        lengths = np.tile(np.loadtxt(gpu_prices.shared_folder() / f"data/lengths/{corpus}.txt"), copies)
        limit = {"max_total" if kind == "packing" else "max_padded": BUDGETS[corpus]}
        plain: dict[str, Any] = {**limit, "sampler": kind, "world_size": ranks, "rank": 0, "oversize": "skip"}
        both = (plain, {**plain, "ramp": RAMP})
        without, under = np.min([[seconds_to_plan(lengths, each) for each in both] for _ in range(runs)], axis=0)
        samplers = [snugbatch.BatchSampler(lengths, **each) for each in both]
        before, after = (sampler.figures() for sampler in samplers)
        shares = np.linspace(RAMP[0], 1, RAMP[1], endpoint=False)
        costs = (
            lengths[batch].sum() if kind == "packing" else len(batch) * lengths[batch].max() for batch in samplers[1]
        )
        filled = np.mean([cost / share for share, cost in zip(shares, costs, strict=False)]) / BUDGETS[corpus]
        missed += under > MOST_RATIO * without
        print(
            f"{f'{corpus} x {copies}, {kind}, {ranks} ranks':42}{before.steps:8}{after.steps:7}"
            f"{1000 * without:8.1f}{1000 * under:8.1f}{under / without:7.2f}"
            f"{before.waste:8.1%}{after.waste:7.1%}{filled:8.1%}"
        )
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
