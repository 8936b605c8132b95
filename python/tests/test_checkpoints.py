"""Epochs, saved positions and elastic resumes of BatchSampler."""

import json
from contextlib import nullcontext
from itertools import islice

import numpy as np
import pytest

from snugbatch import BatchDataset, BatchSampler, CheckpointError, StreamingSampler
from snugbatch._resuming.state import State

pytestmark = pytest.mark.filterwarnings("error")

LENGTHS = np.random.default_rng(0).integers(1, 60, 600)


def of_batches(count, epoch=0):
    sampler = BatchSampler([5] * (count * 4), max_padded=20)
    sampler.set_epoch(epoch)
    return sampler


def stored(state):
    return json.loads(json.dumps(state))


def test_a_second_pass_over_an_epoch_that_was_named_warns_and_repeats():
    sampler = of_batches(10)
    iter(sampler)
    first = list(sampler)
    with pytest.warns(UserWarning, match="set_epoch"):
        assert list(sampler) == first
    sampler.set_epoch(1)
    assert list(sampler) != first


def test_an_unshuffled_sampler_may_be_read_again_in_silence():
    sampler = BatchSampler(LENGTHS, max_padded=200, shuffle=False)
    assert list(sampler) == list(sampler)


def test_a_pass_that_is_overtaken_by_set_epoch_warns():
    sampler = of_batches(10)
    batches = iter(sampler)
    next(batches)
    sampler.set_epoch(3)
    with pytest.warns(UserWarning, match="moved to epoch 3"):
        next(batches)
    assert (sampler.state_dict()["epoch"], sampler.state_dict()["step"]) == (3, 0)


def test_the_epoch_is_fixed_by_the_first_next_not_by_iter():
    sampler = of_batches(10)
    batches = iter(sampler)
    sampler.set_epoch(2)
    assert list(batches) == list(of_batches(10, epoch=2))


def test_a_restored_position_survives_set_epoch_and_unused_iterators_and_is_used_once():
    sampler = of_batches(10, epoch=2)
    list(islice(sampler, 4))
    state = stored(sampler.state_dict())
    whole = list(of_batches(10, epoch=2))

    resumed = of_batches(10)
    resumed.load_state_dict(state)
    resumed.set_epoch(2)
    iter(resumed)
    iter(resumed)
    assert (len(resumed), resumed.epoch, resumed.state_dict()) == (10, 2, state)
    assert list(resumed) == whole[4:]
    resumed.set_epoch(2)
    assert list(resumed) == whole


def test_a_scouting_pass_between_the_load_and_set_epoch_keeps_the_position():
    whole = list(of_batches(20))
    resumed = of_batches(20)
    resumed.load_state_dict(of_batches(20).state_dict(consumed=5))
    assert list(resumed) == whole[5:]
    resumed.set_epoch(0)
    assert resumed.state_dict()["step"] == 5
    assert list(resumed) == whole[5:]


def test_set_epoch_during_a_resumed_pass_disturbs_nothing():
    whole = list(of_batches(10))
    resumed = of_batches(10)
    resumed.load_state_dict(resumed.state_dict(consumed=4))
    batches = iter(resumed)
    next(batches)
    resumed.set_epoch(0)
    assert next(batches) == whole[5]
    assert resumed.state_dict()["step"] == 6
    with pytest.warns(UserWarning, match="read again"):
        assert list(resumed) == whole


@pytest.mark.parametrize("pulls", [4, 5], ids=["before StopIteration", "after StopIteration"])
@pytest.mark.parametrize("load_first", [True, False])
def test_a_state_saved_after_the_last_batch_leads_to_a_full_next_epoch(pulls, load_first):
    sampler = of_batches(4)
    assert len(list(islice(sampler, pulls))) == 4
    state = stored(sampler.state_dict())

    resumed = of_batches(4)
    if load_first:
        resumed.load_state_dict(state)
        assert list(resumed) == []
    resumed.set_epoch(1)
    if not load_first:
        resumed.load_state_dict(state)
        next(iter(resumed))  # As StatefulDataLoader does with workers, before it starts again.
    assert list(resumed) == list(of_batches(4, epoch=1))


def test_consumed_counts_from_the_start_of_the_epoch_also_after_a_resume():
    whole = list(of_batches(10))
    resumed = of_batches(10)
    resumed.load_state_dict(resumed.state_dict(consumed=4))
    list(islice(resumed, 5))
    again = of_batches(10)
    again.load_state_dict(resumed.state_dict(consumed=7))
    assert list(again) == whole[7:]
    for consumed in [-1, 3, 11]:
        with pytest.raises(ValueError, match="`consumed`"):
            resumed.state_dict(consumed=consumed)


@pytest.mark.parametrize("tail", ["split", "uneven"])
def test_the_state_is_the_same_however_it_is_asked_for(tail):
    def sampler(rank):
        return BatchSampler(LENGTHS, max_padded=200, rank=rank, world_size=7, tail=tail)

    everyone = sampler("all")
    expected = sampler(0).state_dict(consumed=3)
    assert list(islice(everyone, 21))[-1].state_dict() == everyone.state_dict() == everyone.state_dict(21) == expected
    for rank in [0, 6]:
        one = sampler(rank)
        batches = iter(one)
        assert list(islice(batches, 3))[-1].state_dict() == one.state_dict() == expected
        list(batches)
        assert one.state_dict() == everyone.state_dict(len(everyone))
    assert len(json.dumps(expected)) < 1000


def test_a_position_inside_an_update_goes_back_to_its_start():
    sampler = BatchSampler(LENGTHS, max_padded=200, accumulate=4)
    batches = list(islice(sampler, 9))
    assert [batch.state_dict()["step"] for batch in batches] == [0, 0, 0, 4, 4, 4, 4, 8, 8]
    assert [batch.step for batch in batches if batch.ends_update] == [3, 7]
    assert sampler.state_dict() == sampler.state_dict(consumed=11) == batches[7].state_dict()


@pytest.mark.parametrize("kind", ["bucketing", "packing", "random"])
def test_resuming_on_other_clusters_sees_every_sample_once(kind):
    seen, state, consumed = [], None, 0
    for world_size, budget, steps in [(2, 200, 5), (3, 200, 4), (5, 120, None)]:
        consumed += steps or 0
        for rank in range(world_size):
            sampler = BatchSampler(LENGTHS, sampler=kind, max_total=budget, rank=rank, world_size=world_size)
            if state is not None:
                sampler.load_state_dict(state)
            with pytest.warns(UserWarning, match=f"update now has {world_size}") if state else nullcontext():
                batches = list(islice(sampler, steps))
            assert max(LENGTHS[batch].sum() for batch in batches) <= budget
            seen += [index for batch in batches for index in batch]
        state = stored(sampler.state_dict(consumed))
    assert len(sampler) == consumed + len(batches)
    assert sorted(seen) == list(range(len(LENGTHS)))


@pytest.mark.parametrize("make", [BatchSampler, StreamingSampler])
def test_a_cost_can_be_replaced_in_mid_epoch_given_the_earlier_one(make):
    def padded(shape):
        return shape.size * shape.longest()

    seen = list(islice(make(LENGTHS, cost=padded, max_cost=200), 5))
    resumed = make(LENGTHS, max_total=150)
    with pytest.raises(CheckpointError, match="`earlier_cost`"):
        resumed.load_state_dict(seen[-1].state_dict())
        list(resumed)
    resumed = make(LENGTHS, max_total=150, earlier_cost=padded)
    resumed.load_state_dict(seen[-1].state_dict())
    with pytest.warns(UserWarning, match="limits have changed"):
        seen += resumed
    assert sorted(index for batch in seen for index in batch.indices) == list(range(len(LENGTHS)))


def test_a_state_loaded_before_the_world_size_is_known_continues_exactly(monkeypatch):
    original = BatchSampler(LENGTHS, max_padded=200, rank=1, world_size=2)
    resumed = BatchSampler(LENGTHS, max_padded=200)
    resumed.load_state_dict(original.state_dict(consumed=5))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert list(resumed) == list(original)[5:]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: {},
        lambda state: {**state, "step": 5},
        lambda state: {**state, "checkpoint": state["checkpoint"][:-3]},
        lambda state: {**state, "checkpoint": "\ud800"},
        lambda state: {**state, "checkpoint": None},
        lambda state: of_batches(11).state_dict(),
        lambda state: BatchSampler([5] * 39 + [4], max_padded=20).state_dict(),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(spoil):
    sampler = of_batches(10, epoch=1)
    state = sampler.state_dict(consumed=4)
    sampler.load_state_dict(state)
    with pytest.raises(CheckpointError):
        sampler.load_state_dict(spoil(state))
    assert list(sampler) == list(of_batches(10, epoch=1))[4:]


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {"accumulate": 3}), ({"accumulate": 4}, {"world_size": 3}), ({"update_samples": 20}, {"update_samples": 50})],
)
def test_updates_counts_those_of_a_resumed_epoch(before, after):
    taken = list(islice(BatchSampler(LENGTHS, max_padded=200, **before), 40))
    state = taken[-1].state_dict()
    resumed = BatchSampler(LENGTHS, max_padded=200, rank=0, **after)
    usual = resumed.updates
    resumed.load_state_dict(state)
    with pytest.warns(UserWarning, match="learning rate"):
        assert resumed.updates == sum(batch.ends_update for batch in [*taken[: state["step"]], *resumed]) != usual
    resumed.set_epoch(1)
    assert resumed.updates == usual


def test_a_batchs_attributes_cost_no_state(monkeypatch):
    batch = next(iter(BatchSampler(LENGTHS, max_padded=200)))
    with monkeypatch.context() as patched:
        patched.delattr(State, "of")
        assert BatchDataset(LENGTHS)[batch].loss_scale == batch.loss_scale > 0
    assert batch.state_dict()["step"] == 1
