"""Every recipe of the manual stops late in its training, and goes on with another number of processes."""

import contextlib
import itertools
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import trainers
from marks import slow
from processes import launch, torchrun
from recipes import manual, source_of
from toy_training import (
    Bigrams,
    Crash,
    assert_stopped_in_the_third_of_four_whole_epochs,
    assert_trained_as_one_process,
    epochs_of,
    planned,
    sentences,
    updates_of,
)

from snugbatch.frameworks._versions import SUPPORTED

DATASET = sentences(40)
RECIPES = ["ddp", "fsdp", "lightning", "fabric", "accelerate", "speechbrain_brain", "transformers_trainer"]


@pytest.mark.parametrize("name", RECIPES)
def test_each_sample_comes_once_an_epoch_with_the_gradient_of_one_process(name, tmp_path):
    common = {"epochs": 4, "max_padded": 30, "accumulate": 2, "workers": 1, "scale_by": "update"}
    train = partial(trainers.train, getattr(trainers, name), launcher=torchrun if name == "fsdp" else None, **common)
    # SpeechBrain has just saved, in the middle of an update.
    before = updates_of(train(2, DATASET, tmp_path, crash_after=19), accumulate=2)
    resumed = train(3, DATASET, tmp_path)
    assert_stopped_in_the_third_of_four_whole_epochs(before, updates_of(resumed, accumulate=2), len(DATASET))
    last_epoch = epochs_of(before + updates_of(resumed, accumulate=2), len(DATASET))[-1]
    assert name == "speechbrain_brain" or last_epoch == planned(DATASET, 3, 3, max_padded=30, accumulate=2)
    tolerance = 1e-6 if name == "fabric" else 1e-10  # It hands the loss back in single precision.
    assert_trained_as_one_process(resumed, DATASET, before + updates_of(resumed, accumulate=2), tolerance=tolerance)


def test_speechbrain_may_not_shard_the_sampler_again(tmp_path):
    def work():
        brain, counter = trainers.brain_of(Bigrams(), tmp_path, epochs=1)
        loading = {"batch_sampler": manual.make_sampler(DATASET, max_padded=30)}
        with pytest.raises(ValueError, match="DistributedSamplerWrapper would shard this sampler a second time"):
            brain.fit(counter, DATASET, train_loader_kwargs=loading)

    launch(2, work)


def test_the_manual_lists_the_supported_releases():
    table = (Path(__file__).parents[3] / "docs" / "frameworks.md").read_text()
    for module, releases in SUPPORTED.items():
        row = rf"^\|(Py)?{module.replace('_', ' ')}\| {' to '.join(dict.fromkeys(releases))}\|$"
        assert re.search(row, table, re.IGNORECASE | re.MULTILINE), module


@pytest.mark.parametrize("name", ["fsdp", "fabric", "accelerate"])
def test_a_job_that_dies_while_it_saves_resumes_from_the_checkpoint_before(name, tmp_path):
    def dying(*arguments):
        whole, saves = manual.next_checkpoint, itertools.count(1)

        @contextlib.contextmanager
        def cut_short(*place):
            with whole(*place) as path:
                yield path
                if next(saves) == 3:
                    for file in path.rglob("*") if path.is_dir() else [path]:
                        file.write_bytes(b"")
                    raise Crash

        manual.next_checkpoint = cut_short
        getattr(trainers, name)(*arguments)

    train = partial(trainers.train, world_size=1, dataset=DATASET[:12], folder=tmp_path, epochs=1, max_padded=30)
    (before,) = train(dying)
    (resumed,) = train(getattr(trainers, name))
    assert len(before.batches) == 3 and len(epochs_of(before.batches[:2] + resumed.batches, 12)) == 1


SPAWNING = """
import sys
from pathlib import Path


class OwnModel(torch.nn.Embedding):
    def forward(self, input_ids):
        return super().forward(input_ids)


packing = snugbatch.PackingCollator()


def pack(batch):
    return packing(batch)["offsets"]


if __name__ == "__main__":
    torch.multiprocessing.set_start_method(sys.argv[1])
    dataset = [{"input_ids": [index + 1] * (2 + index % 5)} for index in range(20)]
    sampler = make_sampler(dataset, max_padded=12)
    loaders = [make_stream_loader(dataset, 1, max_padded=12)[1]]
    if sys.argv[1] == "spawn":
        loaders += [make_loader(dataset, sampler, 1), make_stateful_loader(dataset, sampler, 1)]
    for loader in loaders:
        assert sorted(row[0] for batch in loader for row in batch["inputs"]["input_ids"]) == list(range(1, 21))

    assert snugbatch.check_packing(OwnModel(30, 4))
    rows = make_sampler(dataset, sampler="packing", max_total=20)
    loader = DataLoader(snugbatch.BatchDataset(dataset), batch_sampler=rows, collate_fn=pack, num_workers=1)
    assert sum(offsets[-1] for offsets in loader) == 80
"""


@pytest.mark.parametrize("method", [slow("spawn"), "forkserver"])
def test_the_loaders_and_a_passed_check_reach_workers_that_are_not_forked(method, tmp_path):
    loaders = source_of("frameworks.txt", lambda code: "def make_" in code)
    (tmp_path / "train.py").write_text(loaders + SPAWNING)
    subprocess.run([sys.executable, tmp_path / "train.py", method], check=True)
