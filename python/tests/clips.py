"""Short sounds on the disk."""

import io

import numpy as np
import soundfile


def write_clip(path, seconds, rate=8000, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros((round(seconds * rate), channels)), rate)
    return path


def clip_bytes(seconds, format="FLAC"):
    soundfile.write(file := io.BytesIO(), np.zeros(round(seconds * 8000)), 8000, format=format)
    return file.getvalue()


def write_folder(folder):
    """Its clips last 1, 0.5, 2 and 0.25 seconds in the order of their paths."""
    clips = [("a.wav", 1, 8000, 1), ("b c.FLAC", 0.5, 44100, 2), ("b/é.flac", 2, 16000, 1), ("c.ogg", 0.25, 8000, 1)]
    paths = [write_clip(folder / name, *sound) for name, *sound in clips]
    (folder / "._a.wav").write_text("what macOS leaves")
    (folder / "notes.txt").write_text("no audio")
    return paths
