"""Predicts the time of a training step, and of an epoch, on a GPU cluster.

This is an analytical model, not calibrated on a real cluster. Bad settings raise ValueError.

>>> config = Configuration(model="bert", server="p3.16xlarge", nodes=2, gpus_per_node=8)
>>> predict_step(config, global_batch=32).step_ms
927.0
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from snugbatch import _arguments
from snugbatch._arguments import settings as _settings
from snugbatch._arguments.lengths import as_table as _as_table
from snugbatch._batches.sampler import BatchSampler
from snugbatch._cluster_data import (
    AllreduceTime,
    BatchTime,
    Configuration,
    DataParallelStep,
    EpochPrediction,
    ModelProfile,
    PipelineRun,
    PipelineStage,
    PipelineStep,
    PipelineTask,
    RankWork,
    SamplerComparison,
    SamplerPrediction,
    ServerProfile,
    StagePlan,
    StageWork,
    StepPrediction,
    SweepPoint,
)
from snugbatch._cluster_data import EpochOptions as _EpochOptions
from snugbatch._core import cluster as _cluster

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

    from snugbatch._cluster_data import Schedule, Strategy

__all__ = [
    "AllreduceTime",
    "BatchTime",
    "Configuration",
    "DataParallelStep",
    "EpochPrediction",
    "ModelProfile",
    "PipelineRun",
    "PipelineStage",
    "PipelineStep",
    "PipelineTask",
    "RankWork",
    "SamplerComparison",
    "SamplerPrediction",
    "ServerProfile",
    "StagePlan",
    "StageWork",
    "StepPrediction",
    "SweepPoint",
    "allreduce_of",
    "candidates",
    "compare_samplers",
    "find_model",
    "find_server",
    "models",
    "predict_epoch",
    "predict_step",
    "read_profile",
    "replicas_of",
    "servers",
    "simulate_data_parallel",
    "simulate_pipeline",
    "simulate_pipelines",
    "sweep",
]


def servers() -> tuple[ServerProfile, ...]:
    """The built-in servers."""
    return _cluster.servers()


def models() -> tuple[ModelProfile, ...]:
    """The built-in models, each with its stage plans."""
    return _cluster.models()


def find_server(name: str) -> ServerProfile:
    """A built-in server; change it with ``dataclasses.replace``."""
    return _cluster.find_server(name)


def find_model(name: str) -> ModelProfile:
    """A built-in model; change it with ``dataclasses.replace``."""
    return _cluster.find_model(name)


def read_profile(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Those of ``server``, ``model`` and ``plan`` that a JSON file holds, as keywords for ``Configuration``."""
    os.stat(path)  # A missing file raises what open() would.
    found = zip(("server", "model", "plan"), _cluster.read_profile(os.fsencode(path)), strict=True)
    return {key: value for key, value in found if value is not None}


def _looked_up(config: Configuration) -> Configuration:
    if not isinstance(config, Configuration):
        raise _arguments.wrong_type("config", "a cluster.Configuration", config)
    model = find_model(config.model) if isinstance(config.model, str) else config.model
    return dataclasses.replace(
        config,
        model=model,
        server=find_server(config.server) if isinstance(config.server, str) else config.server,
        plan=_cluster.find_plan(model, config.plan) if isinstance(config.plan, str) else config.plan,
        # 0 and 1 are how the command line and its JSON spell it.
        overlap=bool(config.overlap) if config.overlap in (0, 1) else config.overlap,
    )


def replicas_of(config: Configuration) -> int:
    """Copies of the model: the ``world_size`` to plan for. 0 if one pipeline does not fit."""
    return _cluster.replicas_of(_looked_up(config))


def allreduce_of(config: Configuration) -> AllreduceTime:
    """The time to sum the gradients once."""
    return _cluster.allreduce_of(_looked_up(config))


def predict_step(config: Configuration, global_batch: int) -> StepPrediction:
    """One step of equal samples. A configuration that is valid but cannot run gets a status and a reason."""
    return _cluster.predict_step(_looked_up(config), global_batch)


def candidates(config: Configuration, only: Strategy | None = None) -> tuple[Configuration, ...]:
    """Data parallel, then a pipeline for ``config.plan`` or else for every plan. ``only`` keeps one strategy."""
    return _cluster.candidates(_looked_up(config), only)


def sweep(configs: Iterable[Configuration], global_batches: Iterable[int] = ()) -> tuple[SweepPoint, ...]:
    """Which of ``configs`` is fastest at each batch, and why. By default, eight doublings from the least that runs."""
    if isinstance(configs, Configuration):
        raise _arguments.wrong_type("configs", "a list, such as candidates(config)", configs)
    return _cluster.sweep([_looked_up(config) for config in configs], global_batches)


def predict_epoch(
    config: Configuration,
    sampler: BatchSampler,
    *,
    epoch: int = 0,
    sample_length: float | None = None,
    quadratic_share: float = 0,
    schedule: Schedule = "1f1b",
    accumulate: int | None = None,
    slowdowns: Sequence[float] = (),
) -> EpochPrediction:
    """The hours of one epoch of ``sampler``, whose ``world_size`` must be ``replicas_of(config)``.

    Args:
        sample_length: The length that one profiled sample stands for; by default, the mean.
        quadratic_share: The share of such a sample's cost that grows with the square of its length.
        accumulate: Steps in one update, which are a pipeline's micro-batches; by default, the sampler's.
        slowdowns: For the first ranks; in a pipeline, for the stages of the first replica, then of the next.
    """
    if not isinstance(sampler, BatchSampler):
        raise _arguments.wrong_type("sampler", "a BatchSampler (compare_samplers takes lengths)", sampler)
    options = _EpochOptions(sample_length, quadratic_share, schedule, accumulate, slowdowns)
    return _cluster.predict_epoch(
        _looked_up(config), sampler._planner(), _arguments.integer("epoch", epoch, 0), options
    )


def compare_samplers(
    config: Configuration,
    lengths: ArrayLike,
    *,
    global_batch: int | None = None,
    epoch: int = 0,
    sample_length: float | None = None,
    quadratic_share: float = 0,
    schedule: Schedule = "1f1b",
    slowdowns: Sequence[float] = (),
    **settings: Unpack[_settings.Keywords],
) -> SamplerComparison:
    """Plans ``lengths`` with every sampler, and predicts each one's epoch as ``predict_epoch`` does.

    Args:
        global_batch: The samples to aim for in an update, in place of ``accumulate``.
        **settings: The keywords of ``BatchSampler``. With no limit, the budget is what the model takes at once.
    """
    batching = _settings.checked("compare_samplers", settings)
    options = _EpochOptions(sample_length, quadratic_share, schedule, batching.get("accumulate"), slowdowns)
    epoch = _arguments.integer("epoch", epoch, 0)
    return _cluster.compare_samplers(_looked_up(config), _as_table(lengths), batching, global_batch, epoch, options)


def simulate_data_parallel(
    ranks: Sequence[RankWork], allreduce: AllreduceTime, overlap: bool = True
) -> DataParallelStep:
    """One step from each rank's own times, which may be measured ones."""
    return _cluster.simulate_data_parallel(ranks, allreduce, overlap)


def simulate_pipeline(stages: Sequence[StageWork], schedule: Schedule) -> PipelineRun:
    """One pipeline, task by task, from each stage's own times."""
    return simulate_pipelines([stages], schedule, 0).replicas[0]


def simulate_pipelines(
    replicas: Sequence[Sequence[StageWork]], schedule: Schedule, allreduce_ms: float, gpus: int | None = None
) -> PipelineStep:
    """Each replica on its own micro-batches, then the all-reduce. ``gpus`` counts idle ones too, for the efficiency."""
    return _cluster.simulate_pipelines(replicas, schedule, allreduce_ms, gpus)
