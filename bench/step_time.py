#!/usr/bin/env python3
"""Prices each sampler's epoch with the measured step times of real models, and checks that against a real run.

It times the forward and backward pass of three models, of 2 layers and width 128, at 18 lengths and 5 batch sizes. It
then prices each sampler's epoch step by step, each as long as its slowest rank, without communication or loading.
Lhotse's batches are priced as if they all fitted.

Cells say how many times as long as snugbatch's an epoch takes with Lhotse, and with random batches of the largest safe
fixed size.

    Corpus        Ranks  Transformer  Conformer    Transducer
    LibriSpeech   8      1.04, 1.34   1.04, 1.31   1.04, 1.51
    LibriSpeech   64     1.04, 1.37   1.04, 1.34   1.03, 1.55
    AMI           8      1.14, 6.39   1.14, 6.68   1.18, 6.58
    AMI           64     1.31, 14.31  1.28, 12.44  1.42, 15.69
    Common Voice  8      1.38, 2.17   1.25, 2.54   1.85, 2.21
    Common Voice  64     2.60, 2.82   2.13, 3.30   3.90, 2.62
    LJ Speech     8      1.02, 1.60   1.02, 1.54   1.02, 1.61
    LJ Speech     64     1.04, 1.67   1.03, 1.62   1.04, 1.68

LJ Speech is by Ito and Johnson (2017). The check is a run of the Transformer under DistributedDataParallel on 2
processes. With `ami.txt --grid 12 --repeats 3 --check-samples 12000`, an epoch is priced at 83.6 s with Lhotse and 83.5
s with snugbatch; docs/benchmarks.md has the real times.

These results are of planner 2.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import lhotse.dataset
import numpy as np
import torch
from peer_samplers import cut_indices, cut_set
from peers import built_in
from timed_models import MODELS, TimeGrid, timed_step

import snugbatch

SAMPLERS = ["fixed size", "Lhotse", "planner 1", "snugbatch"]
#: For each step and rank, the rows of the batch and its longest length.
Shapes = np.ndarray


def batches_of(name: str, lengths: np.ndarray, budget: float, ranks: int) -> list[list[int]]:
    """Step by step, and rank by rank."""
    if name == "Lhotse":
        cuts, keywords = cut_set(lengths.tolist()), {"max_duration": budget, "shuffle": True, "num_buckets": 30}
        samplers = [
            lhotse.dataset.DynamicBucketingSampler(cuts, world_size=ranks, rank=rank, **keywords)
            for rank in range(ranks)
        ]
        return [cut_indices(batch) for step in zip(*samplers, strict=True) for batch in step]
    settings: dict[str, Any] = {"max_padded": budget, "planner": 1 if name == "planner 1" else None}
    if name == "fixed size":
        settings = {"sampler": "random", "max_count": int(budget / lengths.max())}
    return list(snugbatch.BatchSampler(lengths, world_size=ranks, rank="all", **settings))


def shapes_of(name: str, lengths: np.ndarray, budget: float, ranks: int) -> Shapes:
    shapes = [(len(batch), lengths[batch].max()) for batch in batches_of(name, lengths, budget, ranks)]
    return np.reshape(shapes, (-1, ranks, 2))


def price(grid: TimeGrid, shapes: Shapes) -> float:
    """Each step takes as long as its slowest rank."""
    return float(grid.seconds(*shapes.reshape(-1, 2).T).reshape(shapes.shape[:2]).max(axis=1).sum())


def make_model(name: str, options: argparse.Namespace, device: torch.device) -> torch.nn.Module:
    torch.set_num_threads(1)
    return MODELS[name](options.width, options.layers).to(device)


def run_rank(
    rank: int, name: str, epochs: dict[str, Shapes], lengths: np.ndarray, options: argparse.Namespace, folder: Path
) -> None:
    device = torch.device(options.device)
    if device.type != "cpu":
        device = torch.device(device.type, rank % torch.get_device_module(device).device_count())
    torch.distributed.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
    model = make_model(name, options, device)
    # Measured again with both processes at work, since they slow each other down where they share a core or its cache.
    grid = TimeGrid(model, lengths, options.max_padded, options.repeats, device)
    model = torch.nn.parallel.DistributedDataParallel(model)
    timed_step(model, 1, 1.0, device)
    results = {sampler: {"priced": price(grid, shapes), "real": 0.0} for sampler, shapes in epochs.items()}
    for step in range(max(map(len, epochs.values()))):
        for sampler, shapes in epochs.items():  # In turn, so that a busy spell of the machine falls on all alike.
            if step < len(shapes):
                start = time.perf_counter()
                timed_step(model, int(shapes[step, rank, 0]), shapes[step, rank, 1], device)
                results[sampler]["real"] += time.perf_counter() - start
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()


def check_pricing(name: str, grid: TimeGrid, lengths: np.ndarray, options: argparse.Namespace) -> dict[str, Any]:
    epochs = {sampler: shapes_of(sampler, lengths, options.max_padded, 2) for sampler in SAMPLERS[1:]}
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (name, epochs, grid.lengths, options, Path(folder)), nprocs=2)
        results = json.loads((Path(folder) / "0.json").read_text())
    return {sampler: {"priced_alone": price(grid, shapes), **results[sampler]} for sampler, shapes in epochs.items()}


def print_report(report: dict[str, Any]) -> None:
    print(f"{'seconds an epoch':40}", *(f"{name:>10}" for name in SAMPLERS), " against Lhotse")
    for row in report["epochs"]:
        seconds = row["seconds"]
        title = f"{row['corpus']}, {row['model']}, {row['ranks']} ranks"
        print(
            f"{title:40}",
            *(f"{seconds[name]:10.2f}" for name in SAMPLERS),
            f"{seconds['snugbatch'] / seconds['Lhotse'] - 1:+15.1%}",
        )
    for sampler, row in report["check"].items():
        print(f"On 2 processes, {sampler}:", ", ".join(f"{key} {seconds:.2f} s" for key, seconds in row.items()))


def parse_options() -> tuple[argparse.Namespace, dict[str, np.ndarray]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="durations in seconds, or manifests (default: built-in lengths)")
    add("--max-padded", type=float, default=200, help="the budget in seconds (default: %(default)s)")
    add("--world-size", type=int, action="append", help="default: 8 and 64")
    add("--model", choices=MODELS, action="append", help="default: all")
    add("--width", type=int, default=128, help="a multiple of 4; a GPU needs 512 or so to be busy")
    add("--layers", type=int, default=2)
    add("--grid", type=int, default=18, help="lengths to measure at (default: %(default)s)")
    add("--repeats", type=int, default=5, help="passes over the grid (default: %(default)s)")
    add("--check-samples", type=int, default=20_000, help="of the first corpus, for the real run; 0 for none")
    add("--device", default="cpu", help="such as cuda")
    add("--json", action="store_true")
    options = parser.parse_args()
    if min(options.grid - 1, options.repeats, options.layers, options.width // 4) < 1 or options.width % 4:
        parser.error("--grid must be at least 2, --repeats and --layers at least 1, and --width a multiple of 4")
    try:
        corpora = {path.stem: snugbatch.read_lengths(path) for path in options.files}
        corpora = corpora or {name: built_in(name) for name in ("read_speech", "long_tailed")}
        for lengths in corpora.values():
            if lengths.ndim != 1 or len(lengths) < 30 or not lengths.any():
                raise ValueError("each corpus needs one duration a sample, and 30 samples for Lhotse's buckets")
            snugbatch.BatchSampler(lengths, max_padded=options.max_padded, world_size=1)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    # Lhotse mixes only within its buffer, and recipes shuffle their manifests beforehand.
    return options, {name: np.random.default_rng(0).permutation(lengths) for name, lengths in corpora.items()}


def main() -> None:
    options, corpora = parse_options()
    device, everything = torch.device(options.device), np.concatenate(list(corpora.values()))
    grid_lengths = np.geomspace(np.quantile(everything[everything > 0], 0.01), everything.max(), options.grid)
    grids = {
        name: TimeGrid(
            make_model(name, options, device), np.unique(grid_lengths), options.max_padded, options.repeats, device
        )
        for name in options.model or MODELS
    }
    report: dict[str, Any] = {"epochs": [], "check": {}}
    if options.check_samples:
        (model, grid), lengths = next(iter(grids.items())), next(iter(corpora.values()))
        report["check"] = check_pricing(model, grid, lengths[: options.check_samples], options)
    for corpus, lengths in corpora.items():
        for ranks in options.world_size or [8, 64]:
            epochs = {sampler: shapes_of(sampler, lengths, options.max_padded, ranks) for sampler in SAMPLERS}
            for model, grid in grids.items():
                seconds = {sampler: price(grid, shapes) for sampler, shapes in epochs.items()}
                report["epochs"].append({"corpus": corpus, "model": model, "ranks": ranks, "seconds": seconds})
    if options.json:
        print(json.dumps(report))
    else:
        print_report(report)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Lhotse warns of eager cuts.
    main()
