"""The plain data of ``snugbatch.cluster``. Times are in ms, sizes in MB and bandwidths in GB/s.

Each class mirrors the C++ struct of its name, whose comments describe the fields in both references.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from snugbatch import _arguments

Strategy = Literal["data_parallel", "pipeline"]
Schedule = Literal["1f1b", "gpipe"]
Status = Literal["ok", "single_gpu", "batch_too_small", "too_few_gpus", "too_few_micro_batches"]


@dataclass(frozen=True, kw_only=True)
class ServerProfile:
    """One kind of node: its GPUs, and its bandwidths in GB/s between nodes and inside one."""

    name: str = "custom"
    gpus: int
    net_p2p: float
    net_ring: float
    local_full: float
    local_half: float
    local_pair: float


@dataclass(frozen=True, kw_only=True)
class PipelineStage:
    """One of the parts that a pipeline cuts a model into."""

    time_ms: float
    gpus: int = 1
    gradient_mb: float


@dataclass(frozen=True, kw_only=True)
class StagePlan:
    """How a model is cut into a pipeline."""

    name: str = "custom"
    stages: Sequence[PipelineStage]
    activation_mb: float
    scaled: bool = False
    test_only: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelProfile:
    """A model as timed on one GPU with a batch of ``profiled_samples``."""

    name: str = "custom"
    gradient_mb: float
    tail_mb: float = 0
    profiled_samples: int
    time_ms: float
    backward_ms: float = 0
    min_batch: int
    max_batch: int
    plans: Sequence[StagePlan] = ()


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """What is trained where. The model, the plan and the server are each a built-in name or your own data."""

    strategy: Strategy = "data_parallel"
    #: A name from `models`, or your own.
    model: str | ModelProfile
    #: For a pipeline, how the model is cut. By default, it is the model's first plan.
    plan: str | StagePlan | None = None
    #: A name from `servers`, or your own.
    server: str | ServerProfile
    nodes: int = 1
    gpus_per_node: int
    overlap: bool = True


@dataclass(frozen=True)
class StepPrediction:
    """One step of equal samples. A figure is None if the strategy does not define it, or the status is not "ok"."""

    strategy: Strategy
    plan: str | None
    global_batch: int
    status: Status
    reason: str | None
    warning: str | None
    gpus_used: int | None
    replicas: int | None
    replica_batch: float | None
    accumulation_steps: int | None
    micro_batches: float | None
    compute_ms: float | None
    transfer_ms: float | None
    allreduce_ms: float | None
    exposed_allreduce_ms: float | None
    step_ms: float | None
    speedup: float | None
    efficiency: float | None
    utilization: float | None
    nominal_efficiency: float | None


@dataclass(frozen=True)
class SweepPoint:
    """The result of a sweep at one global batch."""

    global_batch: int
    rows: tuple[StepPrediction, ...]
    winner: int | None
    reason: str


@dataclass(frozen=True)
class EpochOptions:
    sample_length: float | None
    quadratic_share: float
    schedule: Schedule
    accumulate: int | None
    slowdowns: Sequence[float]


@dataclass(frozen=True)
class EpochPrediction:
    """The time of one epoch. The five parts add up to ``hours``, and each is a mean over the GPUs in use."""

    samples: int
    updates: int
    gpus_used: int
    replicas: int
    sample_length: float
    hours: float
    real_hours: float
    padding_hours: float
    waiting_hours: float
    communication_hours: float
    bubble_hours: float
    speedup: float
    efficiency: float


@dataclass(frozen=True)
class SamplerPrediction:
    """A sampler's epoch, or why it refused the settings."""

    sampler: str
    epoch: EpochPrediction | None
    refusal: str | None


@dataclass(frozen=True)
class SamplerComparison:
    """Every sampler on one configuration, bucketing first. There are none if the status is "too_few_gpus"."""

    strategy: Strategy
    plan: str | None
    schedule: Schedule | None
    global_batch: int | None
    status: Status
    reason: str | None
    warning: str | None
    max_padded: float | None
    accumulate: int | None
    samplers: tuple[SamplerPrediction, ...]


@dataclass(frozen=True)
class AllreduceTime:
    """The time to sum the gradients over the replicas."""

    total_ms: float
    tail_ms: float = 0


@dataclass(frozen=True)
class BatchTime:
    """The time of one batch on one GPU."""

    cost_ms: float
    window_ms: float = 0


@dataclass(frozen=True)
class RankWork:
    """What one rank does in one data-parallel step."""

    batches: Sequence[BatchTime]
    slowdown: float = 1


@dataclass(frozen=True)
class DataParallelStep:
    """One simulated data-parallel step."""

    step_ms: float
    finish_ms: tuple[float, ...]
    wait_ms: tuple[float, ...]
    straggler: int
    imbalance: float
    speedup: float
    efficiency: float


@dataclass(frozen=True)
class StageWork:
    """What one stage of a pipeline does in one step."""

    forward_ms: Sequence[float]
    backward_ms: Sequence[float]
    transfer_ms: Sequence[float] = ()
    gpus: int = 1
    slowdown: float = 1


@dataclass(frozen=True)
class PipelineTask:
    """One pass of one micro-batch through one stage: a box of a timeline."""

    stage: int
    micro_batch: int
    backward: bool
    start_ms: float
    end_ms: float


@dataclass(frozen=True)
class PipelineRun:
    """One simulated step of one pipeline."""

    compute_ms: float
    utilization: float
    peak_in_flight: tuple[int, ...]
    tasks: tuple[PipelineTask, ...]


@dataclass(frozen=True)
class PipelineStep:
    """Several replicas of a pipeline, and then the all-reduce."""

    step_ms: float
    replicas: tuple[PipelineRun, ...]
    speedup: float
    efficiency: float


# The extension calls these two as it reads a record.


def as_list(name: str, value: Any) -> list[Any]:
    if not _arguments.is_ordered(value):
        raise _arguments.wrong_type(name, "a list", value)
    return list(value)


def check_class(name: str, value: object, class_name: str) -> None:
    if not isinstance(value, globals()[class_name]):
        raise _arguments.wrong_type(name, f"a cluster.{class_name}", value)
