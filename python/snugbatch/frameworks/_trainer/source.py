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

from snugbatch._batch import Batch, with_samples
from snugbatch._batch_dataset import BatchDataset
from snugbatch._batch_sampler import BatchSampler
from snugbatch._lengths import as_table
from snugbatch._streaming_dataset import StreamingDataset
from snugbatch.frameworks._trainer.collating import Collator, Place, PlacingCollator

#: Trials use the samples at these quantiles of length: unlike each other, and short enough to fit beside each other.
_TRIAL_QUANTILES = (0.02, 0.2, 0.5)


@dataclass(frozen=True)
class Samples:
    """A few raw samples, with what the sampler knows of them."""

    items: list[Any]
    lengths: NDArray[np.float64]
    #: The sampler's keywords that give these samples their weights.
    weighing: dict[str, Any]

    def __getitem__(self, chosen: Sequence[int]) -> Samples:
        weighing = dict(self.weighing)
        if "weights" in weighing:
            weighing["weights"] = [weighing["weights"][at] for at in chosen]
        return Samples([self.items[at] for at in chosen], self.lengths[list(chosen)], weighing)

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

    def training_loader(self, trainer: Any, batches: Any = None, carries_samples: bool = False) -> Any:
        """``batches`` stands in for the sampler. A stream's first batch always carries its samples, for the trials."""
        carried = 0.0 if isinstance(self.sampler, BatchSampler) else math.inf if carries_samples else 1
        args = trainer.args
        seeding = partial(seed_worker, num_workers=args.dataloader_num_workers, rank=args.process_index)
        collator = PlacingCollator(self.collator, self.lengths_are_given, carried)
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
        # The sampler has dealt the batches to the ranks already.
        device = trainer.accelerator.device
        return prepare_data_loader(
            loader, device, num_processes=1, process_index=0, put_on_device=True, dispatch_batches=False
        )

    def samples_at(self, place: Place) -> Samples:
        if isinstance(self.sampler, BatchSampler):
            return self._indexed(self.sampler, place.batch.indices)
        items, weight = list(place.batch), self.sampler._weights
        return Samples(
            items, self.lengths_at(place), self._weighing([] if weight is None else list(map(weight, items)))
        )

    def lengths_at(self, place: Place) -> NDArray[np.float64]:
        if isinstance(self.sampler, BatchSampler):
            return self.sampler._planner().lengths()[place.batch.indices]
        length = self.sampler._length
        return as_table(list(place.batch if length is None else map(length, place.batch)))

    def _indexed(self, sampler: BatchSampler, indices: list[int]) -> Samples:
        planner = sampler._planner()
        weights = planner.weights()[indices].tolist() if len(planner.weights()) else []
        return Samples([self.dataset[index] for index in indices], planner.lengths()[indices], self._weighing(weights))

    def _weighing(self, weights: list[float]) -> dict[str, Any]:
        settings = {name: value for name, value in self.sampler._settings.items() if name in ("weight", "weight_axis")}
        return {**settings, "weights": weights} if weights else settings

    def trial_samples(self, first: Place | None) -> Samples:
        """The same on every process, so that all run the same trials. A stream's come from its ``first`` batch."""
        if isinstance(self.sampler, BatchSampler):
            return self._indexed(self.sampler, _at_quantiles(self.sampler._planner().lengths()))
        assert first is not None
        samples = self.samples_at(first)
        shared: Samples = broadcast_object_list([samples[_at_quantiles(samples.lengths)]])[0]
        return shared


def _at_quantiles(lengths: NDArray[np.float64]) -> list[int]:
    """Samples of fewer than two tokens have nothing to predict, and are avoided."""
    usable = np.flatnonzero(lengths[:, 0] >= min(2, lengths[:, 0].max()))
    places = [round(quantile * (len(usable) - 1)) for quantile in _TRIAL_QUANTILES]
    return list(usable[np.argpartition(lengths[usable, 0], places)[places]].tolist())
