"""Mixtures, partitions, split_batch and global batches, as Python and the command line spell them."""

import html
import json
import pickle
import subprocess
import sys
import warnings
from collections import Counter
from itertools import islice

import datasets
import numpy as np
import pytest
import torch

import snugbatch
from snugbatch import BatchDataset, BatchSampler, CheckpointError, PackingCollator, StreamingSampler, interleave

RANDOM = np.random.default_rng(0)
LENGTHS = RANDOM.integers(1, 60, 900)
PATCHES = RANDOM.integers(0, 16, 900)
ODD = 'a,b="<i>é'
SOURCES = RANDOM.choice(["read", "noisy", ODD], 900, p=[0.7, 0.2, 0.1])
LANGUAGES = RANDOM.choice([7, -2, 300], 900)
RANKS = {"world_size": 3, "rank": "all"}


def command(folder, *arguments):
    rows = zip(LENGTHS.tolist(), PATCHES.tolist(), SOURCES.tolist(), LANGUAGES.tolist(), strict=True)
    records = [dict(zip(("length", "patches", "source", "language"), row, strict=True)) for row in rows]
    (folder / "data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return subprocess.check_output([sys.executable, "-m", "snugbatch", *arguments], cwd=folder, text=True)


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        (
            {"source_labels": SOURCES, "proportions": {"read": 1, "noisy": 2, ODD: 1}},
            ["--source-field", "source", "--proportions", f"read=1,{ODD}=1,noisy=2"],
        ),
        (
            {"source_labels": LANGUAGES, "temperature": 5, "proportions_by": "length", "epoch_samples": 500},
            [
                "--source-field",
                "language",
                "--temperature",
                "5",
                "--proportions-by",
                "length",
                "--epoch-samples",
                "500",
            ],
        ),
        (
            {"partition": LANGUAGES.tolist(), "partition_by": "step"},
            ["--partition-field", "language", "--partition-by", "step"],
        ),
        ({"update_samples": 64}, ["--update-samples", "64"]),
    ],
    ids=["proportions", "temperature", "partition", "update_samples"],
)
def test_keywords_and_flags_give_the_same_plan_and_figures(tmp_path, keywords, flags):
    sampler = pickle.loads(pickle.dumps(BatchSampler(LENGTHS, max_padded=300, **RANKS, **keywords)))
    output = command(
        tmp_path, *["plan", "data.jsonl", "--max-padded", "300", "--world-size", "3", "--output", "-", "--json"], *flags
    )
    *lines, report = map(json.loads, output.splitlines())
    assert [(batch, batch.loss_scale) for batch in sampler] == [(line["indices"], line["loss_scale"]) for line in lines]
    assert (sampler.figures().sources, sampler.updates) == (report["sources"], report["updates"])


def test_several_budgets_and_a_partitioned_stream_are_the_same_on_the_command_line(tmp_path):
    def planned(flags):
        output = command(tmp_path, *f"plan data.jsonl --field length --world-size 3 --output - {flags}".split())
        return [json.loads(line)["indices"] for line in output.splitlines()]

    packed = BatchSampler(np.c_[LENGTHS, PATCHES], sampler="packing", max_total_per_axis=[300, 70], **RANKS)
    assert planned("--field patches --sampler packing --max-total-per-axis 300,70") == list(packed)
    stream = StreamingSampler(
        range(900), LENGTHS.__getitem__, partition=LANGUAGES.__getitem__, max_padded=300, buffer_size=200, **RANKS
    )
    batches = list(stream)
    assert planned("--sampler streaming --max-padded 300 --buffer-size 200 --partition-field language") == batches
    assert all(len(set(LANGUAGES[batch])) == 1 for batch in batches)


def test_reports_give_each_source_and_labels_stay_text(tmp_path):
    flags = [
        "data.jsonl",
        "--max-padded",
        "300",
        "--source-field",
        "source",
        "--proportions",
        f"read=2,noisy=1,{ODD}=1",
    ]
    passes = 225 / Counter(SOURCES)[ODD]
    for name in ("plan", "compare"):
        row = next(line for line in command(tmp_path, name, *flags).splitlines() if line.strip().startswith(ODD))
        assert row.split()[1:3] == ["225", "25.0%"] and row.endswith(f"{passes:.2f}")
    command(tmp_path, "compare", *flags, "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<i>é" not in page and ODD in html.unescape(page)


@pytest.mark.parametrize(
    "labels",
    [
        LANGUAGES.astype(np.int16),
        LANGUAGES.astype(str),
        torch.tensor(LANGUAGES),
        list(LANGUAGES),
        iter(LANGUAGES.tolist()),
    ],
    ids=["int16", "text", "tensor", "scalars", "iterator"],
)
def test_labels_in_any_form_give_the_same_plan(labels):
    assert list(BatchSampler(LENGTHS, max_count=8, partition=labels)) == list(
        BatchSampler(LENGTHS, max_count=8, partition=LANGUAGES.tolist())
    )


def test_a_resume_may_change_the_proportions_but_not_the_labels():
    first = BatchSampler(LENGTHS, max_padded=300, source_labels=LANGUAGES, proportions={7: 1, -2: 1, 300: 1})
    before = [index for batch in islice(first, 30) for index in batch]
    second = BatchSampler(LENGTHS, max_padded=300, source_labels=LANGUAGES, proportions={7: 1, -2: 0, 300: 0})
    second.load_state_dict(first.state_dict())
    assert Counter(LANGUAGES[index] for batch in second for index in batch) == {7: 900 - len(before)}
    with pytest.raises(CheckpointError, match="labels"):
        BatchSampler(LENGTHS, max_padded=300, source_labels=SOURCES).load_state_dict(first.state_dict())


@pytest.mark.parametrize(
    "keywords",
    [
        *({"partition": bad} for bad in ("abc", [1, 2], [1.5] * 900, [None] * 900, np.zeros((900, 2), int), 5)),
        *(
            {"proportions": bad, "source_labels": SOURCES}
            for bad in ([0.5], {}, {"read": "1"}, {"x": 1}, {1: 1, "1": 2})
        ),
        {"temperature": 2},
        {"epoch_samples": 0},
        {"update_samples": 1.5},
        {"partition_by": "update", "partition": SOURCES},
        {"max_total_per_axis": [5, 5]},
    ],
    ids=lambda keywords: str(keywords)[:40],
)
def test_a_bad_argument_is_refused_by_name(keywords):
    with pytest.raises((TypeError, ValueError), match=f"`{next(iter(keywords))}`"):
        BatchSampler(LENGTHS, max_count=8, **keywords)


def test_split_batch_gives_batches_with_loss_scales():
    steps = snugbatch.split_batch(LENGTHS[:96], world_size=4, max_total=256, groups=np.arange(96) // 8, step_multiple=2)
    batches = [batch for step in steps for batch in step]
    assert len(steps) % 2 == 0 and [(batch.step, batch.rank) for batch in batches] == [
        divmod(i, 4) for i in range(len(batches))
    ]
    assert len({(index // 8, batch.rank) for batch in batches for index in batch}) == 12
    assert [batch.loss_scale for batch in batches] == pytest.approx(
        [4 * LENGTHS[b].sum() / LENGTHS[:96].sum() for b in batches]
    )
    assert snugbatch.in_input_order((batch, batch) for batch in pickle.loads(pickle.dumps(batches))) == list(range(96))
    assert snugbatch.split_batch([], max_total=5) == []
    with pytest.raises(TypeError, match="`accumulate`"):
        snugbatch.split_batch([1], max_total=5, accumulate=2)
    with pytest.raises(ValueError, match="no position"):
        batches[0].state_dict()


def test_packed_samples_are_padded_to_the_length_multiple_without_labels():
    samples = [[5, 6, 7], [8, 9, 10, 11, 12]]
    [batch] = BatchSampler([3, 5], sampler="packing", max_total=12, length_multiple=4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        row = PackingCollator(check=False)(BatchDataset(samples)[batch])
    assert row["offsets"].tolist() == batch.offsets and batch.offsets[-1] == 12
    for index, start in zip(batch, batch.offsets, strict=False):
        own = samples[index]
        assert row["input_ids"][0, start : start + len(own)].tolist() == own
        assert row["position_ids"][0, start] == 0
    assert sorted(row["labels"][row["labels"] >= 0].tolist()) == [6, 7, 9, 10, 11, 12]


def test_interleave_keeps_its_proportions():
    once = list(interleave([range(700), range(1000, 1100)], [0.7, 0.3], seed=1))
    assert sorted(once) == [*range(700), *range(1000, 1100)]
    assert abs(sum(each >= 1000 for each in once[:300]) - 90) <= 2
    endless = islice(interleave([range(700), range(1000, 1100)], [7, 3], cycle=True), 5000)
    assert abs(sum(each >= 1000 for each in endless) - 1500) <= 3
    with pytest.raises(ValueError, match="source 1 of `interleave` has no sample"):
        list(islice(interleave([range(9), iter([1])], [1, 1], cycle=True), 9))
    with pytest.raises(ValueError, match="1 `proportions` for 2 sources"):
        interleave([[1], [2]], [1])


@pytest.mark.filterwarnings("ignore:the source is too ordered")
@pytest.mark.parametrize("cycle", [False, True])
def test_a_stream_over_interleaved_sources_resumes_from_their_states(cycle):
    rows = [{"frames": int(frames), "id": number} for number, frames in enumerate(LENGTHS)]

    def make():
        sources = [
            datasets.Dataset.from_list(rows[:600]).to_iterable_dataset(),
            rows[600:700],
            dict(enumerate(rows[700:])).values(),
        ]
        mixed = interleave(sources, [5, 2, 2], seed=4, cycle=cycle)
        sampler = StreamingSampler(mixed, lambda row: row["frames"], max_padded=200, buffer_size=50, steps=300)
        sampler.set_epoch(2)
        return sampler

    whole = list(make())
    for done in (60, 120, len(whole) - 3):
        state = json.loads(json.dumps(whole[done - 1].state_dict()))
        resumed = make()
        resumed.load_state_dict(state)
        assert list(resumed) == whole[done:]
        assert resumed._cursor.running.walk._origin.source == state["source"]  # It did not fall back on reading it all.
