"""StreamingDataset in DataLoaders with workers."""

import copy
from itertools import islice
from operator import itemgetter

import numpy as np
import pytest
from torch.utils.data import DataLoader, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader

from snugbatch import CheckpointError, StreamingDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*(update|set_vital)")

SAMPLES = list(enumerate(np.random.default_rng(0).integers(1, 60, 300).tolist()))


def workers_part(epoch):
    worker = get_worker_info()
    return SAMPLES[worker.id :: worker.num_workers]


def dataset(worker_source="whole", **settings):
    source = workers_part if worker_source == "part" else SAMPLES
    return StreamingDataset(
        source, itemgetter(1), max_total=300, buffer_size=80, worker_source=worker_source, **settings
    )


def unchanged(batch):
    return batch


def loader(data, kind=DataLoader, **options):
    return kind(data, batch_size=None, num_workers=2, collate_fn=unchanged, **options)


def samples_in(batches):
    return sorted(sample for batch in batches for sample in batch)


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_that_take_turns_give_the_batches_of_one_process(persistent):
    data, alone = (dataset(rank=1, world_size=2, accumulate=2) for _ in range(2))
    batches = loader(data, persistent_workers=persistent)
    for epoch in [0, 1]:
        data.set_epoch(epoch)
        alone.set_epoch(epoch)
        assert [(batch, batch.loss_scale) for batch in batches] == [(batch, batch.loss_scale) for batch in alone]


def test_workers_that_each_read_a_part_give_every_sample_once_and_equal_steps():
    ranks = [list(loader(dataset("part", rank=rank, world_size=2))) for rank in range(2)]
    assert len(ranks[0]) == len(ranks[1])
    assert samples_in(ranks[0] + ranks[1]) == SAMPLES
    with pytest.raises(CheckpointError, match="only that of worker 0 of 2"):
        dataset().load_state_dict(ranks[0][0].state_dict())


@pytest.mark.parametrize("worker_source", ["whole", "part"])
def test_a_shard_runs_for_its_steps_whatever_the_workers(worker_source):
    assert len(list(loader(dataset(worker_source, sharded=True, steps=51)))) == 51


def test_several_workers_must_be_told_what_the_source_gives_them():
    batches = iter(loader(dataset(None)))
    for _ in range(2):
        with pytest.raises(ValueError, match="`worker_source"):
            next(batches)
    assert list(batches) == []


def test_a_batch_brings_the_state_back_from_the_workers_and_it_resumes_on_other_ranks():
    data = dataset()
    seen = list(islice(loader(data), 7))
    with pytest.raises(ValueError, match="batch's state_dict"):
        data.state_dict()
    for rank in range(2):
        resumed = dataset(rank=rank, world_size=2)
        resumed.load_state_dict(seen[6].state_dict())
        seen += loader(resumed)
    assert samples_in(seen) == SAMPLES


@pytest.mark.parametrize("settings", [{}, {"accumulate": 3}, {"worker_source": "part"}])
def test_a_stateful_loader_resumes_each_worker(settings):
    batches = loader(dataset(**settings), StatefulDataLoader)
    whole, states = zip(*((batch, copy.deepcopy(batches.state_dict())) for batch in batches), strict=True)
    for done in [1, 12, len(whole)]:
        resumed = loader(dataset(**settings), StatefulDataLoader)
        resumed.load_state_dict(states[done - 1])
        assert tuple(resumed) == whole[done:]

    next_epoch = [dataset(**settings) for _ in range(2)]
    for data in next_epoch:
        data.set_epoch(1)
    resumed = loader(next_epoch[0], StatefulDataLoader)
    resumed.load_state_dict(states[-1])
    got, expected = list(resumed), list(loader(next_epoch[1]))
    assert sorted(got) == sorted(expected) if "worker_source" in settings else got == expected


def test_a_worker_that_had_no_batch_goes_on_into_the_next_epoch():
    def batches_of(epoch):
        data = StreamingDataset([5], max_total=10, worker_source="whole")
        data.set_epoch(epoch)
        return loader(data, StatefulDataLoader)

    first, second = batches_of(0), batches_of(1)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert list(second) == [[5]]


def short_or_long(epoch):
    return [sample for sample in SAMPLES if (sample[1] > 30) == get_worker_info().id]


@pytest.mark.parametrize("buffer_size", [60, 1000])
def test_a_sample_counts_the_same_in_every_workers_part(buffer_size):
    data = StreamingDataset(
        short_or_long, itemgetter(1), max_padded=200, weight="samples", buffer_size=buffer_size, worker_source="part"
    )
    factors = [batch.loss_scale / len(batch) for batch in loader(data)]
    assert factors == pytest.approx([factors[0]] * len(factors))


@pytest.mark.slow
def test_spawned_workers_go_on_from_pass_to_pass():
    batches = loader(dataset(steps=10), multiprocessing_context="spawn")
    seen = samples_in([*batches, *batches])
    assert len(set(seen)) == len(seen) > 150
