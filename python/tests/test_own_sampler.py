import gc
import pickle
import weakref

import numpy as np
import pytest

from snugbatch import BatchSampler, CheckpointError

LENGTHS = np.random.default_rng(0).uniform(1, 20, 1500)


def noisy_sort(lengths, rng):
    return np.argsort(lengths * rng.uniform(0.9, 1.1, len(lengths)))


def made(order=noisy_sort, lengths=LENGTHS, **keywords):
    return BatchSampler(lengths, max_padded=100, order=order, **{"rank": "all", "world_size": 2, **keywords})


def test_the_promises_hold_and_repeat_is_that_of_the_real_epochs():
    sampler = made(accumulate=4, worst_first=True)
    epochs = []
    for epoch in range(3):
        sampler.set_epoch(epoch)
        epochs.append(list(sampler))
        assert sorted(index for batch in epochs[-1] for index in batch) == list(range(len(LENGTHS)))
        assert max(len(batch) * LENGTHS[batch].max() for batch in epochs[-1]) <= 100
        assert len(epochs[-1]) == len(sampler) == len(epochs[0])
    assert LENGTHS.argmax() in [index for batch in epochs[0][:6] for index in batch]
    home = {index: at for at, batch in enumerate(epochs[1]) for index in batch}
    again = [
        np.mean([home[j] == home[i] for j in batch if j != i]) for batch in epochs[0] if len(batch) > 1 for i in batch
    ]
    found = sampler.figures(0)
    assert found.repeat == pytest.approx(np.mean(again))
    assert found.length_bias < 0.05
    assert made(lambda lengths, rng: np.argsort(lengths)).figures().repeat == pytest.approx(1)


def test_ranks_agree_and_the_seed_counts():
    together = list(made(seed=3))
    assert [list(made(seed=3, rank=rank)) for rank in range(2)] == [together[::2], together[1::2]]
    assert list(made(seed=4)) != together
    assert list(pickle.loads(pickle.dumps(made(seed=3)))) == together


@pytest.mark.parametrize("world_size", [2, 3])
def test_it_resumes_on_any_world_size_and_only_under_the_same_order(world_size):
    first = made()
    seen, state = list(first)[:20], first.state_dict(consumed=20)
    second = made(world_size=world_size)
    second.load_state_dict(state)
    assert sorted(index for batch in [*seen, *second] for index in batch) == list(range(len(LENGTHS)))
    for order in (lambda lengths, rng: rng.permutation(len(lengths)), None):
        with pytest.raises(CheckpointError, match=r"another `order`.*start a new epoch$"):
            made(order, world_size=world_size).load_state_dict(state)


def test_the_function_gets_its_own_copy_of_all_the_lengths():
    pairs = np.column_stack([LENGTHS, LENGTHS / 2])
    pairs[5] = 500

    def order(lengths, rng):
        assert np.array_equal(lengths, pairs)
        lengths[:] = 0
        return (index for index in rng.permutation(len(lengths)))

    assert sum(map(len, made(order, pairs, oversize="skip"))) == len(pairs) - 1


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        ([0, 1], ValueError, "2 indices for 3 samples"),
        ([], ValueError, "0 indices for 3 samples"),
        ([0, 1, 1], ValueError, "index 1 for the second time"),
        ([0, 1, -1], ValueError, "index -1 at place 2"),
        (range(10**12), ValueError, "more than 3"),
        ([0.0, 1.0, 2.0], TypeError, "indices"),
        ([True, False, True], TypeError, "indices"),
        ([[0, 1], [2]], TypeError, "flat list"),
        ({0, 1, 2}, TypeError, "flat list"),
        (None, TypeError, "got None"),
    ],
)
def test_a_result_that_is_no_permutation_is_refused(result, error, message):
    with pytest.raises(error, match=message):
        made(lambda lengths, rng: result, [1, 2, 3])


def test_other_mistakes_are_refused():
    with pytest.raises(ValueError, match="two results for one seed"):
        made(lambda lengths, rng: np.random.default_rng().permutation(len(lengths)))
    with pytest.raises(ZeroDivisionError):
        made(lambda lengths, rng: 1 / 0)
    with pytest.raises(ValueError, match="one or the other"):
        made(sampler="packing")
    with pytest.raises(ValueError, match="`planner` 1 has no custom sampler"):
        made(planner=1)
    with pytest.raises(TypeError, match="`order` must be a function"):
        made([0, 1, 2])


def test_a_model_that_owns_its_sampler_and_its_order_is_collected():
    class Model:
        def order(self, lengths, rng):
            return noisy_sort(lengths, rng)

    model = Model()
    model.sampler = made(model.order)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_float32_lengths_count_as_they_were_written():
    lengths = np.array([16.7, 0.3], dtype=np.float32)
    assert BatchSampler(lengths, max_padded=16.7).figures().over_budget == 0
    assert next(iter(BatchSampler(lengths[1:], max_padded=1, length_multiple=0.1))).pad_shape.lengths[
        0
    ] == pytest.approx(0.3)
