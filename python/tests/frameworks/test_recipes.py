"""Every recipe of the manual stops late in its training, and goes on with another number of processes."""

import contextlib
import re
from functools import partial

import datasets
import pytest
import trainers
import transformers
from gradients import arguments_of, gradient_of, planned_updates, relative_error, trained_gradients, worst_error
from processes import alone, launch, torchrun
from recipes import DOCS, manual
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer import losses, modules
from tiny_models import bert, samples_of, tokenizer, words
from toy_training import Bigrams, Crash, Run, assert_trained_as_one_process, epochs_of, sentences, updates_of
from transformers.trainer_utils import get_last_checkpoint

from snugbatch.frameworks._versions import SUPPORTED

DATASET = sentences(40)
RECIPES = ["ddp", "fsdp", "lightning", "fabric", "accelerate", "speechbrain_brain", "transformers_trainer"]


def assert_stopped_in_the_third_of_four_whole_epochs(before, after):
    assert 2 * len(DATASET) < sum(map(len, before)) < 3 * len(DATASET)
    assert len(set(map(tuple, epochs_of(before + after, len(DATASET))))) == 4


@pytest.mark.parametrize("name", RECIPES)
def test_each_sample_comes_once_an_epoch_with_the_gradient_of_one_process(name, tmp_path):
    common = {"epochs": 4, "max_padded": 30, "accumulate": 2, "workers": 2}
    train = partial(trainers.train, getattr(trainers, name), launcher=torchrun if name == "fsdp" else None, **common)
    # SpeechBrain has just saved, in the middle of an update.
    before = updates_of(train(2, DATASET, tmp_path, crash_after=19), accumulate=2)
    resumed = train(3, DATASET, tmp_path)
    assert_stopped_in_the_third_of_four_whole_epochs(before, updates_of(resumed, accumulate=2))
    tolerance = 1e-6 if name == "fabric" else 1e-10  # It hands the loss back in single precision.
    assert_trained_as_one_process(resumed, DATASET, before + updates_of(resumed, accumulate=2), tolerance=tolerance)


def test_speechbrain_may_not_shard_the_sampler_again(tmp_path):
    def work():
        brain, counter = trainers.brain_of(Bigrams(), tmp_path, epochs=1)
        loading = {"batch_sampler": manual.make_sampler(DATASET, max_padded=30)}
        with pytest.raises(ValueError, match="DistributedSamplerWrapper would shard this sampler a second time"):
            brain.fit(counter, DATASET, train_loader_kwargs=loading)

    launch(2, work)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    alone(lambda: [bert(transformers.BertModel)().save_pretrained(folder), tokenizer().save_pretrained(folder)])
    return lambda: SentenceTransformer(modules=[modules.Transformer(str(folder)), modules.Pooling(16)], device="cpu")


def pairs():
    """Each pair's score tells its number."""
    texts = samples_of(lambda rng: {"first": words(rng), "second": words(rng)}, len(DATASET))
    return datasets.Dataset.from_list([{**pair, "score": number / 100} for number, pair in enumerate(texts)])


def embedding_trainer(folder, model, loss, dataset, **arguments):
    arguments = arguments_of(folder, SentenceTransformerTrainingArguments, gradient_accumulation_steps=2, **arguments)
    return manual.embedding_trainer(model, arguments, dataset, loss, tokens=80)


def test_sentence_transformers_sees_each_pair_once_an_epoch(encoder, tmp_path):
    def train(crash_after=None):
        model, run = encoder(), Run([])
        loss = losses.CosineSimilarityLoss(model)

        def record(module, arguments, output):
            if len(run.batches) == crash_after:
                raise Crash
            if output.requires_grad:
                run.batches.append((arguments[1] * 100).round().long().tolist())

        loss.register_forward_hook(record)
        trainer = embedding_trainer(
            tmp_path, model, loss, pairs(), num_train_epochs=4, save_strategy="steps", save_steps=7
        )
        with pytest.raises(Crash) if crash_after else contextlib.nullcontext():
            trainer.train(resume_from_checkpoint=get_last_checkpoint(tmp_path))
        return run

    before = updates_of(launch(2, partial(train, crash_after=15)), accumulate=2)
    assert_stopped_in_the_third_of_four_whole_epochs(before, updates_of(launch(3, train), accumulate=2))


def test_sentence_transformers_losses_are_exact_or_weighted_by_share(encoder, tmp_path):
    def work():
        model = encoder()
        trainer = embedding_trainer(tmp_path, model, losses.CosineSimilarityLoss(model), pairs())

        def loss(reference, inputs):
            return losses.CosineSimilarityLoss(reference)(*trainer.collect_features(inputs))

        assert worst_error(trainer, encoder(), loss, trainer.data_collator) < 1e-4

        dataset = pairs().remove_columns("score")
        trainer = embedding_trainer(tmp_path, model, losses.MultipleNegativesRankingLoss(model), dataset)
        reference, update = encoder(), planned_updates(trainer)[0]
        ranking = losses.MultipleNegativesRankingLoss(reference)
        shares = [
            len(batch) * ranking(*trainer.collect_features(trainer.data_collator(list(dataset.select(batch)))))
            for batch in update
        ]
        expected = gradient_of(reference, sum(shares) / sum(map(len, update)))
        assert relative_error(trained_gradients(trainer)[0], expected) < 1e-4
        assert trainer.evaluate(dataset)["eval_loss"] > 0
        with pytest.raises(ValueError, match="whose rule snugbatch's batches would not keep"):
            embedding_trainer(tmp_path, model, ranking, dataset, batch_sampler="no_duplicates")

    launch(2, work)


def test_the_manual_lists_the_supported_releases():
    table = (DOCS / "frameworks.md").read_text()
    for module, releases in SUPPORTED.items():
        row = rf"^\| \[{module.replace('_', ' ')}\].* \| {' to '.join(dict.fromkeys(releases))} \|$"
        assert re.search(row, table, re.IGNORECASE | re.MULTILINE), module
