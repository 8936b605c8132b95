#!/usr/bin/env python3
"""Trains small language models with each way to batch, for equal updates on one schedule, and compares their loss.

docs/benchmarks.md gives the method.
"""

from __future__ import annotations

import argparse
import json
import math
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from loss_models import LONGEST, MODELS, TEXTS, ByteModel

import snugbatch

RANKS = 4
#: Each batch of an update, as its rank, its samples and its share of the update.
Update = list[tuple[int, list[int], float]]


@dataclass(frozen=True)
class Planned:
    keywords: dict[str, Any] = field(default_factory=dict)

    def sampler(self, lengths: list[int], per_epoch: int, seed: int) -> snugbatch.BatchSampler:
        """With the smallest budget that takes no more updates an epoch, so that all see as much text in each."""

        def at(budget: int) -> snugbatch.BatchSampler:
            settings = {"world_size": RANKS, "rank": "all", "oversize": "alone", "seed": seed, **self.keywords}
            return snugbatch.BatchSampler(lengths, max_padded=budget, **settings)

        batches = per_epoch * RANKS * self.keywords.get("accumulate", 1)
        budgets = count(sum(lengths) // batches, max(1, sum(lengths) // batches // 200))
        return next(sampler for sampler in map(at, budgets) if len(sampler) <= batches)

    def updates(self, lengths: list[int], per_epoch: int, seed: int) -> Iterator[Update]:
        sampler = self.sampler(lengths, per_epoch, seed)
        for epoch in count():
            sampler.set_epoch(epoch)
            batches = ((batch.rank, list(batch), batch.share) for batch in sampler)
            while update := list(islice(batches, RANKS * self.keywords.get("accumulate", 1))):
                yield update


class Shuffled:
    def updates(self, lengths: list[int], per_epoch: int, seed: int) -> Iterator[Update]:
        random, sizes = np.random.default_rng(seed), np.array(lengths)
        while True:
            for update in np.array_split(random.permutation(len(lengths)), per_epoch):
                batches = enumerate(np.array_split(update, RANKS))
                yield [(rank, batch.tolist(), sizes[batch].sum() / sizes[update].sum()) for rank, batch in batches]


BATCHINGS: dict[str, Planned | Shuffled] = {
    "shuffled": Shuffled(),
    "planner 1": Planned({"planner": 1, "max_repeat": 0.05}),
    "accumulate 1": Planned({"max_repeat": 0.05}),
    "accumulate 1, repeat 100%": Planned({"max_repeat": 1.0}),
    "accumulate 4": Planned({"max_repeat": 0.05, "accumulate": 4}),
    "accumulate 4, repeat 100%": Planned({"max_repeat": 1.0, "accumulate": 4}),
}


def train(model: ByteModel, samples: list[bytes], updates: Iterator[Update], total: int) -> None:
    """One process plays all the ranks. As under DistributedDataParallel, only rank 0's running statistics are kept."""
    optimiser = torch.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min((at + 1) / (0.05 * total), 1 - at / total))
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm1d)]
    for update in islice(updates, total):
        for rank, batch, share in update:
            for norm in norms:
                norm.momentum = 0.1 if rank == 0 else 0.0
            (share * model([samples[index] for index in batch])).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


@torch.no_grad()
def held_out_loss(model: ByteModel, samples: list[bytes]) -> float:
    model.eval()
    ordered = sorted(samples, key=len)
    groups = [ordered[at : at + 32] for at in range(0, len(ordered), 32)]
    return math.fsum(model(group).item() * sum(map(len, group)) for group in groups) / sum(map(len, samples))


def compare(kind: type[ByteModel], text: list[bytes], options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    samples, held_out = text[: options.samples], text[options.samples :][: options.samples // 2]
    lengths = list(map(len, samples))
    per_epoch = max(1, sum(lengths) // (RANKS * 4 * LONGEST))
    rows: dict[str, dict[str, Any]] = {}
    for name, batching in BATCHINGS.items():
        losses = []
        for seed in range(options.seeds):
            torch.manual_seed(seed)
            model = kind().to(options.device)
            train(model, samples, batching.updates(lengths, per_epoch, seed), options.updates)
            losses.append(held_out_loss(model, held_out))
        # Runs of one seed start from the same weights, so their difference is less noisy than either.
        above = np.subtract(losses, rows["shuffled"]["losses"] if rows else losses)
        error = statistics.stdev(above) / math.sqrt(len(above))
        rows[name] = {"losses": losses, "above_shuffled": above.mean(), "standard_error": error}
        if isinstance(batching, Planned):
            figures = batching.sampler(lengths, per_epoch, 0).figures()
            rows[name] |= {"length_bias": figures.length_bias, "repeat": figures.repeat}
        print(f"{name}: {statistics.mean(losses):.4f}", file=sys.stderr, flush=True)
    return rows


def print_rows(title: str, rows: dict[str, dict[str, Any]]) -> None:
    print(f"{title:28}    loss    above shuffled  length bias  repeat")
    for name, row in rows.items():
        figures = f"{row['length_bias']:11.3f}  {row['repeat']:6.1%}" if "repeat" in row else ""
        above = f"{row['above_shuffled']:+7.4f} ± {row['standard_error']:.4f}"
        print(f"{name:28}  {statistics.mean(row['losses']):6.3f}  {above}  {figures}")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--text", choices=TEXTS, action="append", help="default: both")
    add("--model", choices=MODELS, action="append", help="default: both")
    add("--samples", type=int, default=2800, help="to train on; up to half as many more are held out")
    add("--updates", type=int, default=400)
    add("--seeds", type=int, default=5)
    add("--device", default="cpu", help="such as cuda")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.seeds < 2 or options.updates < 1 or not 30 <= options.samples <= 3000:
        parser.error("--seeds must be at least 2, --updates at least 1, and --samples from 30 to 3000")
    torch.set_num_threads(1)
    report = {}
    for text in options.text or TEXTS:
        for model in options.model or MODELS:
            report[f"{model}, {text}"] = rows = compare(MODELS[model], TEXTS[text](), options)
            if not options.json:
                print_rows(f"{model}, {text}", rows)
    if options.json:
        print(json.dumps(report))


if __name__ == "__main__":
    main()
