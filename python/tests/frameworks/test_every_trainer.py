"""The promises that hold under every recipe, checked from inside the model."""

import pytest
import trainers
from marks import slow
from toy_training import assert_trained_as_one_process, epochs_of, planned, sentences, updates_of
from trainers import train

RECIPES = [trainers.ddp, trainers.lightning, trainers.accelerate, trainers.transformers_trainer]
with_each_recipe = pytest.mark.parametrize("recipe", RECIPES)

DATASET = sentences(60)
#: Makes each update a plain mean, whatever plan it is from.
PLAIN_MEANS = {"scale_by": "update"}
STREAM = {"buffer_size": 50}


@with_each_recipe
def test_every_token_of_an_epoch_counts_the_same_by_default(recipe, tmp_path):
    dataset = DATASET[:30]
    runs = train(recipe, 2, dataset, tmp_path, epochs=1, max_padded=20)
    updates = updates_of(runs)
    tokens = [sum(len(dataset[index]["input_ids"]) - 1 for index in update) for update in updates]
    factors = [count * len(tokens) / sum(tokens) for count in tokens]
    assert max(factors) > 1.2 * min(factors)
    assert_trained_as_one_process(runs, dataset, updates, factors=factors)


# test_recipes.py does the same for known lengths.
@pytest.mark.parametrize("recipe", [RECIPES[0], *map(slow, RECIPES[1:])])
def test_two_processes_stop_a_stream_mid_epoch_and_three_finish_with_every_sample_once(recipe, tmp_path):
    common = {"epochs": 3, "max_padded": 30, "accumulate": 2, "workers": 2, **STREAM, **PLAIN_MEANS}
    # In the second epoch and inside an update, whose first half has to be trained on again.
    before = updates_of(train(recipe, 2, DATASET, tmp_path, crash_after=17, **common), accumulate=2)
    assert 60 < sum(map(len, before)) < 110

    resumed = train(recipe, 3, DATASET, tmp_path, **common)
    updates = before + updates_of(resumed, accumulate=2)
    epochs = epochs_of(updates, 60)
    assert len(epochs) == 3
    assert_trained_as_one_process(resumed, DATASET, updates)
    assert epochs[1] != epochs[0] != epochs[2]


@pytest.mark.parametrize("form", [PLAIN_MEANS, STREAM | PLAIN_MEANS], ids=["lengths", "stream"])
@with_each_recipe
def test_later_epochs_are_whole_on_fewer_processes_that_accumulate_more(recipe, form, tmp_path):
    before = updates_of(train(recipe, 2, DATASET, tmp_path, epochs=2, crash_after=5, max_padded=30, **form))
    resumed = train(recipe, 1, DATASET, tmp_path, epochs=2, max_padded=30, accumulate=2, **form)
    updates = before + updates_of(resumed, accumulate=2)
    assert len(epochs_of(updates, 60)) == 2
    assert_trained_as_one_process(resumed, DATASET, updates)


@with_each_recipe
def test_a_checkpoint_of_an_epochs_last_batch_leads_to_the_whole_next_epoch(recipe, tmp_path):
    dataset = sentences(16, length=5)
    before = updates_of(train(recipe, 2, dataset, tmp_path, epochs=3, crash_after=4, max_padded=10))
    resumed = train(recipe, 1, dataset, tmp_path, epochs=3, max_padded=10, workers=2)
    assert epochs_of(before + updates_of(resumed), 16) == [
        planned(dataset, epoch, world_size, max_padded=10) for epoch, world_size in enumerate([2, 1, 1])
    ]


@pytest.mark.parametrize("world_size", [slow(1), 2])
@with_each_recipe
def test_two_epochs_differ_in_order(recipe, world_size, tmp_path):
    dataset = sentences(100, length=5)
    runs = train(recipe, world_size, dataset, tmp_path, epochs=2, max_padded=50)
    first, second = epochs_of(updates_of(runs), 100)
    assert first != second
    assert [first, second] == [planned(dataset, epoch, world_size, max_padded=50) for epoch in range(2)]
    assert_trained_as_one_process(runs, dataset, updates_of(runs))


@with_each_recipe
def test_fillers_add_nothing_to_an_update(recipe, tmp_path):
    dataset = sentences(3)
    runs = train(recipe, 2, dataset, tmp_path, epochs=2, max_padded=30, accumulate=2)
    assert [len(run.batches) for run in runs] == [4, 4]
    assert len(epochs_of(updates_of(runs, accumulate=2), 3)) == 2
    assert_trained_as_one_process(runs, dataset, [[0, 1, 2], [0, 1, 2]])


@with_each_recipe
def test_the_random_baselines_epochs_are_whole_though_they_differ_in_length(recipe, tmp_path):
    settings = {"max_padded": 60, "sampler": "random"}
    runs = train(recipe, 1, DATASET, tmp_path, epochs=4, **settings)
    assert len(runs[0].batches) % 4 != 0
    assert epochs_of(updates_of(runs), 60) == [planned(DATASET, epoch, 1, **settings) for epoch in range(4)]
