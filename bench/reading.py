"""Times snugbatch and Lhotse on one manifest of LibriSpeech-like cuts, each in a process of its own.

Both end with the same list of durations. Lhotse reads lazily, which is its quickest and smallest way.

For a million cuts in 918 MiB of JSON Lines, docs/benchmarks.md has the times. Gzipped to 165 MiB, they take snugbatch
2.8 s and Lhotse 1.33 45 s. Beyond its imports, snugbatch needs 6 MiB and Lhotse about 40.
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

READERS = {
    "Lhotse": "[cut.duration for cut in lhotse.load_manifest_lazy(path)]",
    "snugbatch": "snugbatch.read_lengths(path)",
}

MEASURE = """
import hashlib, json, resource, sys, time
import numpy, {module}
path = sys.argv[1]
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
before, start = peak(), time.process_time()
lengths = {expression}
seconds, after = time.process_time() - start, peak()
digest = hashlib.sha256(numpy.asarray(lengths)).hexdigest()
print(json.dumps(dict(seconds=seconds, peak=after, growth=after - before, digest=digest)))
"""


def librispeech_like_cut(rng: random.Random, words: list[str]) -> dict[str, object]:
    """The fields that an icefall recipe stores: a supervision, a recording and filter-bank features."""
    speaker, chapter = rng.randrange(9000), rng.randrange(300000)
    name = f"{speaker}-{chapter}-{rng.randrange(120):04d}"
    samples = 80 * rng.randrange(300, 3500)
    span = {"start": 0, "duration": samples / 16000}
    text = " ".join(rng.choices(words, k=samples // 6000))
    source = f"/data/LibriSpeech/train-clean-360/{speaker}/{chapter}/{name}.flac"
    return {
        "id": f"{name}-{rng.randrange(10**6)}",
        **span,
        "channel": 0,
        "supervisions": [
            {"id": name, "recording_id": name, **span, "channel": 0, "text": text, "speaker": str(speaker)}
        ],
        "features": {
            "type": "kaldi-fbank",
            "num_frames": samples // 160,
            "num_features": 80,
            "frame_shift": 0.01,
            "sampling_rate": 16000,
            **span,
            "storage_type": "lilcom_chunky",
            "storage_path": f"data/fbank/librispeech_feats_train/feats-{rng.randrange(16)}.lca",
            "storage_key": f"{rng.randrange(10**9)},{rng.randrange(10**5)},{rng.randrange(10**5)}",
            "channels": 0,
        },
        "recording": {
            "id": name,
            "sources": [{"type": "file", "channels": [0], "source": source}],
            "sampling_rate": 16000,
            "num_samples": samples,
            "duration": span["duration"],
            "channel_ids": [0],
        },
        "type": "MonoCut",
    }


def write_manifests(plain: Path, packed: Path, count: int) -> None:
    """Repeats a block that is far larger than gzip's window, so that it packs no better than fresh cuts would."""
    rng = random.Random(0)
    words = ["".join(rng.choices("ETAOINSHRDLU", k=rng.randint(2, 8))) for _ in range(3000)]
    lines = [(json.dumps(librispeech_like_cut(rng, words)) + "\n").encode() for _ in range(min(count, 10_000))]
    with plain.open("wb") as plain_file, packed.open("wb") as packed_file:
        for size, times in ((len(lines), count // len(lines)), (count % len(lines), 1)):
            block = b"".join(lines[:size])
            member = gzip.compress(block)
            for _ in range(times):
                plain_file.write(block)
                packed_file.write(member)


def measure(reader: str, path: Path) -> dict[str, float]:
    code = MEASURE.format(module=reader.lower(), expression=READERS[reader])
    result: dict[str, float] = json.loads(subprocess.check_output([sys.executable, "-c", code, str(path)]))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cuts", type=int, default=1_000_000)
    count = parser.parse_args().cuts
    if count < 1:
        parser.error(f"--cuts must be positive, got {count}")
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "cuts.jsonl"), Path(folder, "cuts.jsonl.gz")
        write_manifests(*paths, count)
        for path in paths:
            print(f"{path.name}: {count:,} cuts, {path.stat().st_size / 2**20:.0f} MiB")
            results = {reader: measure(reader, path) for reader in READERS}
            for reader, result in results.items():
                print(
                    f"  {reader:<10} {result['seconds']:6.2f} s of CPU, peak {result['peak']:.0f} MiB, "
                    f"of which {result['growth']:.0f} MiB after the imports"
                )
            if results["Lhotse"]["digest"] != results["snugbatch"]["digest"]:
                sys.exit("the two readers gave different durations")
            print(f"  {results['Lhotse']['seconds'] / results['snugbatch']['seconds']:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
