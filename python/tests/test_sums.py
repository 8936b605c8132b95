import math
import pickle

import numpy as np
import pytest
import torch

import snugbatch
from snugbatch import RunningMean, RunningSum, mean_of, sum_of

SWITCH = "SNUGBATCH_SAFE_ACCUMULATION"
NEAR_OVERFLOW = np.array([3e38, 3e38, -3e38], np.float32)


@pytest.fixture(autouse=True)
def default_switch(monkeypatch):
    monkeypatch.delenv(SWITCH, raising=False)


def test_the_environment_chooses_the_default_and_a_call_overrides_it(monkeypatch):
    assert sum_of(NEAR_OVERFLOW) == np.float32(3e38)
    assert sum_of(NEAR_OVERFLOW, accumulation="plain") == math.inf
    monkeypatch.setenv(SWITCH, "0")
    assert sum_of(NEAR_OVERFLOW) == mean_of(NEAR_OVERFLOW) == math.inf
    assert sum_of(NEAR_OVERFLOW, accumulation="safe") == np.float32(3e38)
    monkeypatch.setenv(SWITCH, "yes")
    with pytest.raises(ValueError, match=f'{SWITCH} must be 0 or 1, got "yes"'):
        RunningMean()


def test_the_switch_never_changes_a_plan(monkeypatch):
    lengths = np.random.default_rng(0).uniform(0.1, 20, 2000).astype(np.float32)
    plans = []
    for value in ("0", "1"):
        monkeypatch.setenv(SWITCH, value)
        plans.append(list(snugbatch.BatchSampler(lengths, max_total=100.1)))
    assert plans[0] == plans[1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_plain_sums_round_as_a_loop_over_tensors_does(dtype):
    values = torch.randn(500, generator=torch.Generator().manual_seed(0)).add(1).to(dtype)
    looped = torch.zeros((), dtype=dtype)
    for value in values:
        looped += value
    assert sum_of(values, accumulation="plain") == looped.item()
    assert sum_of(values) == pytest.approx(math.fsum(values.tolist()), rel=1e-6)
    assert sum_of(list(values)) == sum_of(values)
    assert mean_of(values, values.abs()) == pytest.approx(np.average(values.double(), weights=values.double().abs()))


def test_each_type_adds_up_wider():
    assert sum_of(torch.ones(100_000, dtype=torch.bfloat16)) == 100_000
    assert sum_of([0.1] * 100_000) == 10_000
    assert sum_of(np.full((2, 3), 2**30, ">i4").T) == 6 * 2**30
    assert sum_of(np.array([100, 100], np.int8), accumulation="plain") == -56
    assert sum_of(length for length in (1, 2)) == 3
    assert sum_of([]) == 0
    with pytest.raises(OverflowError, match="overflows 64 bits"):
        sum_of([2**63 - 1, 1])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_sum_of_16_bit_floats_never_stops_growing(dtype):
    values = torch.cat([torch.full((2048,), 2.0**15), torch.ones(1000)]).to(dtype)
    assert sum_of(values) == 2**26 + 1000
    assert mean_of(values, torch.ones(3048)) == (2**26 + 1000) / 3048


def test_a_sum_that_release_2_pickled_goes_on():
    sum_of_4 = bytes.fromhex("00008040 00000000 01000000")
    mean_of_2 = sum_of_4 + bytes.fromhex("fd7f0000") + bytes(16) + (2).to_bytes(8, "little")
    total, mean = RunningSum.__new__(RunningSum), RunningMean.__new__(RunningMean)
    for each, state in [(total, sum_of_4), (mean, mean_of_2)]:
        each.__setstate__({"_safe": True, "_states": {"float16": state}})
        each.add(np.array([8], np.float16))
    assert (total.sum(), mean.mean(), mean.weight()) == (12, 4, 3)
    assert pickle.loads(pickle.dumps(mean)).mean() == 4


def test_means_from_several_ranks_merge_after_pickling():
    first, second, total = RunningMean(), RunningMean(), RunningMean()
    first.add(torch.tensor(1.0, requires_grad=True), 10)
    second.add([2, 2], 45)
    second.add(math.nan, 0)
    assert math.isnan(total.mean())
    for rank in (first, second):
        total.merge(pickle.loads(pickle.dumps(rank)))
    assert (total.mean(), total.weight()) == (pytest.approx(1.9), 100)


def test_bad_arguments_are_named_and_change_nothing():
    mean = RunningMean()
    mean.add(1.0)
    plain = RunningMean("plain")
    plain.add(1.0)
    for action, error, words in [
        (lambda: mean.add([5.0, 5.0], [1, -1]), ValueError, "`weight` must be finite and not negative, got -1"),
        (lambda: mean.add([5.0, 5.0], [1, 2, 3]), ValueError, "`weights` must be one number or have"),
        (lambda: mean.add(["5"]), TypeError, "`values`"),
        (lambda: mean.add([2**70]), TypeError, "up to 64 bits"),
        (lambda: mean.merge(RunningSum()), TypeError, "`other` must be a RunningMean"),
        (lambda: mean.merge(plain), ValueError, "safe sum with a plain one"),
        (lambda: RunningSum("wide"), ValueError, "`accumulation`"),
    ]:
        with pytest.raises(error, match=words):
            action()
    assert (mean.mean(), mean.weight()) == (1, 1)
