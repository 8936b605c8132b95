"""SamplerCallback with several training loaders, with Lhotse's cuts, and on ranks that disagree."""

import contextlib
import os
from itertools import chain

import lightning
import pytest
import torch
import trainers
from lhotse_cuts import Ids, cuts_of, lazily, speech
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import ModelParallelStrategy
from lightning.pytorch.utilities import CombinedLoader
from marks import slow
from processes import in_own_process, launch
from tiny_models import bloom, llama
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader
from toy_training import Bigrams, Crash

from snugbatch import BatchDataset, BatchSampler, PackingCollator, StreamingDataset
from snugbatch.frameworks.lightning import SamplerCallback
from snugbatch.lhotse import DynamicBucketingSampler


class Recorder(lightning.LightningModule):
    def __init__(self, crash_after, model=None):
        super().__init__()
        self.weight, self.model = torch.nn.Parameter(torch.ones(1)), model
        self.batches, self.crash_after = [], crash_after

    def training_step(self, batch):
        if len(self.batches) == self.crash_after:
            raise Crash
        self.batches.append(batch)
        return self.weight.square().sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(folder, samplers, loaders, crash_after=None, model=None, epochs=3, **options):
    """Saves after every update, and resumes from what `folder` holds."""
    module, saved = Recorder(crash_after, model), folder / "saved.ckpt"
    saver = ModelCheckpoint(folder, "saved", every_n_train_steps=1, enable_version_counter=False)
    options |= {"use_distributed_sampler": False, "max_epochs": epochs, **trainers.lightning_options(folder)}
    trainer = lightning.Trainer(callbacks=[*map(SamplerCallback, samplers), saver], **options)
    with contextlib.suppress(Crash):
        trainer.fit(module, loaders, ckpt_path=saved if saved.exists() else None)
    return module.batches


@pytest.mark.parametrize(
    ("mode", "workers"), [("max_size_cycle", 0), ("max_size_cycle", 1), ("max_size", 0), ("min_size", 0)]
)
@in_own_process
def test_two_loaders_each_resume_where_they_were(mode, workers, tmp_path):
    def run(name, crash_after=None):
        samplers = [BatchSampler([5] * count, max_padded=10, accumulate=2) for count in (8, 20)]
        loaders = [
            DataLoader(range(count), batch_sampler=each, collate_fn=list, num_workers=workers)
            for count, each in zip((8, 20), samplers, strict=True)
        ]
        return fit(tmp_path / name, samplers, CombinedLoader(loaders, mode), crash_after, accumulate_grad_batches=2)

    whole = run("whole")
    assert len(whole) == (12 if mode == "min_size" else 30)
    for stop in (3, 7, 10) if workers else (3, 4, 7, 10, 11):
        run(str(stop), crash_after=stop)
        assert run(str(stop)) == whole[stop - stop % 2 :], stop


CUTS = cuts_of(speech(60))


def cuts_loader(cuts, workers=0, **keywords):
    sampler = DynamicBucketingSampler(cuts, max_duration=50, shuffle=True, buffer_size=40, **keywords)
    return [sampler], DataLoader(Ids(), sampler=sampler, batch_size=None, num_workers=workers)


@pytest.mark.parametrize(("cuts", "workers"), [(CUTS, 0), slow(lazily(CUTS), 2)], ids=["eager", "lazy, with workers"])
def test_lhotses_cuts_come_once_an_epoch_across_a_resume_on_more_processes(cuts, workers, tmp_path):
    def run(world_size, crash_after=None):
        ranks = launch(world_size, lambda: fit(tmp_path, *cuts_loader(cuts, workers), crash_after, epochs=4))
        return [name for step in zip(*ranks, strict=True) for name in chain(*step)]

    before = run(2, crash_after=24)
    assert 120 < len(before) < 180
    names = before + run(3)
    epochs = [tuple(names[start : start + 60]) for start in range(0, len(names), 60)]
    assert [sorted(epoch) for epoch in epochs] == [sorted(CUTS.ids)] * 4 and len(set(epochs)) == 4


def test_each_process_resumes_its_own_shard_after_a_whole_update(tmp_path):
    def run(name, crash_after=None):
        def work():
            shard = lazily(cuts_of([5 + int(os.environ["RANK"])] * 48, prefix=os.environ["RANK"]))
            loader = cuts_loader(shard, max_cuts=4, world_size=1, rank=0)
            return fit(tmp_path / name, *loader, crash_after, epochs=1, accumulate_grad_batches=2)

        return launch(2, work)

    run("stopped", crash_after=5)
    assert run("stopped") == [batches[4:] for batches in run("whole")]


def test_ranks_that_disagree_are_stopped_before_training(tmp_path):
    def work():
        sampler = BatchSampler([5] * 20, max_padded=10, seed=int(os.environ["LOCAL_RANK"]))
        with pytest.raises(ValueError, match="differ in `seed`: 0 in process 0, but 1 in process 1"):
            fit(tmp_path, [sampler], DataLoader(range(20), batch_sampler=sampler))

    launch(2, work, sets_rank=False)


def test_a_lhotse_sampler_made_before_the_ranks_were_known_is_stopped(tmp_path):
    def work():
        with pytest.raises(ValueError, match="must be made after the processes have started"):
            fit(tmp_path, *cuts_loader(CUTS))

    launch(2, work, sets_rank=False)


class HalfOnly(torch.nn.Module):
    """Refuses full precision, as flash attention does."""

    def forward(self, hidden):
        assert torch.is_autocast_enabled("cpu"), "only half precision is supported"
        return hidden


@in_own_process
def test_packing_is_checked_in_the_precision_of_training(tmp_path):
    def run(model, collator=None, check_packing=True, **options):
        # Lightning collates a stream's first batch before any hook of training.
        stream = StreamingDataset([[3, 4, 5, 6, 7]] * 8, len, sampler="packing", max_total=20)
        loader = DataLoader(stream, batch_size=None, collate_fn=collator or PackingCollator())
        callback = SamplerCallback(stream, state_of=lambda batch: None, check_packing=check_packing)
        options |= {"max_epochs": 1, "enable_checkpointing": False, **trainers.lightning_options(tmp_path)}
        lightning.Trainer(callbacks=[callback], **options).fit(module := Recorder(None, model), loader)
        return len(module.batches)

    with pytest.raises(ValueError, match=r"see each other in BloomForCausalLM.*check_packing=False"):
        run(bloom())
    with pytest.raises(ValueError, match="has not been checked"):
        run(Bigrams())
    assert run(bloom(), PackingCollator(check=False)) == run(bloom(), list, check_packing=False) == 2

    model = llama()()
    model.model.norm = HalfOnly()
    with pytest.raises(ValueError, match=r"could not check .*only half precision"):
        run(model)
    assert run(model, precision="bf16-mixed") == 2


@pytest.mark.parametrize("build", [llama(), bloom], ids=["Llama", "BLOOM"])
@in_own_process
def test_packing_is_checked_in_a_sharded_model(build, tmp_path):
    class Sharded(Recorder):
        def configure_model(self):
            fully_shard(self.model, mesh=self.device_mesh["data_parallel"])

    sampler = BatchSampler([5] * 8, sampler="packing", max_total=20)
    loader = DataLoader(BatchDataset([[3, 4, 5, 6, 7]] * 8), batch_sampler=sampler, collate_fn=PackingCollator())
    options = {**trainers.lightning_options(tmp_path), "strategy": ModelParallelStrategy(), "max_epochs": 1}
    options |= {"use_distributed_sampler": False, "enable_checkpointing": False}
    with pytest.raises(ValueError, match="see each other") if build is bloom else contextlib.nullcontext():
        lightning.Trainer(callbacks=[SamplerCallback(sampler)], **options).fit(Sharded(None, build()), loader)
