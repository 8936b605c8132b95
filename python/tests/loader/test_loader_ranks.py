"""A Loader on several processes, in a plain loop under DDP and under Accelerate."""

import contextlib
from itertools import islice

import accelerate
import pytest
import torch
import torch.distributed as dist
from loader_data import EVERY, ROWS, ids, make, record, seen
from processes import complaint, in_own_process, launch

import snugbatch
from snugbatch._loader import agreement

pytestmark = pytest.mark.filterwarnings("ignore")


def in_group(work):
    def joined():
        dist.init_process_group("gloo")
        return work(dist.get_rank())

    return launch(2, joined)


@pytest.mark.parametrize("keywords", [{"num_workers": 1}, {"kind": "stream"}])
def test_ranks_that_rewind_together_train_each_sample_once(keywords):
    def work(rank):
        loader, trained, update = make(accumulate=2, **keywords), [], []
        for number, batch in enumerate(loader.epochs(1)):
            has_failed = torch.tensor(float((rank, number) in ((1, 3), (0, 6))))
            dist.all_reduce(has_failed)
            update += record([batch])
            if has_failed:
                loader.rewind(max_padded=200 - 10 * number)
            elif batch.ends_update:
                trained += update
            update = [] if has_failed or batch.ends_update else update
        return trained

    one, other = in_group(work)
    assert len(one) == len(other)
    assert seen(one + other) == EVERY


def test_a_rewind_that_not_all_ranks_follow_is_an_error_and_changes_nothing():
    def work(rank):
        loader = make()
        trained = record(islice(loader, 2))
        if rank == 0:
            with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="rank 1 has not"):
                patch.setattr(agreement, "SECONDS_TO_WAIT", 0.1)
                loader.rewind(max_padded=100)
        dist.barrier()
        with pytest.raises(RuntimeError, match="would rewind to"):
            loader.rewind(max_padded=100 + rank)
        return trained + record(loader)

    one, other = in_group(work)
    assert seen(one + other) == EVERY


def test_ranks_with_other_seeds_are_told():
    assert any("`seed`" in each for each in in_group(lambda rank: complaint(make(seed=rank))))


@pytest.mark.parametrize("looked_at", [1, 2])
def test_one_rank_may_look_at_a_batch_but_not_run_ahead(looked_at):
    def work(rank):
        loader = make()
        list(islice(loader, looked_at * (rank == 0)))
        return complaint(loader)

    assert any("differ" in each for each in in_group(work)) == (looked_at == 2)


def test_map_shares_the_work_and_a_failure():
    def work(rank):
        results = [
            make(kind).map(lambda data: [(int(row[0]), rank) for row in data["input_ids"]])
            for kind in ("dataset", "stream")
        ]
        with pytest.raises(ZeroDivisionError if rank else RuntimeError, match="division"):
            make().map(lambda data: [1 / (1 - rank)] * len(data["input_ids"]))
        return results

    one, other = in_group(work)
    assert one == other
    for results in one:
        assert [index for index, _ in results] == EVERY
        assert {rank for _, rank in results} == {0, 1}


class Counter(torch.nn.Module):
    """Each step of the optimiser adds to a sample's weight what it counted for."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(len(ROWS)))

    def forward(self, input_ids, attention_mask, labels):
        return -(self.weight[input_ids[:, 1:]] * attention_mask[:, 1:]).sum() / attention_mask[:, 1:].sum()


def train_with_accelerate(folder, registers, stop_at=None, resumes=False):
    loader, model = make(), Counter()
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, loader.total_updates(epochs=2))
    model, optimizer, loader, schedule = accelerator.prepare(model, optimizer, loader, schedule)
    if registers:
        accelerator.register_for_checkpointing(loader)
    if resumes:
        accelerator.load_state(folder)
    for batch in islice(loader.epochs(2), stop_at):
        with accelerator.accumulate(model):
            assert accelerator.sync_gradients == batch.ends_update
            accelerator.backward(model(**batch.data) * batch.loss_scale)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    if stop_at:
        accelerator.save_state(folder)
    return accelerator.unwrap_model(model).weight.detach()


def train_with_ddp(rank):
    model = torch.nn.parallel.DistributedDataParallel(Counter())
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    loader = make(accumulate=2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, loader.total_updates(epochs=2))
    for batch in loader.epochs(2):
        with contextlib.nullcontext() if batch.ends_update else model.no_sync():
            (model(**batch.data) * batch.loss_scale).backward()
        if batch.ends_update:
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    return model.module.weight.detach()


@pytest.mark.parametrize("registers", [False, True])
def test_accelerate_resumes_from_inside_an_update_to_the_weights_of_plain_ddp(tmp_path, registers):
    expected, _ = in_group(train_with_ddp)
    assert (expected > 0).all()
    launch(2, lambda: train_with_accelerate(tmp_path, registers, stop_at=5))
    for weights in launch(2, lambda: train_with_accelerate(tmp_path, registers, resumes=True)):
        torch.testing.assert_close(weights, expected)


@in_own_process
def test_an_accelerator_counts_only_while_it_lives():
    plain = record(make(accumulate=3))
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
    with pytest.raises(ValueError, match="same number"):
        record(make(accumulate=3))
    assert list(map(ids, make())) == list(map(ids, make(accumulate=2)))
    del accelerator
    assert record(make(accumulate=3)) == plain


@in_own_process
def test_accelerate_refuses_a_folder_without_the_loaders_position(tmp_path):
    accelerator = accelerate.Accelerator(cpu=True)
    accelerator.save_state(tmp_path)
    loader = accelerator.prepare(make())
    with pytest.raises(snugbatch.CheckpointError, match="start its data again"):
        accelerator.load_state(tmp_path)
    assert loader.epoch == 0
