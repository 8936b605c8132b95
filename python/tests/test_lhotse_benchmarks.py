"""Tiny runs of the benchmarks against other samplers. They check what is reported, never a time."""

import importlib
import json
import math
import shlex
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

import snugbatch

BENCH = Path(__file__).parents[2] / "bench"
pytestmark = pytest.mark.skipif(not (BENCH / "peers.py").exists(), reason="the source archive has no benchmarks")


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a benchmark in this process, which has PyTorch and Lhotse imported already."""
    monkeypatch.syspath_prepend(BENCH)
    monkeypatch.setenv("KINETO_LOG_LEVEL", "6")
    threads = torch.get_num_threads()

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *shlex.split(" ".join(map(str, arguments)))])
        importlib.import_module(name).main()
        return capsys.readouterr().out

    yield run
    torch.set_num_threads(threads)


def test_the_scorer_counts_each_broken_promise(run):
    score = importlib.import_module("plan_score").score
    first, second = [[[0, 1], [0]], [[2, 3]]], [[[0, 1]], [[2, 4]]]
    assert score(np.array([2.0, 4, 6, 6, 9]), 10, first, second) == {
        "waste": pytest.approx(1 - 18 / (2 * (12 + 2))),
        "repeat": 0.5,
        "steps": 2,
        "over_budget": 1,
        "missing": 1,
        "duplicated": 1,
        "ragged_steps": 1,
        "peak": 1.2,
    }


def test_the_peer_benchmark_scores_and_times_every_sampler_on_a_file(run, tmp_path):
    lengths = np.random.default_rng(1).uniform(1, 20, 600).round(2)
    np.savetxt(tmp_path / "lengths.txt", lengths)
    flags = "--max-padded 60 --world-size 2 --speed-samples 600 --recipe-samples 300 --seconds 0 --json"
    report = json.loads(run("peers", tmp_path / "lengths.txt", flags))
    quality = report["quality"]
    for peer in ("Lhotse", "SpeechBrain", "Transformers"):
        ours = quality[f"BatchSampler at the repeat of {peer}"]
        assert [ours[key] for key in ("over_budget", "missing", "duplicated", "ragged_steps")] == [0, 0, 0, 0]
        assert ours["repeat"] < quality[peer]["repeat"] + 0.03
        assert report["speed"][peer]["samples_per_second"] > 0
    assert quality["snugbatch.lhotse, lazy"]["waste"] < quality["Lhotse, recipe, eager"]["waste"]
    assert ("fairseq" in quality) != any("fairseq" in line for line in report["absent"])
    assert len(report["ratios"]) == 3 + ("fairseq" in quality)

    shuffled = np.random.default_rng(0).permutation(lengths)
    figures = snugbatch.BatchSampler(shuffled, max_padded=60, world_size=2, rank=0, oversize="alone").figures()
    for name in ("waste", "waste_attention", "waste_overhead", "repeat"):
        assert quality["BatchSampler"][name] == pytest.approx(getattr(figures, name))


def test_the_peer_benchmark_prints_a_table_for_built_in_lengths(run):
    printed = run("peers", "--demo text --samples 300 --world-size 2 --speed-samples 0")
    assert "300 samples, budget 32768, 2 ranks" in printed
    assert "BatchSampler at the repeat of Lhotse" in printed


@pytest.mark.slow
def test_the_loss_benchmark_gives_every_batching_the_same_text_in_as_many_updates(run):
    batchings = importlib.import_module("loss_batchings")
    lengths = importlib.import_module("loss_models").TASKS["Transformer, manual"](600).lengths[:600]
    job = batchings.Job(lengths, 10, False, (340, 0, 90))
    for name, batching in batchings.BATCHINGS.items():
        updates = list(islice(batching.updates(job, seed=1), 10))
        seen = [index for update in updates for _, batch, _ in update for index in batch]
        assert set(seen) == set(range(600)), name
        assert len(seen) == 600 or name.startswith("Lhotse"), name  # Lhotse repeats some to fill the last step.
        assert sum(factor for update in updates for _, _, factor in update) == pytest.approx(10), name

    tasks = "--task 'Transformer, code' --task 'batch norm, code'"
    compared = "--batching shuffled --batching default --batching mixed"
    report = json.loads(run("loss", tasks, compared, "--samples 30 --updates 2 --seeds 2 --json"))
    assert list(report) == ["Transformer, code", "batch norm, code"]
    for rows in report.values():
        assert all(each < math.log(256) + 0.2 for row in rows.values() for each in row["losses"])
    # With one update an epoch and no batch statistics, all batchings have the same gradient.
    assert all(abs(row["above_shuffled"]) < 1e-3 for row in report["Transformer, code"].values())


def test_the_step_time_benchmark_prices_a_shape_between_its_measurements(run, monkeypatch):
    models = importlib.import_module("timed_models")
    monkeypatch.setattr(models, "timed_step", lambda model, rows, seconds, device: rows * (seconds + seconds**2 / 10))
    grid = models.TimeGrid(None, np.geomspace(1, 32, 6), 200, 1, None)
    rows, longest = np.array([7, 40, 900, 1]), np.array([23.0, 3.3, 1.0, 32.0])
    assert grid.seconds(rows, longest) == pytest.approx(rows * (longest + longest**2 / 10))


def test_the_step_time_benchmark_runs_each_model(run, tmp_path):
    np.savetxt(tmp_path / "short.txt", np.random.default_rng(1).uniform(0.2, 2, 300).round(2))
    flags = "--max-padded 8 --world-size 2 --width 8 --layers 1 --grid 2 --repeats 1 --check-samples 0 --json"
    rows = json.loads(run("step_time", tmp_path / "short.txt", flags))["epochs"]
    assert [row["model"] for row in rows] == ["Transformer", "Conformer", "transducer"]
    assert all(len(row["seconds"]) == 4 and min(row["seconds"].values()) > 0 for row in rows)
