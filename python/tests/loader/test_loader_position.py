"""The Loader's position: through epochs, workers, breaks, resumes and rewinds."""

import copy
import gc
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import datasets
import pytest
import torch
from loader_data import EVERY, LENGTHS, ROWS, ids, make, record, seen, stored

import snugbatch

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*size of an update", "ignore:an update now has", "ignore:This DataLoader"
)

SETUPS = {
    "data set": {"accumulate": 3},
    "data set, persistent workers": {"accumulate": 2, "num_workers": 2, "persistent_workers": True},
    "stream": {"kind": "stream", "accumulate": 3},
    "stream, workers": {"kind": "stream", "accumulate": 2, "num_workers": 2},
    "stream with steps, persistent": {"kind": "stream", "steps": 12, "num_workers": 2, "persistent_workers": True},
    "stream in parts": {"kind": "parts", "num_workers": 3},
    "parts with steps": {"kind": "parts", "steps": 10, "num_workers": 2, "persistent_workers": True},
}
every_setup = pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
WHOLE = {name: setup for name, setup in SETUPS.items() if "steps" not in setup}


@every_setup
def test_a_resume_gives_the_batches_from_the_last_whole_update_on(setup):
    loader, whole, states = make(**setup), [], []
    for batch in loader.epochs(2):
        whole += record([batch])
        states.append(stored(loader.state_dict()))
        assert stored(batch.state_dict()) == states[-1]
    first_epoch = sum(epoch == 0 for epoch, *_ in whole)
    assert loader.epoch == 2
    assert whole[:first_epoch] != whole[first_epoch:]
    assert "steps" in setup or seen(whole, 0) == seen(whole, 1) == EVERY
    for done in (5, first_epoch) if "num_workers" in setup else range(1, len(whole) + 1):
        resumed = make(**setup)
        resumed.load_state_dict(states[done - 1])
        start = max((at + 1 for at in range(done) if whole[at][3]), default=0)
        assert record(resumed.epochs(2)) == whole[start:]


@every_setup
def test_loops_that_are_left_go_on_with_the_next_batch_and_a_look_loses_none(setup):
    whole, loader = record(make(**setup).epochs(2)), make(**setup)
    next(iter(loader)).data.clear()
    pieces = record(islice(loader, 5))
    next(iter(loader))
    pieces += record(loader)
    assert {epoch for epoch, *_ in pieces} == {0}
    assert pieces + record(loader) == whole
    assert record(loader.epochs(2)) == []


@pytest.mark.parametrize("setup", WHOLE.values(), ids=WHOLE)
def test_rewinding_in_the_loop_trains_each_sample_once_under_the_new_limit(setup):
    loader, trained, update, limit = make(**setup), [], [], 200
    for number, batch in enumerate(loader.epochs(2)):
        assert batch.data["input_ids"].numel() <= limit
        if number in (0, 5, 6) or (batch.epoch == 0 and loader.epoch == 1 and number < 99 and limit > 120):
            limit, update = limit - 20, []
            loader.rewind(max_padded=limit)
            continue
        update += record([batch])
        if batch.ends_update:
            trained, update = trained + update, []
    assert limit <= 140
    assert seen(trained, 0) == seen(trained, 1) == EVERY


@pytest.mark.slow
def test_spawned_workers_give_the_same_batches():
    for kind in ("dataset", "stream"):
        assert record(make(kind, num_workers=2, multiprocessing_context="spawn")) == record(make(kind))


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_a_resume_on_other_ranks_loses_and_repeats_nothing(kind):
    before = [make(kind, rank=rank, world_size=3) for rank in range(3)]
    trained = [each for loader in before for each in record(islice(loader, 3))]
    assert before[0].state_dict() == before[2].state_dict()
    for rank in range(2):
        loader = make(kind, rank=rank, world_size=2, max_padded=120)
        loader.load_state_dict(stored(before[0].state_dict()))
        trained += record(loader.epochs(1))
    assert seen(trained) == EVERY


def test_lowered_limits_come_back_with_the_state_unless_the_user_has_given_others():
    loader = make()
    list(islice(loader, 3))
    loader.rewind(max_padded=100)
    same, other = make(), make(max_padded=150)
    for each in (same, other):
        each.load_state_dict(stored(loader.state_dict()))
    assert record(same) == record(loader)
    assert 100 < max(batch.data["input_ids"].numel() for batch in other) <= 150


def test_a_refused_rewind_or_state_leaves_the_loop_as_it_was():
    loader = make(accumulate=2)
    foreign = snugbatch.BatchSampler(LENGTHS[::-1], max_padded=200).state_dict(consumed=2)
    batches = record(islice(loader, 3))
    with pytest.raises(snugbatch.SampleError):
        loader.rewind(max_padded=5)
    with pytest.raises(ValueError, match="no limit"):
        loader.rewind(max_padded=None)
    with pytest.raises(TypeError, match="max_padded"):
        loader.rewind(max_tokens=100)
    for state in (foreign, {}, {**loader.state_dict(), "changed": 3}, {"workers": []}):
        with pytest.raises(snugbatch.CheckpointError):
            loader.load_state_dict(state)
    assert batches + record(loader) == record(make(accumulate=2))


def test_a_state_saved_while_out_of_memory_is_before_the_failed_update():
    loader = make()
    batches = list(islice(loader, 4))
    try:
        raise torch.OutOfMemoryError("CUDA out of memory")
    except torch.OutOfMemoryError:
        assert loader.state_dict() == batches[2].state_dict()
        loader.rewind(max_padded=150)
        retried = list(islice(loader, 2))
        assert loader.state_dict() == retried[1].state_dict()


def test_a_failed_read_loses_no_batch():
    class Flaky(list):
        fails = False

        def __getitem__(self, index):
            if self.fails:
                raise OSError("the disk is gone")
            return super().__getitem__(index)

    data = Flaky(ROWS)
    loader = snugbatch.Loader(data, LENGTHS, max_padded=200)
    batches = record(islice(loader, 3))
    data.fails = True
    with pytest.raises(OSError, match="disk"):
        list(loader)
    data.fails = False
    assert batches + record(loader) == record(make())


def test_a_loop_that_names_its_epochs_works_too():
    whole, loader = record(make().epochs(2)), make()
    first = record(loader)
    resumed, rest = make(), []
    resumed.load_state_dict(loader.state_dict())
    for epoch in range(2):
        resumed.set_epoch(epoch)
        rest += record(resumed)
    assert first + rest == whole
    resumed.set_epoch(0)
    assert record(resumed) == first
    loader.load_state_dict(list(islice(loader, 2))[1].state_dict())
    with pytest.raises(ValueError, match="just been loaded"):
        loader.set_epoch(0)


def test_an_unshuffled_loader_starts_again_after_a_break():
    loader = make(shuffle=False)
    list(islice(loader, 3))
    assert seen(record(loader)) == EVERY
    assert len({tuple(ids(next(iter(loader)))) for _ in range(3)}) == 1


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_a_look_from_inside_a_loop_takes_nothing_from_it(kind):
    loader, trained = make(kind, accumulate=2), []
    for batch in loader.epochs(2):
        trained += record([batch])
        next(iter(loader))
    assert trained == record(make(kind, accumulate=2).epochs(2))


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_loop_inside_a_loop_is_refused(shuffle):
    loader = make(shuffle=shuffle)
    outer = iter(loader)
    list(islice(outer, 2))
    list(islice(loader, 3))
    with pytest.raises(RuntimeError, match="second Loader"):
        next(outer)


def test_states_pass_between_a_loader_and_a_sampler():
    loader, sampler = make(), snugbatch.BatchSampler(LENGTHS, max_padded=200, weights=LENGTHS - 1)
    loader.load_state_dict(sampler.state_dict(consumed=4))
    assert len(loader) == len(sampler)
    assert [batch.indices for batch in islice(loader, 2)] == list(sampler)[4:6]
    sampler.load_state_dict(loader.state_dict())
    assert [batch.indices for batch in loader] == list(sampler)


def test_reordered_samples_of_one_length_are_refused():
    rows = [{"input_ids": [index] * 5} for index in range(60)]
    loader, other = (snugbatch.Loader(each, [5] * 60, max_padded=20) for each in (rows, rows[::-1]))
    list(islice(loader, 3))
    other.load_state_dict(loader.state_dict())
    with pytest.raises(snugbatch.CheckpointError, match="another order"):
        list(other)


def test_without_a_budget_it_takes_a_state_and_points_at_tune():
    loader, empty = make(), make(max_padded=None)
    list(islice(loader, 3))
    empty.load_state_dict(stored(make(max_padded=None).state_dict()))
    empty.load_state_dict(loader.state_dict())
    assert empty.state_dict() == loader.state_dict()
    with pytest.raises(ValueError, match="tune"):
        iter(empty)


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_copies_go_on_from_the_same_place(kind):
    loader = make(kind)
    batch = list(islice(loader, 3))[-1]
    copies = [pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader)]
    assert record(copies[0]) == record(copies[1]) == record(loader)
    assert record([pickle.loads(pickle.dumps(batch))]) == record([batch])


def test_an_iterator_serves_once_and_says_so():
    loader = snugbatch.Loader(iter(ROWS), max_padded=200, buffer_size=40)
    next(iter(loader))
    assert seen(record(loader)) == EVERY
    with pytest.raises(ValueError, match="read before"):
        list(loader)
    with pytest.raises(ValueError, match="read before"):
        loader.map(lambda data: data["input_ids"])


def test_behind_a_prefetching_thread_only_the_batch_knows_the_position():
    loader = make()
    with ThreadPoolExecutor(1) as pool:
        batches = pool.submit(lambda: list(islice(loader, 5))).result()
    with pytest.raises(RuntimeError, match="another thread"):
        loader.state_dict()
    loader.load_state_dict(batches[1].state_dict())
    assert ids(next(iter(loader))) == ids(batches[2])


def test_workers_end_with_their_loader():
    before = set(multiprocessing.active_children())
    loader = make(num_workers=2)
    next(iter(loader))
    gc.disable()
    try:
        del loader
        assert set(multiprocessing.active_children()) <= before
    finally:
        gc.enable()


@pytest.mark.parametrize("workers", [0, 1])
def test_a_state_loads_on_more_data(workers):
    loader = snugbatch.Loader(ROWS[:100], LENGTHS[:100], max_padded=200)
    trained = record(islice(loader, 4))
    grown, other = make(num_workers=workers), snugbatch.Loader(ROWS[::-1], LENGTHS[::-1], max_padded=200)
    grown.load_state_dict(stored(loader.state_dict()))
    assert seen(trained + record(grown)) == EVERY
    with pytest.raises(snugbatch.CheckpointError):
        other.load_state_dict(loader.state_dict())
    list(loader)
    other.load_state_dict(stored(loader.state_dict()))
    assert seen(record(other), epoch=1) == EVERY


def test_a_hugging_face_stream_resumes_behind_its_workers():
    def loader():
        source = datasets.Dataset.from_list(ROWS).to_iterable_dataset(num_shards=2)
        return snugbatch.Loader(source, max_padded=200, buffer_size=30, num_workers=2)

    first, resumed = loader(), loader()
    trained = record(islice(first, 5))
    resumed.load_state_dict(stored(first.state_dict()))
    rest = record(resumed)
    assert rest == record(first)
    assert seen(trained + rest) == EVERY


def test_a_ramp_and_the_count_of_updates_go_on_through_a_resume_and_a_rewind():
    settings = {"ramp": (0.25, 40), "accumulate": 2}
    loader = make(**settings)
    planned, whole = loader.total_updates(epochs=3), record(make(**settings).epochs(3))
    assert planned == len(whole) // 2
    first = record(loader)
    resumed = make(**settings)
    resumed.load_state_dict(stored(loader.state_dict()))
    assert first + record(resumed.epochs(3)) == whole
    list(islice(loader, 5))
    loader.rewind(max_padded=160)
    assert loader.total_updates(epochs=3) == (len(first) + 4 + len(list(loader.epochs(3)))) // 2 > planned
    assert make("stream", steps=6, accumulate=2).total_updates(epochs=3) == 9
