import dataclasses
import json
import math
import os
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pytest

import snugbatch
from snugbatch import BatchSampler, score

LENGTHS = np.random.default_rng(0).lognormal(1.5, 0.9, 3000).clip(0.2, 60).round(2)


def steps_of(sampler, world_size):
    batches = list(sampler)
    return [batches[at : at + world_size] for at in range(0, len(batches), world_size)]


@pytest.mark.parametrize("samples", [5, 3000])
@pytest.mark.parametrize("limits", [{"max_padded": 100, "accumulate": 2}, {"max_total": 100, "time_model": (30, 1)}])
def test_our_own_plan_scores_as_its_figures_say(samples, limits):
    sampler = BatchSampler(LENGTHS[:samples], world_size=8, rank="all", **limits)
    ours, first = dataclasses.asdict(sampler.figures()), steps_of(sampler, 8)
    sampler.set_epoch(1)
    found = dataclasses.asdict(score(LENGTHS[:samples], first, next_plan=steps_of(sampler, 8), **limits))
    assert {**found, "warnings": 0, "sources": 0} == pytest.approx({**ours, "warnings": 0, "sources": 0})


def test_a_streams_batches_count_by_their_indices():
    stream = snugbatch.StreamingSampler([90, 70, 80, 60], max_count=2)
    assert score([90, 70, 80, 60], [[batch] for batch in stream], max_count=2).missing == 0


def test_broken_promises_are_counted():
    found = score([2, 4, 3, 9, 1], [[np.array([0, 1]), (1,)], [None, [np.int32(2), 3]]], max_padded=10)
    assert (found.over_budget, found.missing, found.duplicated, found.ragged_steps) == (1, 1, 1, 1)
    assert found.waste == pytest.approx(1 - 18 / 52)
    assert math.isnan(found.repeat)


@pytest.mark.parametrize(
    ("plan", "error", "message"),
    [
        ([[[0]], [[1], [3]]], ValueError, "step 1, rank 1 has the index 3"),
        ([[[-1]]], ValueError, "the index -1"),
        ([[[0, 2**70]]], ValueError, r"plan\[0\]\[0\]\[1\]"),
        ([[0, 1], [2]], TypeError, r"`plan\[0\]\[0\]` is 0.*for one rank"),
        ([[[0.0]]], TypeError, "an integer"),
        ([[[True]]], TypeError, "an integer"),
        ([[["cut-1"]]], TypeError, "cut-1"),
        ("plan.jsonl", TypeError, "not a list"),
    ],
)
def test_a_bad_plan_is_refused_with_its_place(plan, error, message):
    with pytest.raises(error, match=message):
        score([1, 2, 3], plan, max_padded=10)


def test_an_option_that_could_only_be_ignored_is_refused():
    with pytest.raises(TypeError, match="`seed`"):
        score([1], [[[0]]], max_padded=10, seed=1)


@pytest.mark.skipif("SNUGBATCH_SHARED" not in os.environ, reason="needs the independent scorer")
@pytest.mark.parametrize("peer", ["lhotse", "speechbrain"])
def test_the_peers_real_batches_score_as_under_the_independent_scorer(peer, tmp_path, monkeypatch):
    pytest.importorskip(peer)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    import peer_samplers

    job = peer_samplers.Job(LENGTHS, 100, 4)
    driver = (
        peer_samplers.cut_sampler(job, theirs=True, recipe=False)
        if peer == "lhotse"
        else peer_samplers.speechbrain(job)
    )
    files, plans = [tmp_path / name for name in ("lengths.txt", "0.jsonl", "1.jsonl")], []
    np.savetxt(files[0], LENGTHS)
    for epoch, file in enumerate(files[1:]):
        ranks = [
            [[int(at) for at in driver.indices(batch)] for batch in driver.batches(epoch, rank)] for rank in range(4)
        ]
        plans.append(list(zip_longest(*ranks)))
        lines = [
            {"step": step, "rank": rank, "indices": batch}
            for rank, own in enumerate(ranks)
            for step, batch in enumerate(own)
        ]
        file.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def report(*command):
        return json.loads(subprocess.check_output([sys.executable, *command, *files, "--accumulate", "2"]))

    expected = report(Path(os.environ["SNUGBATCH_SHARED"], "score_plan.py"), "--budget", "100", "--world-size", "4")
    assert expected["over_budget"] + expected["duplicated"] > 0
    in_python = dataclasses.asdict(score(LENGTHS, plans[0], next_plan=plans[1], max_padded=100, accumulate=2))
    for found in (in_python, report("-m", "snugbatch", "score", "--max-padded", "100", "--json")):
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
