"""How long a trainer waits for a stream, and how long a resume takes, beside Lhotse. It prints Markdown tables.

    python bench/stream_waits.py

The resume needs the indexed manifests of Lhotse 2.0, and is left out on earlier releases.

These results compare the Lhotse class with Lhotse 2.0.0a7. The trainer takes 20 ms a step, and 2 workers feed it from
Shar archives. They all share two cores, so the share of waiting varies by about a point. A resume is of an indexed
manifest, at a buffer of 2,000.

    Sampler           Longest wait for a batch  Trainer waits  Resume at 1%  At 90%
    Lhotse            10 ms                     4.5%           0.13 s        0.12 s
    snugbatch.lhotse  12 ms                     5.9%           0.17 s        0.16 s

These results are of planner 2.
"""

from __future__ import annotations

import tempfile
import time
import warnings
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Any

import lhotse.dataset
import numpy as np
from lhotse import CutSet
from lhotse.dataset import IterableDatasetWrapper, make_worker_init_fn
from peer_samplers import manifest
from shar_cuts import write_cuts
from torch.utils.data import DataLoader

import snugbatch.lhotse

KINDS = {"Lhotse": lhotse.dataset.DynamicBucketingSampler, "snugbatch": snugbatch.lhotse.DynamicBucketingSampler}
KEYWORDS = {"max_duration": 200, "shuffle": True, "num_buckets": 30, "rank": 0, "world_size": 1}
STEP_SECONDS = 0.02


def speech(count: int) -> np.ndarray:
    return np.random.default_rng(0).triangular(1, 14, 20, count).round(2)


def waits_between_batches(kind: Any, path: Path) -> np.ndarray:
    times = [time.perf_counter() for _ in kind(CutSet.from_jsonl_lazy(path), buffer_size=20_000, **KEYWORDS)]
    return np.diff(times)


class Audio:
    def __getitem__(self, cuts: Any) -> int:
        return sum(cut.load_audio().size for cut in cuts)


def idle_share(kind: Any, shar: Path) -> float:
    """After each worker's first batch, over three buffers of each."""
    cuts = CutSet.from_shar(in_dir=shar, shuffle_shards=True, seed="randomized").repeat()
    dataset = IterableDatasetWrapper(Audio(), kind(cuts, buffer_size=5_000, **KEYWORDS))
    batches = iter(DataLoader(dataset, batch_size=None, num_workers=2, worker_init_fn=make_worker_init_fn()))
    list(islice(batches, 2))
    waited, began = 0.0, time.perf_counter()
    for _ in range(1800):
        time.sleep(STEP_SECONDS)
        asked = time.perf_counter()
        next(batches)
        waited += time.perf_counter() - asked
    return waited / (time.perf_counter() - began)


def resume_seconds(kind: Any, path: Path, buffer_size: int) -> list[float]:
    """At 1% and 90% of the epoch: from the load to the first batch, the least of three tries."""

    def make() -> Any:
        return kind(CutSet.from_file(path, indexed=True), buffer_size=buffer_size, **KEYWORDS)

    sampler, total, seen, states = make(), len(CutSet.from_file(path, indexed=True)), 0, []
    for batch in sampler:
        seen += len(batch)
        if seen >= total * (0.01, 0.9)[len(states)]:
            states.append(deepcopy(sampler.state_dict()))
            if len(states) == 2:
                break

    def once(state: Any) -> float:
        resumed, loaded = make(), deepcopy(state)
        began = time.perf_counter()
        resumed.load_state_dict(loaded)
        next(iter(resumed))
        return time.perf_counter() - began

    return [min(once(state) for _ in range(3)) for state in states]


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = folder / "speech.jsonl"
        manifest(speech(100_000).tolist(), path)
        _, shar = write_cuts(folder, speech(6_000), 1_000)
        print("| Sampler | Longest wait, ms | 99.9th percentile, ms | Trainer idle, % |\n" + "|---" * 4 + "|")
        for title, kind in KINDS.items():
            waits = 1000 * waits_between_batches(kind, path)
            idle = 100 * idle_share(kind, shar)
            print(f"| {title} | {waits.max():.0f} | {np.quantile(waits, 0.999):.1f} | {idle:.1f} |")
        if not hasattr(CutSet, "has_constant_time_access"):
            return
        print("\n| Sampler | Buffer | Resume at 1%, s | At 90%, s |\n" + "|---" * 4 + "|")
        for buffer_size in (2_000, 20_000):
            for title, kind in KINDS.items():
                early, late = resume_seconds(kind, path, buffer_size)
                print(f"| {title} | {buffer_size:,} | {early:.2f} | {late:.2f} |")


if __name__ == "__main__":
    main()
