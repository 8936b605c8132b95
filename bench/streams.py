"""The waste of streams beside Lhotse's, by budget, buffer size and the way that ranks are fed.

    python bench/streams.py FILE... [--feeds shared single shards]

Each file lists lengths in seconds. Those from 0.1 to 30 are shuffled once and read as lazy cuts. Lhotse has 30 buckets,
and every sampler drops its last partial batches. It prints a Markdown table for each feed.

Cells give the mean of the three wastes in percent, as snugbatch's/Lhotse's. "Repeat" is snugbatch's on 8 ranks, if the
source comes in the same order again.

    Corpus        Budget  Buffer  8 ranks, one stream  1 rank   8 ranks, a shard each  Repeat
    LibriSpeech   200     20,000  0.8/3.7              0.6/3.0  1.4/3.9                6%
    LibriSpeech   200     2,000   2.4/5.4              1.0/2.9  2.5/4.4                29%
    LibriSpeech   1,000   20,000  2.7/4.0              2.2/3.4  3.0/4.0                6%
    LibriSpeech   1,000   5,000   3.2/5.6              2.0/3.4  2.7/4.3                36%
    AMI           200     20,000  4.4/9.3              4.3/8.0  7.3/10.2               5%
    AMI           200     2,000   9.4/12.5             4.7/8.0  8.4/12.4               40%
    AMI           1,000   20,000  5.4/10.4             2.7/8.4  4.1/9.4                44%
    AMI           1,000   5,000   14.4/16.7            8.8/8.5  11.7/40.5              57%
    Common Voice  200     20,000  1.3/4.1              1.1/3.6  2.0/4.8                7%
    Common Voice  200     2,000   3.7/6.2              1.5/3.6  3.3/5.2                35%
    Common Voice  1,000   20,000  3.2/6.9              1.2/4.0  1.4/4.9                30%
    Common Voice  1,000   5,000   5.9/9.6              3.5/4.3  5.2/5.8                39%

`snugbatch.lhotse` is within 0.3 of these figures. Batches are at least 0.94 times as full as Lhotse's.
"""

from __future__ import annotations

import argparse
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from peer_samplers import cut_indices, cut_set
from plan_score import Ranks, other_wastes, repeat_rate, waste_under

import snugbatch

RANKS = 8
SETTINGS = [(200, 20_000), (200, 2_000), (1_000, 20_000), (1_000, 5_000)]
FEEDS = {"shared": "8 ranks, one stream", "single": "1 rank", "shards": "8 ranks, a shard each"}


@dataclass(frozen=True)
class Job:
    lengths: np.ndarray
    budget: float
    buffer_size: int
    feed: str

    def shard(self, rank: int) -> np.ndarray:
        """Each rank has all the lengths in an order of its own, so that a shard is as long as the corpus."""
        count = len(self.lengths)
        return np.random.default_rng(rank).permutation(count) if self.feed == "shards" else np.arange(count)


@contextmanager
def as_rank(rank: int, world_size: int) -> Iterator[None]:
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(world_size))
    try:
        yield
    finally:
        del os.environ["RANK"], os.environ["WORLD_SIZE"]


def by_class(kind: Callable[..., Any], job: Job, epoch: int = 0) -> Ranks:
    """A class with Lhotse's keywords. Shards have no shared seed, as in NeMo."""
    keywords = {"max_duration": job.budget, "buffer_size": job.buffer_size, "num_buckets": 30, "drop_last": True}
    ranks = []
    for rank in range(1 if job.feed == "single" else RANKS):
        order = job.shard(rank)
        cuts = cut_set(job.lengths[order].tolist()).repeat(times=1, preserve_id=True)
        place = {"rank": rank, "world_size": RANKS} if job.feed == "shared" else {"rank": 0, "world_size": 1}
        with as_rank(rank, RANKS) if job.feed == "shards" else as_rank(place["rank"], place["world_size"]):
            sampler = kind(cuts, shuffle=True, seed=rank if job.feed == "shards" else 0, **place, **keywords)
            sampler.set_epoch(epoch)
            ranks.append([order[cut_indices(batch)].tolist() for batch in sampler])
    return ranks


def by_lhotse(job: Job) -> Ranks:
    from lhotse.dataset import DynamicBucketingSampler

    return by_class(DynamicBucketingSampler, job)


def by_our_class(job: Job) -> Ranks:
    from snugbatch.lhotse import DynamicBucketingSampler

    return by_class(DynamicBucketingSampler, job)


def by_our_stream(job: Job, epoch: int = 0) -> Ranks:
    settings = {"max_padded": job.budget, "buffer_size": job.buffer_size, "tail": "drop"}
    ranks = []
    for rank in range(1 if job.feed == "single" else RANKS):
        place = {
            "shared": {"rank": rank, "world_size": RANKS},
            "single": {"rank": 0, "world_size": 1},
            "shards": {"sharded": True, "seed": rank, "steps": int(job.lengths.sum() / job.budget)},
        }[job.feed]
        sampler = snugbatch.StreamingSampler(job.shard(rank).tolist(), job.lengths.__getitem__, **place, **settings)
        sampler.set_epoch(epoch)
        ranks.append([list(batch) for batch in sampler])
    return ranks


def figures(job: Job, ranks: Ranks) -> tuple[float, float]:
    """The mean of the three wastes, and how full the batches are. The first rank to finish ends the epoch."""
    steps = min(map(len, ranks))
    ranks = [own[:steps] for own in ranks]
    lengths = job.lengths
    if job.feed == "shards":  # No rank's samples are repeats of another's.
        ranks = [[[at + rank * len(lengths) for at in batch] for batch in own] for rank, own in enumerate(ranks)]
        lengths = np.tile(lengths, RANKS)
    wastes = [waste_under(lambda d: d, lengths, ranks), *other_wastes(lengths, ranks).values()]
    full = np.mean([lengths[batch].sum() for own in ranks for batch in own]) / job.budget
    return float(np.mean(wastes)), float(full)


def row(name: str, job: Job) -> str:
    ours = by_our_stream(job)
    theirs, stream, our_class = (figures(job, ranks) for ranks in (by_lhotse(job), ours, by_our_class(job)))
    cells = [name, f"{job.budget:,}", f"{job.buffer_size:,}", f"{100 * theirs[0]:.1f}"]
    cells += [f"{100 * waste:.1f} ({waste / theirs[0]:.2f})" for waste, _ in (stream, our_class)]
    cells += [f"{min(stream[1], our_class[1]) / theirs[1]:.2f}"]
    own = slice(1 if job.feed == "shards" else None)
    cells.append(f"{100 * repeat_rate(ours[own], by_our_stream(job, 1)[own]):.0f}")
    return f"| {' | '.join(cells)} |"


def read(path: Path) -> np.ndarray:
    lengths = snugbatch.read_lengths(path)
    return np.random.default_rng(0).permutation(lengths[(lengths >= 0.1) & (lengths <= 30)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--feeds", nargs="+", choices=FEEDS, default=list(FEEDS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for feed in arguments.feeds:
        print(f"\n| {FEEDS[feed]} | Budget | Buffer | Lhotse | Stream | Lhotse class | Fullness | Repeat |")
        print("|---" * 8 + "|")
        for path in arguments.files:
            for budget, buffer_size in SETTINGS:
                print(row(path.stem, Job(read(path), budget, buffer_size, feed)), flush=True)


if __name__ == "__main__":
    main()
