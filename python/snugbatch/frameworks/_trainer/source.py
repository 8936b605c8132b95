"""A data set with its sampler and its collator."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from accelerate.data_loader import prepare_data_loader
from accelerate.utils import broadcast_object_list
from numpy.typing import NDArray
from transformers.trainer_utils import seed_worker

from snugbatch._arguments.lengths import as_table
from snugbatch._arguments.settings import LIMITS
from snugbatch._batches.batch import Batch, with_samples
from snugbatch._batches.dataset import BatchDataset
from snugbatch._batches.sampler import BatchSampler
from snugbatch._streams.dataset import StreamingDataset
from snugbatch._tuning.budgets import of_smallest_rank
from snugbatch.frameworks._trainer.collating import Collator, Place, PlacingCollator

#: Trials choose among this many samples, which are spread evenly over the lengths, and the shortest and the longest.
_SPREAD = 64
#: Each batch of a stream has about one length, so the trials take their samples from this many.
FIRST_BATCHES = 8


@dataclass(frozen=True)
class Samples:
    """A few raw samples, with what the sampler knows of them."""

    items: list[Any]
    lengths: NDArray[np.float64]
    #: The sampler's keywords that give these samples their weights.
    weighing: dict[str, Any]
    #: Each one's label in the sampler's partition. It is empty if there is none.
    partition: list[Any]

    def __getitem__(self, positions: Sequence[int]) -> Samples:
        weighing = dict(self.weighing)
        if "weights" in weighing:
            weighing["weights"] = [weighing["weights"][at] for at in positions]
        partition = [self.partition[at] for at in positions] if self.partition else []
        return Samples([self.items[at] for at in positions], self.lengths[list(positions)], weighing, partition)

    def batches(self, **limits: Any) -> list[Batch[Any]]:
        """Real batches, since a collator may ask for their facts."""
        sampler = BatchSampler(self.lengths, rank=0, world_size=1, shuffle=False, **self.weighing, **limits)
        return [with_samples(batch, [self.items[at] for at in batch]) for batch in sampler]

    def as_batch(self) -> Batch[Any]:
        return self.batches(sampler="sequential", max_count=len(self.items))[0]


@dataclass(frozen=True)
class Source:
    #: For a stream, the sampler itself.
    dataset: Any
    sampler: BatchSampler | StreamingDataset[Any]
    collator: Collator
    lengths_are_given: bool
    #: The user has said what each sample counts for in the loss.
    weights_are_given: bool
    most_workers: float = math.inf
    #: Training has a partition, whose labels are unknown for these samples, so that each is a batch of its own.
    lacks_partition: bool = False
    #: What ``batching`` has long samples cut to.
    piece_length: int | None = None

    @property
    def limits(self) -> dict[str, Any]:
        """Those that hold on every rank."""
        settings = self.sampler._settings
        return {name: value for name, value in settings.items() if name in LIMITS} | of_smallest_rank(settings)

    @property
    def keeps_plain_means(self) -> bool:
        """The updates are those of shuffled training, or the user has asked that each be taken by itself."""
        return "update_samples" in self.sampler._settings or self.sampler._settings.get("scale_by") == "update"

    def fits(self, samples: Samples) -> bool:
        batches = samples.batches(sampler="sequential", oversize="alone", **self.limits)
        return len(batches) == 1 and not batches[0].alone

    def training_loader(self, trainer: Any, batches: Any = None, keeps_samples: bool = False) -> Any:
        """``batches`` stands in for the sampler. A stream's first batches carry their samples, for the trials."""
        batch_count = 0.0 if isinstance(self.sampler, BatchSampler) else math.inf if keeps_samples else FIRST_BATCHES
        args = trainer.args
        seeding = partial(seed_worker, num_workers=args.dataloader_num_workers, rank=args.process_index)
        collator = PlacingCollator(self.collator, self.lengths_are_given, batch_count)
        persistent = args.dataloader_persistent_workers
        return self._loader(
            trainer, batches, collate_fn=collator, worker_init_fn=seeding, persistent_workers=persistent
        )

    def evaluation_loader(self, trainer: Any) -> Any:
        return self._loader(trainer, collate_fn=self.collator)

    def _loader(self, trainer: Any, batches: Any = None, **options: Any) -> Any:
        args = trainer.args
        if isinstance(self.sampler, BatchSampler):
            options |= {
                "dataset": BatchDataset(self.dataset),
                "batch_sampler": self.sampler if batches is None else batches,
            }
        else:
            options |= {"dataset": self.sampler, "batch_size": None}
        loader = torch.utils.data.DataLoader(
            **options,
            num_workers=min(args.dataloader_num_workers, self.most_workers),
            pin_memory=args.dataloader_pin_memory,
            prefetch_factor=args.dataloader_prefetch_factor,
            multiprocessing_context=getattr(args, "dataloader_multiprocessing_context", None),
        )
        return on_device(trainer, loader)

    def samples_at(self, place: Place) -> Samples:
        if isinstance(self.sampler, BatchSampler):
            return self._indexed(self.sampler, place.batch.indices)
        return self._of_stream(self.sampler, list(place.batch))

    def _of_stream(self, stream: StreamingDataset[Any], items: list[Any]) -> Samples:
        weights = [] if stream._weights is None else list(map(stream._weights, items))
        labels = [] if stream._partition is None else list(map(stream._partition, items))
        return Samples(items, _stream_lengths(stream, items), self._weighing(weights), labels)

    def lengths_at(self, place: Place) -> NDArray[np.float64]:
        if isinstance(self.sampler, BatchSampler):
            return self.sampler._planner().lengths()[place.batch.indices]
        return _stream_lengths(self.sampler, list(place.batch))

    def _indexed(self, sampler: BatchSampler, indices: list[int]) -> Samples:
        planner = sampler._planner()
        weights = planner.weights()[indices].tolist() if len(planner.weights()) else []
        partition = sampler._settings.get("partition")
        labels = [] if partition is None else partition.codes[indices].tolist()
        items = [self.dataset[index] for index in indices]
        return Samples(items, planner.lengths()[indices], self._weighing(weights), labels)

    def _weighing(self, weights: list[float]) -> dict[str, Any]:
        settings = {name: value for name, value in self.sampler._settings.items() if name in ("weight", "weight_axis")}
        return {**settings, "weights": weights} if weights else settings

    def first_batches(self, of_stream: Sequence[Place]) -> list[list[Any]]:
        """Their raw samples. The sampler stays where it is."""
        if not isinstance(self.sampler, BatchSampler):
            return [list(place.batch) for place in of_stream]
        plan = self.sampler._planner().epoch(0)
        positions = range(min(plan.end_position, 4 * FIRST_BATCHES))
        return [[self.dataset[index] for index in plan.indices(position)] for position in positions]

    def trial_samples(self, first: Sequence[Place] = ()) -> Samples:
        """Shortest first, and the same on every process. A stream's come from its ``first`` batches."""
        if not isinstance(self.sampler, BatchSampler):
            samples = self._of_stream(self.sampler, [item for place in first[:FIRST_BATCHES] for item in place.batch])
            shared: Samples = broadcast_object_list([samples[_spread(samples.lengths)]])[0]
            return shared
        lengths = self.sampler._planner().lengths()
        indices = _spread(lengths)
        if (partition := self.sampler._settings.get("partition")) is not None:  # So that some two may meet.
            alike = np.flatnonzero(partition.codes == partition.codes[indices[0]])
            indices = sorted({*indices, *alike[:2].tolist()}, key=lambda index: (lengths[index].sum(), index))
        # The model may be unable to take those that are skipped, and a small rank those that only others get.
        if self.sampler._settings.get("oversize") == "skip" or "rank_memory" in self.sampler._settings:
            sizes = (Samples([None], lengths[[index]], {}, []) for index in indices)
            indices = [index for index, size in zip(indices, sizes, strict=True) if self.fits(size)] or indices[:1]
        return self._indexed(self.sampler, indices)


def on_device(trainer: Any, loader: Any) -> Any:
    """Only moves the batches, as the sampler has dealt them to the ranks already."""
    accelerator = trainer.accelerator
    alone = {"num_processes": 1, "process_index": 0, "dispatch_batches": False}
    return prepare_data_loader(
        loader, accelerator.device, put_on_device=True, non_blocking=accelerator.non_blocking, **alone
    )


def _stream_lengths(stream: StreamingDataset[Any], items: list[Any]) -> NDArray[np.float64]:
    return as_table(items if stream._length is None else list(map(stream._length, items)))


def _spread(lengths: NDArray[np.float64]) -> list[int]:
    """Samples of fewer than two tokens have nothing to predict, and are avoided."""
    usable = np.flatnonzero(lengths[:, 0] >= min(2, lengths[:, 0].max()))
    middles = ((np.arange(_SPREAD) + 0.5) / _SPREAD * len(usable)).astype(int)
    places = np.unique([0, *middles, len(usable) - 1])
    return list(usable[np.argpartition(lengths[usable].sum(1), places)[places]].tolist())
