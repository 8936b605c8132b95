"""`rank_memory` and `rank_speed` through the Python classes. The C++ tests try them with every other option."""

import numpy as np
import pytest

import snugbatch
from snugbatch import BatchSampler, StreamingSampler

LENGTHS = np.random.default_rng(0).integers(5, 120, 1500)
MEMORY, SPEED = [1, 0.5, 1, 0.5], [1, 0.6, 1, 0.6]
UNEQUAL = {"world_size": 4, "rank_memory": MEMORY, "rank_speed": SPEED}


def check_steps(steps, budget):
    """Each sample comes once, within its rank's budget, and the epoch takes little longer than the ideal."""
    costs = np.array([[len(batch) * LENGTHS[batch.indices].max() for batch in step] for step in steps])
    assert (costs <= budget * np.array(MEMORY)).all()
    assert sorted(index for step in steps for batch in step for index in batch.indices) == list(range(len(LENGTHS)))
    assert (costs / SPEED).max(axis=1).sum() < 1.12 * LENGTHS.sum() / sum(SPEED)


@pytest.mark.parametrize(
    "make",
    [
        lambda rank: BatchSampler(LENGTHS, max_padded=600, rank=rank, **UNEQUAL),
        lambda rank: StreamingSampler(LENGTHS.tolist(), int, max_padded=600, rank=rank, buffer_size=800, **UNEQUAL),
        lambda rank: [step[rank] for step in snugbatch.split_batch(LENGTHS, max_padded=600, **UNEQUAL)],
    ],
    ids=["known", "stream", "split"],
)
def test_each_rank_gets_batches_that_fit_it_and_take_it_as_long(make):
    check_steps(list(zip(*map(make, range(4)), strict=True)), 600)


def test_the_ranks_scaled_means_give_the_mean_over_the_update():
    values = np.random.default_rng(1).normal(size=len(LENGTHS))
    settings = {"max_padded": 600, "weight": "samples", "scale_by": "update", **UNEQUAL}
    for step in zip(*(BatchSampler(LENGTHS, rank=rank, **settings) for rank in range(4)), strict=True):
        averaged = np.mean([values[batch].mean() * batch.loss_scale for batch in step])
        assert averaged == pytest.approx(values[np.concatenate(step)].mean())


@pytest.mark.filterwarnings("ignore:an update now has")
def test_a_job_resumes_onto_unequal_gpus_and_off_them():
    seen, state, trained = [], None, 0
    for cluster, steps in [({"world_size": 2}, 9), (UNEQUAL, 7), ({"world_size": 3}, None)]:
        sampler = BatchSampler(LENGTHS, max_padded=600, rank="all", **cluster)
        if state is not None:
            sampler.load_state_dict(state)
        batches = list(sampler)[: steps and steps * cluster["world_size"]]
        seen += [index for batch in batches for index in batch]
        state = sampler.state_dict(consumed=len(batches) + trained * cluster["world_size"])
        trained += len(batches) // cluster["world_size"]
    assert sorted(seen) == list(range(len(LENGTHS)))


def test_score_judges_a_plan_for_equal_gpus_by_each_rank():
    plan = list(
        zip(*(BatchSampler(LENGTHS, max_padded=600, rank=rank, world_size=4) for rank in range(4)), strict=True)
    )
    found = snugbatch.score(LENGTHS, plan, max_padded=600, **UNEQUAL)
    assert found.over_budget == 2 * len(plan)
    assert found.idle == pytest.approx(0.25, abs=0.02)


def test_a_collator_holds_a_batch_to_its_own_ranks_budget():
    def collate(rank):
        sampler = BatchSampler([10] * 8, max_padded=40, world_size=2, rank=rank, rank_memory=[0.5, 1])
        batch = snugbatch.BatchDataset([{"input_ids": [1] * 20}] * 8).__getitems__(next(iter(sampler)))
        snugbatch.PaddingCollator()(batch)

    with pytest.raises(ValueError, match="`max_padded` is 20"):
        collate(0)
    with pytest.warns(UserWarning, match="padding and loss scales are off"):
        collate(1)


@pytest.mark.parametrize("factors", [0.5, "1,1", {0: 1, 1: 1}, [1, None], [[1], [1]]])
def test_anything_but_a_list_of_numbers_is_a_type_error(factors):
    with pytest.raises(TypeError, match="`rank_speed` must be"):
        BatchSampler(LENGTHS, max_padded=600, world_size=2, rank=0, rank_speed=factors)


def test_shards_refuse_unequal_gpus():
    with pytest.raises(ValueError, match="`rank_speed` does not work with `sharded`"):
        StreamingSampler([1, 2], int, max_padded=600, sharded=True, steps=1, rank_speed=[1, 0.5])
    assert len(list(StreamingSampler([1, 2], int, max_padded=600, sharded=True, steps=1, rank_speed=[1, 1]))) == 1
