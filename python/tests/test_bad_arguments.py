"""Bad input is refused by name, and long work can be interrupted."""

import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from snugbatch import BatchSampler, SampleError, StreamingSampler
from snugbatch._arguments import settings as _settings

NAN = float("nan")

BAD_SETTINGS = [
    ("max_padded", [0, -1, NAN, 10**400], ["200", True, [200]]),
    ("max_total", [0, NAN], ["1"]),
    ("max_count", [0, -3, 2**70], [2.5, "2", True]),
    ("quadratic", [0, -1, NAN], ["x"]),
    ("overhead", [-1, NAN], [1j]),
    ("max_padded_per_axis", [[-1]], [5, "5", ["5"]]),
    ("max_cost", [5], ["5"]),
    ("cost", [len], [5]),
    ("time_model", [], ["padded", lambda shape: None]),
    ("world_size", [0, -1, 2**62, 2**70], [2.0, "2"]),
    ("rank", [-1, "first"], [0.0]),
    ("seed", [-1, 2**64], [1.5, "1"]),
    ("shuffle", [], ["no", 2]),
    ("buckets", ["mass:0", "many", "\ud800", "a\0b", [3, 1], [NAN]], [30, ["a"]]),
    ("max_repeat", [-0.1, 5, NAN], ["5%"]),
    ("oversize", ["shorten"], [True]),
    ("tail", ["pad"], [1]),
    ("accumulate", [0, -1, 2**62], [1.5]),
    ("size_multiple", [0, -8], ["8"]),
    ("length_multiple", [0, NAN], ["8"]),
    ("max_shapes", [0], [1.5]),
    ("worst_first", [], ["yes"]),
    ("weight", ["tokens"], [[1, 2, 3]]),
    ("weight_axis", [-1, 4, 2**40], ["0"]),
    ("planner", [0, 99], ["1", 1.0]),
    ("sampler", ["fastest", "streaming"], [3]),
    ("max_paded", [], [200]),
]


@pytest.mark.parametrize("make", [BatchSampler, StreamingSampler])
@pytest.mark.parametrize(("keyword", "bad_values", "bad_types"), BAD_SETTINGS, ids=[row[0] for row in BAD_SETTINGS])
def test_a_bad_setting_is_refused_by_name(make, keyword, bad_values, bad_types):
    for error, values in [(ValueError, bad_values), (TypeError, bad_types)]:
        for value in values:
            with pytest.raises(error, match=f"`{keyword}"):
                list(make([1, 2, 3] * 9, **{"max_padded": 10, "world_size": 2, "rank": 0, keyword: value}))


def test_another_librarys_keyword_gets_ours_suggested():
    with pytest.raises(TypeError, match="`max_tokens`; try `max_padded`"):
        BatchSampler([1], max_tokens=5)


def test_the_typed_keywords_are_those_of_the_librarys_table():
    assert set(_settings.Keywords.__annotations__) == set(_settings._CHECKS)


def test_a_limit_is_required():
    with pytest.raises(ValueError, match="`max_padded`"):
        BatchSampler([1])


def test_a_rank_outside_the_world_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="`rank` must be below `world_size`"):
        BatchSampler([1], max_count=1, rank=2, world_size=2)
    monkeypatch.setenv("WORLD_SIZE", "two")
    with pytest.raises(ValueError, match="WORLD_SIZE"):
        BatchSampler([1], max_count=1)


@pytest.mark.parametrize(
    ("lengths", "error", "message"),
    [
        (None, TypeError, "list or an array"),
        (5, TypeError, "list or an array"),
        (np.array(5), TypeError, "list or an array"),
        ("lengths.txt", TypeError, "list or an array"),
        ({1: 2}, TypeError, "list or an array"),
        ({1, 2}, TypeError, "list or an array"),
        ([1, "2"], TypeError, "sample 1 is '2'"),
        ([1, None], TypeError, "sample 1 is None"),
        ([1j], TypeError, "sample 0"),
        (np.array([True]), TypeError, "sample 0"),
        ([[1, 2], [3]], ValueError, "1 for sample 1"),
        (np.ones((2, 9)), ValueError, "1 to 4 columns"),
        (np.ones((2, 2, 2)), ValueError, "shape"),
        (np.ma.masked_equal([1, 2], 2), ValueError, "masked"),
        ([10**400], ValueError, "too large"),
        (range(2**40), ValueError, "StreamingSampler"),
    ],
)
def test_what_is_not_lengths_is_refused(lengths, error, message):
    with pytest.raises(error, match=f"`lengths`.*{message}"):
        BatchSampler(lengths, max_padded=10)


@pytest.mark.parametrize("weights", [[], [1], [[1, 2], [3, 4]]])
def test_there_must_be_one_weight_a_sample(weights):
    with pytest.raises(ValueError, match="`weights`"):
        BatchSampler([1, 2], max_padded=10, weights=weights)


@pytest.mark.parametrize("length", [201, -1, NAN, float("inf")])
def test_a_bad_sample_is_named_up_front(length):
    with pytest.raises(SampleError, match="sample 1 ") as raised:
        BatchSampler([10, length, 12], max_padded=200)
    assert isinstance(raised.value, ValueError)
    assert pickle.loads(pickle.dumps(raised.value)).index == 1


@pytest.mark.parametrize("price", [NAN, -1.0])
def test_a_cost_that_is_no_price_is_refused(price):
    with pytest.raises(ValueError, match="cost"):
        list(BatchSampler([1, 2], cost=lambda shape: price, max_cost=5))


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_in_a_python_cost_reaches_the_caller_and_the_sampler_still_works(error):
    failing = False

    def cost(shape):
        if failing:
            raise error
        return shape.size * shape.longest()

    sampler = BatchSampler(range(1, 50), cost=cost, max_cost=100, sampler="random")
    sampler.set_epoch(1)
    failing = True
    with pytest.raises(error):
        list(sampler)
    failing = False
    assert sum(map(len, sampler)) == 49


def test_other_threads_run_while_it_plans():
    lengths = np.random.default_rng(0).uniform(1, 30, 200_000)
    sampler = BatchSampler(lengths, max_total=200, sampler="packing")
    events = []
    begin = threading.Event()
    other = threading.Thread(target=lambda: begin.wait() and events.append("other thread"))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # From here on, a thread loses the GIL only by giving it up.
    try:
        begin.set()
        sampler.figures()
        events.append("planned")
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert events == ["other thread", "planned"]


@pytest.mark.parametrize(
    "endless",
    [
        "while True: snugbatch.BatchSampler(lengths, max_total=200, sampler='packing').figures()",
        "list(snugbatch.StreamingSampler(itertools.repeat(9.0), max_padded=5, oversize='skip'))",
    ],
    ids=["planning", "streaming"],
)
def test_ctrl_c_raises_keyboard_interrupt(endless):
    code = (
        "import itertools, signal, numpy, snugbatch\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "lengths = numpy.random.default_rng(0).uniform(1, 30, 3_000_000)\n"
        f"print(flush=True)\n{endless}"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].rstrip().endswith(b"KeyboardInterrupt")
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT


def test_python_can_exit_while_daemon_threads_plan():
    code = """
import itertools, sys, threading, time, numpy, snugbatch

def forever(work):
    while True:
        work()

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

sys.slow_exit = SlowExit()
lengths = numpy.random.default_rng(0).random(60_000)
for work in [
    lambda: snugbatch.BatchSampler(lengths, max_total=50),
    lambda: snugbatch.BatchSampler(lengths[:3000], cost=lambda shape: shape.total(), max_cost=5),
    lambda: list(snugbatch.StreamingSampler(lengths.tolist(), max_padded=300)),
    lambda: snugbatch.StreamingSampler(lengths, lambda length: time.sleep(0.01) or 1, max_count=5).figures(),
    lambda: list(snugbatch.StreamingSampler(map(time.sleep, itertools.repeat(0.01)), lambda nothing: 1, max_count=5)),
]:
    threading.Thread(target=forever, args=[work], daemon=True).start()
time.sleep(0.2)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
