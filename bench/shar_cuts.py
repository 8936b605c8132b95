"""Generated cuts with silent audio, as a manifest and as Shar archives."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import soundfile
from lhotse import AudioSource, CutSet, MonoCut, Recording, SupervisionSegment


def write_cuts(folder: Path, durations: np.ndarray, rate: int) -> tuple[Path, Path]:
    """The manifest, and the folder of archives. A cut has two to eight words for each second."""
    audio = folder / "silence.wav"
    samples = int(np.ceil(durations.max())) * rate
    soundfile.write(audio, np.zeros(samples), rate)
    recording = Recording("silence", [AudioSource("file", [0], str(audio))], rate, samples, samples / rate)
    words = np.random.default_rng(0).uniform(2, 8, len(durations)) * durations

    def cut(number: int, duration: float) -> MonoCut:
        said = SupervisionSegment(str(number), "silence", 0, duration, text="word " * int(1 + words[number]))
        return MonoCut(str(number), 0, duration, 0, [said], recording=recording)

    cuts = CutSet.from_cuts(cut(number, round(duration * rate) / rate) for number, duration in enumerate(durations))
    manifest, shar = folder / "cuts.jsonl", folder / "shar"
    cuts.to_file(manifest)
    shar.mkdir()
    cuts.to_shar(shar, fields={"recording": "wav"}, shard_size=500)
    return manifest, shar
