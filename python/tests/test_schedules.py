"""`ramp`, `total_updates`, `curriculum` and `min_count`, as Python offers them."""

import numpy as np
import pytest

from snugbatch import BatchSampler, SampleError, StreamingSampler, split_batch

pytestmark = pytest.mark.filterwarnings("ignore:an update now has")

LENGTHS = np.random.default_rng(0).uniform(1, 20, 3000)


def ramped(state=None, world_size=1, **settings):
    sampler = BatchSampler(LENGTHS, max_padded=200, ramp=(0.25, 500), world_size=world_size, rank=0, **settings)
    if state is not None:
        sampler.load_state_dict(state)
    return sampler


def run(sampler, epochs):
    for epoch in range(sampler.epoch, epochs):
        sampler.set_epoch(epoch)
        length, batches = len(sampler), list(sampler)
        assert not batches or batches[-1].step + 1 == length
        yield from batches


def test_len_and_total_updates_follow_a_ramp_across_epochs():
    batches = list(run(ramped(), 4))
    assert ramped().total_updates(epochs=4) == len(batches)
    shares = np.linspace(0.25, 1, 500, endpoint=False)
    filled = np.array([len(batch) * LENGTHS[batch].max() for batch in batches[:500]]) / (200 * shares)
    assert filled.max() <= 1 + 1e-9
    assert filled.mean() > 0.9
    late = ramped()
    late.set_epoch(3)
    assert list(late) == batches[-len(late) :]


@pytest.mark.parametrize("stop", [100, 400])
def test_a_resume_in_the_middle_of_a_ramp_is_exact(stop):
    batches = list(run(ramped(), 3))
    rest = list(run(ramped(batches[stop - 1].state_dict()), 3))
    assert rest == batches[stop:]
    assert [batch.loss_scale for batch in rest] == [batch.loss_scale for batch in batches[stop:]]


def test_the_ramp_and_the_total_go_on_through_elastic_resumes():
    done, state = [], None
    for world_size, steps in [(4, 150), (1, 300), (2, None)]:
        sampler = ramped(state, world_size)
        total, rest = sampler.total_updates(epochs=6), list(run(sampler, 6))
        assert total == len(done) + len(rest)
        done += rest[:steps]
        state = done[-1].state_dict()
    for update, batch in enumerate(done[:500]):
        assert len(batch) * LENGTHS[batch].max() <= 200 * (0.25 + 0.75 * update / 500) + 1e-9


def test_each_pass_goes_on_along_the_ramp_also_without_shuffling():
    sampler = ramped(shuffle=False)
    assert sum(len(list(sampler)) for _ in range(3)) == sampler.total_updates(epochs=3)


def test_a_stream_has_a_ramp_and_a_least_count():
    sizes = [
        len(batch) for batch in StreamingSampler([1] * 1003, max_count=10, ramp=(0.2, 8), min_count=3, length=float)
    ]
    assert sizes[:6] == [3, 3, 4, 5, 6, 7]
    assert (sum(sizes), min(sizes), max(sizes)) == (1003, 3, 10)


def test_a_curriculum_goes_from_short_to_long_and_the_figures_say_so():
    sampler = BatchSampler(LENGTHS, max_padded=200, curriculum=1)
    longest = [LENGTHS[batch].max() for batch in sampler]
    assert longest == sorted(longest)
    assert any("`curriculum`" in warning for warning in sampler.figures(0).warnings)
    assert sampler.figures(1).drift < 2


def test_min_count():
    assert min(map(len, BatchSampler(LENGTHS, max_padded=80, min_count=4, world_size=64, rank="all"))) == 4
    assert [len(batch) for batch in split_batch([9, 1, 1, 1], world_size=2, max_total=20, min_count=2)[0]] == [2, 2]
    with pytest.raises(SampleError, match="`min_count` 5"):
        BatchSampler(LENGTHS, max_padded=80, min_count=5)


@pytest.mark.parametrize("ramp", [0.25, "0.25,500", (0.25,), (0.25, 500.5), (500, 0.25), (0, 500), (0.25, -1)])
def test_a_bad_ramp_is_refused_by_name(ramp):
    with pytest.raises((TypeError, ValueError), match="`ramp"):
        BatchSampler(LENGTHS, max_padded=200, ramp=ramp)
