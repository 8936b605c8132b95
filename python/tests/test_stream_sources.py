"""Streams over sources with a state of their own, sources that replay differently, and workers that disagree."""

import json
import random
from itertools import islice
from operator import itemgetter

import datasets
import numpy as np
import pytest
from datasets.distributed import split_dataset_by_node
from torch.utils.data import DataLoader, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader

from snugbatch import CheckpointError, StreamingDataset, StreamingSampler

pytestmark = pytest.mark.filterwarnings("ignore:.*(update|set_vital)")

FRAMES = np.random.default_rng(0).integers(1, 60, 6000).tolist()
SAMPLES = [{"id": number, "frames": frames} for number, frames in enumerate(FRAMES)]
SETTINGS = {"max_padded": 300, "buffer_size": 100}


def stream(source, kind=StreamingSampler, **settings):
    return kind(source, itemgetter("frames"), **{**SETTINGS, **settings})


def ids(batches):
    return [[sample["id"] for sample in batch] for batch in batches]


def every_id(batches):
    return sorted(number for batch in ids(batches) for number in batch)


def stopped_and_resumed(make, steps):
    """The whole epoch, and the same from a sampler that is stopped and one that takes over."""
    first = make()
    before = ids(islice(first, steps))
    second = make()
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    return ids(make()), before + ids(second)


class Tape:
    def __init__(self, forgets=0):
        self.at = self.start = self.reads = 0
        self.forgets = forgets

    def __iter__(self):
        start, self.start = self.start, 0
        for self.at in range(start + 1, len(SAMPLES) + 1):
            self.reads += 1
            yield SAMPLES[self.at - 1]

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.start = state["at"] + self.forgets


def hugging_face(shards=4):
    return datasets.Dataset.from_list(SAMPLES[:1500]).to_iterable_dataset(num_shards=shards)


@pytest.mark.parametrize("settings", [{}, {"planner": 1}, {"sharded": True, "steps": 900}], ids=str)
def test_a_source_with_a_state_is_resumed_from_it_however_far_it_had_come(settings):
    batches = list(stream(Tape(), **settings))
    for done in [3, 100, 550, len(batches) - 2]:
        tape = Tape()
        resumed = stream(tape, **settings)
        resumed.load_state_dict(json.loads(json.dumps(batches[done - 1].state_dict())))
        rest = iter(resumed)
        first = next(rest)
        assert tape.reads < 700
        assert [first, *rest] == batches[done:]
        assert first.state_dict() == batches[done].state_dict() or "source" in first.state_dict()


def test_a_second_resume_is_as_quick_as_the_first():
    state = None
    for _ in range(6):
        tape = Tape()
        sampler = stream(tape)
        if state:
            sampler.load_state_dict(state)
        state = list(islice(sampler, 60))[-1].state_dict()
        assert tape.reads < 700 + 60 * 15
    assert state["step"] == 360


def test_a_source_whose_state_is_wrong_is_read_again_from_its_start():
    whole, resumed = stopped_and_resumed(lambda: stream(Tape(forgets=7)), 300)
    assert resumed == whole


@pytest.mark.parametrize("shuffles", [False, True])
def test_hugging_faces_stream_resumes_exactly_and_its_next_pass_is_whole(shuffles):
    def make():
        return stream(hugging_face().shuffle(seed=1, buffer_size=50) if shuffles else hugging_face())

    whole, resumed = stopped_and_resumed(make, 120)
    assert resumed == whole
    state = list(make())[119].state_dict()
    assert ("source" in state) != shuffles
    sampler = make()
    sampler.load_state_dict(state)
    sampler.set_epoch(0)
    list(sampler)
    with pytest.warns(UserWarning, match="read again"):
        assert ids(sampler) == whole


def test_torchdatas_loader_is_resumed_from_its_state():
    def make():
        return stream(StatefulDataLoader(SAMPLES[:1500], batch_size=None))

    batches = list(make())
    resumed = make()
    resumed.load_state_dict(batches[120].state_dict())
    assert batches[120].state_dict()["source"]["position"] > 300
    assert list(resumed) == batches[121:]


def test_a_source_that_replays_differently_goes_on_only_if_that_is_asked_for():
    def make(**settings):
        return stream(lambda epoch: random.sample(SAMPLES, len(SAMPLES)), **settings)

    batches = list(make())
    strict, lenient = make(), make(inexact_resume=True)
    for sampler in strict, lenient:
        sampler.load_state_dict(batches[299].state_dict())
    with pytest.raises(CheckpointError, match="`inexact_resume`"):
        next(iter(strict))
    with pytest.warns(UserWarning, match="may come again, and as many others be missed"):
        rest = list(lenient)
    assert rest[0].step == 300
    assert abs(300 + len(rest) - len(batches)) < 15


def test_a_finished_state_reads_nothing():
    tape = Tape()
    resumed = stream(tape)
    resumed.load_state_dict(list(stream(SAMPLES[:300]))[-1].state_dict())
    assert (list(resumed), tape.reads, resumed.state_dict()["finished"]) == ([], 0, True)


def loader(source, **settings):
    return DataLoader(
        stream(source, StreamingDataset, **settings), batch_size=None, num_workers=2, collate_fn=lambda x: x
    )


def by_global_random(epoch):
    shards = [SAMPLES[first : first + 100] for first in range(0, 2000, 100)]
    random.shuffle(shards)
    return [sample for shard in shards for sample in shard]


def own_part(epoch):
    return SAMPLES[get_worker_info().id : 60 : 2]


def all_for_the_first(epoch):
    return SAMPLES if get_worker_info().id == 0 else []


def one_more_at_the_end(epoch):
    return SAMPLES[: 500 + get_worker_info().id]


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (by_global_random, {"worker_source": "whole"}, "read different samples"),
        (own_part, {"worker_source": "whole"}, "read different samples"),
        (all_for_the_first, {"worker_source": "whole"}, "read different samples"),
        (one_more_at_the_end, {"worker_source": "whole"}, "read different samples"),
        (SAMPLES, {"worker_source": "part"}, "read the same samples"),
        (all_for_the_first, {"worker_source": "part", "steps": 20}, "worker 1 has no samples"),
        (hugging_face(), {"worker_source": "whole"}, "splits itself among workers"),
    ],
    ids=["shuffled", "split", "empty", "longer", "twice", "no shard", "hugging face"],
)
def test_workers_that_would_lose_or_repeat_samples_are_an_error(source, settings, message):
    with pytest.raises(ValueError, match=message):
        list(loader(source, **settings))


def test_parts_with_the_same_lengths_are_not_taken_for_the_same_part():
    def part(epoch):
        return [{"id": number, "frames": 5} for number in range(get_worker_info().id, 400, 2)]

    assert every_id(loader(part, worker_source="part", max_padded=50)) == list(range(400))


def test_hugging_faces_splits_are_recognised():
    assert every_id(loader(hugging_face())) == list(range(1500))
    nodes = [split_dataset_by_node(hugging_face(), rank, 2) for rank in range(2)]
    with pytest.raises(ValueError, match="split_dataset_by_node"):
        stream(nodes[0], rank=0, world_size=2)
    ranks = [every_id(stream(node, sharded=True, steps=60)) for node in nodes]
    assert not set(ranks[0]) & set(ranks[1])


@pytest.mark.parametrize("workers", [0, 2])
def test_shapes_are_kept_from_epoch_to_epoch(workers):
    def reshuffled(epoch):
        return random.Random(epoch).sample([{"frames": frames + 1 / (1 + at)} for at, frames in enumerate(FRAMES)], 900)

    data = stream(reshuffled, StreamingDataset, max_shapes=6, worker_source="whole")
    shapes = set()
    for epoch in range(3):
        data.set_epoch(epoch)
        shapes |= set(DataLoader(data, batch_size=None, num_workers=workers, collate_fn=lambda batch: batch.pad_shape))
    assert len(shapes) <= 6
