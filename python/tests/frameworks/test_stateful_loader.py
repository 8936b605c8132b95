"""States saved by torchdata's StatefulDataLoader, which reads ahead in workers and loads late."""

import io
from itertools import chain, islice

import pytest
import torch
from marks import slow
from recipes import manual
from torchdata.stateful_dataloader import StatefulDataLoader
from toy_training import samples_in, sentences

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "error:.*(read again|goes on although)")
with_and_without_workers = pytest.mark.parametrize("workers", [0, 2])


def of_lengths(batches, workers, **settings):
    dataset = sentences(2 * batches, length=5)
    sampler = manual.make_sampler(dataset, max_padded=10, **settings)
    return sampler, manual.make_stateful_loader(dataset, sampler, workers)


def of_stream(batches, workers):
    stream, _ = manual.make_stream_loader(sentences(2 * batches, length=5), max_padded=10, buffer_size=8)
    return stream, StatefulDataLoader(stream, batch_size=None, collate_fn=manual.collate, num_workers=workers)


with_both_forms = pytest.mark.parametrize("make", [of_lengths, of_stream])


def samples(batches):
    return [samples_in(batch["inputs"]["input_ids"]) for batch in batches]


def stored(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file)


def run(sampler_and_loader, epochs, saved=None):
    """The batches, and the state after each."""
    pairs = [(batch, stored(state)) for batch, state in manual.batches_with_states(*sampler_and_loader, epochs, saved)]
    return samples(batch for batch, _ in pairs), [state for _, state in pairs]


@with_both_forms
@with_and_without_workers
@pytest.mark.parametrize("trained", [slow(1), 4, 6], ids=["first batch", "last batch", "second epoch"])
def test_a_resume_delivers_the_rest_of_an_uninterrupted_run(make, workers, trained):
    whole, states = run(make(4, workers), epochs=2)
    assert sorted(chain(*whole[:4])) == sorted(chain(*whole[4:])) == list(range(8))
    assert whole[:4] != whole[4:]
    assert run(make(4, workers), epochs=2, saved=states[trained - 1])[0] == whole[trained:]


@with_both_forms
@with_and_without_workers
def test_a_state_saved_before_iterating_loses_nothing(make, workers):
    whole, _ = run(make(4, 0), epochs=2)
    sampler, loader = make(4, workers)
    sampler.set_epoch(1)
    saved = stored({"epoch": 1, "loader": loader.state_dict()})
    assert samples(loader) == whole[4:]
    assert run(make(4, workers), epochs=2, saved=saved)[0] == whole[4:]


@with_both_forms
@with_and_without_workers
@pytest.mark.parametrize("loop_ended", [False, True], ids=["on the last batch", "after the loop"])
@pytest.mark.parametrize("batches", [slow(4), 5])
def test_the_next_epoch_is_whole_after_a_state_from_the_end_of_one(make, workers, loop_ended, batches):
    whole, _ = run(make(batches, 0), epochs=2)
    _, loader = make(batches, workers)
    assert samples(loader if loop_ended else islice(loader, batches)) == whole[:batches]
    saved = stored({"epoch": 1, "loader": loader.state_dict()})
    assert run(make(batches, workers), epochs=2, saved=saved)[0] == whole[batches:]


@pytest.mark.parametrize("scouts_on_resume", [False, True])
def test_a_resume_starts_at_the_sixth_batch_whatever_was_scouted_or_read_ahead(scouts_on_resume):
    sampler, loader = of_lengths(20, workers=2)
    whole = list(sampler)
    sampler.set_epoch(0)
    assert samples(islice(loader, 5)) == whole[:5]
    assert sampler.state_dict()["step"] == 5
    saved = stored(loader.state_dict())

    sampler, loader = of_lengths(20, workers=2)
    loader.load_state_dict(saved)
    if scouts_on_resume:
        list(sampler)
    sampler.set_epoch(0)
    assert samples(loader) == whole[5:]


@with_and_without_workers
def test_a_position_loaded_into_the_sampler_survives_a_scouting_pass_of_the_loader(workers):
    sampler, loader = of_lengths(10, workers)
    whole = list(loader)
    sampler, loader = of_lengths(10, workers)
    sampler.load_state_dict(whole[3]["state"])
    assert samples(loader) == samples(whole[4:])
    sampler.set_epoch(0)
    assert samples(loader) == samples(whole[4:])


@with_and_without_workers
def test_setting_the_same_epoch_and_unused_iterators_keep_the_position(workers):
    whole, states = run(of_lengths(10, workers), epochs=1)
    sampler, loader = of_lengths(10, workers)
    loader.load_state_dict(states[3]["loader"])
    sampler.set_epoch(0)
    iter(sampler)
    iter(sampler)
    assert samples(loader) == whole[4:]


@with_and_without_workers
def test_a_resumed_run_can_be_resumed_again(workers):
    whole, states = run(of_lengths(10, workers), epochs=1)
    _, states = run(of_lengths(10, workers), epochs=1, saved=states[3])
    assert run(of_lengths(10, workers), epochs=1, saved=states[2])[0] == whole[7:]


@with_and_without_workers
@pytest.mark.filterwarnings("ignore:.*world_size")
def test_the_state_of_one_of_two_ranks_serves_three(workers):
    two = [run(of_lengths(20, workers, rank=rank, world_size=2), epochs=1) for rank in range(2)]
    saved = two[0][1][3]
    three = [run(of_lengths(20, workers, rank=rank, world_size=3), 1, stored(saved))[0] for rank in range(3)]
    assert [len(batches) for batches in three] == [4, 4, 4]
    seen = [sample for batches in [two[0][0][:4], two[1][0][:4], *three] for batch in batches for sample in batch]
    assert sorted(seen) == list(range(40))
