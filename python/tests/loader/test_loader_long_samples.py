"""`oversize` "truncate" and "split" in the Loader: every token once, through resumes and lower limits."""

import json
import pickle
from itertools import islice

import datasets
import numpy as np
import pytest
import torch

import snugbatch
from snugbatch import CheckpointError, Loader

pytestmark = pytest.mark.filterwarnings("error:`oversize`")

LENGTHS = np.random.default_rng(0).integers(1, 60, 40).tolist()
#: Token 1000 * i + j + 1 is the j-th of sample i.
IDS = [[1000 * index + at + 1 for at in range(length)] for index, length in enumerate(LENGTHS)]
CHATS = [{"input_ids": ids, "labels": [-100] * (len(ids) // 2) + ids[len(ids) // 2 :]} for ids in IDS]
EVERY_TOKEN = sorted(token for ids in IDS for token in ids)
PACKED = {"sampler": "packing", "max_total": 24, "check": False}


def tokens_in(batches):
    return sorted(
        token for batch in batches if not batch.filler for token in batch.data["input_ids"].flatten().tolist() if token
    )


def stored(state):
    return json.loads(json.dumps(state))


def split(data=CHATS, lengths=LENGTHS, **keywords):
    return Loader(data, lengths, **{"oversize": "split", **keywords})


@pytest.mark.parametrize("table", [list, datasets.Dataset.from_list])
@pytest.mark.parametrize(
    "limits", [PACKED, {"max_padded": 24, "num_workers": 2}, {"max_padded": 64, "max_length": 24, "length_multiple": 8}]
)
def test_splitting_keeps_every_token_with_its_label_and_its_weight(table, limits):
    batches = list(split(table(CHATS), **limits))
    assert tokens_in(batches) == EVERY_TOKEN
    for batch in batches:
        ids, labels = batch.data["input_ids"], batch.data["labels"]
        assert ids.shape[1] <= 24
        assert ((labels == ids) | (labels == -100)).all()
        assert batch.weight == (labels[:, 1:] != -100).sum()
        assert set(batch.indices) == {token // 1000 for token in tokens_in([batch])}


def test_truncation_keeps_each_samples_start_and_map_gives_a_result_for_each():
    loader = Loader(IDS, LENGTHS, max_padded=64, max_length=20, oversize="truncate")
    assert tokens_in(loader) == sorted(token for ids in IDS for token in ids[:20])
    assert loader.map(lambda data: data["attention_mask"].sum(1).tolist()) == [min(each, 20) for each in LENGTHS]


def test_labels_of_samples_hold_for_their_pieces():
    topics = [index % 2 for index in range(len(IDS))]
    batches = list(split(max_padded=64, max_length=8, partition=topics, keep_apart=range(len(IDS))))
    assert tokens_in(batches) == EVERY_TOKEN
    for batch in batches:
        assert len(set(batch.indices)) == len(batch.indices)
        assert len({topics[index] for index in batch.indices}) == 1


@pytest.mark.parametrize("limit", [24, 40, 10])
def test_a_resume_on_other_ranks_and_limits_loses_no_token(limit):
    first = [split(**PACKED, rank=rank, world_size=2) for rank in range(2)]
    seen = [batch for loader in first for batch in islice(loader, 7)]
    limits = {**PACKED, "max_total": limit}
    for rank in range(3):
        loader = split(**limits, rank=rank, world_size=3)
        loader.load_state_dict(stored(first[0].state_dict()))
        seen += loader.epochs(2)
    assert tokens_in(batch for batch in seen if batch.epoch == 0) == EVERY_TOKEN
    fresh = [split(**limits, rank=rank, world_size=3) for rank in range(3)]
    for loader in fresh:
        loader.set_epoch(1)
    assert [batch.indices for batch in seen if batch.epoch == 1] == [batch.indices for each in fresh for batch in each]


def test_rewinding_cuts_the_waiting_pieces_again_and_the_state_keeps_that():
    loader, seen, limit = split(**PACKED), [], 24
    for number, batch in enumerate(loader):
        assert batch.data["input_ids"].numel() <= limit
        if number in (5, 20):
            loader.rewind(max_total=(limit := limit - 7))
            continue
        seen.append(batch)
        assert batch.weight == (batch.data["labels"] != -100).sum()
        if number == 30:
            break
    resumed = split(**PACKED)
    resumed.load_state_dict(stored(loader.state_dict()))
    rest = list(pickle.loads(pickle.dumps(resumed)))
    assert tokens_in(seen + rest) == EVERY_TOKEN
    assert [batch.indices for batch in rest] == [batch.indices for batch in loader]
    with pytest.raises(CheckpointError, match="has cut pieces to 10"):
        resumed.rewind(max_total=24)
    assert tokens_in(seen + list(resumed)) == EVERY_TOKEN


@pytest.mark.parametrize("limit", [40, 10])
@pytest.mark.parametrize(
    "more",
    [
        {"ramp": (0.5, 30), "accumulate": 2},
        {"partition": [index % 2 for index in range(len(IDS))], "keep_apart": range(len(IDS))},
        {"min_count": 2, "curriculum": 1},
        {"update_samples": 8},
    ],
)
def test_other_limits_in_mid_epoch_go_with_other_options_and_updates_stay_counted(limit, more):
    loader, seen = split(max_padded=24, **more), []
    for batch in loader:
        seen.append(batch)
        if len(seen) > 8 and batch.ends_update:
            break
    resumed = split(max_padded=limit, **more)
    resumed.load_state_dict(stored(loader.state_dict()))
    total = resumed.total_updates(2)
    seen += resumed.epochs(2)
    assert total == sum(batch.ends_update for batch in seen)
    for epoch in range(2):
        assert tokens_in(batch for batch in seen if batch.epoch == epoch) == EVERY_TOKEN


def test_a_job_resumes_onto_unequal_ranks():
    loader = split(**PACKED)
    seen = list(islice(loader, 7))
    for rank, most in enumerate((18, 12)):
        resumed = split(**PACKED, rank=rank, world_size=2, rank_memory=[0.75, 0.5])
        resumed.load_state_dict(stored(loader.state_dict()))
        own = list(resumed)
        assert max(batch.data["input_ids"].numel() for batch in own) <= most
        seen += own
    assert tokens_in(seen) == EVERY_TOKEN


def test_rewinding_truncates_further_and_brings_each_sample_once():
    loader = Loader(IDS, LENGTHS, max_padded=40, oversize="truncate")
    seen = list(islice(loader, 6))
    loader.rewind(max_padded=16)
    assert sorted(index for batch in seen[:-1] + list(loader) for index in batch.indices) == list(range(len(IDS)))


def stream_of_chats():
    return datasets.Dataset.from_list(CHATS).to_iterable_dataset(num_shards=2)


@pytest.mark.parametrize(
    ("source", "workers"), [(lambda: lambda epoch: iter(CHATS), 0), (stream_of_chats, 0), (stream_of_chats, 2)]
)
def test_a_stream_is_split_and_resumes_inside_a_sample(source, workers):
    def made(**more):
        return split(source(), None, **{**PACKED, "buffer_size": 12, "num_workers": workers, **more})

    for taken in (3, 25, 40)[: 3 - workers]:
        loader = made()
        seen = list(islice(loader, taken))
        resumed = made(max_total=30)
        resumed.load_state_dict(stored(loader.state_dict()))
        assert tokens_in(seen + list(resumed)) == EVERY_TOKEN
    assert all(batch.weight == (batch.data["labels"] != -100).sum() for batch in seen)
    with pytest.raises(CheckpointError, match="cannot be cut again"):
        loader.rewind(max_total=10)


def test_what_cannot_be_cut_is_refused():
    with pytest.raises(ValueError, match="use a Loader"):
        snugbatch.BatchSampler(LENGTHS, max_padded=9, oversize="split")
    with pytest.raises(ValueError, match="`max_length` is what long samples are cut to"):
        Loader(IDS, LENGTHS, max_padded=99, max_length=9)
    with pytest.raises(ValueError, match="transcript"):
        split([{"audio": torch.zeros(30), "text": "hello"}], [30], max_padded=9)
    with pytest.raises(ValueError, match="does not give that of a piece"):
        list(split(iter([{"input_ids": [1] * 30, "size": 30}]), lambda sample: sample["size"], max_padded=9))
    with pytest.raises(ValueError, match="`weights` gives each piece the whole"):
        list(split(iter([{"input_ids": [1] * 30, "n": 29}]), None, weights=lambda sample: sample["n"], max_padded=9))
    mixed = split(max_padded=24, source_labels=[index % 2 for index in range(len(IDS))], temperature=2)
    list(islice(mixed, 3))
    with pytest.raises(CheckpointError, match="a drawn epoch"):
        mixed.rewind(max_padded=10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(8))
def test_any_options_and_any_resumes_under_falling_limits_keep_every_token(seed):
    rng = np.random.default_rng(seed)
    packs, state, seen = rng.random() < 0.5, None, []
    choices = {"accumulate": 2, "length_multiple": 4, "ramp": (0.5, 10), "curriculum": None if packs else 1}
    choices |= {"max_count": 5, "max_length": 20, "overhead": 1, "partition": [at % 3 for at in range(len(IDS))]}
    options = {name: value for name, value in choices.items() if rng.random() < 0.3}
    for limit, updates in zip(sorted(rng.integers(8, 48, 3), reverse=True), (2, 3, None), strict=True):
        limits = {**PACKED, "max_total": limit} if packs else {"max_padded": limit}
        ranks = int(rng.integers(1, 4))
        for rank in range(ranks):
            loader = split(**limits, **options, rank=rank, world_size=ranks, seed=seed)
            if state is not None:
                loader.load_state_dict(state)
            batches = list(islice(loader.epochs(1), updates and updates * options.get("accumulate", 1)))
            assert all(batch.data["input_ids"].numel() <= limit for batch in batches)
            seen += batches
        state = stored(loader.state_dict())
    assert tokens_in(seen) == EVERY_TOKEN
