"""The samplers behind release 3's stored states: release 2's, and those it lacked. Nothing here may change a plan."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import lightning
import torch
from pinned_cases import SAMPLES, Case, known, lengths, stream
from pinned_trainers import UPDATES, LightningCase, Recorder
from release_2_cases import CASES as OF_RELEASE_2

import snugbatch

STATES = Path(__file__).with_name("states.json")
UNEQUAL = {"rank_memory": [1, 1, 0.5, 0.5], "rank_speed": [1, 1, 0.6, 0.6]}
TIME_MODEL = (4000, 10, 400)
ROWS = 2000


def rows():
    return [{"input_ids": [number] * (1 + length // 10)} for number, length in enumerate(lengths()[:ROWS])]


@dataclass
class LoaderCase:
    """`between` is done to the Loader after half of the `taken` batches. The rest ends with the second epoch."""

    make: object
    taken: int
    between: object = None

    def saved(self):
        loader = self.make()
        for number, _ in enumerate(islice(loader.epochs(2), self.taken)):
            if self.between and number == self.taken // 2:
                self.between(loader)
        return loader.state_dict()

    def rest(self, state):
        loader = self.make()
        loader.load_state_dict(state)
        return [[*batch.indices, batch.data["input_ids"].numel()] for batch in loader.epochs(2)]


def loader(data=rows, **keywords):
    return lambda: snugbatch.Loader(data(), seed=7, **{"max_padded": 2000, **keywords})


def tune(loader):
    def step(batch):
        if batch.data["input_ids"].numel() > 1500:
            raise torch.OutOfMemoryError

    loader.tune(step, model=torch.nn.Linear(1, 1))


class BatchRecorder(Recorder):
    def training_step(self, batch):
        return self(batch.data)


class LightningLoaderCase(LightningCase):
    def fit(self, folder, resume=None, **end):
        batches = snugbatch.Loader(range(SAMPLES), lengths(), collate_fn=torch.tensor, max_padded=100_000, seed=7)
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        options = {"accelerator": "cpu", "accumulate_grad_batches": 2, "enable_checkpointing": False}
        trainer, module = lightning.Trainer(default_root_dir=folder, **options | quiet | end), BatchRecorder()
        trainer.fit(module, batches, ckpt_path=resume)
        assert resume or trainer.global_step == UPDATES
        return trainer, module.batches


CASES = {"Lightning with a Loader": LightningLoaderCase()} | OF_RELEASE_2
CASES |= {
    "mixed steps": Case(lambda: known(max_padded=8000, time_model=TIME_MODEL, step_lengths="mixed"), 80),
    "kept apart": Case(lambda: known(max_padded=8000, keep_apart=lengths(seed=5)), 80),
    "unequal GPUs": Case(lambda: known(max_padded=8000, **UNEQUAL), 80),
    "off unequal GPUs": Case(
        lambda: known(max_padded=8000, world_size=3), 60, earlier=(lambda: known(max_padded=8000, **UNEQUAL), 160)
    ),
    "ramp after an elastic resume": Case(
        lambda: known(max_padded=8000, world_size=3, ramp=(0.25, 1500)),
        60,
        earlier=(lambda: known(max_padded=8000, ramp=(0.25, 1500)), 160),
    ),
    "curriculum with a least count": Case(lambda: known(max_padded=8000, curriculum=3, min_count=4), 80),
    "data that has grown": Case(
        lambda: known(max_padded=8000), 60, earlier=(lambda: known(15_000, max_padded=8000), 160)
    ),
    "stream under a ramp": Case(lambda: stream(max_padded=8000, ramp=(0.25, 500), steps=150), 280, epoch=1),
    "stream on unequal GPUs": Case(lambda: stream(max_padded=8000, **UNEQUAL), 280),
    "Loader": LoaderCase(loader(accumulate=2), 40),
    "Loader that has read nothing": LoaderCase(loader(), 0),
    "Loader at an epoch's end": LoaderCase(loader(max_padded=None, max_count=100), 20),
    "Loader after a rewind": LoaderCase(loader(), 20, lambda each: each.rewind(max_padded=1200)),
    "Loader after tuning": LoaderCase(loader(max_padded=None, max_count=100), 12, tune),
    "Loader that splits": LoaderCase(loader(oversize="split", max_length=32), 20),
    "Loader that splits again": LoaderCase(
        loader(max_padded=80, oversize="split"), 200, lambda each: each.rewind(max_padded=50)
    ),
    "Loader of a stream": LoaderCase(loader(buffer_size=500), 20),
    "Loader of a stream that splits": LoaderCase(loader(buffer_size=500, oversize="split", max_length=32), 20),
}
