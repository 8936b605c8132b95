"""Every recipe of the manual stops late in its training, and goes on with another number of processes."""

import re
from functools import partial

import pytest
import trainers
from processes import launch, torchrun
from recipes import DOCS, manual
from toy_training import (
    Bigrams,
    assert_stopped_in_the_third_of_four_whole_epochs,
    assert_trained_as_one_process,
    sentences,
    updates_of,
)

from snugbatch.frameworks._versions import SUPPORTED

DATASET = sentences(40)
RECIPES = ["ddp", "fsdp", "lightning", "fabric", "accelerate", "speechbrain_brain", "transformers_trainer"]


@pytest.mark.parametrize("name", RECIPES)
def test_each_sample_comes_once_an_epoch_with_the_gradient_of_one_process(name, tmp_path):
    common = {"epochs": 4, "max_padded": 30, "accumulate": 2, "workers": 2}
    train = partial(trainers.train, getattr(trainers, name), launcher=torchrun if name == "fsdp" else None, **common)
    # SpeechBrain has just saved, in the middle of an update.
    before = updates_of(train(2, DATASET, tmp_path, crash_after=19), accumulate=2)
    resumed = train(3, DATASET, tmp_path)
    assert_stopped_in_the_third_of_four_whole_epochs(before, updates_of(resumed, accumulate=2), len(DATASET))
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
    table = (DOCS / "frameworks.md").read_text()
    for module, releases in SUPPORTED.items():
        row = rf"^\| \[{module.replace('_', ' ')}\].* \| {' to '.join(dict.fromkeys(releases))} \|$"
        assert re.search(row, table, re.IGNORECASE | re.MULTILINE), module
