#!/usr/bin/env python3
"""Prices an epoch of each corpus by published GPU times, as a multiple of planner 2's. It needs SNUGBATCH_SHARED.

docs/benchmarks.md gives the method.
"""

from __future__ import annotations

import argparse
import warnings
from itertools import zip_longest
from typing import Any

import gpu_prices
import numpy as np
from corpora import BUDGETS
from peer_samplers import Job, cut_sampler

import snugbatch

ENCODER, LLAMA = "h100-encoder-1024", "a100-llama-8b"
FRAMES_A_SECOND = 25
#: Each corpus with its table of times, and the tokens in a unit of its lengths.
CASES = [
    ("librispeech", ENCODER, FRAMES_A_SECOND),
    ("ami", ENCODER, FRAMES_A_SECOND),
    ("commonvoice", ENCODER, FRAMES_A_SECOND),
    ("openchat", LLAMA, 1),
    ("arxiv", LLAMA, 1),
    ("arxiv", ENCODER, 1),
]


def compare(corpus: str, table: str, unit: int, ranks: int, with_lhotse: bool) -> dict[str, str]:
    lengths = np.random.default_rng(0).permutation(
        np.loadtxt(gpu_prices.shared_folder() / f"data/lengths/{corpus}.txt")
    )
    timer, budget = gpu_prices.timer_of(table, unit), BUDGETS[corpus]
    fitted = gpu_prices.fitted_time_model(timer, lengths, budget)
    common = {"max_padded": budget, "world_size": ranks, "rank": "all", "oversize": "alone"}

    def price(batches: list[list[int]]) -> float:
        steps = (batches[first : first + ranks] for first in range(0, len(batches), ranks))
        return gpu_prices.time_of_steps(timer, lengths, steps)

    base = price(list(snugbatch.BatchSampler(lengths, planner=2, **common)))

    def known(figure: str, **settings: Any) -> str:
        sampler = snugbatch.BatchSampler(lengths, **common, **settings)
        return f"{price(list(sampler)) / base:.3f} ({getattr(sampler.figures(), figure):.3f})"

    stream = snugbatch.StreamingSampler(lengths.tolist(), float, **common, time_model=fitted, step_lengths="mixed")
    streamed = price([list(batch.indices) for batch in stream])
    row = {
        "default (window_bias)": known("window_bias"),
        "mixed (length_bias)": known("length_bias", time_model=fitted, step_lengths="mixed"),
        "guessed time": known("length_bias", step_lengths="mixed"),
        "mixed stream": f"{streamed / base:.3f} ({stream.figures().length_bias:.3f})",
        "auto mixes": str(snugbatch.BatchSampler(lengths, **common, time_model=fitted).figures().mixed_steps),
    }
    if with_lhotse:
        driver = cut_sampler(Job(lengths, budget, ranks), theirs=True, recipe=False)
        of_ranks = [list(map(driver.indices, driver.batches(0, rank))) for rank in range(ranks)]
        row["Lhotse"] = f"{gpu_prices.time_of_steps(timer, lengths, zip_longest(*of_ranks)) / base:.3f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[8])
    parser.add_argument("--lhotse", action="store_true", help="price Lhotse's batches too, which takes minutes")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for ranks in options.ranks:
        rows = {f"{case[0]}, {case[1]}": compare(*case, ranks, options.lhotse) for case in CASES}
        print(f"{f'{ranks} ranks':32}", *(f"{name:22}" for name in next(iter(rows.values()))))
        for name, row in rows.items():
            print(f"{name:32}", *(f"{cell:22}" for cell in row.values()), flush=True)


if __name__ == "__main__":
    main()
