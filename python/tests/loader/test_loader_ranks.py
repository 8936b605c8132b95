"""A Loader on several processes, in a plain loop under DDP and under Accelerate."""

import contextlib
from itertools import islice

import accelerate
import pytest
import torch
import torch.distributed as dist
from loader_data import EVERY, LENGTHS, ROWS, ids, make, record, seen
from processes import complaint, in_own_process, launch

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


def train_with_accelerate(folder, stop_at=None, resumes=False):
    accelerator, model = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2), Counter()
    model, optimizer, loader = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=1), make())
    accelerator.register_for_checkpointing(loader)
    if resumes:
        accelerator.load_state(folder)
    for batch in islice(loader.epochs(2), stop_at):
        with accelerator.accumulate(model):
            assert accelerator.sync_gradients == batch.ends_update
            accelerator.backward(model(**batch.data) * batch.loss_scale)
            optimizer.step()
            optimizer.zero_grad()
    if stop_at:
        accelerator.save_state(folder)
    return accelerator.unwrap_model(model).weight.detach()


def train_with_ddp(rank):
    model = torch.nn.parallel.DistributedDataParallel(Counter())
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for batch in make(accumulate=2).epochs(2):
        with contextlib.nullcontext() if batch.ends_update else model.no_sync():
            (model(**batch.data) * batch.loss_scale).backward()
        if batch.ends_update:
            optimizer.step()
            optimizer.zero_grad()
    return model.module.weight.detach()


def test_accelerate_resumes_from_inside_an_update_to_the_weights_of_plain_ddp(tmp_path):
    expected, _ = in_group(train_with_ddp)
    per_token = expected / torch.tensor(LENGTHS - 1)
    assert per_token.max() < 1.5 * per_token.min()
    launch(2, lambda: train_with_accelerate(tmp_path, stop_at=5))
    for weights in launch(2, lambda: train_with_accelerate(tmp_path, resumes=True)):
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
