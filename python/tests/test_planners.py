"""Planner versions, time models and loss scaling, as Python spells them."""

import json
import pickle
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from lhotse_cuts import cuts_of

import snugbatch
from snugbatch import BatchSampler, CheckpointError, StreamingSampler
from snugbatch.lhotse import DynamicBucketingSampler

LENGTHS = np.random.default_rng(0).lognormal(1, 0.9, 4000).clip(0.1, 90).round(2)
RANKS = {"world_size": 4, "rank": "all"}


def on_the_command_line(folder, flags):
    np.savetxt(folder / "lengths.txt", LENGTHS, fmt="%g")
    command = f"-m snugbatch plan lengths.txt --max-padded 100 --world-size 4 --output - --json {flags}"
    output = subprocess.check_output([sys.executable, *command.split()], cwd=folder, text=True)
    *batches, report = map(json.loads, output.splitlines())
    return batches, report


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"planner": 1}, "--planner 1"),
        ({"time_model": "linear"}, "--time-model linear"),
        ({"time_model": (30, 0.5)}, "--time-model 30,0.5"),
        ({"time_model": (30, 0.5, 25)}, "--time-model 30,0.5,25"),
        ({"step_lengths": "mixed"}, "--step-lengths mixed"),
        ({"time_model": [float("inf"), 2]}, "--time-model inf,2"),
        (
            {"accumulate": 3, "weight": "samples", "scale_by": "epoch"},
            "--accumulate 3 --weight samples --scale-by epoch",
        ),
    ],
)
def test_keywords_and_flags_give_the_same_plan_and_figures(tmp_path, keywords, flags):
    sampler = pickle.loads(pickle.dumps(BatchSampler(LENGTHS, max_padded=100, **RANKS, **keywords)))
    batches, report = on_the_command_line(tmp_path, flags)
    assert [(batch, batch.loss_scale) for batch in sampler] == [
        (each["indices"], each["loss_scale"]) for each in batches
    ]
    assert list(sampler) != list(BatchSampler(LENGTHS, max_padded=100, **RANKS))
    for name in ["waste", "waste_attention", "waste_overhead", "length_bias"]:
        assert getattr(sampler.figures(), name) == report[name]


@pytest.mark.parametrize("make", [BatchSampler, StreamingSampler])
def test_a_bad_time_model_is_refused_by_name(make):
    for error, values in [
        (ValueError, [(0, 1), (30, -1), (30, 1, -1), (float("nan"), 0)]),
        (TypeError, [30, (1, 2, 3, 4), ("a", 1)]),
    ]:
        for value in values:
            with pytest.raises(error, match="`time_model`"):
                make([1, 2], max_padded=10, time_model=value)


def test_a_cost_that_changed_only_for_short_batches_is_refused_and_the_earlier_one_resumes():
    def before(shape):
        return shape.size * shape.longest()

    def after(shape):
        return shape.size * max(shape.longest(), 1)

    saved = BatchSampler(LENGTHS, cost=before, max_cost=100, **RANKS)
    trained = list(saved)[:80]
    with pytest.raises(CheckpointError, match="earlier_cost"):
        BatchSampler(LENGTHS, cost=after, max_cost=100, **RANKS).load_state_dict(trained[-1].state_dict())
    resumed = BatchSampler(LENGTHS, cost=after, earlier_cost=before, max_cost=100, **RANKS)
    resumed.load_state_dict(trained[-1].state_dict())
    assert sorted(index for batch in [*trained, *resumed] for index in batch) == list(range(len(LENGTHS)))


def test_a_fit_of_time_is_ready_to_pass_on():
    rows = [(n, d, 0.01 + 0.002 * n * (0.5 + d + d * d / 40)) for n in (1, 8, 30) for d in (1, 5, 20, 60)]
    time_model = snugbatch.fit_time(rows).time_model
    assert time_model == pytest.approx((40, 0.5, 5), rel=1e-3)
    assert "quadratic" in BatchSampler(LENGTHS, max_padded=100, time_model=time_model).figures().time_model


def own_part(epoch):
    from torch.utils.data import get_worker_info

    return LENGTHS[get_worker_info().id :: 2].tolist()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("taken", [0, 7, 70])
def test_sharded_workers_finish_an_epoch_under_the_planner_that_began_it(taken):
    from torchdata.stateful_dataloader import StatefulDataLoader

    def loader(state=None, **planner):
        dataset = snugbatch.StreamingDataset(
            own_part, max_padded=100, sharded=True, steps=120, buffer_size=300, worker_source="part", **planner
        )
        made = StatefulDataLoader(dataset, batch_size=None, num_workers=2, collate_fn=list)
        if state:
            made.load_state_dict(state)
        return made

    whole = list(loader(planner=1))
    assert whole != list(loader())
    old = loader(planner=1)
    assert list(islice(old, taken)) == whole[:taken]
    upgraded = loader(old.state_dict())
    assert list(islice(upgraded, 5)) == whole[taken : taken + 5]
    assert list(loader(upgraded.state_dict())) == whole[taken + 5 :]


def test_the_lhotse_class_hedges_and_finishes_an_epoch_under_the_planner_that_began_it():
    cuts = cuts_of(LENGTHS[:1500])

    def make(rank=0, **keywords):
        return DynamicBucketingSampler(cuts, max_duration=100, shuffle=True, world_size=4, rank=rank, **keywords)

    def spread(**keywords):
        longest = np.array(
            [[max(cut.duration for cut in batch) for batch in make(rank, **keywords)] for rank in range(4)]
        )
        return np.log(longest.max(axis=0) / longest.min(axis=0)).mean()

    assert spread() < spread(planner=1) / 2

    def ids(sampler):
        return [list(batch.ids) for batch in sampler]

    upgraded = make()
    upgraded.load_state_dict(make(planner=1).state_dict())
    assert ids(upgraded) == ids(make(planner=1))
    upgraded.set_epoch(1)
    newest = make()
    newest.set_epoch(1)
    assert ids(upgraded) == ids(newest)
