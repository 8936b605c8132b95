"""`Loader.tune`. Its clock is one that the steps move on by themselves, so nothing depends on the machine's load."""

import copy
import json
import os
import random
import types
from functools import partial

import numpy as np
import pytest
import torch
from marks import slow
from processes import in_own_process, launch
from torch.nn.parallel import DistributedDataParallel

import snugbatch
from snugbatch import Loader

RNG = np.random.default_rng(0)
LENGTHS = RNG.lognormal(3.2, 0.6, 1500).clip(3, 150).astype(int)
TEXTS = [RNG.integers(1, 30, length).tolist() for length in LENGTHS]
NOW = [0.0]


@pytest.fixture(autouse=True)
def simulated_clock(monkeypatch):
    clock = types.SimpleNamespace(perf_counter=lambda: NOW[0])
    monkeypatch.setattr("snugbatch._tuning.trial_steps.time", clock)
    monkeypatch.setattr("snugbatch._tuning.trial_steps._seconds_queued", lambda: 0)
    monkeypatch.setattr("snugbatch._tuning.timing.time", clock)
    monkeypatch.setattr("snugbatch._tuning.timing._MOST_PASSES", 2)


class Device:
    """A step that needs `bytes_of(rows, width)` of `memory`, and takes 300 + rows * (width + width**2 / 400) units."""

    def __init__(self, memory=np.inf, bytes_of=lambda rows, width: rows * width, speed=1, unit=1e-5, work=None):
        self.memory, self.bytes_of, self.unit, self.work = memory, bytes_of, unit / speed, work
        self.shapes = []

    def use(self, batch):
        return self.bytes_of(*batch.data["input_ids"].shape) / self.memory

    def __call__(self, batch):
        rows, width = batch.data["input_ids"].shape
        self.shapes.append((rows, width))
        NOW[0] += self.unit * (300 + rows * (width + width**2 / 400))
        if self.work:
            self.work(batch)
        if self.use(batch) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")


def indices_in(batches):
    return [batch.indices for batch in batches]


def assert_whole_epoch(loader):
    assert sorted(index for batch in loader if not batch.filler for index in batch.indices) == list(range(len(TEXTS)))


@pytest.mark.parametrize(
    "bytes_of", [lambda rows, width: rows * width, lambda rows, width: rows * (9 + width + width**2 / 60)]
)
def test_limits_are_safe_and_tight_and_the_time_model_is_the_steps(bytes_of, capsys):
    loader, device = Loader(TEXTS, LENGTHS), Device(2000, bytes_of)
    found = loader.tune(device)
    assert {width for _, width in device.shapes} <= set(LENGTHS), "only real samples are tried"
    assert found["time_model"] == pytest.approx((400, 0, 300), rel=0.01)
    batches = list(loader)
    assert max(map(device.use, batches)) <= 1 and np.mean(list(map(device.use, batches))) > 0.8

    pasted = eval(f"dict({capsys.readouterr().out.partition(': ')[2]})")
    assert pasted == found and indices_in(Loader(TEXTS, LENGTHS, **pasted)) == indices_in(batches)
    start = NOW[0]
    for batch in batches:
        device(batch)
    assert loader.stats()["predicted_step_seconds"] * len(batches) == pytest.approx(NOW[0] - start, rel=0.01)


def test_the_time_model_turns_mixed_steps_on():
    loader = Loader(TEXTS, LENGTHS, rank=0, world_size=4)
    with pytest.warns(UserWarning, match="no process group"):
        found = loader.tune(Device(600))
    assert snugbatch.BatchSampler(LENGTHS, rank=0, world_size=4, **found).figures().mixed_steps


def test_own_limits_are_kept_if_they_fit_and_lowered_if_not():
    device = Device(2000)
    assert Loader(TEXTS, LENGTHS, max_padded=900, max_count=50).tune(device).items() >= {("max_padded", 900)}
    assert max(rows * width for rows, width in device.shapes) <= 900 and max(device.shapes)[0] == 50
    assert Loader(TEXTS, LENGTHS, max_count=8).tune(device).keys() == {"max_count", "time_model"}
    assert 1700 < Loader(TEXTS, LENGTHS, max_padded=5000).tune(device)["max_padded"] <= 2000
    assert Loader(TEXTS, LENGTHS, max_padded=900, time_model="linear").tune(device) == {"max_padded": 900}


def test_where_memory_never_runs_out_batches_stay_sensible():
    loader = Loader(TEXTS, LENGTHS)
    loader.tune(Device())
    assert 20 <= len(loader) <= 50
    device = Device(unit=1e-3)  # A second for 700 tokens.
    assert Loader(TEXTS, LENGTHS).tune(device)["max_padded"] <= 1024
    assert max(rows * width for rows, width in device.shapes) <= 1500


@pytest.mark.parametrize("related", [slow(True), False])
def test_on_two_axes_no_batch_runs_out_of_memory(related):
    targets = (LENGTHS // 3 + RNG.integers(1, 4, len(LENGTHS))) if related else RNG.permutation(LENGTHS)
    lengths = np.column_stack([LENGTHS, targets])

    def use(batch):
        return len(batch.data) * (batch.data.max(0) @ [1, 2] + 5) / 6000

    def step(batch):
        NOW[0] += 1e-5 * (300 + len(batch.data) * batch.data[:, 0].max())
        if use(batch) > 1:
            raise torch.OutOfMemoryError

    loader = Loader(list(lengths), lengths, collate_fn=np.array, check=False)
    assert loader.tune(step)["time_model"] == (None, 0, pytest.approx(300, rel=0.01))
    uses = list(map(use, loader))
    assert max(uses) <= 1 and np.mean(uses) > 0.5


OPTIONS = [
    {"sampler": "packing", "check": False},
    {"accumulate": 3, "length_multiple": 8, "size_multiple": 2},
    {"partition": LENGTHS % 7, "keep_apart": np.arange(len(LENGTHS)) // 2},
    {"update_samples": 100},
    {"max_shapes": 6},
    {"min_count": 3},
    {"cost": lambda shape: shape.size * shape.longest(), "max_cost": 4000},
    {"planner": 2, "num_workers": 1},
]


@pytest.mark.parametrize("options", [OPTIONS[0], *map(slow, OPTIONS[1:])], ids=lambda options: next(iter(options)))
def test_it_goes_with_other_options(options):
    loader, device = Loader(TEXTS, LENGTHS, **options), Device(1000)
    loader.tune(device)
    assert 0.8 < max(map(device.use, loader)) <= 1
    assert_whole_epoch(loader)


@pytest.mark.parametrize("make", [lambda: lambda epoch: iter(TEXTS), lambda: iter(TEXTS)])
def test_a_stream_loses_no_sample(make):
    loader, device = Loader(make(), len), Device(1000)
    loader.tune(device)
    batches = list(loader)
    assert sum(map(len, indices_in(batches))) == len(TEXTS) and 0.8 < max(map(device.use, batches)) <= 1


def test_samples_that_do_not_fit_are_named_or_split():
    with pytest.raises(snugbatch.SampleError, match=r"tuning found room for max_padded=.*, but sample"):
        Loader(TEXTS, LENGTHS).tune(Device(100))
    with pytest.raises(snugbatch.ModelTooLargeError, match="CUDA out of memory"):
        Loader(TEXTS, LENGTHS).tune(Device(2))
    documents = [list(range(1, 900))] * 30
    loader, device = Loader(documents, oversize="split"), Device(100)
    loader.tune(device)
    batches = list(loader)
    assert sum(int(batch.data["attention_mask"].sum()) for batch in batches) == 899 * 30
    assert 0.8 < max(map(device.use, batches)) <= 1


@pytest.mark.parametrize("loads_first", [True, False])
def test_a_resume_goes_on_with_the_saved_settings(loads_first):
    loader = Loader(TEXTS, LENGTHS)
    found = loader.tune(Device(2000))
    for _, _ in zip(range(5), loader, strict=False):
        state = json.loads(json.dumps(loader.state_dict()))
    resumed, device = Loader(TEXTS, LENGTHS), Device(1900)
    if loads_first:
        resumed.load_state_dict(state)
        assert resumed.tune(device) == found and not device.shapes
    else:
        resumed.tune(device)
        resumed.load_state_dict(state)
    assert indices_in(resumed.epochs(2)) == indices_in(loader.epochs(2))


@pytest.mark.slow
@pytest.mark.parametrize("loads_first", [True, False])
def test_on_other_devices_it_tunes_again_and_keeps_the_position(loads_first):
    loader = Loader(TEXTS, LENGTHS)
    loader.tune(Device(2000))
    seen = [batch.indices for _, batch in zip(range(5), loader, strict=False)]
    resumed, device = Loader(TEXTS, LENGTHS), Device(500)
    calls = [partial(resumed.load_state_dict, loader.state_dict()), partial(resumed.tune, device, model=Model())]
    for call in calls if loads_first else calls[::-1]:
        call()
    rest = list(resumed)
    assert max(map(device.use, rest)) <= 1
    assert sorted(index for batch in seen + indices_in(rest) for index in batch) == list(range(len(TEXTS)))


class Model(torch.nn.Module):
    def __init__(self, normalises=True):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.head = torch.nn.Embedding(30, 4), torch.nn.Linear(4, 1)
        norm = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Dropout())
        self.norm = norm if normalises else torch.nn.Identity()

    def forward(self, input_ids, attention_mask, **_):
        """A mean over the samples."""
        means = (self.embedding(input_ids) * attention_mask[..., None]).sum(1) / attention_mask.sum(1, True)
        return self.head(self.norm(means)).square().mean()


@pytest.mark.parametrize("steps_itself", [True, False])
def test_training_goes_on_as_if_nothing_had_been_tried(steps_itself):
    def run(tunes):
        model = Model()
        random.seed(0), np.random.seed(0)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        loader = Loader(TEXTS[:300], weight="samples", max_padded=600, accumulate=2, time_model="linear")

        def step(batch, updates=True):
            (model(**batch.data) * batch.loss_scale * random.random() * np.random.rand()).backward()
            if updates and batch.ends_update:
                optimizer.step(), scheduler.step(), optimizer.zero_grad()

        for batch in loader:
            step(batch)
            if tunes and batch.step == 3:
                model.head.bias.grad = torch.ones(1)
                loader.tune(Device(work=partial(step, updates=steps_itself)), model=model, optimizer=optimizer)
            elif batch.step == 3:
                model.head.bias.grad = torch.ones(1)
        return model.state_dict()

    torch.testing.assert_close(run(True), run(False), rtol=0, atol=0)


@pytest.mark.slow
def test_the_optimisers_state_counts_in_the_memory_though_the_step_never_makes_it():
    def budget(make_optimizer):
        model = Model(normalises=False)
        model.spare = torch.nn.Parameter(torch.zeros(20_000))

        def step(batch):
            (model(**batch.data) + model.spare.sum()).backward()

        optimizer = make_optimizer(model.parameters())
        found = Loader(TEXTS, LENGTHS).tune(Device(work=step), model=model, optimizer=optimizer, memory=700_000)
        assert not optimizer.state
        return found["max_padded"]

    assert budget(torch.optim.Adam) < 0.8 * budget(torch.optim.SGD)


def test_faults_are_raised_and_leave_the_model_alone():
    model = Model()
    before = copy.deepcopy(model.state_dict())

    def step(batch):
        model(**batch.data).backward()
        if batch.data["input_ids"].numel() > 500:
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        Loader(TEXTS, LENGTHS).tune(step, model=model)
    with pytest.raises(TypeError, match="the step runs a Model; pass `model`"):
        Loader(TEXTS, LENGTHS).tune(step)
    with pytest.raises(ValueError, match="`headroom` must be a fraction"):
        Loader(TEXTS, LENGTHS).tune(step, model=model, headroom=5)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def on_two_ranks(memories, speeds, **wrapping):
    torch.distributed.init_process_group("gloo")
    rank, model = torch.distributed.get_rank(), Model(normalises=False).double()
    model.register_buffer("shared", torch.zeros(1))
    wrapped, optimizer = DistributedDataParallel(model, **wrapping), torch.optim.SGD(model.parameters(), lr=0)

    def step(batch):
        loss = wrapped(**batch.data) * batch.loss_scale
        if device.use(batch) <= 1:  # A rank that runs out of memory never reaches the exchange.
            loss.backward()

    device = Device(memories[rank], speed=speeds[rank], work=step)
    loader = Loader(TEXTS, LENGTHS, weight="samples", scale_by="update")
    found, updates = loader.tune(device, model=model, optimizer=optimizer), []
    for batch in loader:
        optimizer.zero_grad()
        start = NOW[0]
        device(batch)
        updates.append(([] if batch.filler else batch.indices, model.head.weight.grad.clone(), NOW[0] - start))
    return found, updates, loader.state_dict()


@pytest.mark.parametrize("wrapping", [{}, slow({"find_unused_parameters": True})])
def test_unequal_ranks_get_batches_that_fit_take_as_long_and_give_the_gradient_of_one(wrapping):
    (found, first, state), (other, second, _) = launch(2, partial(on_two_ranks, [4000, 2000], [1, 0.5], **wrapping))
    assert found == other and found["rank_speed"] == [1, 0.5]
    assert found["rank_memory"] == pytest.approx([1, 0.5], abs=0.05)
    model = Model(normalises=False).double()
    for (ours, gradient, _), (theirs, _, _) in zip(first, second, strict=True):
        model.zero_grad()
        model(**snugbatch.PaddingCollator()([TEXTS[index] for index in ours + theirs])).backward()
        torch.testing.assert_close(gradient, model.head.weight.grad)
    busy = [sum(update[2] for update in updates) for updates in (first, second)]
    assert busy[0] == pytest.approx(busy[1], rel=0.15)

    alone = Loader(TEXTS, LENGTHS, weight="samples", scale_by="update")
    alone.load_state_dict(state)
    assert 0.8 < max(map(Device(2000).use, alone)) <= 1, "on another number of ranks, the smallest counts"


@pytest.mark.slow
def test_ranks_that_hardly_differ_count_as_equal():
    (found, *_), _ = launch(2, partial(on_two_ranks, [2100, 2000], [1, 0.92]))
    assert not {"rank_memory", "rank_speed"} & found.keys()


def test_no_rank_is_left_waiting_by_a_fault_or_by_a_step_that_communicates():
    def work():
        torch.distributed.init_process_group("gloo")
        is_first = os.environ["RANK"] == "0"
        with pytest.raises(ValueError, match=r"the step communicates between processes \(in c10d::allreduce"):
            Loader(TEXTS, LENGTHS).tune(lambda batch: torch.distributed.all_reduce(torch.ones(1)))
        with pytest.raises(RuntimeError, match="failed in process 1") if is_first else pytest.raises(ValueError):
            Loader(TEXTS, LENGTHS).tune(Device(2000 if is_first else 2))
        wrapped = DistributedDataParallel(Model(), static_graph=True)
        with pytest.raises(ValueError, match="tune before wrapping"):
            Loader(TEXTS, LENGTHS).tune(Device(), model=wrapped.module)
        shard = Loader(lambda epoch: iter(TEXTS[is_first::2]), len, sharded=True, steps=5)
        return shard.tune(Device(2000 if is_first else 1000))

    first, second = launch(2, work)
    assert first == second and 800 < first["max_padded"] <= 1000


@pytest.mark.slow
@in_own_process
def test_accelerates_accumulation_is_left_in_its_phase():
    from accelerate import Accelerator

    accelerator, model = Accelerator(gradient_accumulation_steps=3), Model()
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
    before = copy.deepcopy(model.state_dict())

    def step(batch):
        with accelerator.accumulate(model):
            accelerator.backward(model(**batch.data) * batch.loss_scale)
            optimizer.step(), optimizer.zero_grad()

    Loader(TEXTS, weight="samples").tune(Device(1000, work=step), model=model, optimizer=optimizer)
    assert accelerator.step == 0 and not optimizer.state
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
