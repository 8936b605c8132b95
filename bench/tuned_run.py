#!/usr/bin/env python3
"""Tunes a Loader for a small Transformer on two processes, and holds the result against real epochs.

`predict` compares an epoch's time with what the tuned time model says. `unequal` makes the second process do each
forward pass four times, and compares epochs with and without the `rank_speed` that tuning finds. Each needs two idle
cores, and takes about a minute.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn

import snugbatch

VOCABULARY, WIDTH = 500, 128
RNG = np.random.default_rng(0)
TEXTS = [RNG.integers(1, VOCABULARY, length) for length in RNG.lognormal(4, 0.7, 1500).clip(4, 500).astype(int)]


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, 2)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> torch.Tensor:
        states = self.encoder(self.embedding(input_ids), src_key_padding_mask=attention_mask == 0)
        return nn.functional.cross_entropy(self.head(states[:, 0]), input_ids[:, 1] % 2)


def timed_epoch(loader: snugbatch.Loader, step: Callable[[Any], None]) -> float:
    distributed.barrier()
    start = time.perf_counter()
    for batch in loader:
        step(batch)
    return time.perf_counter() - start


def predict(make_loader: Callable[..., snugbatch.Loader], step: Any, trained: dict[str, Any], rounds: int) -> list[str]:
    lines = []
    for _ in range(rounds):
        loader = make_loader()
        loader.tune(step, **trained)
        steps, real = len(loader), timed_epoch(loader, step)
        predicted = torch.tensor(steps * loader.stats()["predicted_step_seconds"])
        distributed.all_reduce(predicted, distributed.ReduceOp.MAX)
        lines.append(f"{steps} steps: predicted {predicted:.2f} s, took {real:.2f} s ({predicted / real - 1:+.1%})")
    return lines


def unequal(make_loader: Callable[..., snugbatch.Loader], step: Any, trained: dict[str, Any], rounds: int) -> list[str]:
    found = make_loader().tune(step, **trained)
    if "rank_speed" not in found:
        raise SystemExit("tuning found the ranks equally fast")
    loaders = [make_loader(**found), make_loader(**found | {"rank_speed": None})]
    # In turn, so that a busy spell of the machine falls on both alike.
    seconds = np.array([[timed_epoch(loader, step) for loader in loaders] for _ in range(rounds)])
    lines = [
        f"with rank_speed {aware:.2f} s, without {plain:.2f} s ({aware / plain - 1:+.1%})" for aware, plain in seconds
    ]

    model, (batch, *_) = trained["model"], make_loader(**found, scale_by="update")
    (model(**batch.data) * batch.loss_scale).backward()
    gradient, indices = model.module.head.weight.grad.clone(), [[], []]
    distributed.all_gather_object(indices, batch.indices)
    whole = snugbatch.PaddingCollator()([TEXTS[index] for each in indices for index in each])
    (expected,) = torch.autograd.grad(model.module(**whole), model.module.head.weight)
    error = (gradient - expected).norm() / expected.norm()
    return [*lines, f"batches of {len(indices[0])} and {len(indices[1])} miss the gradient of one by {error:.1e}"]


def run_rank(rank: int, options: argparse.Namespace, store: Path) -> None:
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(Classifier())
    optimizer = torch.optim.AdamW(model.parameters())
    idle_passes = 3 if options.what == "unequal" and rank == 1 else 0

    def step(batch: Any) -> None:
        with torch.no_grad():
            for _ in range(idle_passes):
                model.module(**batch.data)
        (model(**batch.data) * batch.loss_scale).backward()
        optimizer.step()
        optimizer.zero_grad()

    def make_loader(**keywords: Any) -> snugbatch.Loader:
        return snugbatch.Loader(TEXTS, **{"weight": "samples", "max_padded": options.max_padded, **keywords})

    measure = predict if options.what == "predict" else unequal
    lines = measure(make_loader, step, {"model": model, "optimizer": optimizer}, options.rounds)
    if rank == 0:
        print(*lines, sep="\n")
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["predict", "unequal"])
    parser.add_argument("--max-padded", type=int, default=1500, help="the budget in tokens (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (options, Path(folder, "store")), nprocs=2)


if __name__ == "__main__":
    main()
