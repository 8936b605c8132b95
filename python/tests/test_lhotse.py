"""The batches of snugbatch.lhotse.DynamicBucketingSampler, and what it makes of Lhotse's keywords."""

import inspect
import math
import random
import warnings
from dataclasses import dataclass, field
from itertools import islice

import lhotse.dataset
import numpy as np
import pytest
from lhotse import CutSet
from lhotse.cut.text import TextExample
from lhotse.dataset.sampling.base import SamplingConstraint, TimeConstraint, TokenConstraint
from lhotse.dataset.sampling.dynamic_bucketing import FixedBucketBatchSizeConstraint
from lhotse_cuts import KINDS, cuts_of, every_id, ids, lazily, on_ranks, padded, speech

from snugbatch import BatchSampler
from snugbatch.lhotse import DynamicBucketingSampler

CUTS = cuts_of(speech(1000))
ALL = every_id([CUTS])
MIXING = [{"step_lengths": "mixed"}, {"time_model": (200, 0.3, 3)}]


@pytest.fixture(autouse=True)
def no_stray_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def waste(ranks):
    steps = list(zip(*ranks, strict=True))
    real = sum(cut.duration for step in steps for batch in step for cut in batch)
    return 1 - real / sum(len(step) * max(map(padded, step)) for step in steps)


def test_has_every_keyword_and_public_attribute_of_lhotses_class():
    warnings.simplefilter("ignore")
    theirs = lhotse.dataset.DynamicBucketingSampler
    keywords = inspect.signature(DynamicBucketingSampler).parameters
    for name, parameter in inspect.signature(theirs).parameters.items():
        assert name == "num_buckets" or keywords[name].default == parameter.default
    public = {name for name in dir(theirs(CUTS, max_duration=100, duration_bins=[5])) if not name.startswith("_")}
    ours = DynamicBucketingSampler(CUTS, max_duration=100)
    assert public - set(dir(ours)) == {"rng"}
    assert (ours.num_cuts, ours.remaining_cuts, ours.remaining_duration) == (None, None, None)
    assert ours.duration_bins == sorted(ours.duration_bins)
    assert ours.num_buckets == len(ours.duration_bins) + 1 > 1


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("world_size", [1, 3])
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_cut_comes_once_within_the_limits_in_equal_steps(kind, world_size, shuffle):
    limits = {"max_duration": 150, "quadratic_duration": 30, "max_cuts": 12}
    ranks = [list(each) for each in on_ranks(world_size, kind(CUTS), **limits, shuffle=shuffle, buffer_size=300)]
    assert every_id(*ranks) == ALL
    assert len({len(batches) for batches in ranks}) == 1
    for batch in (batch for batches in ranks for batch in batches):
        assert isinstance(batch, CutSet)
        assert not batch.is_lazy
        longest = max(cut.duration for cut in batch)
        assert len(batch) <= 12
        assert len(batch) * (longest + longest**2 / 30) <= 150 + 1e-9


def test_eager_cuts_get_the_batches_of_batch_sampler():
    ours = DynamicBucketingSampler(CUTS, max_duration=100, shuffle=True, seed=3, world_size=2, rank=1)
    plain = BatchSampler([cut.duration for cut in CUTS], max_padded=100, seed=3, world_size=2, rank=1)
    ours.set_epoch(2)
    plain.set_epoch(2)
    assert ids(ours) == [[f"cut{index}" for index in batch] for batch in plain]


@pytest.mark.parametrize(**KINDS)
def test_wastes_less_than_lhotse_with_a_recipes_keywords(kind):
    warnings.simplefilter("ignore")
    cuts = kind(cuts_of(speech(6000)))
    recipe = {"max_duration": 200, "shuffle": True, "num_buckets": 30, "buffer_size": 60_000, "drop_last": True}
    ours = [list(sampler) for sampler in on_ranks(2, cuts, **recipe)]
    theirs = [list(lhotse.dataset.DynamicBucketingSampler(cuts, **recipe, world_size=2, rank=rank)) for rank in (0, 1)]
    assert max(padded(batch) for batches in ours for batch in batches) <= 200 + 1e-9
    assert waste(ours) < waste(theirs)
    assert len(every_id(*ours)) > len(every_id(*theirs))


@pytest.mark.parametrize(**KINDS)
def test_shuffling_follows_the_epoch_and_the_seed_alone(kind):
    def order(epoch, **keywords):
        random.seed(epoch + len(keywords))
        sampler = DynamicBucketingSampler(kind(CUTS), max_duration=100, **keywords)
        sampler.set_epoch(epoch)
        return ids(sampler)

    assert order(0, shuffle=True) == order(0, shuffle=True, seed=0)
    assert order(0, shuffle=True) != order(1, shuffle=True) != order(1, shuffle=True, seed=-1)
    assert order(0, shuffle=True, seed="trng") != order(0, shuffle=True, seed="trng")
    assert order(0) == order(1, seed=5)


def test_lengths_are_mixed_along_the_epoch_without_shuffle_too():
    longest = [max(cut.duration for cut in batch) for batch in DynamicBucketingSampler(CUTS, max_duration=100)]
    assert abs(np.corrcoef(longest, range(len(longest)))[0, 1]) < 0.3


def test_a_second_whole_pass_over_a_named_epoch_warns():
    sampler = DynamicBucketingSampler(CUTS, max_duration=100, shuffle=True)
    sampler.set_epoch(0)
    first = ids(sampler)
    with pytest.warns(UserWarning, match="set_epoch"):
        assert ids(sampler) == first


@pytest.mark.parametrize(**KINDS)
def test_an_oversize_cut_goes_alone_with_a_warning(kind):
    with pytest.warns(UserWarning, match="cut 'cut1' exceeds `max_duration`"):
        batches = ids(DynamicBucketingSampler(kind(cuts_of([10, 201, 12])), max_duration=200))
    assert sorted(map(sorted, batches)) == [["cut0", "cut2"], ["cut1"]]


def test_a_cost_equal_to_the_budget_fits():
    assert list(map(len, DynamicBucketingSampler(cuts_of([1.1] * 6), max_duration=3.3))) == [3, 3]


@pytest.mark.parametrize(**KINDS)
def test_length_scale_leaves_room_for_slower_speech(kind):
    sampler = DynamicBucketingSampler(kind(CUTS), max_duration=100, length_scale=1 / 0.9, duration_bins=[5, 10, 15])
    assert 95 < max(padded(batch) / 0.9 for batch in sampler) <= 100 + 1e-9


def test_duration_bins_are_the_edges_and_an_equal_length_goes_below():
    cuts = cuts_of([1, 2] * 20 + [2.5, 5] * 20)
    sampler = DynamicBucketingSampler(cuts, max_cuts=10, duration_bins=[2], shuffle=True)
    assert {frozenset(cut.duration for cut in batch) for batch in sampler} == {frozenset({1, 2}), frozenset({2.5, 5})}
    assert (sampler.duration_bins, sampler.num_buckets) == ([2], 2)
    assert every_id(DynamicBucketingSampler(CUTS, max_cuts=10, duration_bins=[])) == ALL


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("world_size", [1, 3])
def test_no_batch_crosses_duration_bins_and_an_epoch_keeps_those_it_began_with(kind, world_size):
    cuts = cuts_of([1] * 43 + [5] * 2 + [30] * 21)
    samplers = on_ranks(world_size, kind(cuts), max_duration=200, duration_bins=[2, 10], shuffle=True)
    passes = [list(sampler) for sampler in samplers]
    assert every_id(*passes) == every_id([cuts])
    assert all(len({cut.duration for cut in batch}) == 1 for batches in passes for batch in batches)

    resumed = DynamicBucketingSampler(kind(cuts), max_duration=200, duration_bins=[20], shuffle=True)
    resumed.load_state_dict(samplers[0].state_dict(consumed=1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The size of an update may have changed.
        assert every_id(resumed, *(batches[:1] for batches in passes)) == every_id([cuts])


@pytest.mark.parametrize(**KINDS)
def test_drop_last_drops_less_than_a_step_and_counts_it(kind):
    samplers = on_ranks(2, kind(cuts_of([5] * 47)), max_duration=50, drop_last=True, shuffle=True)
    assert [list(map(len, sampler)) for sampler in samplers] == [[10, 10], [10, 10]]
    statistics = samplers[1].diagnostics
    assert (statistics.kept_cuts, statistics.kept_batches, statistics.discarded_cuts) == (20, 2, 7)
    assert "cuts kept 20/27" in samplers[1].get_report()


@pytest.mark.parametrize(**KINDS)
def test_drop_last_with_too_few_cuts_gives_an_empty_epoch_and_a_warning(kind):
    sampler = DynamicBucketingSampler(kind(cuts_of([5] * 7)), max_duration=50, drop_last=True)
    with pytest.warns(UserWarning, match="`drop_last` leaves no batch: 7 cuts"):
        assert list(sampler) == []
    assert sampler.diagnostics.discarded_cuts == 7
    sampler.load_state_dict(sampler.state_dict())


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("drop_last", [False, True])
def test_no_cuts_make_an_empty_epoch(kind, drop_last):
    for limit in ({"max_cuts": 3}, {"constraint": FixedBucketBatchSizeConstraint([5], [2])}):
        assert list(DynamicBucketingSampler(kind(CutSet()), drop_last=drop_last, world_size=2, rank=1, **limit)) == []


@pytest.mark.parametrize(**KINDS)
def test_a_rank_with_no_cut_left_gets_a_marked_repeat(kind):
    names = every_id(*on_ranks(4, kind(cuts_of([1, 2, 3])), max_duration=10))
    assert [name for name in names if "_dup" not in name] == ["cut0", "cut1", "cut2"]
    assert len(names) == 4


@pytest.mark.parametrize("buffer_size", [1, 10])
def test_a_buffer_too_small_for_a_step_is_raised(buffer_size):
    with pytest.warns(UserWarning) as caught:
        ranks = [list(sampler) for sampler in on_ranks(2, lazily(CUTS), max_duration=200, buffer_size=buffer_size)]
    assert any(f"`buffer_size` {buffer_size} is too small" in str(warning.message) for warning in caught)
    assert every_id(*ranks) == ALL
    assert len(ranks[0]) == len(ranks[1])


def test_an_endless_cut_set_is_read_only_a_buffer_ahead():
    read = []

    def noted(cut):
        read.append(cut.id)
        return cut

    endless = CUTS.repeat().map(noted)
    sampler = DynamicBucketingSampler(endless, max_duration=100, shuffle=True, drop_last=True, buffer_size=400)
    assert read == []
    names = every_id(islice(sampler, 300))
    assert len(set(names)) == len(names) > 2 * len(CUTS)
    assert len(read) <= len(names) + 400


def test_an_iterator_of_cuts_loses_none():
    assert every_id(DynamicBucketingSampler(iter(CUTS), max_duration=100, buffer_size=300)) == ALL


@pytest.mark.parametrize(**KINDS)
def test_zipped_cuts_stay_paired_and_the_first_bears_the_limit(kind):
    targets = cuts_of(speech(1000, seed=1))
    sampler = DynamicBucketingSampler(kind(CUTS), targets, max_duration=100, shuffle=True, buffer_size=300)
    sources, paired = zip(*sampler.filter(lambda cut: cut.duration > 5), strict=True)
    assert ids(sources) == ids(paired)
    assert every_id(sources) == sorted(a.id for a, b in zip(CUTS, targets, strict=True) if a.duration > 5 < b.duration)
    assert max(map(padded, sources)) <= 100 + 1e-9 < max(map(padded, paired))
    assert paired[0][0].dataloading_info == {"rank": 0, "world_size": 1, "worker_id": None}


def test_zipped_cuts_that_do_not_match_are_reported():
    others = cuts_of([1, 2], prefix="other")
    with pytest.raises(ValueError, match=r"'cut0', 'other0'.*`consistent_ids=False`"):
        list(DynamicBucketingSampler(CUTS, others, max_cuts=5))
    for unequal in ((CUTS, others), (lazily(others), lazily(CUTS))):
        with pytest.raises(ValueError, match="ends after 2 cuts, so the rest of the others would never come"):
            list(DynamicBucketingSampler(*unequal, max_cuts=5, consistent_ids=False))
    endless = CUTS.repeat(preserve_id=True)
    ((first, second),) = DynamicBucketingSampler(endless, others, max_cuts=5, consistent_ids=False)
    assert every_id([first, second]) == ["cut0", "cut1", "other0", "other1"]


@pytest.mark.parametrize(**KINDS)
def test_filters_and_maps_add_up(kind):
    sampler = DynamicBucketingSampler(kind(CUTS), max_duration=100)
    sampler.filter(lambda cut: cut.duration > 5).filter(lambda cut: cut.duration < 15)
    sampler.map(lambda cuts: cuts.modify_ids(str.upper).to_eager()).map(lambda cuts: cuts.sort_by_duration())
    batches = list(sampler)
    expected = sorted(cut.id.upper() for cut in CUTS if 5 < cut.duration < 15)
    assert every_id(batches) == expected
    assert all(batch[0].duration >= batch[len(batch) - 1].duration for batch in batches)
    assert sampler.diagnostics.discarded_cuts == len(CUTS) - len(expected)


def test_a_limit_that_is_changed_holds_from_the_next_pass():
    sampler = DynamicBucketingSampler(CUTS, max_duration=100)
    sampler.max_duration = 50
    assert 45 < max(map(padded, sampler)) <= 50 + 1e-9


def test_time_constraints_equal_their_keywords():
    constraint = TimeConstraint(max_duration=100, max_cuts=9, quadratic_duration=15)
    by_keywords = DynamicBucketingSampler(CUTS, max_duration=100, max_cuts=9, quadratic_duration=15)
    assert ids(DynamicBucketingSampler(CUTS, constraint=constraint)) == ids(by_keywords)
    summed = TimeConstraint(max_duration=12, concatenate_cuts=True)
    assert list(map(len, DynamicBucketingSampler(cuts_of([1, 1, 1, 9]), constraint=summed))) == [4]


def test_token_constraints_batch_text():
    texts = [TextExample(text="x", tokens=np.zeros(1 + i % 50)) for i in range(400)]
    batches = list(DynamicBucketingSampler(texts, constraint=TokenConstraint(max_tokens=200, max_examples=20)))
    assert sum(map(len, batches)) == 400
    assert max(map(len, batches)) <= 20
    assert max(len(batch) * max(text.num_tokens for text in batch) for batch in batches) <= 200


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("bins", [None, [5, 10, 20]])
def test_fixed_bucket_sizes_are_kept(kind, bins):
    constraint = FixedBucketBatchSizeConstraint([5, 10, 20], batch_sizes=[16, 8, 4])
    batches = list(DynamicBucketingSampler(kind(CUTS), constraint=constraint, duration_bins=bins, shuffle=True))
    assert every_id(batches) == ALL
    allowed = [min(16 if cut.duration <= 5 else 8 if cut.duration <= 10 else 4 for cut in batch) for batch in batches]
    assert all(len(batch) <= most for batch, most in zip(batches, allowed, strict=True))
    assert len(CUTS) > 0.9 * sum(allowed)


@dataclass
class Rule(SamplingConstraint):
    """Exceeded where `broken` says so of the cuts added."""

    broken: object
    cuts: list = field(default_factory=list)

    def add(self, example):
        self.cuts.append(example)

    def exceeded(self):
        return self.broken(self.cuts)

    def close_to_exceeding(self):
        return self.broken([*self.cuts, self.cuts[-1]])

    def reset(self):
        self.cuts = []

    def measure_length(self, example):
        return example.duration


@pytest.mark.parametrize(**KINDS)
def test_a_users_constraint_is_never_exceeded(kind):
    rule = Rule(lambda cuts: sum(cut.duration**2 for cut in cuts) > 900)
    batches = list(DynamicBucketingSampler(kind(CUTS), constraint=rule, shuffle=True, buffer_size=500))
    assert every_id(batches) == ALL
    assert not any(map(rule.broken, batches))
    assert len(batches) < 1.4 * sum(cut.duration**2 for cut in CUTS) / 900


def test_a_constraint_about_the_mix_of_cuts_is_refused_not_broken():
    rule = Rule(lambda cuts: len(cuts) > 4 or len({cut.id for cut in cuts}) > 2)
    with pytest.raises(ValueError, match="`constraint` Rule is exceeded"):
        list(DynamicBucketingSampler(CUTS, constraint=rule))


def test_rank_comes_from_the_environment_unless_given(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")
    sampler = DynamicBucketingSampler(CUTS, max_duration=100)
    assert next(iter(sampler))[0].dataloading_info == {"rank": 3, "world_size": 4, "worker_id": None}
    assert every_id(DynamicBucketingSampler(CUTS, max_duration=100, world_size=1, rank=0)) == ALL


def test_sync_buckets_matches_the_lengths_of_ranks_that_read_their_own_shards(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")

    def longest(rank, **keywords):
        monkeypatch.setenv("RANK", str(rank))
        shard = lazily(cuts_of(speech(1000 + 100 * rank, seed=rank)))
        batches = list(DynamicBucketingSampler(shard, max_duration=100, shuffle=True, world_size=1, rank=0, **keywords))
        assert every_id(batches) == every_id([shard])
        return [max(cut.duration for cut in batch) for batch in batches[:100]]

    assert np.corrcoef(longest(0), longest(1))[0, 1] > 0.8
    assert np.corrcoef(longest(0, sync_buckets=False), longest(1, sync_buckets=False))[0, 1] < 0.5
    assert list(DynamicBucketingSampler(lazily(CutSet()), max_cuts=2, world_size=1, rank=0)) == []
    assert np.corrcoef(longest(0, seed="trng"), longest(1, seed="trng"))[0, 1] > 0.8
    assert np.corrcoef(longest(0, seed=0, buffer_size=400), longest(1, seed=1, buffer_size=400))[0, 1] > 0.8
    with pytest.warns(UserWarning, match="`sync_buckets`"):
        longest(0, seed="trng", planner=1)
    for keywords in MIXING:
        assert np.corrcoef(longest(0, **keywords), longest(1, **keywords))[0, 1] < 0.5
    with pytest.raises(ValueError, match="`step_lengths` mixed does not work on a shard that is in memory"):
        DynamicBucketingSampler(CUTS, max_duration=100, world_size=1, rank=0, step_lengths="mixed")


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("keywords", [*MIXING, {**MIXING[0], "duration_bins": [4, 8, 12, 14]}], ids=str)
def test_mixed_steps_hold_all_lengths_and_resume_exactly(kind, keywords):
    cuts = cuts_of(np.random.default_rng(0).uniform(1, 20, 4000).tolist())

    def samplers(**more):
        return on_ranks(4, kind(cuts), max_duration=100, shuffle=True, buffer_size=2000, **more)

    def spread_of_steps(ranks):
        steps = [[cut.duration for batch in step for cut in batch] for step in zip(*ranks, strict=True)]
        return np.std([np.average(step, weights=step) for step in steps])

    ranks = [list(each) for each in samplers(**keywords)]
    assert every_id(*ranks) == every_id([cuts])
    assert max(padded(batch) for batches in ranks for batch in batches) <= 100 + 1e-9
    assert spread_of_steps(ranks) < (0.6 if "duration_bins" in keywords else 0.3) * spread_of_steps(samplers())

    first, second = (samplers(**keywords)[1] for _ in range(2))
    list(islice(first, 20))
    second.load_state_dict(first.state_dict())
    assert ids(second) == ids(ranks[1][20:])


@pytest.mark.parametrize(**KINDS)
def test_a_time_model_does_not_make_a_lone_process_cut_its_batches(kind):
    def batches(time_model):
        return ids(DynamicBucketingSampler(kind(CUTS), max_duration=100, shuffle=True, time_model=time_model))

    assert len(batches((90, 0.3, 12))) == len(batches((90, 0.3)))


@pytest.mark.parametrize(
    "keywords",
    [
        {"num_cuts_for_bins_estimate": 500},
        {"strict": True},
        {"quadratic_duration": 15},
        {"sync_buckets": False, "world_size": 2, "rank": 0},
        {"seed": "trng", "shuffle": True, "world_size": 2, "rank": 0, "planner": 1},
    ],
    ids=str,
)
def test_a_keyword_that_is_not_honoured_warns_by_name(keywords):
    with pytest.warns(UserWarning, match=f"`{next(iter(keywords))}") as caught:
        assert next(iter(DynamicBucketingSampler(CUTS, max_cuts=5, **keywords)))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(**KINDS)
def test_num_buckets_can_only_tighten_the_optimised_edges(kind):
    def batches(count):
        return list(DynamicBucketingSampler(kind(CUTS), max_duration=100, shuffle=True, num_buckets=count))

    optimised = list(DynamicBucketingSampler(kind(CUTS), max_duration=100, shuffle=True))
    assert ids(batches(2)) == ids(optimised)
    assert waste([batches(30)]) < waste([optimised]) / 2


@pytest.mark.parametrize(
    "keywords",
    [
        *({"max_duration": value} for value in (None, 0, -1, math.nan, "200")),
        *({"max_cuts": value} for value in (0, 1.5)),
        *({"duration_bins": value} for value in ([2, 1], [-1], [math.nan], 5, "5", [[1, 2]])),
        *({"length_scale": value} for value in (0, math.inf)),
        *({"seed": value} for value in ("random", 1.5)),
        {"quadratic_duration": 0},
        {"num_buckets": 0},
        {"buffer_size": 0},
        {"shuffle": "False"},
        {"drop_last": 2},
        {"rank": 2, "world_size": 2},
        {"world_size": 0},
        {"max_repeat": 5},
        {"constraint": 5},
        {"constraint": TimeConstraint(max_duration=5)},
        {"length_scale": 2, "max_duration": None, "constraint": Rule(bool)},
        {"max_frames": 5},
    ],
    ids=lambda keywords: str(keywords)[:40],
)
def test_a_bad_argument_is_refused_by_name(keywords):
    with pytest.raises((ValueError, TypeError), match=next(iter(keywords))):
        DynamicBucketingSampler(CUTS, **{"max_duration": 100, **keywords})


@pytest.mark.parametrize("cuts", [(), ("cuts.jsonl.gz",), (CUTS, 200)], ids=["none", "path", "number"])
def test_what_is_not_cuts_is_refused(cuts):
    with pytest.raises(TypeError, match="`cuts`"):
        DynamicBucketingSampler(*cuts, max_duration=100)


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("duration", [-1.0, math.nan, None])
def test_a_bad_duration_names_its_cut(kind, duration):
    with pytest.raises(ValueError, match="cut 'cut1' has length"):
        list(DynamicBucketingSampler(kind(cuts_of([1, duration, 2])), max_duration=100))
