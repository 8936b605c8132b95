"""The epoch and resume rules, which are the same for every sampler."""

import copy
import json
import os
import pickle
import threading
import warnings
from itertools import islice
from operator import itemgetter

import lightning
import pytest
import torch.distributed.checkpoint
import trainers
from accelerate import Accelerator
from lhotse.dataset import IterableDatasetWrapper
from lhotse_cuts import Ids, cuts_of, lazily
from processes import alone, launch
from recipes import manual
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from snugbatch import BatchSampler, CheckpointError, StreamingDataset, StreamingSampler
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


def test_the_users_own_other_epoch_discards_the_position(make):
    sampler = restored(make, 2, 3)
    sampler.set_epoch(0)
    assert read(sampler) == whole(make, 0)


def test_a_finished_state_does_not_take_the_next_epoch_back(make):
    sampler = make()
    sampler.set_epoch(3)
    sampler.load_state_dict(state_after(make, 2, None))
    assert read(sampler) == whole(make, 3)


def test_reading_an_epoch_again_warns_unless_it_was_only_peeked_at(make):
    sampler = make()
    read(sampler, 1)
    read(sampler, 2)
    with pytest.warns(UserWarning, match="read again"):
        assert read(sampler) == whole(make, 0)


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


def test_readers_that_cannot_be_followed_are_warned_of():
    sampler = KINDS["BatchSampler"]()
    reader = threading.Thread(target=read, args=(sampler, 3))
    reader.start()
    reader.join()
    with pytest.warns(UserWarning, match="another thread reads this sampler"):
        sampler.state_dict()
    sampler.set_epoch(1)
    read(loader_of(sampler, workers=2, in_order=False), 2)
    with pytest.warns(UserWarning, match="in_order=False"):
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


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"])
def test_tasks_with_no_process_group_are_warned_of_unless_said_to_be_independent(make, variable, monkeypatch):
    monkeypatch.setenv(variable, "4")
    with pytest.warns(UserWarning, match=f"{variable} is 4 but there is no process group"):
        read(make())
    assert len(read(make(world_size=1))) == BATCHES


def test_a_world_size_that_the_job_cannot_have_is_warned_of():
    def work():
        del os.environ["WORLD_SIZE"]
        too_early = KINDS["Lhotse, eager"]()
        os.environ["WORLD_SIZE"] = "2"
        trainers.start_process_group()
        for make in KINDS.values():
            with pytest.warns(UserWarning, match="`world_size` is 4 but torch.distributed has 2 processes"):
                read(make(rank=0, world_size=4))
        with pytest.warns(UserWarning, match="made when the world size was 1"):
            read(too_early)

    launch(2, work)


def test_a_length_from_before_the_ranks_were_known_is_warned_of(monkeypatch):
    sampler = KINDS["BatchSampler"]()
    assert len(sampler) == 12
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    with pytest.warns(UserWarning, match=r"len\(\) gave 12 batches while the world size was 1, but it is now 2"):
        assert len(read(sampler)) == 6
