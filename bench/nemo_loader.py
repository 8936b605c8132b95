"""NeMo's own data loader, with Lhotse's sampler and with only that import changed.

    pip install --no-deps nemo_toolkit && pip install omegaconf
    python bench/nemo_loader.py

Only NeMo's data loading is imported; its tokenizers, prompts and logger are stubbed. Each set-up is checked to keep to
NeMo's own constraint and to raise no warning, and is timed with both samplers on a pass over 4,000 generated cuts.

With NeMo 3.0.0, in 7 set-ups, on a manifest and on Shar, a pass takes snugbatch 0.5 to 1.2 times as long as Lhotse, and
it pads less in most. With NeMo's evenly spaced bins and a small buffer it pads more, 3.1% against 2.5%.

These results are of planner 2.
"""

from __future__ import annotations

import importlib
import importlib.util
import logging
import sys
import tempfile
import time
import types
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import lhotse.dataset
import numpy as np
from shar_cuts import write_cuts

import snugbatch.lhotse

CUTS = 4000
TWO_AXES = {
    "bucket_duration_bins": [[6.0, 30], [6.0, 50], [12.0, 60], [12.0, 100], [20.0, 100], [20.0, 170]],
    "bucket_batch_size": [32, 28, 16, 14, 10, 8],
}
IN_TOKENS = {"use_multimodal_sampling": True, "token_equivalent_duration": 0.08}
SET_UPS: dict[str, dict[str, Any]] = {
    "Duration": {"batch_duration": 200, "quadratic_duration": 15},
    "Duration, with `max_duration`": {"batch_duration": 200, "max_duration": 20},
    "Bins with sizes": {"bucket_duration_bins": [6.0, 12.0, 20.0], "bucket_batch_size": [32, 16, 10]},
    "Bins on two axes": TWO_AXES,
    "Bins on two axes, lenient": {**TWO_AXES, "bucketing_2d_strict_mode": False},
    "Multimodal": {**IN_TOKENS, "batch_tokens": 4000, "quadratic_factor": 500},
    "Multimodal, two axes": {
        **IN_TOKENS,
        "bucket_duration_bins": [[seconds / 0.08, tokens] for seconds, tokens in TWO_AXES["bucket_duration_bins"]],
        "bucket_batch_size": TWO_AXES["bucket_batch_size"],
    },
}


def import_loader() -> Any:
    found = importlib.util.find_spec("nemo")
    if found is None or not found.submodule_search_locations:
        raise SystemExit("NeMo is not installed; see this file's docstring")
    root = Path(found.submodule_search_locations[0]).parent
    # Empty packages, so that their __init__ files do not import the models.
    for name in ("nemo", "nemo.collections", "nemo.collections.common", "nemo.collections.common.data"):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")))]
    stubbed = ["parts", "parts.preprocessing", "parts.preprocessing.manifest", "prompts", "data.prompt_fn"]
    stubbed += ["tokenizers", "tokenizers.aggregate_tokenizer"]
    for name in ["nemo.utils", "nemo.utils.data_utils", *(f"nemo.collections.common.{each}" for each in stubbed)]:
        sys.modules[name] = MagicMock(logging=logging, TokenizerWrapper=Words)
    return importlib.import_module("nemo.collections.common.data.lhotse.dataloader")


class Words:
    """A tokenizer with a token for each word."""

    def __init__(self, *wrapped: Any) -> None:
        pass

    def __call__(self, text: str, language: str | None = None) -> list[int]:
        return [1] * len(text.split())


class Batches:
    def __getitem__(self, cuts: Any) -> Any:
        return cuts


def check(batch: Any, constraint: Any) -> None:
    sizes = getattr(constraint, "batch_sizes", None)
    if sizes is not None and not constraint.bucketing_2d_enabled:  # On one axis, a batch may run over into the next.
        fits = all(len(batch) <= sizes[constraint.select_bucket(None, cut)] for cut in batch)
    else:
        constraint.reset()
        for cut in batch:
            constraint.add(cut)
        fits = not constraint.exceeded()
    if not fits:
        raise SystemExit(f"a batch of {len(batch)} cuts exceeds {constraint}")


def run(loader_module: Any, kind: Any, config: dict[str, Any]) -> tuple[float, float]:
    """The seconds that it takes, and the share of padding."""
    loader_module.DynamicBucketingSampler = kind
    ours = kind is snugbatch.lhotse.DynamicBucketingSampler
    config = {**config, "force_finite": True, "concurrent_bucketing": ours}  # Lhotse's thread sleeps for whole seconds.
    began = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("error" if ours else "ignore", UserWarning)
        loader = loader_module.get_lhotse_dataloader_from_config(config, 0, 1, Batches(), tokenizer=Words())
        batches = list(loader)
    seconds = time.perf_counter() - began
    for batch in batches if ours else ():
        check(batch, getattr(loader.dataset, "sampler", loader.sampler).constraint.copy())
    durations = [[cut.duration for cut in batch] for batch in batches]
    return seconds, 1 - sum(map(sum, durations)) / sum(len(each) * max(each) for each in durations)


def main() -> None:
    loader_module = import_loader()
    with tempfile.TemporaryDirectory() as folder:
        manifest, shar = write_cuts(Path(folder), np.random.default_rng(0).triangular(1, 14, 20, CUTS), 200)
        print("| Source | Set-up | Lhotse, s | snugbatch, s | Lhotse's padding, % | snugbatch's |\n" + "|---" * 6 + "|")
        for source, place in [("Manifest", {"cuts_path": str(manifest)}), ("Shar", {"shar_path": str(shar)})]:
            for name, own in SET_UPS.items():
                config = {**place, **own, "use_bucketing": True, "shuffle": True, "sample_rate": 200, "num_workers": 0}
                config |= {"bucket_buffer_size": 500, "shuffle_buffer_size": 500, "cuda_expandable_segments": False}
                theirs, ours = (
                    run(loader_module, package.DynamicBucketingSampler, config)
                    for package in (lhotse.dataset, snugbatch.lhotse)
                )
                seconds = f"{theirs[0]:.2f} | {ours[0]:.2f}"
                print(f"| {source} | {name} | {seconds} | {100 * theirs[1]:.1f} | {100 * ours[1]:.1f} |")


if __name__ == "__main__":
    main()
