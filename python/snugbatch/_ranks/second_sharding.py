"""Catches wrappers that would deal one rank's batches out to the ranks again, or skip those of a resume again."""

from __future__ import annotations

from typing import Any

from snugbatch._private.callers import LIGHTNING, is_a, objects_calling
from snugbatch._private.loaders import is_lightning_dealer

_ACCELERATE_DEALERS = ("BatchSamplerShard", "IterableDatasetShard", "DataLoaderDispatcher")
_ACCELERATE_SKIPPERS = ("SkipBatchSampler", "SkipDataLoader", "DataLoaderShard", "DataLoaderDispatcher")


def check_sharding(sampler: object, world_size: int, every_rank: bool = False, own_shard: bool = False) -> None:
    """Raises if a caller up the stack would lose or repeat samples."""
    for caller in objects_calling("accelerate.data_loader", *LIGHTNING):
        processes = _processes_dealt_to(caller, sampler)
        if processes == 1:
            continue
        name = type(caller).__name__
        if own_shard or (world_size > 1 and not every_rank) or (every_rank and name in _ACCELERATE_DEALERS[1:]):
            raise ValueError(_refusal(caller))
        if every_rank and processes != world_size:
            raise ValueError(f"{name} deals batches to {processes} processes, but `world_size` is {world_size}")
        if not every_rank or getattr(caller, "shuffle", False):
            raise ValueError(
                f"{name} deals this sampler's batches to {processes} processes in steps of its own, so batches would "
                "be repeated, and loss scales and saved positions wrong; leave out `world_size` and use the sampler "
                'unwrapped, or give a BatchSampler rank="all" and a wrapper that does not shuffle'
            )


def check_skipping(restored_step: int) -> None:
    """Accelerate resumes other samplers by reading past the batches that were trained on."""
    for caller in objects_calling("accelerate.data_loader") if restored_step else ():
        is_of_accelerate = any(is_a(caller, name) for name in _ACCELERATE_SKIPPERS)
        if is_of_accelerate and caller.skip_batches:
            raise ValueError(
                f"the sampler has been restored to step {restored_step} already, so the {caller.skip_batches} batches "
                "that Accelerate skips as well would be lost; leave out skip_first_batches"
            )


def _processes_dealt_to(caller: Any, sampler: object) -> int:
    if type(caller).__name__ in _ACCELERATE_DEALERS:
        return int(getattr(getattr(caller, "state", caller), "num_processes", 1))
    if is_lightning_dealer(caller):  # Lightning makes one only for several processes.
        from torch import distributed

        return int(distributed.get_world_size()) if distributed.is_initialized() else 2
    if is_a(caller, "DistributedSampler"):
        # SpeechBrain, Ignite and Catalyst give the sampler to a DistributedSampler as its data set, bare or boxed.
        dataset = getattr(caller, "dataset", None)
        if dataset is sampler or any(field is sampler for field in getattr(dataset, "__dict__", {}).values()):
            return int(caller.num_replicas)
    return 1


def _refusal(caller: object) -> str:
    name = type(caller).__name__
    harm = "would shard this sampler a second time, and samples would be lost"
    if name in _ACCELERATE_DEALERS:
        return (
            f"Accelerate's {name} {harm}; in place of `prepare`, call accelerate.data_loader.prepare_data_loader("
            'loader, num_processes=1, process_index=0, dispatch_batches=False), or give a BatchSampler rank="all"'
        )
    if is_lightning_dealer(caller):
        return f"Lightning {harm}; pass use_distributed_sampler=False to the Trainer, or to Fabric's setup_dataloaders"
    return f"{name} {harm}; use the sampler unwrapped. Under SpeechBrain, give `fit` a DataLoader, not a data set"
