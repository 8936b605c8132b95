#!/usr/bin/env python3
"""Trains small models with each way to batch, for equal updates on one schedule, and compares their loss.

With --priced it also finds the GPU time that each needs to reach the loss of shuffled batches.

docs/benchmarks.md has the main results. It trains on 2,800 samples and 4 ranks, and every way to batch sees as much
text in an update. A causal Transformer of width 64 predicts the bytes of Python's manual for 400 updates. A pretrained
BERT of two layers names the module of a block of code for 200, with one loss a sample.

Times are those of an encoder on an H100, as if the longest sample had 2,048 tokens. The extra updates are estimated
from two runs that are a quarter longer. On Python's code, the Transformer's loss is 13±5 by default and -10±3 with
mixed steps. Under `planner=2`, `max_repeat=1` hardly changed the loss (168±17 against 151±19), and `accumulate=4` at a
quarter of the budget doubled that of a model with batch normalisation.
"""

from __future__ import annotations

import argparse
import json
import math
import shelve
import statistics
import sys
from collections.abc import Iterator, MutableMapping
from contextlib import nullcontext
from itertools import islice
from typing import Any

import gpu_prices
import numpy as np
import torch
from loss_batchings import BATCHINGS, RANKS, Job, Update
from loss_models import TASKS, Task

#: The texts are short, so they are priced as if the longest had this many tokens.
PRICED_LONGEST = 2048
PRICE_TABLE = "h100-encoder-1024"
#: What mixed steps are planned by, in tokens. It is about what a fit to that table gives.
USUAL_TIME_MODEL = (2700, 0, 700)
#: How much more training lowers the loss is found from longer runs of the first seeds.
LONGER_RUN, LONGER_SEEDS = 1.25, 2


def pieces_of(task: Task, batch: list[int], factor: float) -> Iterator[tuple[list[int], float]]:
    """Halves of a batch that pads much. They have the same gradient, and take less time here."""
    lengths = sorted(task.lengths[at] for at in batch)
    if len(batch) < 6 or len(batch) * lengths[-1] < 1.3 * sum(lengths):
        yield batch, factor
        return
    batch = sorted(batch, key=task.lengths.__getitem__)
    for half in (batch[: len(batch) * 2 // 3], batch[len(batch) * 2 // 3 :]):
        yield half, factor * task.weight_of(half) / task.weight_of(batch)


def train(task: Task, updates: list[Update], seed: int, device: str) -> float:
    """One process plays all the ranks. As under DistributedDataParallel, only rank 0's running statistics are kept."""
    torch.manual_seed(seed)
    model, total = task.make_model().to(device).train(), len(updates)
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=task.learning_rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min((at + 1) / (0.05 * total), 1 - at / total))
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm1d)]
    for update in updates:
        for rank, batch, factor in update:
            for norm in norms:
                norm.momentum = 0.1 if rank == 0 else 0.0
            for piece, share in [(batch, factor)] if norms else pieces_of(task, batch, factor):
                (share * model([task.samples[at] for at in piece])).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return held_out_loss(model.eval(), task)


@torch.no_grad()
def held_out_loss(model: torch.nn.Module, task: Task) -> float:
    held_out = sorted(range(task.trained, len(task.samples)), key=task.lengths.__getitem__)
    groups = [held_out[at : at + 32] for at in range(0, len(held_out), 32)]
    losses = (model([task.samples[at] for at in group]).item() * task.weight_of(group) for group in groups)
    return math.fsum(losses) / task.weight_of(held_out)


class Comparison:
    def __init__(self, name: str, options: argparse.Namespace, finished: MutableMapping[str, float]) -> None:
        self.name, self.options, self.finished = name, options, finished
        self.task = task = TASKS[name](options.samples)
        lengths, unit = task.lengths[: task.trained], PRICED_LONGEST / task.longest
        budget = 4 * task.longest
        self.timer = gpu_prices.timer_of(PRICE_TABLE, unit) if options.priced else None
        quadratic, overhead, fixed = (tokens / unit for tokens in USUAL_TIME_MODEL)
        self.job = Job(lengths, max(1, sum(lengths) // (RANKS * budget)), task.by_samples, (quadratic, overhead, fixed))

    def updates(self, batching: str, total: int, seed: int) -> list[Update]:
        return list(islice(BATCHINGS[batching].updates(self.job, seed), total))

    def losses(self, batching: str, total: int, seeds: int | None = None) -> np.ndarray:
        found = []
        for seed in range(seeds or self.options.seeds):
            run = f"{self.name}, {self.options.samples} samples, {batching}, {total} updates, seed {seed}"
            if run not in self.finished:
                self.finished[run] = train(self.task, self.updates(batching, total, seed), seed, self.options.device)
                print(f"{run}: {self.finished[run]:.4f}", file=sys.stderr, flush=True)
            found.append(self.finished[run])
        return np.array(found)

    def time_of(self, batching: str, timer: gpu_prices.Timer) -> float:
        updates = self.updates(batching, self.options.updates, 0)
        steps = [update[first : first + RANKS] for update in updates for first in range(0, len(update), RANKS)]
        return gpu_prices.time_of_steps(timer, self.job.lengths, ([batch for _, batch, _ in step] for step in steps))

    def gain_of_longer_run(self, batching: str) -> float:
        usual, longer = (
            self.losses(batching, round(self.options.updates * by), LONGER_SEEDS) for by in (1, LONGER_RUN)
        )
        return (usual - longer).mean()

    def row(self, batching: str) -> dict[str, Any]:
        total = self.options.updates
        losses = self.losses(batching, total)
        # Runs of one seed start from the same weights, so their difference is less noisy than either.
        above = losses - self.losses("shuffled", total)
        error = statistics.stdev(above) / math.sqrt(len(above))
        row = {"losses": losses.tolist(), "above_shuffled": above.mean(), "standard_error": error}
        if self.timer:
            row["update_time"] = self.time_of(batching, self.timer) / self.time_of("shuffled", self.timer)
            row["updates"] = row["updates_error"] = None
            gain = 1 if batching == "shuffled" else self.gain_of_longer_run(batching)
            if gain > 0:  # A straight line through the two runs, against the logarithm of their updates.
                row["updates"] = LONGER_RUN ** (above.mean() / gain)
                row["updates_error"] = row["updates"] * (LONGER_RUN ** (error / gain) - 1)
        return row


def print_rows(title: str, rows: dict[str, dict[str, Any]]) -> None:
    print(f"{title:24}    loss    above shuffled  update time  updates  time to its loss")
    for name, row in rows.items():
        cells = f"{statistics.mean(row['losses']):6.3f}  {row['above_shuffled']:+7.4f} ± {row['standard_error']:.4f}"
        if time := row.get("update_time"):
            cells += f"  {time:11.2f}"
        if time and row["updates"]:
            cells += f"  {row['updates']:7.2f}  {time * row['updates']:9.2f} ± {time * row['updates_error']:.2f}"
        print(f"{name:24}  {cells}")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--task", choices=TASKS, action="append", help="default: all")
    add("--batching", choices=BATCHINGS, action="append", help="default: all")
    add("--samples", type=int, default=2800, help="to train on; up to half as many more are held out")
    add("--updates", type=int, default=400)
    add("--seeds", type=int, default=4)
    add("--priced", action="store_true", help="it needs SNUGBATCH_SHARED, and takes longer")
    add("--keep", metavar="FILE", help="where finished runs are kept, so that a later call goes on from them")
    add("--device", default="cpu", help="such as cuda")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.seeds < 2 or options.updates < 1 or not 30 <= options.samples <= 3000:
        parser.error("--seeds must be at least 2, --updates at least 1, and --samples from 30 to 3000")
    torch.set_num_threads(1)
    report = {}
    with shelve.open(options.keep) if options.keep else nullcontext({}) as finished:
        for task in options.task or TASKS:
            comparison = Comparison(task, options, finished)
            report[task] = {name: comparison.row(name) for name in options.batching or BATCHINGS}
            if not options.json:
                print_rows(task, report[task])
    if options.json:
        print(json.dumps(report))


if __name__ == "__main__":
    main()
