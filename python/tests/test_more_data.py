"""States that are loaded on more data, or on other data."""

import json
import pickle
from itertools import islice

import numpy as np
import pytest
from torch.utils.data import DataLoader

from snugbatch import BatchDataset, BatchSampler, CheckpointError

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:an update now has", "ignore:the limits have", "ignore:about"
)

LENGTHS = np.random.default_rng(0).uniform(1, 20, 900)


def resumed(state, lengths, **settings):
    sampler = BatchSampler(lengths, **{"max_padded": 100, "rank": "all", "world_size": 1, **settings})
    if state is not None:
        sampler.load_state_dict(json.loads(json.dumps(state)))
    return sampler


def samples_of(batches):
    return [index for batch in batches if not batch.filler for index in batch]


@pytest.mark.parametrize(
    "settings_for",
    [
        lambda size: {},
        lambda size: {"world_size": size // 300, "max_padded": size / 5},
        lambda size: {"sampler": "packing", "max_padded": None, "max_total": 100, "ramp": (0.5, 20)},
        lambda size: {"order": lambda lengths, rng: np.argsort(lengths * rng.uniform(0.9, 1.1, len(lengths)))},
        lambda size: {"partition": np.arange(size) // 250, "keep_apart": np.arange(size) % 97, "weights": [2] * size},
        lambda size: {"source_labels": np.arange(size) // 250},
        lambda size: {"cost": lambda shape: shape.total_squares(), "max_cost": 900, "planner": 2},
    ],
)
def test_data_that_grows_twice_inside_an_epoch_is_seen_once(settings_for):
    state, seen = None, []
    for size, batches in [(300, 12), (600, 12), (900, None)]:
        sampler = resumed(state, LENGTHS[:size], **settings_for(size))
        seen += samples_of(islice(sampler, batches))
        state = sampler.state_dict()
    assert sorted(seen) == list(range(900))
    assert state["finished"]


@pytest.mark.parametrize("other", [LENGTHS[:100], LENGTHS[::-1], np.tile(LENGTHS, 2), np.ones((50, 2))])
def test_the_state_of_a_finished_epoch_loads_on_any_data(other):
    first = resumed(None, LENGTHS, world_size=2)
    updates = len(list(first)) // 2
    sampler = resumed(resumed(first.state_dict(), other).state_dict(), other)
    assert (sampler.epoch, list(sampler)) == (0, [])
    sampler.set_epoch(1)
    assert sorted(samples_of(sampler)) == list(range(len(other)))
    assert sampler.total_updates(epochs=2) == updates + len(sampler)
    assert pickle.loads(pickle.dumps(sampler)).total_updates(epochs=2) == updates + len(sampler)


def test_a_finished_state_of_release_2_loads_on_any_data():
    checkpoint = (
        "snugbatch-checkpoint format=2 planner=2 epoch=2 step=3 samples=2000 lengths=c55e526683291357 plan taken=3 "
        "digest=8fa1f2af255a1881 world_size=8 planner=2 padded budget=200 check=9cc36a4e442c4ed end"
    )
    sampler = resumed({"checkpoint": checkpoint, "epoch": 2, "step": 3, "finished": True}, LENGTHS)
    assert list(sampler) == []
    sampler.set_epoch(3)
    assert sampler.total_updates(epochs=4) == 3 * 3 + len(sampler)


@pytest.mark.parametrize("other", [LENGTHS[:299], LENGTHS[1:], LENGTHS[::-1]])
def test_other_changes_inside_an_epoch_are_refused(other):
    with pytest.raises(CheckpointError, match=r"other data.*only be added at the end"):
        resumed(resumed(None, LENGTHS[:300]).state_dict(consumed=3), other)


@pytest.mark.parametrize("wrap", [list, BatchDataset])
def test_equally_long_samples_may_be_added_at_the_end_but_not_at_the_start(wrap):
    def state_after_two_batches(names, state):
        sampler = resumed(state, [10] * len(names))
        loader = DataLoader(wrap([{"id": name} for name in names]), batch_sampler=sampler, collate_fn=list)
        assert len(list(islice(loader, 2))) == 2
        return sampler.state_dict()

    names = [f"clip {number}" for number in range(300)]
    first = state_after_two_batches(names[:100], None)
    second = state_after_two_batches(names[:200], first)
    unread = resumed(first, [10] * 200).state_dict(consumed=2)
    for state in (first, second, unread):
        state_after_two_batches(names, state)
        with pytest.raises(CheckpointError, match="no longer has the same id"):
            state_after_two_batches(names[200:] + names[:200], state)
