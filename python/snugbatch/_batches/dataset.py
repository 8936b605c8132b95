"""A data set whose batches keep their place in the plan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from snugbatch._batches.batch import Batch, LazyState, batch_of
from snugbatch._batches.dataset_order import Marks, check_order, check_size, read_marks


class BatchDataset:
    """Wraps a map-style dataset so that a DataLoader's ``collate_fn`` receives a `Batch` of samples, not a bare list.

    The collator can then read ``loss_scale``, ``filler``, ``offsets``, ``pad_shape`` and the rest, in workers too.

    The dataset must have as many samples as the sampler has lengths. For a saved state, up to 32 samples are read
    twice in each pass, and a resume is refused if their ids or token ids have changed places.
    """

    #: The pass that was last checked, and the marks of the samples in it, once they have been asked for.
    _pass: Any = None
    _marks: Marks | None = None

    def __init__(self, dataset: Any) -> None:
        if not hasattr(dataset, "__getitem__"):
            raise TypeError(
                f"`dataset` must be indexable, got {type(dataset).__name__}; for a stream, use StreamingDataset"
            )
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> Any:
        # A DataLoader with `sampler=` and `batch_size=None` asks for whole batches here.
        return self.__getitems__(index) if isinstance(index, Batch) else self.dataset[index]

    def __getitems__(self, batch: Sequence[int]) -> Batch[Any]:
        if not isinstance(batch, Batch):
            raise TypeError(
                f"BatchDataset needs the batches of a snugbatch sampler, got a {type(batch).__name__}; "
                "pass the sampler to the DataLoader as `batch_sampler`, unwrapped"
            )
        facts = {**batch._facts(), "indices": list(batch)}
        if "walk" in facts:  # Only a BatchSampler's batches are indices into all the lengths.
            self._check(batch)
            facts["state"] = LazyState(partial(self._marked, facts["state"], facts["samples"]))
        return batch_of(self._fetch(batch), facts)

    def _fetch(self, batch: Sequence[int]) -> Sequence[Any]:
        fetch_many = getattr(self.dataset, "__getitems__", None)
        samples = fetch_many(list(batch)) if fetch_many else None
        # Some datasets return the batch already collated, which leaves nowhere to put the facts.
        return samples if isinstance(samples, Sequence) else [self.dataset[index] for index in batch]

    def _check(self, batch: Batch[Any]) -> None:
        walk, samples, saved = (batch._fact(name) for name in ("walk", "samples", "saved_marks"))
        if walk == self._pass:
            return
        self._marks = None
        check_size(self.dataset, samples)
        if saved:
            check_order(saved, self.dataset, samples, partial(self._marks_now, samples))
        self._pass = walk
        source: Any = getattr(batch, "_source", None)
        if source is not None:  # The sampler is in this process, and its states can have the same marks.
            source.read_marks = partial(self._marks_now, samples)

    def _marks_now(self, samples: int) -> Marks:
        if self._marks is None:
            self._marks = read_marks(self.dataset, samples)
        return self._marks

    def _marked(self, state: LazyState | dict[str, Any], samples: int) -> dict[str, Any]:
        bare, marks = state.as_dict() if isinstance(state, LazyState) else state, self._marks_now(samples)
        return {**bare, "samples": dict(marks)} if marks else bare
