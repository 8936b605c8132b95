"""The manual's recipe for Sentence Transformers."""

import contextlib
from functools import partial

import datasets
import pytest
import transformers
from gradients import arguments_of, gradient_of, planned_updates, relative_error, trained_gradients, worst_error
from processes import alone, launch
from recipes import load, manual
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer import losses, modules
from tiny_models import bert, samples_of, tokenizer, words
from toy_training import (
    Crash,
    Run,
    assert_stopped_in_the_third_of_four_whole_epochs,
    updates_of,
)
from transformers.trainer_utils import get_last_checkpoint

load("trainers.md", lambda code: "sentence_transformers" in code)

PAIRS = 40


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    alone(lambda: [bert(transformers.BertModel)().save_pretrained(folder), tokenizer().save_pretrained(folder)])
    return lambda: SentenceTransformer(modules=[modules.Transformer(str(folder)), modules.Pooling(16)], device="cpu")


def pairs():
    """Each pair's score tells its number."""
    texts = samples_of(lambda rng: {"first": words(rng), "second": words(rng)}, PAIRS)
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
    assert_stopped_in_the_third_of_four_whole_epochs(before, updates_of(launch(3, train), accumulate=2), PAIRS)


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
