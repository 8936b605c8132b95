import contextlib
import copy
import types
import weakref

import numpy as np
import pytest
import torch
from marks import slow

import snugbatch
from snugbatch._tuning.devices import _control_group_limits
from snugbatch._tuning.step_meter import StepMeter, _peak_of_cpu_allocations

MEMORY = 12e6


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def small_transformer():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(32, 2, 64, dropout=0.1, batch_first=True)
    model = torch.nn.Sequential(torch.nn.Embedding(200, 32), layer, torch.nn.Linear(32, 200))
    optimizer = torch.optim.Adam(model.parameters())

    def step(count, longest):
        tokens = torch.randint(200, (count, longest))
        torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()

    return model, optimizer, step


def test_the_cpu_meter_sees_the_peak_of_known_allocations():
    def work():
        first, second = torch.empty(1000), torch.empty(2000)
        del first, second
        torch.empty(2500)

    assert _peak_of_cpu_allocations(work) == 3000 * 4


def test_a_real_transformer_stays_within_the_probed_memory_and_fills_it():
    model, optimizer, step = small_transformer()
    lengths = np.random.default_rng(0).lognormal(3.8, 0.7, 400).clip(4, 192).astype(int)
    limits, trials = snugbatch.probe_torch(step, lengths, model=model, optimizer=optimizer, memory=MEMORY)
    assert limits.quadratic < 1000, "attention with dropout keeps a matrix of length x length"

    meter = StepMeter(step, model, optimizer)
    batches = snugbatch.BatchSampler(lengths, **limits, shuffle=False)
    with meter.left_as_found():
        use = np.array([meter.run(len(batch), int(lengths[batch].max())) for batch in batches]) / MEMORY
    print(f"{len(trials)} trials, {limits}: mean use {use.mean():.1%}, peak {use.max():.1%} of {len(use)} batches")
    assert use.max() <= 1 and use.mean() >= 0.85


def test_probing_leaves_the_model_the_optimiser_and_the_random_numbers_as_they_were():
    model, optimizer, step = small_transformer()
    step(2, 8)
    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()["state"], torch.get_rng_state()))
    calls = []

    def fails_in_the_end(count, longest):
        calls.append(step(count, longest))
        if len(calls) == 3:
            raise RuntimeError("shapes do not match")

    with pytest.raises(RuntimeError, match="shapes do not match"):
        snugbatch.probe_torch(fails_in_the_end, [4, 64], model=model, optimizer=optimizer, memory=MEMORY)
    after = (model.state_dict(), optimizer.state_dict()["state"], torch.get_rng_state())
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_probing_leaves_a_scheduler_and_a_gradient_scaler_as_they_were():
    model = torch.nn.Linear(8, 8)
    optimizer, scaler = torch.optim.SGD(model.parameters(), lr=0.1), torch.amp.GradScaler("cpu", growth_interval=2)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)

    def step(count, longest):
        scaler.scale(model(torch.zeros(count, longest, 8)).mean()).backward()
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()

    before = copy.deepcopy((scheduler.state_dict(), scaler.state_dict()))
    snugbatch.probe_torch(step, [4], model=model, optimizer=optimizer, memory="100KB")
    assert (scheduler.state_dict(), scaler.state_dict()) == before and optimizer.param_groups[0]["lr"] == 0.1


def refuse_as_the_cpu_does():
    torch.empty(2**60, dtype=torch.uint8)


def refuse_as_a_gpu_does():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def refusing_with(message):
    def refuse():
        raise RuntimeError(message)

    return refuse


LIBRARY_FAILURES = [
    "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    "cuDNN error: CUDNN_STATUS_NOT_SUPPORTED. This error may appear if you passed in a non-contiguous input.",
    "cuFFT error: CUFFT_INTERNAL_ERROR",
    "FATAL ERROR :: MODULE:PT_DEVMEM Allocation failed",
]


@pytest.mark.parametrize(
    "refuse", [refuse_as_the_cpu_does, refuse_as_a_gpu_does, *map(refusing_with, LIBRARY_FAILURES)]
)
def test_running_out_of_memory_ends_only_that_trial_and_frees_its_tensors(refuse):
    model = torch.nn.Linear(8, 8)
    activations = []

    def step(count, longest):
        assert all(reference() is None for reference in activations) and model.weight.grad is None
        hidden = model(torch.zeros(count, longest, 8))
        activations.append(weakref.ref(hidden))
        hidden.sum().backward()
        if count * longest > 1000:
            refuse()

    with pytest.warns(UserWarning, match="the limits rest on which ones did"):
        limits, trials = snugbatch.probe_torch(step, [10, 100], model=model, memory="1GB")
    assert not all(trial.fitted for trial in trials)
    for length in (10, 33, 100):
        assert 850 <= max(map(len, snugbatch.BatchSampler([length] * 3000, **limits))) * length <= 1000


def test_a_table_too_big_for_the_memory_is_reported_with_its_size():
    table = torch.nn.Embedding(10_000, 100, sparse=True)

    def step(count, longest):
        table(torch.zeros(count, longest, dtype=torch.long)).sum().backward()

    with pytest.raises(snugbatch.ModelTooLargeError, match=r"needs 4 MB and the device has 3 MB, so no batch"):
        snugbatch.probe_torch(step, [1, 50], model=table, memory="3MB")
    with pytest.raises(ValueError, match="`memory` is needed on the CPU"):
        snugbatch.probe_torch(step, [1, 50], model=table)


def test_a_failure_of_every_trial_is_quoted():
    with pytest.raises(snugbatch.ModelTooLargeError, match="CUDNN_STATUS_NOT_SUPPORTED"):
        refuse = refusing_with(LIBRARY_FAILURES[1])
        snugbatch.probe_torch(lambda *_: refuse(), [1, 50], model=torch.nn.Linear(1, 1), memory="1GB")


@pytest.mark.parametrize("zeroes_first", [slow(False), True])
def test_the_limits_hold_under_accumulation_and_beside_a_second_copy_of_the_gradients(zeroes_first):
    model = torch.nn.Sequential(*(torch.nn.Linear(128, 128) for _ in range(16)))
    weights, memory = sum(parameter.nbytes for parameter in model.parameters()), 6e6

    def backward(count, longest):
        model(torch.zeros(count, longest, 128)).sum().backward()

    def step(count, longest):
        if zeroes_first:
            model.zero_grad()
        backward(count, longest)
        model.zero_grad()

    def use_of_memory(steps, copies, **told):
        limits, _ = snugbatch.probe_torch(step, [2, 8], model=model, memory=memory, **told)
        count = max(map(len, snugbatch.BatchSampler([8] * 5000, **limits)))
        peak = _peak_of_cpu_allocations(lambda: [backward(count, 8) for _ in range(steps)])
        model.zero_grad()
        return (copies * weights + peak) / memory

    assert 0.85 < use_of_memory(2, copies=1) <= 1
    assert 0.85 < use_of_memory(2, copies=2, world_size=8) <= 1
    assert 0.85 < use_of_memory(1, copies=1, accumulate=1) <= 1
    assert use_of_memory(2, copies=1, accumulate=1) > 1


def test_no_trial_has_more_rows_than_a_cuda_grid():
    model = torch.nn.Linear(1, 1)
    limits, trials = snugbatch.probe_torch(
        lambda count, _: model(torch.zeros(count, 1)), [1], model=model, memory="1GB"
    )
    assert max(trial.count for trial in trials) == limits.max_count == 65_535


def test_a_four_bit_model_and_an_optimiser_of_higher_precision_are_left_as_they_were():
    import bitsandbytes

    frozen = bitsandbytes.nn.Linear4bit(64, 64, compute_dtype=torch.bfloat16, quant_type="nf4").to("cpu")
    model = torch.nn.Sequential(frozen.requires_grad_(False), torch.nn.Linear(64, 64, dtype=torch.bfloat16))
    optimizer = torch.optim.SGD(model[1].parameters(), lr=0.1, momentum=0.9)
    for parameter in model[1].parameters():
        optimizer.state[parameter]["momentum_buffer"] = torch.rand(parameter.shape)

    def step(count, longest):
        model(torch.ones(count, longest, 64, dtype=torch.bfloat16)).sum().backward()
        optimizer.step()

    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()["state"]))
    assert any("quant_state" in name for name in before[0])
    snugbatch.probe_torch(step, [4, 16], model=model, optimizer=optimizer, memory="1MB")
    torch.testing.assert_close((model.state_dict(), optimizer.state_dict()["state"]), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/memory.max": "2000", "job/step/memory.max": "max"}),
        ("0::/not/mounted/in/the/container", {"memory.max": "2000"}),
        ("5:cpu:/other\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "2000", "other/memory.max": "5"}),
    ],
)
def test_the_cpus_memory_is_that_of_the_control_group(membership, files, tmp_path):
    files = {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{name}": text for name, text in files.items()}}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(_control_group_limits(tmp_path)) == [2000]


def test_the_time_model_is_of_the_warm_step_alone_and_is_no_limit(monkeypatch):
    model, clock = torch.nn.Linear(8, 8), [0.0]
    monkeypatch.setattr("snugbatch._tuning.step_meter.time", types.SimpleNamespace(perf_counter=lambda: clock[0]))

    shapes = set()

    def step(count, longest):
        model(torch.zeros(count, longest, 8)).sum().backward()
        choosing_kernels = 0 if (count, longest) in shapes else 0.5
        shapes.add((count, longest))
        clock[0] += choosing_kernels + 0.01 + 1e-5 * count * (3 + longest + longest**2 / 50)

    found = snugbatch.probe_torch(step, [4, 200], model=model, memory="2MB")
    assert found.time_model == found.limits.time_model == pytest.approx((50, 3, 1000), rel=1e-3)
    assert "time_model" not in dict(found.limits)
    snugbatch.BatchSampler([4, 200], **found.limits, time_model=found.time_model)


class SimulatedGpu:
    """Its libraries take a workspace in the first step, and load more kernels for the first long batch."""

    total = 1000e6

    def __init__(self):
        self.libraries = self.reserved = self.peak = 0

    def step(self, count, longest):
        self.libraries = max(self.libraries, 300e6 if longest > 50 else 200e6)
        self.reserved = 100e6 + 1e5 * count * longest
        if self.libraries + self.reserved > self.total:
            refuse_as_a_gpu_does()
        self.peak = max(self.peak, self.reserved)

    def mem_get_info(self, device):
        return self.total - self.libraries - self.reserved, self.total

    def memory_reserved(self, device):
        return self.reserved

    def max_memory_reserved(self, device):
        return self.peak

    def reset_peak_memory_stats(self, device):
        self.peak = 0

    def empty_cache(self):
        self.reserved = 100e6

    def synchronize(self, device):
        pass


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_a_gpus_libraries_take_in_the_first_steps_is_not_counted_as_free(monkeypatch):
    gpu, model = SimulatedGpu(), torch.nn.Identity()
    monkeypatch.setattr(model, "parameters", lambda: iter([torch.empty(0, device="meta")]))
    monkeypatch.setattr(torch, "get_device_module", lambda device: gpu)
    monkeypatch.setattr("snugbatch._trials.left_as_found.model_left_as_found", lambda model: contextlib.nullcontext())
    limits, _ = snugbatch.probe_torch(gpu.step, [10, 100], model=model, headroom=0.2)
    tokens = 100 * max(map(len, snugbatch.BatchSampler([100] * 1000, **limits)))
    assert 0.6 * 700e6 < 100e6 + 1e5 * tokens <= 0.8 * 700e6
