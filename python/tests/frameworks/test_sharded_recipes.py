"""The recipes under DeepSpeed and FSDP, which their frameworks start only on GPUs. Here they are started on CPUs."""

import importlib.util
import os
from functools import partial

import accelerate
import lightning
import pytest
import torch
import trainers
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy, FSDPStrategy
from processes import launch
from recipes import manual
from tiny_models import answer, bloom, llama, samples_of
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.utils.data import DataLoader
from toy_training import Bigrams, assert_trained_as_one_process, epochs_of, optimizer_of, sentences, updates_of

from snugbatch import BatchDataset, BatchSampler, PackingCollator
from snugbatch.frameworks.lightning import SamplerCallback

pytestmark = pytest.mark.slow
needs_deepspeed = pytest.mark.skipif(not importlib.util.find_spec("deepspeed"), reason="DeepSpeed is not installed")

DATASET = sentences(40)


def deepspeed_on_cpu():
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # It would have to be compiled.
    return deepspeed


class DeepSpeedOnCpu(DeepSpeedStrategy):
    def setup_environment(self):
        DDPStrategy.setup_environment(self)

    def setup_distributed(self):
        self.set_world_ranks()
        self._init_deepspeed_distributed()

    def _setup_model_and_optimizer(self, model, optimizer, lr_scheduler=None):
        """Without the GPU's number, which a CPU lacks."""
        parts = {"model": model, "optimizer": optimizer, "lr_scheduler": lr_scheduler}
        return deepspeed_on_cpu().initialize(config=self.config, dist_init_required=False, **parts)[:2]


class FSDPOnCpu(FSDPStrategy):
    def _setup_model(self, model):
        return FullyShardedDataParallel(model, device_id=self.root_device, use_orig_params=True)


def strategy_of(stage):
    if stage == "FSDP":
        return FSDPOnCpu()
    deepspeed_on_cpu()
    return DeepSpeedOnCpu(stage=stage, overlap_comm=False, reduce_bucket_size=10_000, allgather_bucket_size=10_000)


def keep_whole_weights(model):
    """Leaves each process with all of ZeRO's weights, where the test reads them."""
    sharded = [each for each in model.parameters() if hasattr(each, "ds_id")]
    if sharded:
        with deepspeed_on_cpu().zero.GatheredParameters(sharded):
            whole = [each.detach().clone() for each in sharded]
        for parameter, values in zip(sharded, whole, strict=True):
            parameter.data = values


class Scheduled(manual.Module):
    def configure_optimizers(self):
        assert self.trainer.estimated_stepping_batches
        return optimizer_of(self.model)


def under_lightning(model, dataset, folder, epochs, workers, settings, stage):
    sampler, loader = trainers.sampler_and_loader(dataset, workers, settings)
    options = trainers.lightning_options(folder) | {"strategy": strategy_of(stage), "max_epochs": epochs}
    saver = ModelCheckpoint(folder, "{step:03}", every_n_train_steps=1)
    trainer = manual.lightning_trainer(sampler, [saver], accumulate_grad_batches=settings["accumulate"], **options)
    trainer.fit(Scheduled(model, None), loader, ckpt_path=max(folder.glob("*.ckpt"), default=None))
    keep_whole_weights(model)
    if stage == "FSDP":
        with FullyShardedDataParallel.summon_full_params(trainer.model):
            return torch.cat([each.detach().flatten() for each in model.parameters()]).numpy()
    return None


def under_accelerate(model, dataset, folder, epochs, workers, settings, stage):
    deepspeed_on_cpu()
    accelerate.PartialState._prepare_backend = lambda *_, **__: ("gloo", accelerate.DistributedType.MULTI_CPU)
    sampler, loader = trainers.sampler_and_loader(dataset, workers, settings)
    plugin = accelerate.DeepSpeedPlugin(zero_stage=stage, gradient_clipping=1e9)
    os.environ.pop("ACCELERATE_USE_CPU")
    accelerator = accelerate.Accelerator(deepspeed_plugin=plugin, gradient_accumulation_steps=settings["accumulate"])
    assert accelerator.distributed_type == "DEEPSPEED"
    manual.train_accelerate(accelerator, model, optimizer_of(model), sampler, loader, epochs, folder)
    keep_whole_weights(model)


def single_precision():
    return Bigrams().float()


@pytest.mark.parametrize(
    ("recipe", "stage"),
    [
        (under_lightning, "FSDP"),
        *(
            pytest.param(each, stage, marks=needs_deepspeed)
            for each in (under_lightning, under_accelerate)
            for stage in (2, 3)
        ),
    ],
)
def test_a_resumed_run_has_each_sample_once_and_the_gradient_of_one_process(recipe, stage, tmp_path):
    settings = {"epochs": 2, "max_padded": 30, "accumulate": 2, "workers": 1, "scale_by": "update"}
    train = partial(
        trainers.train, partial(recipe, stage=stage), 2, DATASET, tmp_path, make_model=single_precision, **settings
    )
    before, resumed = train(crash_after=5), train()
    updates = updates_of(before, accumulate=2) + updates_of(resumed, accumulate=2)
    assert len(epochs_of(updates, len(DATASET))) == 2
    for run in resumed:
        run.parameters = run.parameters if run.notes is None else run.notes
    assert_trained_as_one_process(resumed, DATASET, updates, single_precision, tolerance=1e-5)


class Packed(lightning.LightningModule):
    def __init__(self, model):
        super().__init__()
        self.model, self.losses = model, []

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def training_step(self, batch):
        loss = self.model(**batch).loss
        self.losses.append(loss.item())
        return loss


@pytest.mark.parametrize("stage", ["FSDP", *(pytest.param(stage, marks=needs_deepspeed) for stage in (2, 3))])
def test_the_check_of_packing_finds_a_leak_and_does_not_change_training(stage, tmp_path):
    def losses(build, check):
        dataset = samples_of(answer)
        sampler = BatchSampler([len(each["input_ids"]) for each in dataset], sampler="packing", max_total=40)
        loader = DataLoader(BatchDataset(dataset), batch_sampler=sampler, collate_fn=PackingCollator(check=check))
        options = trainers.lightning_options(tmp_path) | {"strategy": strategy_of(stage), "precision": "bf16-true"}
        options |= {"max_epochs": 1, "enable_checkpointing": False, "use_distributed_sampler": False}
        lightning.Trainer(callbacks=[SamplerCallback(sampler)], **options).fit(module := Packed(build()), loader)
        return module.losses

    def leaking():
        with pytest.raises(ValueError, match="see each other"):
            losses(bloom, check=True)

    assert launch(2, partial(losses, llama(), True)) == launch(2, partial(losses, llama(), False))
    launch(2, leaking)
