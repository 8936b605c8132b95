"""How a stream's epochs and passes follow each other, and what a resume notices of its samples."""

import json
import pickle
import random
import uuid
import warnings
from itertools import count, islice
from operator import itemgetter

import numpy as np
import pytest
from torch.utils.data import DataLoader, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader

from snugbatch import CheckpointError, StreamingDataset, StreamingSampler, in_input_order, interleave

pytestmark = pytest.mark.filterwarnings("ignore:.*(update|set_vital)")

SAMPLES = list(enumerate(np.random.default_rng(0).integers(1, 60, 600).tolist()))


def reshuffled(number):
    return iter(random.Random(number).sample(SAMPLES, len(SAMPLES)))


def workers_part(number):
    worker = get_worker_info()
    return islice(reshuffled(number), worker.id, None, worker.num_workers)


class Shuffling:
    """A source with an epoch and a state, as Hugging Face's streams have."""

    def __init__(self, samples=SAMPLES):
        self.samples, self.number, self.at, self.start, self.reads = samples, 0, 0, 0, 0

    def set_epoch(self, number):
        self.number = number

    def __iter__(self):
        start, self.start = self.start, 0
        order = random.Random(self.number).sample(self.samples, len(self.samples))
        for self.at in range(start + 1, len(order) + 1):
            self.reads += 1
            yield order[self.at - 1]

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.start = state["at"]


def stream(source, kind=StreamingSampler, **settings):
    return kind(source, itemgetter(1), **{"max_padded": 300, "buffer_size": 50, **settings})


def numbers(batches):
    return [number for batch in batches for number, _ in batch]


def epoch_of(sampler, epoch, loader=None):
    sampler.set_epoch(epoch)
    return numbers(sampler if loader is None else loader)


def stored(state):
    return json.loads(json.dumps(state))


def assert_whole_passes(seen, size=600):
    assert len(seen) > size
    for first in range(0, len(seen), size):
        assert len(set(seen[first : first + size])) == len(seen[first : first + size])


def unchanged(batch):
    return batch


def loader_of(data, kind=DataLoader, **options):
    return kind(data, batch_size=None, num_workers=2, collate_fn=unchanged, **options)


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("source", [lambda: SAMPLES, lambda: reshuffled, Shuffling], ids=["list", "function", "state"])
def test_under_steps_no_sample_comes_twice_before_all_have_come(source, sharded):
    def make():
        return stream(source(), steps=20, sharded=sharded)

    sampler, seen, end = make(), [], None
    for epoch in range(6):
        sampler.set_epoch(epoch)
        start, copied = stored(sampler.state_dict()), pickle.loads(pickle.dumps(sampler))
        batches = list(sampler)
        assert len(batches) == 20
        assert epoch_of(make(), epoch) == numbers(copied) == numbers(batches)
        for state, done in [(start, 0), (end, 0), (stored(batches[7].state_dict()), 8)]:
            resumed = make()
            resumed.load_state_dict(state or start)
            assert epoch_of(resumed, epoch) == numbers(batches[done:])
        seen, end = seen + numbers(batches), stored(sampler.state_dict())
    assert epoch_of(sampler, 5) == numbers(batches)
    assert_whole_passes(seen)


def test_going_on_reads_no_sample_again_and_needs_no_seed():
    reads = count()

    def unseeded(number):
        return (sample for sample, _ in zip(random.sample(SAMPLES, len(SAMPLES)), reads, strict=False))

    sampler = stream(unseeded, steps=20)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        seen = [number for _ in range(6) for number in numbers(sampler)]
    assert_whole_passes(seen)
    assert next(reads) <= len(seen) + 50

    once = stream(iter(SAMPLES), steps=20)
    assert sorted(number for _ in range(4) for number in numbers(once)) == list(range(600))
    with pytest.raises(ValueError, match="has been read before"):
        list(once)


def test_the_next_epoch_goes_on_from_a_state_of_other_settings():
    first = stream(reshuffled, steps=10, rank="all", world_size=3)
    seen = epoch_of(first, 0)
    later = stream(reshuffled, steps=50)
    later.load_state_dict(first.state_dict())
    assert_whole_passes(seen + epoch_of(later, 1) + epoch_of(later, 2))


def test_without_shuffle_every_epoch_of_steps_is_the_same():
    sampler = stream(SAMPLES, steps=5, shuffle=False)
    assert epoch_of(sampler, 0) == epoch_of(sampler, 1)


@pytest.mark.parametrize(
    ("worker_source", "options"), [("whole", {}), ("part", {}), ("part", {"persistent_workers": True})], ids=str
)
def test_workers_go_on_where_those_of_the_last_epoch_ended(worker_source, options):
    data = stream(
        reshuffled if worker_source == "whole" else workers_part,
        StreamingDataset,
        steps=20,
        worker_source=worker_source,
    )
    loader = loader_of(data, **options)
    seen = [number for _ in range(3) for number in numbers(loader)]
    assert len(set(seen)) == len(seen) > 400
    assert data.epoch == 0


def test_new_workers_and_a_stateful_loader_go_on_from_a_state_of_other_settings():
    first = stream(SAMPLES, steps=10, rank="all", world_size=2)
    seen = epoch_of(first, 0)

    def make():
        return stream(SAMPLES, StreamingDataset, steps=12, worker_source="whole")

    data = make()
    data.load_state_dict(first.state_dict())
    loader = loader_of(data, StatefulDataLoader)
    seen += epoch_of(data, 1, loader) + epoch_of(data, 2, loader)
    data, state = make(), loader.state_dict()
    loader = loader_of(data, StatefulDataLoader)
    loader.load_state_dict(state)
    seen += epoch_of(data, 3, loader) + epoch_of(data, 4, loader)
    assert len(set(seen)) == len(seen) > 450


@pytest.mark.parametrize("options", [{}, {"persistent_workers": True}, {"prefetch_factor": 5}], ids=str)
def test_each_pass_of_workers_is_the_next_epoch_but_a_peek_is_none(options):
    data, alone = stream(reshuffled, StreamingDataset, worker_source="whole"), stream(reshuffled)
    data.load_state_dict(list(alone)[9].state_dict())
    loader = loader_of(data, **options)
    first = next(iter(loader))
    assert first.step == 10
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert list(loader) == list(stream(reshuffled))[10:]
        assert numbers(loader) == epoch_of(alone, 1)
    assert epoch_of(data, 7, loader) == epoch_of(alone, 7)


class Noting(list):
    def __init__(self, samples):
        super().__init__(samples)
        self.told = []

    def set_epoch(self, number):
        self.told.append(number)


def test_a_shard_or_a_cycled_source_that_is_read_again_gets_a_new_number():
    for settings in ({}, {"steps": 60}):
        shard = Noting(SAMPLES[:100])
        list(islice(stream(shard, sharded=True, **settings), 60))
        assert len(set(shard.told)) == len(shard.told) > 3
    cycled = list(islice(interleave([Shuffling(SAMPLES[:50])], [1], cycle=True), 150))
    assert cycled[:50] != cycled[50:100] != cycled[100:]
    assert_whole_passes(cycled, 50)


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("planner", [1, 2, 3])
def test_a_state_gets_the_order_that_its_planner_gave_to_cycled_sources(planner, wrapped):
    def make(**settings):
        mixed = interleave([Shuffling(SAMPLES[:60]), Shuffling(SAMPLES[60:])], [1, 1], cycle=True)
        return stream((lambda number: (each for each in mixed)) if wrapped else mixed, steps=90, **settings)

    batches = list(make(planner=planner))
    places = {at: sample for batch in batches for at, sample in zip(batch.indices, batch, strict=True)}
    small = [places[at] for at in range(300) if places[at][0] < 60]
    assert (small[:60] == small[60:120]) == (planner < 3)
    resumed = make()
    resumed.load_state_dict(stored(batches[49].state_dict()))
    assert list(resumed) == batches[50:]
    assert len(epoch_of(resumed, 1)) > 0

    replanned = make(max_padded=200)
    replanned.load_state_dict(batches[49].state_dict())
    rest = list(replanned)
    again = make(max_padded=200)
    again.load_state_dict(rest[19].state_dict())
    assert list(again) == rest[20:]


def windows(order, **fields):
    return [{name: field(number) for name, field in fields.items()} for number in order]


def resumed_over(before, after, **settings):
    def make(source):
        return StreamingSampler(source, lambda sample: 8, max_padded=64, buffer_size=100, **settings)

    resumed = make(after)
    resumed.load_state_dict(stored(list(make(before))[30].state_dict()))
    return list(resumed)


def tokens_of(number):
    return random.Random(number).choices(range(1000), k=8)


def masked(number):
    return [0 if random.random() < 0.15 else token for token in tokens_of(number)]


@pytest.mark.parametrize("fields", [{"id": int}, {"__key__": str}, {"input_ids": tokens_of}], ids=str)
def test_a_new_order_of_equally_long_samples_is_refused(fields):
    before, after = windows(range(600), **fields), windows(random.Random(0).sample(range(600), 600), **fields)
    assert len(resumed_over(before, list(before))) == 44
    for source in (after, lambda number: random.sample(after, 600)):
        with pytest.raises(CheckpointError, match="other ids or tokens"):
            resumed_over(before, source)
    with pytest.warns(UserWarning, match="may come again"):
        assert len(resumed_over(before, after, inexact_resume=True)) == 44


@pytest.mark.parametrize(
    "fields",
    [{"input_ids": masked}, {"id": int, "input_ids": masked}, {"id": lambda number: str(uuid.uuid4())}],
    ids=["masks", "masks and ids", "random ids"],
)
def test_random_augmentation_is_no_new_order(fields):
    def augmented(number):
        return windows(range(600), **fields)

    assert len(resumed_over(augmented, augmented)) == 44


def test_other_proportions_are_refused_though_all_samples_are_alike():
    def mixed(*proportions):
        return interleave([[None] * 400, [None] * 400], proportions)

    assert len(resumed_over(mixed(0.75, 0.25), mixed(75, 25))) == 69
    with pytest.raises(CheckpointError, match="other `proportions`"):
        resumed_over(mixed(3, 1), mixed(1, 1))


@pytest.mark.parametrize("accumulate", [1, 4])
@pytest.mark.parametrize("of_batch", [False, True])
def test_the_update_that_ran_out_of_memory_is_not_counted(accumulate, of_batch):
    sampler, seen, pending = stream(SAMPLES, accumulate=accumulate, buffer_size=200), [], []
    try:
        for batch in sampler:
            if batch.step == 7:
                raise MemoryError
            pending += batch
            if batch.ends_update:
                seen, pending = seen + pending, []
    except MemoryError:
        state = (batch if of_batch else sampler).state_dict()
    smaller = stream(SAMPLES, accumulate=accumulate, buffer_size=200, max_padded=200)
    smaller.load_state_dict(state)
    assert sorted(numbers([seen, *smaller])) == list(range(600))


def test_going_back_before_a_loaded_epoch_and_tasks_without_a_group_are_errors(monkeypatch):
    sampler = stream(SAMPLES, StreamingDataset)
    sampler.set_epoch(2)
    sampler.load_state_dict(next(iter(sampler)).state_dict())
    with pytest.raises(ValueError, match=r"range\(sampler.epoch, n\)"):
        sampler.set_epoch(0)
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")
    with pytest.raises(ValueError, match="`world_size=1`"):
        next(iter(stream(SAMPLES)))
    assert next(iter(stream(SAMPLES, sharded=True))) and next(iter(stream(SAMPLES, world_size=1)))


@pytest.mark.filterwarnings("ignore:the source is too ordered")
def test_skipped_samples_are_told_of_once_and_keep_their_places():
    with pytest.warns(UserWarning, match="skip has left out") as warned:
        batches = list(stream([*SAMPLES[:200], (200, 999), *SAMPLES[201:], (600, 999)], oversize="skip"))
    assert sum("skip" in str(each.message) for each in warned) == 1
    assert in_input_order((batch, batch) for batch in batches) == [*SAMPLES[:200], None, *SAMPLES[201:], None]


def test_labels_for_known_lengths_are_refused_by_name():
    with pytest.raises(TypeError, match="`keep_apart` is for known lengths"):
        stream(SAMPLES, keep_apart=itemgetter(0))
