"""BatchSampler and BatchDataset in PyTorch's DataLoader."""

import multiprocessing
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from snugbatch import BatchDataset, BatchSampler

LENGTHS = np.random.default_rng(0).integers(1, 60, 100)


class Untouchable:
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        raise AssertionError("the dataset was read")


def test_planning_never_touches_the_dataset():
    sampler = BatchSampler(np.random.default_rng(0).uniform(1, 30, 1_000_000), max_padded=2000)
    loader = DataLoader(Untouchable(), batch_sampler=sampler)
    sizes = [len(batch) for batch in sampler]
    assert (len(sizes), sum(sizes)) == (len(loader), 1_000_000)


@pytest.mark.parametrize("dtype", [torch.int32, torch.bfloat16, torch.float32])
def test_a_tensor_of_lengths_plans_as_an_array_does(dtype):
    sampler = BatchSampler(torch.tensor(LENGTHS, dtype=dtype), max_padded=torch.tensor(200))
    assert list(sampler) == list(BatchSampler(LENGTHS, max_padded=200))


def ask_on_rank_zero_only(rank, store, answers, done):
    sampler = BatchSampler([5] * 12, max_padded=10)
    torch.distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    if rank == 0:
        answers.put((len(sampler), sampler.rank, sampler.world_size))
    done.wait(60)


def test_one_rank_can_ask_for_the_length_while_the_other_is_silent(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    context = multiprocessing.get_context("fork")
    answers, done = context.Queue(), context.Event()
    processes = [
        context.Process(target=ask_on_rank_zero_only, args=(rank, tmp_path / "store", answers, done), daemon=True)
        for rank in range(2)
    ]
    for process in processes:
        process.start()
    try:
        assert answers.get(timeout=50) == (3, 0, 2)
    finally:
        done.set()
        for process in processes:
            process.join(10)


def test_a_checkpoint_counts_trained_batches_not_those_read_ahead():
    def loader():
        sampler = BatchSampler([5] * 80, max_padded=20)
        return sampler, DataLoader(range(80), batch_sampler=sampler, num_workers=2, prefetch_factor=2, collate_fn=list)

    sampler, batches = loader()
    whole = list(sampler)
    sampler.set_epoch(0)
    assert list(islice(batches, 5)) == whole[:5]
    state = sampler.state_dict(consumed=5)
    assert sampler.state_dict() == state

    sampler, batches = loader()
    sampler.load_state_dict(state)
    list(sampler)
    sampler.set_epoch(0)
    assert list(batches) == whole[5:]


def facts_of(batch):
    return batch.indices, batch.loss_scale, batch.filler, batch.offsets, batch.pad_shape, batch.state_dict()


def collate_with_facts(batch):
    return list(batch), facts_of(batch)


@pytest.mark.parametrize("samples", [100, 1], ids=["batches", "filler"])
@pytest.mark.parametrize("workers", [0, 2])
def test_the_collator_gets_each_batchs_facts_through_workers(samples, workers):
    def sampler():
        return BatchSampler(LENGTHS[:samples], max_padded=200, length_multiple=8, rank="all", world_size=2)

    dataset = BatchDataset([f"sample {index}" for index in range(samples)])
    loaded = list(DataLoader(dataset, batch_sampler=sampler(), num_workers=workers, collate_fn=collate_with_facts))
    assert loaded == [([f"sample {index}" for index in batch], facts_of(batch)) for batch in sampler()]
    assert sum(facts[2] for _, facts in loaded) == (samples == 1)
    for _, (indices, loss_scale, filler, offsets, _, _) in loaded:
        assert filler == (loss_scale == 0)
        assert offsets == [0, *np.cumsum(LENGTHS[indices])]


def test_the_wrapper_refuses_batches_that_carry_no_facts():
    with pytest.raises(TypeError, match="`batch_sampler`"):
        list(DataLoader(BatchDataset(range(4)), batch_size=2))
