"""split_batch beside verl's Karmarkar-Karp, on batches of 512 samples for 8 ranks. It prints a Markdown table.

    pip install --no-deps verl
    python bench/split_batch.py [FILE...]

Each file lists lengths in tokens; long-tailed lengths are always tried too. A sample of length d takes
d + d**2 / 24576, as verl assumes. verl is driven as its trainer does: ranks of equal counts first, and then each rank's
micro-batches, as many on all ranks and one more until all are within budget.

These results are for 30 random batches, under 16,384 tokens. "Slowest rank" is how far that rank's sum is over the
mean, in the worst batch. "Waiting" is the cost of meeting after every step.

    Lengths      Split                           Steps  Slowest rank  Waiting  Time
    arXiv        verl                            11.97  0.00%         0.20%    39 ms
                 split_batch                     11.97  0.00%         0.03%    2.9 ms
    Long-tailed  verl                            7.87   6.28%         6.56%    51 ms
                 split_batch                     7.43   0.02%         4.42%    3.2 ms
                 with equal_counts, as verl has  7.47   1.48%         4.32%    3.0 ms

Some waiting remains where one sample fills a batch, since its rank must make up that time at other steps.
"""

from __future__ import annotations

import importlib.util
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np

import snugbatch

RANKS, SAMPLES, BUDGET, CROSSOVER, BATCHES = 8, 512, 16_384, 24_576, 30
Steps = list[list[Any]]


def verls_partitions() -> Any:
    """Loads that one file, so that verl's dependencies need not be installed."""
    package = importlib.util.find_spec("verl")
    if package is None or not package.submodule_search_locations:
        raise SystemExit("verl is not installed; see this file's docstring")
    path = Path(package.submodule_search_locations[0], "utils", "seqlen_balancing.py")
    for name in ("verl", "verl.protocol", "verl.utils", "verl.utils.device"):
        sys.modules[name] = MagicMock()
    spec = importlib.util.spec_from_file_location("seqlen_balancing", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.get_seqlen_balanced_partitions


def by_verl(partitions: Any, lengths: np.ndarray) -> Steps:
    work = lengths * CROSSOVER + lengths**2
    ranks = [np.array(own) for own in partitions(work.tolist(), RANKS, equal_size=True)]
    count = max(math.ceil(lengths[own].sum() / BUDGET) for own in ranks)
    while True:
        split = [[own[part] for part in partitions(work[own].tolist(), count, equal_size=False)] for own in ranks]
        if all(lengths[batch].sum() <= BUDGET for own in split for batch in own):
            # verl sorts each rank's micro-batches by their work, which matches them across ranks.
            return list(map(list, zip(*(sorted(own, key=lambda b: -work[b].sum()) for own in split), strict=True)))
        count += 1


def by_snugbatch(lengths: np.ndarray, **options: Any) -> Steps:
    return snugbatch.split_batch(lengths, world_size=RANKS, max_total=BUDGET, time_model=(CROSSOVER, 0), **options)


def measured(split: Callable[[np.ndarray], Steps], lengths: np.ndarray) -> list[float]:
    """The steps, how far the slowest rank is over the mean, the waiting at each step, and the milliseconds."""
    began = time.perf_counter()
    steps = split(lengths)
    seconds = time.perf_counter() - began
    times = np.array([[(lengths[batch] + lengths[batch] ** 2 / CROSSOVER).sum() for batch in step] for step in steps])
    mean = times.sum() / RANKS
    return [len(steps), 100 * (times.sum(0).max() / mean - 1), 100 * (times.max(1).sum() / mean - 1), 1000 * seconds]


def main() -> None:
    random = np.random.default_rng(0)
    corpora = {Path(name).stem: snugbatch.read_lengths(name) for name in sys.argv[1:]}
    corpora["long-tailed"] = random.lognormal(7, 1, 100_000)
    splits = {
        "verl": partial(by_verl, verls_partitions()),
        "`split_batch`": by_snugbatch,
        "with `equal_counts`": partial(by_snugbatch, equal_counts=True),
    }
    print(
        "| Lengths | Split | Steps | Slowest rank, worst % | Waiting, % | ms | Worse than verl in |\n"
        + "|---" * 7
        + "|"
    )
    for name, corpus in corpora.items():
        batches = [np.ceil(random.choice(corpus, SAMPLES)).clip(1, BUDGET).astype(np.int64) for _ in range(BATCHES)]
        rows = {title: np.array([measured(split, batch) for batch in batches]) for title, split in splits.items()}
        for title, own in rows.items():
            worse = (own[:, [0, 2]] > rows["verl"][:, [0, 2]]).any(1).sum()
            cells = (
                f"{own[:, 0].mean():.2f} | {own[:, 1].max():.2f} | {own[:, 2].mean():.2f} | {np.median(own[:, 3]):.1f}"
            )
            print(f"| {name} | {title} | {cells} | {worse} of {BATCHES} |")


if __name__ == "__main__":
    main()
