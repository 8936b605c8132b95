"""The manual's recipes behind one signature. Each saves after every update, and resumes from what `folder` holds."""

import os

import speechbrain
import torch
import transformers
from accelerate import Accelerator
from lightning import Fabric
from lightning.pytorch.callbacks import ModelCheckpoint
from processes import launch
from recipes import manual
from torch.distributed.fsdp import fully_shard
from toy_training import Bigrams, optimizer_of, pad, recording
from transformers.trainer_utils import get_last_checkpoint

# On several CPU processes, Transformers 4.57 loads an optimiser onto "cpu:0", which PyTorch does not know.
torch.serialization.register_package(
    0, lambda storage: None, lambda storage, place: storage if place == "cpu:0" else None
)


def start_process_group():
    if "WORLD_SIZE" in os.environ:
        torch.distributed.init_process_group("gloo")
    else:
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)


def sampler_and_loader(dataset, workers, settings):
    """A `buffer_size` asks for the streaming form."""
    if "buffer_size" in settings:
        return manual.make_stream_loader(dataset, workers, **settings)
    sampler = manual.make_sampler(dataset, **settings)
    return sampler, manual.make_loader(dataset, sampler, workers)


def ddp(model, dataset, folder, epochs, workers, settings):
    sampler, loader = sampler_and_loader(dataset, workers, settings)
    start_process_group()
    manual.train_ddp(model, optimizer_of(model), sampler, loader, epochs, folder / "saved.pt")


def accelerate(model, dataset, folder, epochs, workers, settings):
    sampler, loader = sampler_and_loader(dataset, workers, settings)
    accelerator = Accelerator(gradient_accumulation_steps=settings.get("accumulate", 1))
    manual.train_accelerate(accelerator, model, optimizer_of(model), sampler, loader, epochs, str(folder))


def fsdp(model, dataset, folder, epochs, workers, settings):
    sampler, loader = sampler_and_loader(dataset, workers, settings)
    start_process_group()
    fully_shard(model, mesh=torch.distributed.init_device_mesh("cpu", (sampler.world_size,)))
    manual.train_fsdp(model, optimizer_of(model), sampler, loader, epochs, folder)


def fabric(model, dataset, folder, epochs, workers, settings):
    sampler, loader = sampler_and_loader(dataset, workers, settings)
    launcher = Fabric(
        accelerator="cpu", strategy="ddp", devices=int(os.environ.get("WORLD_SIZE", 1)), precision="64-true"
    )
    launcher.launch()
    manual.train_fabric(launcher, model, optimizer_of(model), sampler, loader, epochs, folder)


def brain_of(model, folder, epochs, accumulate=1):
    start_process_group()
    counter = speechbrain.utils.epoch_loop.EpochCounter(epochs)
    options = {"device": "cpu", "distributed_backend": "gloo", "noprogressbar": True, "max_grad_norm": 1e9}
    options |= {"ckpt_interval_steps": 3, "ckpt_interval_minutes": 0, "grad_accumulation_factor": accumulate}
    checkpointer = speechbrain.utils.checkpoints.Checkpointer(folder, {"model": model, "counter": counter})
    return manual.Brain({"model": model}, lambda _: optimizer_of(model), {}, options, checkpointer), counter


def speechbrain_brain(model, dataset, folder, epochs, workers, settings):
    sampler, loader = sampler_and_loader(dataset, workers, settings)
    brain, counter = brain_of(model, folder, epochs, settings["accumulate"])
    manual.train_speechbrain(brain, sampler, loader, counter)


def lightning_options(folder):
    devices = int(os.environ.get("WORLD_SIZE", 1))
    return {
        "accelerator": "cpu",
        "devices": devices,
        "strategy": "ddp" if devices > 1 else "auto",
        "default_root_dir": folder,
        "logger": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }


def lightning(model, dataset, folder, epochs, workers, settings):
    sampler, loader = sampler_and_loader(dataset, workers, settings)
    saver = ModelCheckpoint(folder, "saved", every_n_train_steps=1, enable_version_counter=False)
    trainer = manual.lightning_trainer(
        sampler,
        [saver],
        max_epochs=epochs,
        accumulate_grad_batches=settings.get("accumulate", 1),
        **lightning_options(folder),
    )
    saved = folder / "saved.ckpt"
    module = manual.Module(model, optimizer_of(model))
    trainer.fit(module, loader, ckpt_path=saved if saved.exists() else None)


class LossInDict(Bigrams):
    def forward(self, input_ids, labels):
        return {"loss": super().forward(input_ids, labels), "losses": self.sample_losses(input_ids, labels)}


class StopAfterEpochs(transformers.TrainerCallback):
    def __init__(self, stream, epochs):
        self.stream, self.epochs = stream, epochs

    def on_epoch_end(self, arguments, state, control, **_):
        control.should_training_stop = self.stream.epoch + 1 == self.epochs


def training_arguments(folder, **arguments):
    defaults = {
        "use_cpu": True,
        "ddp_backend": "gloo" if "WORLD_SIZE" in os.environ else None,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0,
        "save_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
    }
    return transformers.TrainingArguments(str(folder), **defaults | arguments)


def transformers_trainer(model, dataset, folder, epochs, workers, settings, collator=pad, **arguments):
    sampler, _ = sampler_and_loader(dataset, workers, settings)
    callbacks = []
    if "buffer_size" in settings:
        dataset, sampler, callbacks = sampler, None, [StopAfterEpochs(sampler, epochs)]
        arguments["max_steps"] = 1000
    arguments = training_arguments(
        folder,
        num_train_epochs=epochs,
        gradient_accumulation_steps=settings.get("accumulate", 1),
        dataloader_num_workers=workers,
        **arguments,
    )
    trainer = manual.transformers_trainer(
        model, arguments, dataset, sampler, collator, callbacks=callbacks, optimizers=(optimizer_of(model), None)
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))
    return trainer.state.global_step, trainer.state.max_steps, trainer.state.epoch


def train(
    recipe,
    world_size,
    dataset,
    folder,
    *,
    epochs,
    crash_after=None,
    workers=0,
    make_model=None,
    launcher=None,
    **settings,
):
    """Each rank's `Run`, with what the recipe returned as its notes."""

    def work():
        model = (make_model or (LossInDict if recipe is transformers_trainer else Bigrams))()
        with recording(model, crash_after) as run:
            run.notes = recipe(model, dataset, folder, epochs, workers, settings)
        return run

    if launcher is not None:
        return launcher(world_size, work)
    # Lightning's launchers do not set RANK.
    return launch(world_size, work, sets_rank=recipe not in (lightning, fabric))
