"""Resumes under Lightning where the loaders start early, where workers hold the sampler, and with no callback."""

import contextlib
from itertools import chain
from operator import itemgetter

import lightning
import pytest
import torch
import trainers
from lhotse.dataset import IterableDatasetWrapper
from lhotse_cuts import Ids, cuts_of, lazily, speech
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import ModelParallelStrategy
from marks import slow
from processes import in_own_process, launch
from test_lightning import DATASET, SaveOnce, plain, stateful, stream
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader, get_worker_info
from toy_training import Crash, samples_in

from snugbatch import CheckpointError
from snugbatch.frameworks.lightning import SamplerCallback
from snugbatch.lhotse import DynamicBucketingSampler

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class Scheduled(lightning.LightningModule):
    """Asks for the number of updates in the hook `asks_in`, which starts the loader there."""

    def __init__(self, asks_in=None, crash_after=None):
        super().__init__()
        self.layer, self.asks_in, self.crash_after, self.batches = torch.nn.Linear(2, 2), asks_in, crash_after, []

    def configure_model(self):
        if self.device_mesh is not None:
            fully_shard(self.layer, mesh=self.device_mesh["data_parallel"])

    def configure_optimizers(self):
        assert self.asks_in != "configure_optimizers" or self.trainer.estimated_stepping_batches
        return torch.optim.AdamW(self.parameters())

    def on_fit_start(self):
        assert self.asks_in != "on_fit_start" or self.trainer.estimated_stepping_batches

    def training_step(self, batch):
        if len(self.batches) == self.crash_after:
            raise Crash
        self.batches.append(samples_in(batch["inputs"]["input_ids"]) if isinstance(batch, dict) else batch)
        return self.layer(torch.ones(2)).sum()


def fit(folder, module, loader, callbacks=(), resume=None, **options):
    options = {"use_distributed_sampler": False, "max_epochs": 2, **trainers.lightning_options(folder), **options}
    has_saver = any(isinstance(each, ModelCheckpoint) for each in callbacks)
    trainer = lightning.Trainer(callbacks=list(callbacks), enable_checkpointing=has_saver, **options)
    with contextlib.suppress(Crash):
        trainer.fit(module, loader, ckpt_path=resume)
    return module.batches


def savers_after(steps, folder):
    return [SaveOnce("on_train_batch_end", step, folder / f"{step}.ckpt") for step in steps]


@pytest.mark.filterwarnings("error:.*not resumable")
@pytest.mark.parametrize(
    ("strategy", "make_loader", "asks_in", "processes"),
    [
        ("default", plain, "configure_optimizers", 1),
        ("FSDP2", plain, "configure_optimizers", 1),
        slow("default", plain, "on_fit_start", 1),
        slow("default", stream, "configure_optimizers", 1),
        slow("FSDP2", plain, "configure_optimizers", 2),
        slow("FSDP2", stream, "configure_optimizers", 1),
        slow("FSDP2", stateful, "configure_optimizers", 1),
        slow("default", stateful, "configure_optimizers", 2),
    ],
)
def test_workers_that_a_schedule_has_started_early_resume_exactly(strategy, make_loader, asks_in, processes, tmp_path):
    def run(savers=(), resume=None):
        sampler, loader = make_loader(processes, max_padded=20 // processes)
        callbacks = [SamplerCallback(sampler, state_of=itemgetter("state") if make_loader is stream else None), *savers]
        chosen = ModelParallelStrategy(processes, 1) if strategy == "FSDP2" else "ddp" if processes > 1 else "auto"
        return fit(tmp_path, Scheduled(asks_in), loader, callbacks, resume, strategy=chosen, devices=processes)

    def work():
        whole = run(savers_after((2, 4, 5), tmp_path))
        assert len(whole) == 8
        for step in (2, 4, 5):
            assert run(resume=tmp_path / f"{step}.ckpt") == whole[step:], step

    launch(processes, work, sets_rank=False)


@pytest.mark.parametrize(("make_loader", "workers"), [(plain, 0), (plain, 1), (stream, 1), (stateful, 0)])
@in_own_process
def test_without_the_callback_a_resume_is_exact_or_refused(make_loader, workers, tmp_path):
    def run(callbacks=(), resume=None, asks_in=None):
        return fit(tmp_path, Scheduled(asks_in), make_loader(workers, max_padded=20)[1], callbacks, resume)

    whole = run([*savers_after((2, 4), tmp_path), SaveOnce("on_train_epoch_end", 1, tmp_path / "epoch.ckpt")])
    assert len(whole) == 8 and whole[:4] != whole[4:]
    assert run(resume=tmp_path / "4.ckpt") == run(resume=tmp_path / "epoch.ckpt") == whole[4:]
    if make_loader is stateful:
        assert run(resume=tmp_path / "2.ckpt") == whole[2:]
    with pytest.raises(CheckpointError, match=r"2 batches into epoch 0, .*SamplerCallback"):
        run(resume=tmp_path / "2.ckpt", asks_in="configure_optimizers" if make_loader is stateful else None)


@pytest.mark.parametrize("end", [{"max_epochs": 2}, {"max_steps": 8, "max_epochs": None}], ids=["epochs", "steps"])
@in_own_process
def test_without_the_callback_a_checkpoint_from_between_epochs_loses_no_batch(end, tmp_path):
    def run(callbacks=(), resume=None):
        return fit(tmp_path, Scheduled(), plain(0, max_padded=20)[1], callbacks, resume, **end)

    calls = {"on_train_batch_end": 4, "on_train_epoch_end": 1, "on_train_epoch_start": 2, "on_train_batch_start": 5}
    whole = run([SaveOnce(hook, call, tmp_path / hook) for hook, call in calls.items()])
    for hook in calls:
        assert run(resume=tmp_path / hook) == whole[4:], hook


@in_own_process
def test_a_checkpoint_without_a_position_resumes_as_its_error_says(tmp_path):
    whole = fit(tmp_path, Scheduled(), plain(0, max_padded=20)[1], savers_after([6], tmp_path))
    sampler, loader = plain(0, max_padded=20)
    with pytest.raises(CheckpointError, match=r"saved without .* sampler.set_epoch\(1\) .*\(consumed=2\)"):
        fit(tmp_path, Scheduled(), loader, [SamplerCallback(sampler)], tmp_path / "6.ckpt")
    sampler.set_epoch(1)
    sampler.load_state_dict(sampler.state_dict(consumed=2))
    assert fit(tmp_path, Scheduled(), loader, [SamplerCallback(sampler)], tmp_path / "6.ckpt") == whole[6:]


@in_own_process
def test_without_the_callback_epochs_are_whole_where_their_lengths_differ_or_the_sampler_is_made_anew(tmp_path):
    lengths = [{"input_ids": each["input_ids"][: 2 + at % 4]} for at, each in enumerate(DATASET)]
    _, loader = trainers.sampler_and_loader(lengths, 1, {"sampler": "random", "max_padded": 12})
    assert sorted(chain(*fit(tmp_path, Scheduled(), loader, max_epochs=4))) == sorted([*range(16)] * 4)

    class Reloading(Scheduled):
        def train_dataloader(self):
            return plain(1, max_padded=20)[1]

    expected = fit(tmp_path, Scheduled(), plain(0, max_padded=20)[1])
    assert fit(tmp_path, Reloading(), None, reload_dataloaders_every_n_epochs=1) == expected


def is_this_workers(cut):
    worker = get_worker_info()
    return worker is None or int(cut.duration * 100) % worker.num_workers == worker.id


@pytest.mark.parametrize("workers", [0, 2, *map(slow, (1, 3))])
@in_own_process
def test_lhotses_sampler_resumes_inside_its_workers(workers, tmp_path):
    cuts = cuts_of(speech(60))

    def run(savers=(), resume=None, workers=workers):
        own = lazily(cuts).filter(is_this_workers)
        sampler = DynamicBucketingSampler(own, max_duration=50, shuffle=True, buffer_size=40, world_size=1, rank=0)
        wrapper = IterableDatasetWrapper(Ids(), sampler)
        loader = DataLoader(wrapper, batch_size=None, num_workers=workers, persistent_workers=workers > 0)
        return fit(tmp_path, Scheduled("configure_optimizers"), loader, [SamplerCallback(sampler), *savers], resume)

    whole = run([*savers_after((4,), tmp_path), SaveOnce("on_train_epoch_end", 1, tmp_path / "epoch.ckpt")])
    half = next(end for end in range(len(whole)) if sum(map(len, whole[:end])) == 60)
    assert sorted(chain(*whole[:half])) == sorted(chain(*whole[half:])) == sorted(cuts.ids)
    assert whole[:half] != whole[half:]
    assert run(resume=tmp_path / "epoch.ckpt") == whole[half:]
    assert run([SaveOnce("on_train_batch_end", 1, tmp_path / "5.ckpt")], tmp_path / "4.ckpt") == whole[4:]
    assert run(resume=tmp_path / "5.ckpt") == whole[5:]
    with pytest.raises(CheckpointError, match=f"resume with num_workers={workers or 1}"):
        run(resume=tmp_path / "4.ckpt", workers=2 if workers <= 1 else 0)
