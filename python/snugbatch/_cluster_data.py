"""The plain data of ``snugbatch.cluster``. Times are in ms, sizes in MB and bandwidths in GB/s."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal

from snugbatch import _arguments

Strategy = Literal["data_parallel", "pipeline"]
Schedule = Literal["1f1b", "gpipe"]
Status = Literal["ok", "single_gpu", "batch_too_small", "too_few_gpus", "too_few_micro_batches"]


@dataclass(frozen=True, kw_only=True)
class ServerProfile:
    """One kind of node: its GPUs, and its bandwidths in GB/s between nodes and inside one."""

    #: What reports call it.
    name: str = "custom"
    #: The GPUs in one node.
    gpus: int
    #: Between two nodes, point to point.
    net_p2p: float
    #: Between nodes, in a ring.
    net_ring: float
    #: Inside a node, for a ring over all its GPUs.
    local_full: float
    #: Inside a node, for a ring over at least half of them.
    local_half: float
    #: Inside a node, for a smaller ring or between two GPUs.
    local_pair: float


@dataclass(frozen=True, kw_only=True)
class PipelineStage:
    """One of the parts that a pipeline cuts a model into."""

    #: Forward and backward of one micro-batch, already shared among the stage's GPUs.
    time_ms: float
    #: The GPUs that hold a copy of this stage.
    gpus: int = 1
    #: The size of the stage's gradients.
    gradient_mb: float


@dataclass(frozen=True, kw_only=True)
class StagePlan:
    """How a model is cut into a pipeline."""

    #: What `Configuration` and reports call it.
    name: str = "custom"
    #: The stages, from the input to the output.
    stages: Sequence[PipelineStage]
    #: What one micro-batch sends across each boundary between stages.
    activation_mb: float
    #: With K = max(1, nodes // 2), repeats the stages K times, each with 1/K of its time and gradient.
    scaled: bool = False
    #: It is known not to match the model's own time, so it never wins a sweep.
    test_only: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelProfile:
    """A model as timed on one GPU with a batch of ``profiled_samples``."""

    #: What reports call it.
    name: str = "custom"
    #: The size of all its gradients.
    gradient_mb: float
    #: The last gradients to be ready, which no backward pass can hide.
    tail_mb: float = 0
    #: The samples in the batch that was timed.
    profiled_samples: int
    #: Forward plus backward for that batch.
    time_ms: float
    #: Backward alone, or 0 if not measured. Nothing overlaps then, and a pipeline takes it as two thirds.
    backward_ms: float = 0
    #: The smallest useful batch, which is also a pipeline's micro-batch.
    min_batch: int
    #: The most samples that one GPU holds.
    max_batch: int
    #: The ways to cut it into a pipeline. The first is the default.
    plans: Sequence[StagePlan] = ()


@dataclass(frozen=True, kw_only=True)
class Configuration:
    """What is trained where. The model, the plan and the server are each a built-in name or your own data."""

    #: "data_parallel" puts a copy of the model on each GPU, and "pipeline" cuts each copy into stages.
    strategy: Strategy = "data_parallel"
    #: A name from `models`, or your own.
    model: str | ModelProfile
    #: For a pipeline, how the model is cut. By default, it is the model's first plan.
    plan: str | StagePlan | None = None
    #: A name from `servers`, or your own.
    server: str | ServerProfile
    #: The number of servers.
    nodes: int = 1
    #: The GPUs to use on each.
    gpus_per_node: int
    #: Data parallel only: the all-reduce runs during the last backward pass.
    overlap: bool = True


@dataclass(frozen=True)
class StepPrediction:
    """One step of equal samples. A figure is None if the strategy does not define it, or the status is not "ok"."""

    #: The configuration's strategy.
    strategy: Strategy
    #: For a pipeline, the name of its stage plan.
    plan: str | None
    #: The samples of the step, over all replicas.
    global_batch: int
    #: "ok", or what keeps the configuration from running.
    status: Status
    #: Why it cannot run, and what to try.
    reason: str | None
    #: Why the figures should not be trusted.
    warning: str | None
    #: The GPUs that work. A pipeline may leave some idle.
    gpus_used: int | None
    #: The copies of the model.
    replicas: int | None
    #: The samples for each replica, not rounded.
    replica_batch: float | None
    #: For data parallel, the passes that a replica needs for its samples.
    accumulation_steps: int | None
    #: For a pipeline, the micro-batches of a replica, not rounded.
    micro_batches: float | None
    #: The time until the last backward pass ends.
    compute_ms: float | None
    #: For a pipeline, the time of one micro-batch across one boundary, one way.
    transfer_ms: float | None
    #: The time to sum the gradients over the replicas.
    allreduce_ms: float | None
    #: The part of that which follows the last backward pass.
    exposed_allreduce_ms: float | None
    #: ``compute_ms`` plus ``exposed_allreduce_ms``.
    step_ms: float | None
    #: One GPU's time for the global batch, over ``step_ms``.
    speedup: float | None
    #: The speed-up for each GPU of the cluster, idle ones included.
    efficiency: float | None
    #: For a pipeline, the share of ``compute_ms`` in which its GPUs are busy.
    utilization: float | None
    #: For a pipeline, ``utilization`` less the all-reduce. It flatters: compare strategies by ``step_ms``.
    nominal_efficiency: float | None


@dataclass(frozen=True)
class SweepPoint:
    """The result of a sweep at one global batch."""

    #: The samples of a step.
    global_batch: int
    #: A prediction for each configuration.
    rows: tuple[StepPrediction, ...]
    #: The position of the fastest in ``rows``, or None if none runs.
    winner: int | None
    #: Why it wins, in words.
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

    #: The samples trained on, not counting fillers.
    samples: int
    #: How many times the optimiser runs.
    updates: int
    #: The GPUs that work. A pipeline may leave some idle.
    gpus_used: int
    #: The copies of the model.
    replicas: int
    #: The length that one profiled sample was taken to stand for.
    sample_length: float
    #: The time of the whole epoch.
    hours: float
    #: The part spent computing real lengths.
    real_hours: float
    #: The part spent computing padding and fillers.
    padding_hours: float
    #: The part in which a replica has finished and another has not.
    waiting_hours: float
    #: The part spent in the exposed all-reduce, or held up by transfers between stages.
    communication_hours: float
    #: The part spent idle in a pipeline, as it would be even if transfers took no time.
    bubble_hours: float
    #: The speed-up over one GPU computing the same batches, padding and all.
    speedup: float
    #: The speed-up for each GPU of the cluster, idle ones included.
    efficiency: float


@dataclass(frozen=True)
class SamplerPrediction:
    """A sampler's epoch, or why it refused the settings."""

    #: The sampler's name.
    sampler: str
    #: Its epoch, or None if it refused.
    epoch: EpochPrediction | None
    #: Its error message, if it refused.
    refusal: str | None


@dataclass(frozen=True)
class SamplerComparison:
    """Every sampler on one configuration, bucketing first. There are none if the status is "too_few_gpus"."""

    #: The configuration's strategy.
    strategy: Strategy
    #: For a pipeline, the name of its stage plan.
    plan: str | None
    #: For a pipeline, the order of its forward and backward passes.
    schedule: Schedule | None
    #: The samples to aim for in an update, if that was given.
    global_batch: int | None
    #: "ok", or what keeps the configuration from running.
    status: Status
    #: Why it cannot run, and what to try.
    reason: str | None
    #: Why the figures should not be trusted.
    warning: str | None
    #: The budget that was chosen, where no limit was given.
    max_padded: float | None
    #: The steps in one update, which is the same for all samplers.
    accumulate: int | None
    #: A prediction for each sampler.
    samplers: tuple[SamplerPrediction, ...]


@dataclass(frozen=True)
class AllreduceTime:
    """The time to sum the gradients over the replicas."""

    #: All of it.
    total_ms: float
    #: The part that no backward pass can hide.
    tail_ms: float = 0


@dataclass(frozen=True)
class BatchTime:
    """The time of one batch on one GPU."""

    #: Forward and backward.
    cost_ms: float
    #: The backward pass alone, which can hide communication.
    window_ms: float = 0


@dataclass(frozen=True)
class RankWork:
    """What one rank does in one data-parallel step."""

    #: Its batches, in order. Several mean accumulation.
    batches: Sequence[BatchTime]
    #: How many times slower than usual its GPU is.
    slowdown: float = 1


@dataclass(frozen=True)
class DataParallelStep:
    """One simulated data-parallel step."""

    #: The time until the all-reduce ends.
    step_ms: float
    #: When each rank's last backward pass ends.
    finish_ms: tuple[float, ...]
    #: How long each rank then waits for the straggler.
    wait_ms: tuple[float, ...]
    #: The first of the ranks that finish last.
    straggler: int
    #: The last finish over the mean.
    imbalance: float
    #: All batches' times, without slowdowns, over ``step_ms``.
    speedup: float
    #: The speed-up for each rank.
    efficiency: float


@dataclass(frozen=True)
class StageWork:
    """What one stage of a pipeline does in one step."""

    #: The forward time of each micro-batch.
    forward_ms: Sequence[float]
    #: The backward time of each micro-batch.
    backward_ms: Sequence[float]
    #: Each micro-batch's time to or from the next stage. Left empty, transfers are free.
    transfer_ms: Sequence[float] = ()
    #: The GPUs that share the stage.
    gpus: int = 1
    #: How many times slower than usual they are.
    slowdown: float = 1


@dataclass(frozen=True)
class PipelineTask:
    """One pass of one micro-batch through one stage: a box of a timeline."""

    #: The stage, counted from 0.
    stage: int
    #: The micro-batch, counted from 0.
    micro_batch: int
    #: Whether it is the backward pass.
    backward: bool
    #: When it starts.
    start_ms: float
    #: When it ends.
    end_ms: float


@dataclass(frozen=True)
class PipelineRun:
    """One simulated step of one pipeline."""

    #: The time until the last backward pass ends.
    compute_ms: float
    #: The share of that time in which the GPUs are busy.
    utilization: float
    #: For each stage, the most micro-batches that are between their forward and their backward pass.
    peak_in_flight: tuple[int, ...]
    #: Every pass, to draw a timeline.
    tasks: tuple[PipelineTask, ...]


@dataclass(frozen=True)
class PipelineStep:
    """Several replicas of a pipeline, and then the all-reduce."""

    #: The time of the slowest replica, plus the all-reduce.
    step_ms: float
    #: Each replica's run.
    replicas: tuple[PipelineRun, ...]
    #: The speed-up over one GPU doing all the work.
    speedup: float
    #: The speed-up for each GPU.
    efficiency: float


# The extension calls these two as it reads a record.


def as_list(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        raise _arguments.wrong_type(name, "a list", value)
    return list(value)


def check_class(name: str, value: object, class_name: str) -> None:
    if not isinstance(value, globals()[class_name]):
        raise _arguments.wrong_type(name, f"a cluster.{class_name}", value)
