"""Batches of variable-length samples: never over budget, with little time lost to padding and waiting."""

import importlib as _importlib
import typing as _typing

from snugbatch import cluster
from snugbatch._batches.batch import Batch, PaddedShape
from snugbatch._batches.dataset import BatchDataset
from snugbatch._batches.input_order import in_input_order
from snugbatch._batches.sampler import BatchSampler
from snugbatch._batches.score import Figures, score
from snugbatch._batches.split_batch import split_batch
from snugbatch._collators.collate import PackingCollator, PaddingCollator
from snugbatch._collators.packing_verdict import check_packing
from snugbatch._core import __version__
from snugbatch._core.samplers import BatchShape, CheckpointError, SampleError
from snugbatch._core.tuning import ModelTooLargeError
from snugbatch._cutting.cut_long import cut_long
from snugbatch._manifest import Manifest, ReadError
from snugbatch._manifest.read import read_lengths, read_manifest
from snugbatch._measuring.audio_files import audio_files
from snugbatch._measuring.measure import measure_lengths
from snugbatch._ranks.check import check_ranks
from snugbatch._streams.interleave import interleave
from snugbatch._streams.sampler import StreamingSampler
from snugbatch._sums import RunningMean, RunningSum, mean_of, sum_of
from snugbatch._tuning import (
    BatchModel,
    MemoryFit,
    ModelFit,
    ProbeResult,
    Trial,
    TunedLimits,
    fit_memory,
    fit_time,
    probe,
)
from snugbatch._tuning.devices import DeviceChoice, check_fits, pick_device
from snugbatch._tuning.probe_torch import probe_torch

__all__ = [
    "Batch",
    "BatchDataset",
    "BatchModel",
    "BatchSampler",
    "BatchShape",
    "CheckpointError",
    "DeviceChoice",
    "Figures",
    "Manifest",
    "MemoryFit",
    "ModelFit",
    "ModelTooLargeError",
    "PackingCollator",
    "PaddedShape",
    "PaddingCollator",
    "ProbeResult",
    "ReadError",
    "RunningMean",
    "RunningSum",
    "SampleError",
    "StreamingSampler",
    "Trial",
    "TunedLimits",
    "__version__",
    "audio_files",
    "check_fits",
    "check_packing",
    "check_ranks",
    "cluster",
    "cut_long",
    "fit_memory",
    "fit_time",
    "in_input_order",
    "interleave",
    "mean_of",
    "measure_lengths",
    "pick_device",
    "probe",
    "probe_torch",
    "read_lengths",
    "read_manifest",
    "score",
    "split_batch",
    "sum_of",
]

# These need PyTorch, so they are imported on first use and left out of __all__.
if _typing.TYPE_CHECKING:
    from snugbatch._loader.batch import LoadedBatch as LoadedBatch
    from snugbatch._loader.loader import Loader as Loader
    from snugbatch._streams.dataset import StreamingDataset as StreamingDataset
else:
    _MODULE_OF = {"LoadedBatch": "_loader.batch", "Loader": "_loader.loader", "StreamingDataset": "_streams.dataset"}

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'snugbatch' has no attribute {name!r}")
        return getattr(_importlib.import_module(f"snugbatch.{_MODULE_OF[name]}"), name)
