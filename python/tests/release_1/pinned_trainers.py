"""Release 1's checkpoints under Lightning and the Transformers Trainer. Nothing here may change a plan."""

import json
import tempfile
from pathlib import Path

import lightning
import torch
import transformers
from pinned_cases import SAMPLES, lengths
from processes import alone
from safetensors.torch import save_file

import snugbatch
from snugbatch.frameworks.lightning import SamplerCallback
from snugbatch.frameworks.transformers import Trainer

#: Each run is saved this many updates in, which is in its second epoch, and resumed up to the end of that epoch.
UPDATES = 40


def sampler():
    return snugbatch.BatchSampler(lengths(), max_padded=100_000, accumulate=2, seed=7)


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.batches = []

    def forward(self, numbers):
        if self.training:
            self.batches.append(numbers.tolist())
        return {"loss": (self.weight * numbers / SAMPLES).mean()}

    def training_step(self, numbers):
        return self(numbers)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class InOwnProcess:
    def saved(self):
        return self._in_folder(self.save)

    def rest(self, state):
        return self._in_folder(lambda folder: self.resume(folder, state))

    def _in_folder(self, work):
        with tempfile.TemporaryDirectory() as folder:
            return alone(lambda: work(Path(folder)))


class LightningCase(InOwnProcess):
    """The state is the whole checkpoint but for the weights."""

    def fit(self, folder, resume=None, **end):
        batches, module = sampler(), Recorder()
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(
            accelerator="cpu",
            accumulate_grad_batches=2,
            callbacks=[SamplerCallback(batches)],
            default_root_dir=folder,
            enable_checkpointing=False,
            **quiet | end,
        )
        trainer.fit(module, torch.utils.data.DataLoader(range(SAMPLES), batch_sampler=batches), ckpt_path=resume)
        return trainer, module.batches

    def save(self, folder):
        self.fit(folder, max_steps=UPDATES)[0].save_checkpoint(folder / "saved.ckpt")
        return {key: value for key, value in torch.load(folder / "saved.ckpt").items() if key != "state_dict"}

    def resume(self, folder, state):
        torch.save({**state, "state_dict": Recorder().state_dict()}, folder / "saved.ckpt")
        return self.fit(folder, folder / "saved.ckpt", max_epochs=2)[1]


class TrainerCase(InOwnProcess):
    """The state is the whole of trainer_state.json."""

    def train(self, folder, resume=None, **end):
        options = {"use_cpu": True, "report_to": "none", "disable_tqdm": True, "gradient_accumulation_steps": 2}
        arguments, model = transformers.TrainingArguments(str(folder), **options | end), Recorder()
        dataset = [{"numbers": number} for number in range(SAMPLES)]
        Trainer(model, arguments, train_dataset=dataset, batch_sampler=sampler()).train(resume)
        return model.batches

    def save(self, folder):
        self.train(folder, max_steps=UPDATES, save_steps=UPDATES)
        return json.loads((folder / f"checkpoint-{UPDATES}" / "trainer_state.json").read_text())

    def resume(self, folder, state):
        (folder / "trainer_state.json").write_text(json.dumps(state))
        save_file(Recorder().state_dict(), folder / "model.safetensors")
        return self.train(folder, str(folder), num_train_epochs=2, save_strategy="no")


TRAINER_CASES = {"Lightning": LightningCase(), "Transformers Trainer": TrainerCase()}
