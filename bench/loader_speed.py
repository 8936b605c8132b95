"""Times a `Loader` and a bare DataLoader on the same batches, with the same collator.

The DataLoader has a `BatchSampler`, so both plan each epoch. The loop does nothing with a batch, so any cost of the
Loader shows in full. They take turns, and the figure is the median of the rounds' ratios, in the CPU time of the
process and its workers.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import soundfile
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

import snugbatch


def pad_ids(rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    ids = pad_sequence([torch.tensor(row["input_ids"]) for row in rows], batch_first=True)
    return {"input_ids": ids, "attention_mask": ids != 0}


def read_and_pad(paths: list[Path]) -> torch.Tensor:
    return pad_sequence(
        [torch.from_numpy(soundfile.read(each, dtype="float32")[0]) for each in paths], batch_first=True
    )


def cpu_seconds(batches: Iterable[Any]) -> float:
    def now() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = now()
    for _ in batches:
        pass
    return now() - start


def cases(samples: int, folder: Path) -> Iterable[tuple[str, Any, Any, Any, Any, float]]:
    """A name, the data, its lengths, the Loader's collator and the DataLoader's, and the budget."""
    rng = np.random.default_rng(0)
    tokens = np.clip(rng.lognormal(5, 0.7, samples), 4, 2048).astype(int)
    rows = [{"input_ids": rng.integers(1, 30_000, length).tolist()} for length in tokens]
    yield "Token ids in a list", rows, tokens, pad_ids, pad_ids, 8192
    yield "The same, default collator", rows, tokens, None, snugbatch.PaddingCollator(), 8192
    yield "Token ids in a Hugging Face data set", datasets.Dataset.from_list(rows), tokens, pad_ids, pad_ids, 8192
    seconds = rng.uniform(1, 15, 50)
    for number, length in enumerate(seconds):
        soundfile.write(folder / f"{number}.flac", rng.uniform(-0.1, 0.1, int(16_000 * length)), 16_000)
    clips = rng.integers(len(seconds), size=samples // 40)
    yield "FLAC files", [folder / f"{number}.flac" for number in clips], seconds[clips], read_and_pad, read_and_pad, 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 2])
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Data | Workers | DataLoader, ms a batch | Loader's throughput over its |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, data, lengths, own, bare, budget in cases(arguments.samples, Path(folder)):
            for workers in arguments.workers:
                weight = "length" if own else None
                loader = snugbatch.Loader(
                    data, lengths, collate_fn=own, weight=weight, max_padded=budget, num_workers=workers
                )
                sampler, times = snugbatch.BatchSampler(lengths, max_padded=budget), []
                plain = DataLoader(data, batch_sampler=sampler, collate_fn=bare, num_workers=workers)
                for turn in range(arguments.rounds):
                    way = -1 if turn % 2 else 1
                    times.append([cpu_seconds(each) for each in (plain, loader)[::way]][::way])
                plain_times, own_times = np.transpose(times)
                each, ratio = 1000 * np.median(plain_times) / len(sampler), np.median(plain_times / own_times)
                print(f"| {name} | {workers} | {each:.2f} | {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
