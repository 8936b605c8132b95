#!/usr/bin/env python3
"""Compares snugbatch with the samplers of Lhotse, SpeechBrain, Transformers and fairseq, where they are installed.

Every row is scored from its batches by bench/plan_score.py.

docs/benchmarks.md has the main results. A file's lengths are shuffled first. SpeechBrain has 60 buckets. Planning a
million samples peaks at 22 MB, against Lhotse's 210, SpeechBrain's 201, Transformers' 74 and fairseq's 39. With an
icefall recipe's keywords and 150,000 cuts, the Lhotse class is 21 times as fast as Lhotse's on eager cuts, and 1.8
times on lazy ones, where parsing takes most of the time.

Of fairseq, only the compiled batcher is needed. In a fresh environment, install `'setuptools<80' wheel cython numpy`,
then `fairseq==0.12.2` with `--no-deps --no-build-isolation`, and link its `fairseq` folder into one on `PYTHONPATH`.
"""

from __future__ import annotations

import argparse
import ctypes
import gc
import importlib
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peer_samplers import DRIVERS, Job, fairseq_batcher
from plan_score import other_wastes, score

import snugbatch

BUDGETS = {"read_speech": 200, "long_tailed": 200, "two_peaked": 200, "text": 32768}
PEERS = {
    "Lhotse": partial(importlib.import_module, "lhotse.dataset"),
    "SpeechBrain": partial(importlib.import_module, "speechbrain.dataio.sampler"),
    "Transformers": lambda: [importlib.import_module(name) for name in ("accelerate", "transformers.trainer_pt_utils")],
    "fairseq": fairseq_batcher,
}
#: Ours, the peer, and how many times as fast ours is meant to be.
SPEED_TARGETS = [
    ("BatchSampler", "Lhotse", 400),
    ("BatchSampler", "fairseq", 4),
    ("snugbatch.lhotse, eager", "Lhotse, recipe, eager", 2),
    ("snugbatch.lhotse, lazy", "Lhotse, recipe, lazy", 2),
]
Row = dict[str, Any]


def built_in(name: str) -> np.ndarray:
    command = [sys.executable, "-m", "snugbatch", "lengths", "--demo", name]
    return np.array(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split(), dtype=float)


def quality(name: str, job: Job) -> Row:
    driver = DRIVERS[name](job)
    first, second = (
        [[driver.indices(batch) for batch in driver.batches(epoch, rank)] for rank in range(job.world_size)]
        for epoch in (0, 1)
    )
    return score(job.lengths, job.budget, first, second) | other_wastes(job.lengths, first)


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def speed(name: str, job: Job, seconds: float) -> Row:
    """Times construction and one epoch; the best of as many runs as fit in `seconds`. The first gives the memory."""
    driver = DRIVERS[name](job)
    # Freed pages would hide growth, and the collector would charge each sampler for looking through its input.
    gc.freeze()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before, times, peak = resident_bytes("VmRSS"), [], 0
    while not times or (sum(times) < seconds and len(times) < 30):
        start = time.process_time()
        for _ in driver.batches(0, 0):
            pass
        times.append(time.process_time() - start)
        peak = peak or max(1, resident_bytes("VmHWM") - before)
    return {"samples": len(job.lengths), "samples_per_second": len(job.lengths) / min(times), "peak_bytes": peak}


def apart(work: Any, *arguments: Any) -> Row:
    """Runs in a forked process, so that no row inherits another's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def installed_peers() -> tuple[list[str], list[str]]:
    found, absent = [], []
    for name, load in PEERS.items():
        try:
            load()
            found.append(name)
        except (ImportError, OSError) as error:
            absent.append(f"{name} is left out: {error}")
    return found, absent


def quality_rows(job: Job, peers: list[str]) -> dict[str, Row]:
    rows = {"BatchSampler": quality("BatchSampler", job)}

    def add_peer(peer: str, ours: str) -> None:
        rows[peer] = quality(peer, job)
        matched = quality(ours, replace(job, max_repeat=rows[peer]["repeat"]))
        rows[f"{ours.partition(',')[0]} at the repeat of {peer.partition(',')[0]}"] = matched

    for peer in peers:
        add_peer(peer, "BatchSampler")
    if "Lhotse" in peers:
        # Lhotse treats lazy cuts as it does eager ones, so one row stands for both.
        add_peer("Lhotse, recipe, eager", "snugbatch.lhotse, eager")
        rows["snugbatch.lhotse, eager"] = quality("snugbatch.lhotse, eager", job)
        rows["snugbatch.lhotse, lazy"] = quality("snugbatch.lhotse, lazy", job)
    return rows


def speed_rows(job: Job, peers: list[str], options: argparse.Namespace) -> dict[str, Row]:
    drawn = np.random.default_rng(0).choice(job.lengths, options.speed_samples)
    jobs = dict.fromkeys(["BatchSampler", *peers], Job(drawn, job.budget, world_size=1))
    with tempfile.TemporaryDirectory() as folder:
        if "Lhotse" in peers:
            fewer = Job(drawn[: options.recipe_samples], job.budget, 1, manifest=Path(folder) / "cuts.jsonl.gz")
            jobs |= {name: fewer for name in DRIVERS if name.endswith(("eager", "lazy"))}
        return {name: apart(speed, name, each, options.seconds) for name, each in jobs.items()}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *rest in [header, *rows]:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
    print()


def print_report(report: Row) -> None:
    print(f"{report['samples']:,} samples, budget {report['budget']:g}, {report['world_size']} ranks\n")
    shares = ["waste", "waste_attention", "waste_overhead", "repeat"]
    counts = ["steps", "over_budget", "missing", "duplicated", "ragged_steps"]
    rows = [
        [name, *(f"{row[key]:.2%}" for key in shares), *(str(row[key]) for key in counts), f"{row['peak']:.2f}"]
        for name, row in report["quality"].items()
    ]
    print_table(["sampler", *shares, *counts, "peak"], rows)
    rows = [
        [name, f"{row['samples']:,}", f"{row['samples_per_second']:,.0f}", f"{row['peak_bytes'] / 1e6:.1f}"]
        for name, row in report["speed"].items()
    ]
    if rows:
        print_table(["sampler, one rank", "samples", "samples a second", "peak MB"], rows)
    for ratio in report["ratios"]:
        verdict = "met" if ratio["times"] >= ratio["target"] else "MISSED"
        print(f"{ratio['ours']} against {ratio['peer']}: {ratio['times']:.1f} times; {ratio['target']} is {verdict}")
    print(*report["absent"], sep="\n")


def parse_options() -> tuple[argparse.Namespace, Job]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("file", nargs="?", help="lengths, or any manifest that snugbatch reads")
    add("--field", help="the file's field that holds the length")
    add("--demo", choices=BUDGETS, help="built-in lengths in place of a file (default: read_speech)")
    add("--max-padded", type=float, help="the budget; needed with a file")
    add("--world-size", type=int, default=8, help="ranks that the plans are scored for (default: %(default)s)")
    add("--samples", type=int, default=30_000, help="score at most so many, drawn at random (default: %(default)s)")
    add("--speed-samples", type=int, default=1_000_000, help="lengths to time; 0 for none (default: %(default)s)")
    add("--recipe-samples", type=int, default=150_000, help="of those, for the recipe rows (default: %(default)s)")
    add("--seconds", type=float, default=3, help="repeat a timing for this long (default: %(default)s)")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.file and (options.demo or options.max_padded is None):
        parser.error("a file needs --max-padded, and takes the place of --demo")
    demo = options.demo or "read_speech"
    budget = BUDGETS[demo] if options.max_padded is None else options.max_padded
    try:
        lengths = snugbatch.read_lengths(options.file, options.field) if options.file else built_in(demo)
        snugbatch.BatchSampler([], max_padded=budget, world_size=options.world_size, rank=0)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if lengths.ndim != 1:
        parser.error("the peers take one length a sample; choose it with --field")
    if min(len(lengths), options.samples, options.recipe_samples, options.speed_samples or 30) < 30:
        parser.error("Lhotse needs at least 30 samples for its 30 buckets")
    # Lhotse mixes only within its buffer, and recipes shuffle their manifests beforehand.
    return options, Job(np.random.default_rng(0).permutation(lengths)[: options.samples], budget, options.world_size)


def main() -> None:
    options, job = parse_options()
    peers, absent = installed_peers()
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    speeds = speed_rows(job, peers, options) if options.speed_samples else {}
    rate = {name: row["samples_per_second"] for name, row in speeds.items()}
    report = {
        "samples": len(job.lengths),
        "budget": job.budget,
        "world_size": job.world_size,
        "quality": quality_rows(job, peers),
        "speed": speeds,
        "ratios": [
            {"ours": ours, "peer": peer, "times": rate[ours] / rate[peer], "target": target}
            for ours, peer, target in SPEED_TARGETS
            if peer in rate
        ],
        "absent": absent,
    }
    if options.json:
        print(json.dumps(report))
    else:
        print_report(report)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The tables show what the samplers would warn of.
    main()
