"""Notices that a map-style data set is not the one that a plan or a saved position is of."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sized
from typing import Any

from snugbatch._core.samplers import CheckpointError
from snugbatch._private.callers import is_a
from snugbatch._resuming.sample_marks import mark, marks_of, places_to_mark, random_state_kept

#: Marks by kind, each a word for every place that is marked.
Marks = dict[str, str]

#: Among saved marks, the key of how many samples there were, if the data set has grown since.
MARKED_AMONG = "among"

#: An augmentation that is seldom applied may give the same twice by chance, but hardly for so many samples.
_CHANGED_TOKENS = 3


def check_size(dataset: Any, lengths: int) -> None:
    try:
        samples = len(dataset) if isinstance(dataset, Sized) else lengths
    except (TypeError, NotImplementedError):  # A wrapper round something that has no length.
        return
    if samples != lengths:
        harm = f"{samples - lengths} would never come" if samples > lengths else "they are not of this data set"
        raise ValueError(
            f"the sampler has {lengths} lengths but the data set has {samples} samples, so {harm}; read the lengths "
            "from the data set as the loader gets it. To use only a part, wrap it in torch.utils.data.Subset"
        )


def is_plain_data(dataset: Any) -> bool:
    """Whether reading it opens no file and changes nothing. Hugging Face's Dataset is known by its mixin."""
    return isinstance(dataset, list | tuple) or is_a(dataset, "TensorDataset") or is_a(dataset, "DatasetInfoMixin")


def _read_once(dataset: Any, places: list[int]) -> list[dict[str, str]]:
    found = []
    for place in places:
        marks = marks_of(dataset[place])
        if marks.get("id") == mark(str(place)):  # An id that only counts would be the same in any order.
            marks["counts"] = ""
        if not marks:
            return []
        found.append(marks)
    return found


def read_marks(dataset: Any, samples: int) -> Marks:
    """Of the ids of a few samples, or else of their tokens; none unless two reads agree on them all."""
    places = places_to_mark(samples)
    # What is wrong with a sample is for the loader to report, in its turn.
    with random_state_kept(), contextlib.suppress(Exception):
        first = _read_once(dataset, places)
        second = _read_once(dataset, places) if first else []
        steady = {}
        for kind in ("id", "tokens"):
            words = [each.get(kind, "") for each in first]
            if words and all(words) and words == [each.get(kind) for each in second]:
                steady[kind] = " ".join(words)
        if "id" in steady and not all("counts" in each for each in first):
            return {"id": steady["id"]}
        return steady
    return {}


class _MarksOf:
    """A ``worker_init_fn`` finds the data set here as it would in a `BatchDataset`."""

    def __init__(self, dataset: Any, samples: int) -> None:
        self.dataset, self._samples = dataset, samples

    def __getitem__(self, _: int) -> Marks:
        return read_marks(self.dataset, self._samples)


def read_marks_in_worker(dataset: Any, samples: int, worker_options: Mapping[str, Any]) -> Marks:
    """Data sets often open their files on first use, and later workers must not inherit those from this process."""
    import torch

    options = {"sampler": [0], "batch_size": None, "generator": torch.Generator(), **worker_options}
    (marks,) = torch.utils.data.DataLoader(_MarksOf(dataset, samples), **options)
    return dict(marks)


def check_order(saved: Mapping[str, Any], dataset: Any, samples: int, marks_of_all: Callable[[], Marks]) -> None:
    earlier = saved.get(MARKED_AMONG, samples)
    if type(earlier) is not int or not 0 <= earlier <= samples:
        raise CheckpointError(f"`state` was altered: its samples are marked among {earlier!r}, of {samples}")
    now = marks_of_all() if earlier == samples else read_marks(dataset, earlier)
    for kind in saved.keys() & now.keys():
        marked = zip(places_to_mark(earlier), str(saved[kind]).split(), now[kind].split(), strict=False)
        changed = [place for place, before, after in marked if before != after]
        if len(changed) >= (1 if kind == "id" else min(_CHANGED_TOKENS, earlier)):
            raise CheckpointError(
                f"`state` is of other samples, or of another order: sample {changed[0]} no longer has the same {kind}, "
                "so the rest of the epoch would lose some samples and repeat others; build the data set as before, "
                "with its shuffles seeded. If the order is the same and only the samples' contents have changed, "
                "delete state['samples']"
            )
