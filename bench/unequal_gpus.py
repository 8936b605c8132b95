#!/usr/bin/env python3
"""Plans real corpora for GPUs of which half have half the memory and 0.6 of the speed. It needs SNUGBATCH_SHARED.

An epoch's time is worked out here, from the lengths alone: a batch takes its padded size, or its total if packed, over
its rank's speed, and a step takes as long as its slowest batch. The ideal is all the lengths over the sum of the
speeds. The plan for equal GPUs must fit the smallest. Exits with 1 if a batch is over its rank's budget, a sample does
not come exactly once, or LibriSpeech or arXiv on four ranks takes over 5% longer than the ideal.
"""

from __future__ import annotations

import argparse
import sys
import time
import warnings
from typing import Any

import gpu_prices
import numpy as np
from corpora import BUDGETS

import snugbatch

SMALL_MEMORY, SLOW_SPEED = 0.5, 0.6
TARGET, HELD_TO_IT = 1.05, ("librispeech", "arxiv")
WAYS: dict[str, dict[str, Any]] = {
    "padded": {},
    "packed": {"sampler": "packing"},
    "mixed": {"step_lengths": "mixed"},
    "stream": {},
    "512 an update": {"update_samples": 512},
}


def planned(way: str, lengths: np.ndarray, budget: float, **settings: Any) -> tuple[list[list[int]], snugbatch.Figures]:
    settings |= {"max_total" if way == "packed" else "max_padded": budget, "rank": "all", **WAYS[way]}
    sampler: Any = (
        snugbatch.StreamingSampler(lengths.tolist(), float, **settings)
        if way == "stream"
        else snugbatch.BatchSampler(lengths, **settings)
    )
    return [[] if batch.filler else list(batch.indices) for batch in sampler], sampler.figures()


def compare(corpus: str, way: str, ranks: int, share: float) -> tuple[dict[str, str], bool]:
    lengths = np.loadtxt(gpu_prices.shared_folder() / f"data/lengths/{corpus}.txt")
    budget = BUDGETS[corpus] * share
    lengths = np.random.default_rng(0).permutation(lengths[lengths <= budget])
    memory = np.repeat([1, SMALL_MEMORY], [ranks - ranks // 2, ranks // 2])
    speed = np.where(memory < 1, SLOW_SPEED, 1)

    def costs(batches: list[list[int]]) -> np.ndarray:
        price = np.sum if way == "packed" else lambda own: len(own) * own.max(initial=0)
        return np.array([price(lengths[batch]) for batch in batches]).reshape(-1, ranks)

    def against_ideal(batches: list[list[int]]) -> float:
        return float((costs(batches) / speed).max(axis=1).sum() / (lengths.sum() / speed.sum()))

    start = time.process_time()
    batches, figures = planned(way, lengths, budget, world_size=ranks, rank_memory=memory, rank_speed=speed)
    seconds = time.process_time() - start
    alike, alike_figures = planned(way, lengths, budget * SMALL_MEMORY, world_size=ranks, oversize="alone")
    over = int((costs(batches) > budget * memory * (1 + 1e-9)).sum())
    is_once = sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    ours, theirs = against_ideal(batches), against_ideal(alike)
    is_held = corpus in HELD_TO_IT and ranks == 4 and share == 1 and way in ("padded", "packed", "stream")
    is_met = over == 0 and is_once and (ours <= TARGET or not is_held)
    row = {
        "over": f"{over} ({alike_figures.alone})",
        "time / ideal": f"{ours:.3f} ({theirs:.3f})",
        "equal takes": f"{theirs / ours - 1:+.1%}",
        "steps": f"{figures.steps} ({alike_figures.steps})",
        "CPU s": f"{seconds:.2f}",
    }
    for name in ("padding", "waste_attention", "repeat", "length_bias"):
        row[name] = f"{getattr(figures, name):.3f} ({getattr(alike_figures, name):.3f})"
    return row | {"verdict": "ok" if is_met else "MISS"}, is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[4])
    parser.add_argument("--corpora", nargs="+", default=["librispeech", "arxiv", "ami", "commonvoice", "openchat"])
    parser.add_argument("--ways", nargs="+", default=list(WAYS), choices=WAYS)
    parser.add_argument("--budget", type=float, default=1, help="as a share of each corpus's usual one")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("In brackets: the plan for equal GPUs, at the smallest one's budget.")
    verdicts = []
    for ranks in options.ranks:
        for at, (corpus, way) in enumerate((corpus, way) for corpus in options.corpora for way in options.ways):
            row, is_met = compare(corpus, way, ranks, options.budget)
            verdicts.append(is_met)
            if at == 0:
                print(f"{f'{ranks} ranks':26}", *(f"{name:15}" for name in row))
            print(f"{f'{corpus}, {way}':26}", *(f"{cell:15}" for cell in row.values()), flush=True)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
