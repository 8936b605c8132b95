"""The epoch and resume rules, which are the same for every sampler."""

import copy
import json
import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from operator import itemgetter

import lightning
import pytest
import torch.distributed.checkpoint
import trainers
from accelerate import Accelerator, skip_first_batches
from lhotse.dataset import IterableDatasetWrapper
from lhotse_cuts import Ids, cuts_of, lazily
from processes import alone, launch
from recipes import manual
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from snugbatch import Batch, BatchDataset, BatchSampler, CheckpointError, StreamingDataset, StreamingSampler
from snugbatch.lhotse import DynamicBucketingSampler

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:.*(set_vital|will create|distributed is disabled)"
)

BATCHES = 12
SAMPLES = [(number, 5) for number in range(4 * BATCHES)]
CUTS = cuts_of([5] * len(SAMPLES), prefix="")


class Echo:
    """A dataset that gives back whatever it is indexed by."""

    def __getitem__(self, key):
        return key


def numbers(batch):
    return [int(each.id) if hasattr(each, "id") else each[0] if isinstance(each, tuple) else each for each in batch]


KINDS = {
    "BatchSampler": lambda **ranks: BatchSampler([5] * len(SAMPLES), max_padded=20, **ranks),
    "StreamingSampler": lambda **ranks: StreamingSampler(
        SAMPLES, itemgetter(1), max_padded=20, buffer_size=24, **ranks
    ),
    "StreamingDataset": lambda **ranks: StreamingDataset(
        SAMPLES, itemgetter(1), max_padded=20, buffer_size=24, **ranks
    ),
    "Lhotse, eager": lambda **ranks: DynamicBucketingSampler(CUTS, max_duration=20, shuffle=True, **ranks),
    "Lhotse, lazy": lambda **ranks: DynamicBucketingSampler(
        lazily(CUTS), max_duration=20, shuffle=True, buffer_size=24, **ranks
    ),
}


@pytest.fixture(params=KINDS)
def make(request):
    return KINDS[request.param]


def loader_of(sampler, workers=0, kind=DataLoader, **options):
    options["collate_fn"] = numbers
    if isinstance(sampler, StreamingDataset):  # Its workers each have a copy; test_streaming_dataset.py has those.
        return kind(sampler, batch_size=None, **options)
    if isinstance(sampler, DynamicBucketingSampler):
        return kind(Echo(), sampler=sampler, batch_size=None, num_workers=workers, **options)
    return kind(Echo(), batch_sampler=sampler, num_workers=workers, **options)


def read(batches, count=None):
    return [numbers(batch) for batch in islice(batches, count)]


def whole(make, epoch):
    sampler = make()
    sampler.set_epoch(epoch)
    return read(sampler)


def state_after(make, epoch, step):
    sampler = make()
    sampler.set_epoch(epoch)
    read(sampler, step)
    return json.loads(json.dumps(sampler.state_dict()))


def restored(make, epoch, step):
    sampler = make()
    sampler.load_state_dict(state_after(make, epoch, step))
    return sampler


def place(state):
    return state["epoch"], state.get("snugbatch", state)["step"]


def test_epochs_differ_and_each_holds_every_sample(make):
    first, second = whole(make, 0), whole(make, 1)
    assert first != second and len(first) == BATCHES
    assert sorted(number for batch in second for number in batch) == list(range(len(SAMPLES)))


@pytest.mark.parametrize("step", [0, 1, 7, BATCHES])
def test_a_state_gives_the_rest_once(make, step):
    sampler = restored(make, 2, step)
    sampler.set_epoch(2)
    iter(sampler)
    assert (sampler.epoch, place(sampler.state_dict())) == (2, (2, step))
    assert read(sampler) == whole(make, 2)[step:]
    sampler.set_epoch(2)
    assert read(sampler) == whole(make, 2)


@pytest.mark.parametrize("taken", [5, None], ids=["part of a pass", "a whole pass"])
def test_after_set_epoch_the_state_is_that_of_the_pass_to_come(make, taken):
    sampler = make()
    read(sampler, taken)
    assert place(sampler.state_dict()) == (0, taken or BATCHES)
    sampler.set_epoch(0)
    assert place(sampler.state_dict()) == (0, 0)
    resumed = make()
    resumed.load_state_dict(sampler.state_dict())
    assert read(resumed) == read(sampler) == whole(make, 0)


def test_a_scouting_pass_before_set_epoch_keeps_the_position(make):
    sampler = restored(make, 2, 3)
    read(sampler)
    sampler.set_epoch(2)
    assert place(sampler.state_dict()) == (2, 3)
    assert read(sampler) == whole(make, 2)[3:]


@pytest.mark.parametrize("step", [0, 3, BATCHES])
def test_going_back_before_a_loaded_position_is_refused_until_it_has_been_trained_from(make, step):
    sampler = restored(make, 2, step)
    for look in (0, 1, None):
        read(sampler, look)
        with pytest.raises(ValueError, match=r"range\(sampler.epoch, n\)"):
            sampler.set_epoch(0)
    sampler.set_epoch(sampler.epoch)
    with pytest.raises(ValueError, match="position in epoch 2"):
        sampler.set_epoch(1)
    assert read(sampler) == whole(make, 2)[step:]
    sampler.set_epoch(0)
    assert read(sampler) == whole(make, 0)


def test_a_loop_from_epoch_0_is_refused_after_a_stateful_loader_has_loaded():
    first, second = (loader_of(KINDS["BatchSampler"](), kind=StatefulDataLoader) for _ in range(2))
    first.batch_sampler.set_epoch(2)
    read(first, 3)
    second.load_state_dict(first.state_dict())
    second.batch_sampler.set_epoch(0)
    assert len(read(second)) == BATCHES - 3
    with pytest.raises(ValueError, match="position in epoch 2"):
        second.batch_sampler.set_epoch(1)


def test_a_finished_state_does_not_take_the_next_epoch_back(make):
    sampler = make()
    sampler.set_epoch(3)
    sampler.load_state_dict(state_after(make, 2, None))
    assert read(sampler) == whole(make, 3)


def test_reading_a_named_epoch_again_warns_unless_it_was_only_peeked_at(make):
    sampler = make()
    sampler.set_epoch(0)
    read(sampler, 1)
    read(sampler, 2)
    with pytest.warns(UserWarning, match="read again"):
        assert read(sampler) == whole(make, 0)


def test_without_set_epoch_each_pass_is_the_next_epoch_and_a_state_says_so(make):
    sampler = make()
    loader = loader_of(sampler)
    next(iter(loader))
    iter(loader)
    assert [read(loader), read(loader)] == [whole(make, 0), whole(make, 1)]
    assert read(loader, 5) == whole(make, 2)[:5]
    resumed = make()
    resumed.load_state_dict(sampler.state_dict())
    next(iter(resumed))
    assert [read(resumed), read(resumed)] == [whole(make, 2)[5:], whole(make, 3)]
    assert [read(loader, 1) for _ in range(2)] == [whole(make, epoch)[:1] for epoch in (3, 4)]


@pytest.mark.parametrize("persistent", [False, True])
def test_what_workers_read_ahead_of_a_peek_is_no_pass(persistent):
    make = KINDS["BatchSampler"]
    loader = loader_of(make(), workers=1, prefetch_factor=BATCHES + 1, persistent_workers=persistent)
    next(iter(loader))
    assert [read(loader), read(loader)] == [whole(make, 0), whole(make, 1)]


def test_looks_do_not_make_a_loop_from_the_samplers_epoch_skip_one(make):
    for sampler, first, step in ((make(), 0, 0), (restored(make, 2, 3), 2, 3)):
        read(sampler)
        read(sampler)
        assert sampler.epoch == first
        sampler.set_epoch(first)
        assert read(sampler) == whole(make, first)[step:]


def test_a_peek_inside_the_loop_keeps_a_restored_position(make):
    sampler = restored(make, 2, 3)
    sampler.set_epoch(2)
    read(sampler, 1)
    assert read(sampler) == whole(make, 2)[3:]


def test_ranks_with_no_process_group_go_on_by_themselves_only_in_one_loop(make, monkeypatch):
    lone = make(rank=1, world_size=2)
    first = read(lone)
    assert read(lone) != first
    monkeypatch.setenv("WORLD_SIZE", "2")
    sampler = make(rank=1, world_size=2)
    read(sampler, 1)
    assert len({str(read(sampler)) for _ in range(3)}) == 3
    with pytest.raises(RuntimeError, match="call set_epoch before each pass"):
        read(sampler)


def test_a_pass_that_began_before_the_sampler_was_moved_is_refused():
    make = KINDS["BatchSampler"]
    for move in (
        lambda sampler: sampler.set_epoch(1),
        lambda sampler: sampler.load_state_dict(state_after(make, 0, 5)),
    ):
        batches = iter(loader_of(sampler := make(), workers=1))
        move(sampler)
        with pytest.raises(RuntimeError, match=r"before iter\(loader\)"):
            next(batches)


@pytest.mark.parametrize("error", [MemoryError, torch.OutOfMemoryError])
@pytest.mark.parametrize(("accumulate", "failed", "kept"), [(1, 0, 0), (1, 3, 3), (1, 11, 11), (4, 3, 0), (4, 4, 4)])
def test_an_update_that_runs_out_of_memory_is_not_counted(make, error, accumulate, failed, kept):
    sampler, trained = make(accumulate=accumulate), None
    try:
        for step, batch in enumerate(sampler):
            if step == failed:
                raise error
            trained = batch
    except error:
        states = [sampler.state_dict()]
        states += [each.state_dict() for each in (batch, trained) if isinstance(each, Batch)]
        assert {place(state) for state in states} == {(0, kept)}
        retry = make(accumulate=accumulate)
        retry.load_state_dict(states[0])
        assert place(next(retry.state_dict() for _ in islice(retry, accumulate - 1, None))) == (0, kept + accumulate)


def test_a_failed_update_behind_workers_is_not_counted_and_other_errors_change_nothing():
    for error, kept in ((MemoryError, 3), (KeyboardInterrupt, 4)):
        sampler = KINDS["BatchSampler"]()
        loader = DataLoader(BatchDataset(SAMPLES), batch_sampler=sampler, num_workers=1, collate_fn=copy.copy)
        try:
            for batch in loader:
                if batch.step == 3:
                    raise error
        except error:
            assert place(sampler.state_dict()) == place(batch.state_dict()) == (0, kept)


def test_running_out_of_memory_after_the_loop_takes_nothing_back():
    read(sampler := KINDS["BatchSampler"]())
    try:
        raise MemoryError
    except MemoryError:
        assert sampler.state_dict()["finished"]


def test_a_running_pass_outlasts_set_epoch_of_its_epoch_and_warns_of_another(make):
    sampler = make()
    batches = iter(sampler)
    next(batches)
    sampler.set_epoch(0)
    next(batches)
    assert place(sampler.state_dict()) == (0, 2)
    sampler.set_epoch(3)
    with pytest.warns(UserWarning, match="moved to epoch 3"):
        assert numbers(next(batches)) == whole(make, 0)[2]
    assert place(sampler.state_dict()) == (3, 0)


def test_a_refused_state_changes_nothing(make):
    sampler = restored(make, 2, 3)
    with pytest.raises(CheckpointError):
        sampler.load_state_dict({"epoch": 1})
    assert read(sampler) == whole(make, 2)[3:]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda sampler: pickle.loads(pickle.dumps(sampler))])
def test_a_copy_has_a_position_of_its_own(make, duplicate):
    sampler = restored(make, 2, 3)
    copied = duplicate(sampler)
    sampler.set_epoch(5)
    assert read(copied) == whole(make, 2)[3:]


@pytest.mark.parametrize("kind", [DataLoader, StatefulDataLoader])
def test_a_state_leaves_out_what_workers_have_read_ahead(make, kind):
    sampler = make()
    loader = loader_of(sampler, workers=2, kind=kind)
    assert [place(sampler.state_dict())[1] for _ in loader] == list(range(1, BATCHES + 1))
    sampler.set_epoch(1)
    read(loader, 5)  # The loader's iterator is gone by now.
    assert place(sampler.state_dict()) == (1, 5)


def test_a_short_pass_that_workers_read_whole_before_set_epoch_still_counts(make):
    sampler = restored(make, 0, BATCHES - 3)
    batches = iter(loader_of(sampler, workers=2))
    sampler.set_epoch(0)
    next(batches)
    assert place(sampler.state_dict()) == (0, BATCHES - 2)


def test_it_is_a_stateful_of_torch_distributed_checkpoint(tmp_path):
    make = KINDS["BatchSampler"]
    sampler, resumed = make(), make()
    for step, _ in enumerate(loader_of(sampler, workers=2), 1):
        if step == 3:
            torch.distributed.checkpoint.save({"sampler": sampler}, checkpoint_id=tmp_path)
    torch.distributed.checkpoint.load({"sampler": resumed}, checkpoint_id=tmp_path)
    assert read(resumed) == whole(make, 0)[3:]


@pytest.mark.parametrize("begun_here", [0, 1])
def test_behind_a_prefetching_thread_a_state_needs_the_count(make, begun_here):
    sampler = make()
    batches = iter(sampler)
    for _ in range(begun_here):
        next(batches)
    with ThreadPoolExecutor(1) as reader:
        list(reader.map(next, [batches] * 3))
        assert place(reader.submit(sampler.state_dict).result()) == (0, 3 + begun_here)
    with pytest.raises(RuntimeError, match=r"another thread reads this sampler.*`consumed`"):
        sampler.state_dict()
    assert place(sampler.state_dict(consumed=2)) == (0, 2)


def test_a_loader_that_delivers_out_of_order_has_no_position():
    sampler = KINDS["BatchSampler"]()
    read(loader_of(sampler, workers=2, in_order=False), 2)
    with pytest.raises(RuntimeError, match="in_order=False"):
        sampler.state_dict()


def test_a_counter_that_torch_no_longer_has_is_an_error():
    sampler = KINDS["BatchSampler"]()
    batches = iter(loader_of(sampler, workers=1))
    next(batches)
    del batches._rcvd_idx
    with pytest.raises(RuntimeError, match="relies on `_rcvd_idx`, which torch"):
        sampler.state_dict()


class CountsPasses:
    def __init__(self, sampler, count=0):
        self.sampler, self.count = sampler, count

    def __iter__(self):
        self.sampler.set_epoch(self.count)
        self.count += 1
        return iter(self.sampler)


def accelerated(sampler):
    return Accelerator(cpu=True).prepare(loader_of(sampler))


def in_fabric(sampler):
    return lightning.Fabric(accelerator="cpu").setup_dataloaders(loader_of(sampler))


@pytest.mark.parametrize(
    ("name", "wrap"),
    [(name, CountsPasses) for name in KINDS]
    + [(name, accelerated) for name in ("BatchSampler", "StreamingSampler")]
    + [(name, in_fabric) for name in KINDS if name != "StreamingDataset"],
)
def test_a_wrappers_count_of_passes_goes_on_from_a_restored_position(name, wrap):
    make = KINDS[name]
    second, third, fourth = (whole(make, epoch) for epoch in (2, 3, 4))

    def work():
        for step in (3, BATCHES):
            for user_sets_epoch in (False, True):
                sampler = make()
                loader, passes = wrap(sampler), []
                sampler.load_state_dict(state_after(make, 2, step))
                for epoch in (2, 3, 4):
                    if user_sets_epoch:
                        sampler.set_epoch(epoch)
                    passes.append(read(loader))
                assert passes == [second[step:], third, fourth]
        loader = wrap(make())
        assert [read(loader) for _ in range(3)] == [whole(make, epoch) for epoch in range(3)]

    alone(work)


@pytest.mark.parametrize("name", ["BatchSampler", "StreamingDataset"])
def test_skipping_batches_on_top_of_a_restored_position_is_refused(name):
    make = KINDS[name]
    assert read(skip_first_batches(loader_of(make()), 3)) == whole(make, 0)[3:]
    with pytest.raises(ValueError, match="leave out skip_first_batches"):
        read(skip_first_batches(loader_of(restored(make, 0, 3)), 3))


def test_a_wrapper_that_restored_its_own_count_is_followed(make):
    assert read(CountsPasses(restored(make, 2, BATCHES), count=3)) == whole(make, 3)


def test_a_stateful_loader_that_loads_after_the_wrappers_count_goes_on_too():
    make = KINDS["BatchSampler"]

    def work():
        first, second = (loader_of(make(), kind=StatefulDataLoader) for _ in range(2))
        first.batch_sampler.set_epoch(1)
        read(first, 3)
        second.load_state_dict(first.state_dict())
        wrapped = lightning.Fabric(accelerator="cpu").setup_dataloaders(second)
        return read(wrapped), read(wrapped)

    assert alone(work) == (whole(make, 1)[3:], whole(make, 2))


def test_lhotses_wrapper_counts_on_from_a_restored_epoch():
    make = KINDS["Lhotse, lazy"]
    wrapper = IterableDatasetWrapper(Ids(), restored(make, 2, 3), auto_increment_epoch=True)
    passes = [[list(map(int, batch)) for batch in wrapper] for _ in range(3)]
    assert passes == [whole(make, 2)[3:], whole(make, 3), whole(make, 4)]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_lhotse_sampler_in_workers_goes_on_by_itself_too(persistent):
    make = KINDS["Lhotse, lazy"]
    wrapper = IterableDatasetWrapper(Ids(), restored(make, 2, 3))
    loader = DataLoader(wrapper, batch_size=None, num_workers=1, persistent_workers=persistent)
    passes = [[list(map(int, batch)) for batch in loader] for _ in range(3)]
    assert passes == [whole(make, 2)[3:], whole(make, 3), whole(make, 4)]


class NotesPositions(lightning.LightningModule):
    def __init__(self, position):
        super().__init__()
        self.position, self.steps, self.automatic_optimization = position, [], False

    def training_step(self, batch):
        self.steps.append(place(self.position())[1])

    def configure_optimizers(self):
        return None


def steps_noted_under_lightning(loader, position, folder):
    module = NotesPositions(position)
    options = {"max_epochs": 1, "enable_checkpointing": False, **trainers.lightning_options(folder)}
    warnings.filterwarnings("default")  # Lightning has much advice. This is a process of its own.
    lightning.Trainer(**options).fit(module, loader)
    return module.steps


@pytest.mark.parametrize("workers", [0, 2])
def test_a_state_leaves_out_the_batch_that_a_trainer_holds(make, workers, tmp_path):
    def work():
        sampler, steps = make(), list(range(1, BATCHES + 1))
        assert steps_noted_under_lightning(loader_of(sampler, workers), sampler.state_dict, tmp_path) == steps
        sampler = make()
        if not isinstance(sampler, DynamicBucketingSampler):  # Accelerate cannot take a loader of Lhotse's form.
            loader = manual.prepare_unsharded(Accelerator(cpu=True), loader_of(sampler, workers))
            assert [place(sampler.state_dict())[1] for _ in loader] == steps

    alone(work)


def test_a_stateful_loader_under_lightning_is_corrected_or_warned_of(tmp_path):
    def work():
        loader = loader_of(KINDS["Lhotse, lazy"](), kind=StatefulDataLoader)
        steps = steps_noted_under_lightning(loader, lambda: loader.state_dict()["_index_sampler_state"], tmp_path)
        assert steps == list(range(1, BATCHES + 1))
        loader = loader_of(KINDS["Lhotse, lazy"](), workers=1, kind=StatefulDataLoader)
        with pytest.warns(UserWarning, match="add snugbatch.frameworks.lightning.SamplerCallback"):
            steps_noted_under_lightning(loader, loader.sampler.state_dict, tmp_path)

    alone(work)


@pytest.mark.parametrize(
    ("variables", "are_several"),
    [
        ("OMPI_COMM_WORLD_SIZE=4", True),
        ("PMI_SIZE=4", True),
        ("SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=0", True),
        ("SLURM_NTASKS=4 SLURM_PROCID=2", True),
        pytest.param("SLURM_NTASKS=4 SLURM_PROCID=0", False, id="a batch script"),
        pytest.param("SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=0", False, id="srun -n 1"),
        pytest.param("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=4294967290", False, id="salloc"),
        pytest.param("SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0 SLURM_PTY_PORT=1", False, id="srun --pty"),
        pytest.param("SLURM_NTASKS=4 OMPI_COMM_WORLD_SIZE=1", False, id="mpirun -n 1"),
    ],
)
def test_tasks_with_no_process_group_must_be_given_ranks_or_be_independent(make, variables, are_several, monkeypatch):
    for setting in variables.split():
        monkeypatch.setenv(*setting.split("="))
    if are_several:
        with pytest.raises(ValueError, match=r"is 4 but there is no process group.*`rank` and .*`world_size=1`"):
            read(make())
    else:
        assert len(read(make())) == BATCHES
    assert len(read(make(world_size=1))) == 2 * len(read(make(rank=1, world_size=2))) == BATCHES


def test_a_world_size_that_the_job_cannot_have_is_refused():
    def work():
        del os.environ["WORLD_SIZE"]
        too_early = KINDS["Lhotse, eager"]()
        os.environ["WORLD_SIZE"] = "2"
        trainers.start_process_group()
        for make in KINDS.values():
            with pytest.raises(ValueError, match=r"`world_size` is 4 but torch.distributed has 2 processes"):
                read(make(rank=0, world_size=4))
        with pytest.raises(ValueError, match=r"made when the world size was 1.*`rank` and .*`world_size=1`"):
            read(too_early)

    launch(2, work)


def test_a_length_from_before_the_ranks_were_known_is_warned_of(monkeypatch):
    sampler = KINDS["BatchSampler"]()
    assert len(sampler) == 12
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    with pytest.warns(UserWarning, match=r"len\(\) gave 12 batches while the world size was 1, but it is now 2"):
        assert len(read(sampler)) == 6
