"""Data that is not what was measured, or not in the order that a state was saved in."""

import json
import os
import random
from itertools import islice

import numpy as np
import pytest
import torch
from lhotse import CutSet
from lhotse_cuts import cuts_of, every_id, lazily
from torch.utils.data import DataLoader, Subset, get_worker_info

from snugbatch import BatchDataset, BatchSampler, CheckpointError, in_input_order
from snugbatch.lhotse import DynamicBucketingSampler

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*will create")

COUNT = 100


class Made:
    """A data set that makes each sample when it is asked for."""

    def __init__(self, sample_of, order=range(COUNT)):
        self.sample_of, self.order, self.readers = sample_of, order, set()

    def __len__(self):
        return len(self.order)

    def __getitem__(self, index):
        self.readers.add(os.getpid())
        return self.sample_of(self.order[index])


def with_state(batch):
    return len(batch), batch.state_dict() if hasattr(batch, "state_dict") else None


def loader_of(dataset, workers=0, state=None):
    sampler = BatchSampler([4] * COUNT, max_padded=40)
    if state is not None:
        sampler.load_state_dict(json.loads(json.dumps(state)))
    return DataLoader(dataset, batch_sampler=sampler, num_workers=workers, collate_fn=with_state)


def state_after(steps, dataset, workers=0):
    loader = loader_of(dataset, workers)
    *_, (_, of_batch) = islice(loader, steps)
    state = loader.batch_sampler.state_dict()
    assert of_batch in (None, state)
    return state


def samples_left(dataset, state, workers=0):
    return sum(size for size, _ in loader_of(dataset, workers, state))


@pytest.mark.parametrize("samples", [60, 140])
@pytest.mark.parametrize("wrap", [list, BatchDataset])
def test_a_data_set_must_have_as_many_samples_as_there_are_lengths(samples, wrap):
    message = f"100 lengths but the data set has {samples} samples"
    with pytest.raises(ValueError, match=message):
        next(iter(loader_of(wrap(range(samples)))))
    with pytest.raises(ValueError, match=message):
        BatchDataset(range(samples))[next(iter(BatchSampler([4] * COUNT, max_padded=40)))]
    assert samples_left(BatchDataset(Subset(range(140), range(COUNT))), None) == COUNT


SAMPLES = {
    "id": lambda number: {"id": f"utt{number}", "audio": np.random.rand(4)},
    "key": lambda number: {"__key__": number * 7, "input_ids": np.random.randint(0, 9, 4)},
    "token ids": lambda number: {"input_ids": [number] * 4},
    "a tensor": lambda number: torch.full((4,), number),
    "a pair": lambda number: (np.full(4, number), random.random()),
}


@pytest.mark.parametrize(("kind", "workers"), [(kind, 0) for kind in SAMPLES] + [("id", 1)])
def test_equally_long_samples_in_another_order_are_refused(kind, workers):
    dataset = Made(SAMPLES[kind])
    state = state_after(3, BatchDataset(dataset), workers)
    assert bool(dataset.readers) == (workers == 0), "a data set for workers is not opened in the main process"
    assert samples_left(BatchDataset(dataset), state, workers) == 70
    reordered = BatchDataset(Made(SAMPLES[kind], range(COUNT)[::-1]))
    with pytest.raises(CheckpointError, match="another order"):
        samples_left(reordered, state, workers)
    del state["samples"]
    assert samples_left(reordered, state) == 70


def test_a_bare_list_is_checked_too_and_an_id_that_only_counts_hides_nothing():
    def rows(numbers):
        return [{"id": place, "input_ids": [number] * 4} for place, number in enumerate(numbers)]

    state = state_after(3, rows(range(COUNT)))
    with pytest.raises(CheckpointError, match="no longer has the same tokens"):
        samples_left(rows(range(COUNT)[::-1]), state)
    assert samples_left(rows(range(COUNT)[::-1]), state_after(10, rows(range(COUNT)))) == 0


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.5])
def test_random_augmentation_causes_no_refusal_and_is_not_disturbed(rate):
    dataset = BatchDataset(Made(lambda number: [number, int(random.random() < rate), 0, 0]))
    for seed in range(30):
        random.seed(seed)
        state = state_after(1, dataset)
        assert random.random() == next(islice(iter(random.Random(seed).random, None), 10, None))
        assert samples_left(dataset, state) == 90


def test_equally_long_cuts_in_another_order_are_refused_but_new_ids_are_not():
    def rest_of(cuts):
        sampler = DynamicBucketingSampler(cuts, max_duration=40, shuffle=True)
        sampler.load_state_dict(state)
        return every_id(sampler)

    cuts = list(cuts_of([4] * COUNT))
    first = DynamicBucketingSampler(cuts, max_duration=40, shuffle=True)
    list(islice(first, 3))
    state = json.loads(json.dumps(first.state_dict()))
    assert len(rest_of(cuts)) == len(rest_of(cuts_of([4] * COUNT, prefix="new"))) == 70
    for other in (cuts[::-1], [cuts[0], cuts[2], cuts[1], *cuts[3:]], [*cuts[1:], cuts[0].with_id("new")]):
        with pytest.raises(CheckpointError, match="another order"):
            rest_of(other)


def test_skipped_samples_are_told_of_and_results_keep_their_places():
    sampler = BatchSampler([10, 270, 20, 300], max_padded=200, oversize="skip", shuffle=False)
    with pytest.warns(UserWarning, match=r"\b2 .*95"):
        assert in_input_order((batch, batch) for batch in sampler) == [0, None, 2, None]


def test_a_flood_of_empty_samples_is_refused():
    with pytest.raises(ValueError, match="max_count"):
        list(BatchSampler(np.zeros(100_000), max_padded=200))


def test_results_are_never_paired_with_the_batches_of_another_epoch():
    def evaluated(sampler):
        results = list(DataLoader(range(COUNT), batch_sampler=sampler, collate_fn=list))
        return in_input_order(zip(sampler, results, strict=True))

    def make(**settings):
        return BatchSampler([4] * COUNT, max_padded=40, **settings)

    with pytest.raises(ValueError, match="`shuffle=False`"):
        evaluated(make())
    sampler = make()
    earlier = list(sampler)
    with pytest.raises(ValueError, match="read twice"):
        in_input_order(zip(earlier, map(list, sampler), strict=True))
    sampler = make()
    with pytest.raises(ValueError, match="read twice"):
        in_input_order(zip(sampler, list(sampler), strict=True))

    fixed, sampler = make(shuffle=False), make()
    loader = DataLoader(range(COUNT), batch_sampler=make(), collate_fn=list)
    for _ in range(2):
        assert evaluated(fixed) == list(range(COUNT))
        assert in_input_order([(batch, batch) for batch in sampler]) == list(range(COUNT))
        assert in_input_order(zip(loader.batch_sampler, loader, strict=True)) == list(range(COUNT))


def test_equally_long_lazy_cuts_in_another_order_are_refused():
    def sampler_of(cuts):
        return DynamicBucketingSampler(lazily(CutSet.from_cuts(cuts)), max_duration=40, shuffle=True, buffer_size=40)

    cuts = list(cuts_of([4] * COUNT))
    list(islice(first := sampler_of(cuts), 3))
    same, reordered = sampler_of(cuts), sampler_of(cuts[::-1])
    for sampler in (same, reordered):
        sampler.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert len(every_id(same)) == 70
    with pytest.raises(CheckpointError):
        list(reordered)


def open_in_worker(_):
    get_worker_info().dataset.dataset.sample_of = SAMPLES["id"]


def test_a_data_set_that_worker_init_fn_opens_is_marked_too():
    sampler = BatchSampler([4] * COUNT, max_padded=40)
    options = {"num_workers": 1, "worker_init_fn": open_in_worker, "collate_fn": len}
    assert next(iter(DataLoader(BatchDataset(Made(None)), batch_sampler=sampler, **options))) == 10
    assert "id" in sampler.state_dict()["samples"]
