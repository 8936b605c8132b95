"""Packs texts that are longer than a row by the Loader's `oversize="split"`, and by TRL's `bfd_split`.

Each token is its own position in the corpus, so the rows themselves show that every token comes exactly once.
The exit status is 1 if one does not, or if the Loader takes more rows than TRL, with each at its default or at its
tightest. By default the Loader keeps a few rows spare, so that every epoch can have new rows and as many.
"""

import argparse
import sys
from collections.abc import Iterable
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from trl import pack_dataset

import snugbatch


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", help="a file with each text's number of tokens")
    parser.add_argument("--row", type=int, default=2048)
    arguments = parser.parse_args()
    lengths, row = snugbatch.read_lengths(arguments.lengths).astype(np.int64), arguments.row
    total = int(lengths.sum())
    ids = pa.LargeListArray.from_arrays(np.cumsum([0, *lengths]), np.arange(total, dtype=np.int32))
    texts = datasets.Dataset(pa.table({"input_ids": ids}), fingerprint="texts")

    def report(name: str, rows: Iterable[Any]) -> tuple[int, bool]:
        times_seen, count = np.zeros(total, np.uint8), 0
        for tokens in rows:
            assert len(tokens) <= row
            times_seen[tokens] += 1
            count += 1
        is_whole = bool((times_seen == 1).all())
        print(f"| {name} | {count:,} | {1 - total / (count * row):.3%} | {'yes' if is_whole else 'NO'} |")
        return count, is_whole

    print(f"{len(lengths):,} texts, {(lengths > row).mean():.0%} of them over {row:,}, with {total:,} tokens")
    print("\n| Packer | Rows | Unused | Every token once |\n|---|--:|--:|---|")
    own = []
    for name, shuffle in {"snugbatch": True, "snugbatch, the same rows in every epoch": False}.items():
        settings = {"sampler": "packing", "max_total": row, "oversize": "split", "shuffle": shuffle, "check": False}
        loader = snugbatch.Loader(texts.with_format("numpy"), lengths, **settings)
        own.append(report(name, (batch.data["input_ids"][0].numpy() for batch in loader)))
    datasets.disable_progress_bars()
    peers = []
    for name, options in {"TRL": {}, "TRL, all texts at once": {"batch_size": None}}.items():
        packed = pack_dataset(texts, row, "bfd_split", options).with_format("numpy")
        peers.append(report(name, (each["input_ids"] for each in packed)))
    return 0 if all(is_whole and rows <= most for (rows, is_whole), (most, _) in zip(own, peers, strict=True)) else 1


if __name__ == "__main__":
    sys.exit(main())
