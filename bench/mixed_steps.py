#!/usr/bin/env python3
"""Prices an epoch of each corpus by published GPU times, against matched steps. It needs SNUGBATCH_SHARED.

The time model is fitted to at most 40 of the prices. Cells give the time of mixed steps as a multiple of that of
matched ones, and in brackets `length_bias`. docs/benchmarks.md has the times for 8 ranks, where the bias is 0.01 to
0.03.

    Corpus, model          2 ranks       4             64            8, a stream   8, no time model
    LibriSpeech, encoder   1.012 (0.01)  1.012 (0.01)  1.013 (0.02)  1.014 (0.01)  1.012 (0.02)
    AMI, encoder           1.035 (0.02)  1.058 (0.02)  1.038 (0.01)  1.070 (0.01)  1.095 (0.02)
    Common Voice, encoder  1.016 (0.01)  1.036 (0.02)  1.026 (0.01)  1.029 (0.01)  1.034 (0.02)
    OpenChat, Llama        1.015 (0.25)  1.013 (0.03)  1.004 (0.02)  1.011 (0.03)  1.015 (0.03)
    arXiv, Llama           1.004 (0.01)  1.007 (0.02)  1.003 (0.01)  1.006 (0.01)  1.009 (0.01)
    arXiv, encoder         1.007 (0.02)  1.014 (0.02)  1.009 (0.01)  1.011 (0.01)  1.096 (0.01)

Over half of OpenChat has one length, so two ranks cannot mix it evenly. The default's spread order takes no longer, and
on 8 ranks its `window_bias` is 0.025 to 0.030.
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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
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
