"""Times `measure_lengths` and Lhotse's `RecordingSet.from_dir` on one folder of WAV and FLAC files.

Both get as many jobs, and take turns. The files are in the page cache. Each time is the least of the rounds.
"""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lhotse
import numpy as np
import soundfile

import snugbatch


def write_clips(folder: Path, count: int) -> None:
    """Neither reads more than a header, so the clips are short."""
    rng, kinds = np.random.default_rng(0), []
    for number in range(200):
        ending, file = ("wav", "flac")[number % 2], io.BytesIO()
        soundfile.write(file, rng.uniform(-0.1, 0.1, rng.integers(1600, 8000)), 16000, format=ending)
        kinds.append((ending, file.getvalue()))
    for number in range(count):
        ending, sound = kinds[rng.integers(len(kinds))]
        path = folder / f"{number // 100:03d}" / f"{number:05d}.{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sound)


def timed(work: Callable[[], object]) -> tuple[float, float, object]:
    """The wall time, and the CPU time of this process and its workers."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    result = work()
    return time.perf_counter() - wall, sum(os.times()[:4]) - cpu, result


def by_lhotse(clips: Path, jobs: int) -> list[float]:
    recordings = lhotse.RecordingSet.from_dir(clips, "*.*", num_jobs=jobs)
    return [each.duration for each in sorted(recordings, key=lambda each: each.id)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clips = Path(scratch, "clips")
        write_clips(clips, arguments.files)
        print("| Jobs | Reader | Seconds | CPU seconds |\n|--:|---|--:|--:|")
        for jobs in arguments.jobs:
            times: dict[str, list[tuple[float, float]]] = {}
            for turn in range(arguments.rounds):
                cache = Path(scratch, f"cache-{jobs}-{turn}")

                def by_snugbatch(jobs: int = jobs, cache: Path = cache) -> list[float]:
                    return snugbatch.measure_lengths(clips, jobs=jobs, cache=cache).tolist()

                readers = {"Lhotse": lambda jobs=jobs: by_lhotse(clips, jobs)}
                readers |= {"snugbatch": by_snugbatch, "snugbatch, cached": by_snugbatch}
                found = []
                for name, reader in readers.items():
                    wall, cpu, lengths = timed(reader)
                    times.setdefault(name, []).append((wall, cpu))
                    found.append(lengths)
                if not found[0] == found[1] == found[2]:
                    raise SystemExit("the readers' lengths differ")
            for name, each in times.items():
                wall, cpu = np.min(each, axis=0)
                print(f"| {jobs} | {name} | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
