"""The Lhotse class on lazy cuts: shuffles, transforms, failures, and the keywords and constraints that NeMo passes."""

import json
import math
import random
import warnings
from dataclasses import dataclass
from itertools import islice

import lhotse
import numpy as np
import pytest
from lhotse import CutSet
from lhotse.dataset import PerturbSpeed, PerturbVolume
from lhotse.dataset.sampling.base import SamplingConstraint, TimeConstraint, TokenConstraint
from lhotse.dataset.sampling.dynamic_bucketing import FixedBucketBatchSizeConstraint
from lhotse.testing.dummies import DummyManifest
from lhotse_cuts import KINDS, Ids, cuts_of, every_id, ids, lazily, on_ranks, speech
from torch.utils.data import DataLoader

from snugbatch import CheckpointError
from snugbatch.lhotse import DynamicBucketingSampler

CUTS = cuts_of(speech(1200))
ALL = every_id([CUTS])
KEYWORDS = {"max_duration": 100, "shuffle": True, "buffer_size": 150}


@pytest.fixture(autouse=True)
def no_stray_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def through_json(sampler):
    return json.loads(json.dumps(sampler.state_dict()))


def halves():
    return lazily(CUTS.subset(first=600)), lazily(CUTS.subset(last=600))


SHUFFLES = {
    "shuffle": lambda: lazily(CUTS).shuffle(rng=random.Random(0), buffer_size=100),
    "mux": lambda: CutSet.mux(*halves(), seed=3),
    "both": lambda: CutSet.mux(*halves(), seed=3).shuffle(rng=random.Random(0), buffer_size=100),
    "chain": lambda: CutSet(
        lhotse.lazy.LazyIteratorChain(*(half.data for half in halves()), shuffle_iters=True, seed=2)
    ),
}


@pytest.mark.parametrize("make", SHUFFLES.values(), ids=SHUFFLES)
@pytest.mark.parametrize("stop", [0, 70, None])
def test_seeded_shuffles_resume_exactly_in_a_later_epoch_and_in_the_one_after(make, stop):
    def epochs(sampler, *numbers):
        return [sampler.set_epoch(number) or ids(sampler) for number in numbers]

    whole = epochs(DynamicBucketingSampler(make(), **KEYWORDS), 0, 1, 2)
    first = DynamicBucketingSampler(make(), **KEYWORDS)
    epochs(first, 0)
    first.set_epoch(1)
    before = ids(islice(first, stop))
    second = DynamicBucketingSampler(make(), **KEYWORDS)
    second.load_state_dict(through_json(first))
    rest, after = epochs(second, 1, 2)
    assert [before + rest, after] == whole[1:]


def shards_in(folder):
    paths = [folder / f"cuts.{number:06}.jsonl.gz" for number in range(6)]
    for path, part in zip(paths, CUTS.split(6), strict=True):
        part.to_file(path)
    return paths


FILE_SHUFFLES = {
    "from_files": lambda paths: CutSet.from_files(paths, shuffle_iters=True, seed=4),
    "from_shar": lambda paths: CutSet.from_shar({"cuts": paths}, shuffle_shards=True, seed=4),
    "infinite_mux": lambda paths: CutSet.infinite_mux(*map(CutSet.from_jsonl_lazy, paths), seed=4, max_open_streams=2),
}


@pytest.mark.parametrize("make", FILE_SHUFFLES.values(), ids=FILE_SHUFFLES)
def test_seeded_shuffles_of_files_resume_exactly(make, tmp_path):
    paths = shards_in(tmp_path)
    first, second = (DynamicBucketingSampler(make(paths), **KEYWORDS) for _ in range(2))
    ids(islice(first, 5))
    first.set_epoch(1)
    batches = iter(first)
    ids(next(batches) for _ in range(50))
    second.load_state_dict(through_json(first))
    assert ids(islice(second, 30)) == ids(next(batches) for _ in range(30))


def test_a_rank_that_looks_at_the_bins_keeps_in_step_with_the_others():
    ranks = [DynamicBucketingSampler(SHUFFLES["shuffle"](), world_size=2, rank=rank, **KEYWORDS) for rank in range(2)]
    assert ranks[0].num_buckets == len(ranks[0].duration_bins) + 1 > 1
    assert every_id(*ranks) == ALL


def test_an_unseeded_shuffle_is_refused_unless_an_inexact_resume_is_asked_for():
    def make(**keywords):
        return DynamicBucketingSampler(
            lazily(CutSet.from_cuts(random.sample(list(CUTS), 1200))), **KEYWORDS, **keywords
        )

    first, strict, lenient = make(), make(), make(inexact_resume=True)
    before = list(islice(first, 80))
    for sampler in strict, lenient:
        sampler.load_state_dict(first.state_dict())
    with pytest.raises(CheckpointError, match="`inexact_resume`"):
        next(iter(strict))
    with pytest.warns(UserWarning, match="may come again"):
        assert abs(len(every_id(before, lenient)) - 1200) < 100


def test_a_seed_that_is_left_to_chance_is_kept_for_the_resume():
    first, second = (DynamicBucketingSampler(lazily(CUTS), seed="trng", **KEYWORDS) for _ in range(2))
    batches = iter(first)
    for _ in range(30):
        next(batches)
    second.load_state_dict(through_json(first))
    expected = ids(second)
    assert len(expected) > 50
    assert expected == ids(next(batches) for _ in range(len(expected)))


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("workers", [0, 2])
def test_transforms_make_the_same_choices_after_a_resume(kind, workers):
    def make():
        cuts = kind(DummyManifest(CutSet, begin_id=0, end_id=120).drop_features())
        sampler = DynamicBucketingSampler(cuts, max_cuts=4, shuffle=True, buffer_size=30)
        return sampler.map(PerturbSpeed([0.9, 1.1], p=0.5, randgen=random.Random(1))).map(PerturbVolume(p=0.5))

    first, second = make(), make()
    batches = iter(DataLoader(Ids(), sampler=first, batch_size=None, num_workers=workers))
    for _ in range(9):
        next(batches)
    second.load_state_dict(through_json(first))
    assert ids(second) == list(batches)


def test_a_pass_whose_source_has_failed_does_not_pass_for_a_finished_one():
    broken = {"cut700"}

    def check(cut):
        if cut.id in broken:
            raise OSError("the disk went away")
        return cut

    sampler, seen = DynamicBucketingSampler(lazily(CUTS).map(check), **KEYWORDS), []
    with pytest.raises(OSError, match="went away"):
        seen.extend(sampler)
    with pytest.raises(RuntimeError, match="went away"):
        next(sampler)
    broken.clear()
    sampler.load_state_dict(sampler.state_dict())
    assert every_id(seen, sampler) == ALL


def test_a_finished_state_is_accepted_beside_the_next_epochs_shard():
    first, second = (DynamicBucketingSampler(half, **KEYWORDS) for half in halves())
    list(first)
    second.load_state_dict(first.state_dict())
    assert list(second) == []
    second.set_epoch(1)
    assert len(every_id(second)) == 600


def test_cuts_in_memory_have_a_length():
    for sampler in on_ranks(3, CUTS, max_duration=100, shuffle=True, accumulate=2):
        sampler.filter(lambda cut: cut.duration > 5)
        assert len(sampler) == len(DataLoader(Ids(), sampler=sampler, batch_size=None)) == sum(1 for _ in sampler)
    assert len(DynamicBucketingSampler(CutSet(), max_cuts=1)) == 0
    with pytest.raises(TypeError, match="lazy cuts"):
        len(DynamicBucketingSampler(lazily(CUTS), max_cuts=1))


@pytest.mark.parametrize(**KINDS)
def test_loss_scales_weigh_each_batch_by_its_part_of_the_update(kind):
    samplers = on_ranks(2, kind(CUTS), accumulate=3, **KEYWORDS)
    steps = list(zip(*samplers, strict=True))
    assert [step[0].ends_update for step in steps] == [False, False, True] * (len(steps) // 3)
    for first in range(0, len(steps), 3):
        update = [batch for step in steps[first : first + 3] for batch in step]
        seconds = np.array([sum(cut.duration for cut in batch) for batch in update])
        scales = np.array([batch.loss_scale for batch in update])
        assert scales / scales.sum() == pytest.approx(seconds / seconds.sum())
        assert scales.sum() == pytest.approx(2, rel=0.5)
    resumed = on_ranks(2, kind(CUTS), accumulate=3, **KEYWORDS)[1]
    resumed.load_state_dict(samplers[0].state_dict(consumed=8))
    assert ids(resumed) == ids(step[1] for step in steps[6:])


def test_a_time_constraint_needs_no_field_that_older_releases_lack(monkeypatch):
    constraint = TimeConstraint(max_duration=100)
    monkeypatch.delattr(TimeConstraint, "concatenate_cuts")
    monkeypatch.delattr(constraint, "concatenate_cuts")
    assert every_id(DynamicBucketingSampler(CUTS, constraint=constraint)) == ALL


def tokens_of(cut):
    return int(cut.duration * (5 + int(cut.id[3:]) % 7))


@dataclass
class TwoAxes(FixedBucketBatchSizeConstraint):
    """As NeMo's does, it finds a bucket by duration and tokens, and gives None where there is none."""

    def measure_length(self, example):
        return example.duration, tokens_of(example)

    def select_bucket(self, buckets, example=None, example_len=None):
        fits = np.all(np.asarray(buckets) >= (example_len or self.measure_length(example)), axis=1)
        return int(fits.argmax()) if fits.any() else None


@dataclass
class InTokens(SamplingConstraint):
    """Counts audio in tokens, through a constraint of Lhotse's."""

    inner: TokenConstraint
    calls: list

    def add(self, example):
        self.calls.append(None)
        example.num_tokens = self.measure_length(example)
        self.inner.add(example)

    def exceeded(self):
        return self.inner.exceeded()

    def close_to_exceeding(self):
        return self.inner.close_to_exceeding()

    def reset(self):
        self.inner.reset()

    def measure_length(self, example):
        return math.ceil(example.duration / 0.08)


NEMO = {"shuffle": True, "seed": "trng", "num_buckets": 30, "concurrent": True, "shuffle_buffer_size": 300}


@pytest.mark.parametrize(**KINDS)
@pytest.mark.parametrize("world_size", [1, 3])
def test_buckets_on_two_axes_keep_their_batch_sizes(kind, world_size):
    bins, sizes = [(8.0, 50), (8.0, 90), (14.0, 100), (14.0, 160), (20.0, 230)], [16, 12, 9, 7, 4]
    constraint = TwoAxes(bins, sizes)
    samplers = on_ranks(world_size, kind(CUTS), constraint=constraint, duration_bins=bins, buffer_size=100, **NEMO)
    batches = [batch for sampler in samplers for batch in sampler]
    assert every_id(batches) == ALL
    for batch in batches:
        constraint.reset()
        for cut in batch:
            constraint.add(cut)  # It refuses a cut of another bucket.
        assert not constraint.exceeded()
    assert len(batches) < 1.1 * sum(1 / sizes[constraint.select_bucket(bins, cut)] for cut in CUTS)
    assert samplers[0].duration_bins == bins


def test_a_constraint_that_goes_by_length_alone_is_asked_about_few_cuts():
    constraint = InTokens(TokenConstraint(max_tokens=4000), [])
    batches = list(
        DynamicBucketingSampler(lazily(cuts_of(speech(5000))), constraint=constraint, buffer_size=500, **NEMO)
    )
    assert all(len(batch) * max(cut.num_tokens for cut in batch) <= 4000 for batch in batches)
    assert sum(cut.num_tokens for batch in batches for cut in batch) > 0.85 * 4000 * len(batches)
    assert len(constraint.calls) < 4 * 5000
