"""The manual's recipe for Sentence Transformers."""

import contextlib
import json
from functools import partial

import datasets
import pytest
import transformers
from gradients import arguments_of, error_in_direction, gradient_of, planned_updates, trained_gradients, worst_error
from processes import alone, in_own_process, launch
from recipes import load, manual
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer import losses, modules
from tiny_models import bert, samples_of, tokenizer, with_room_for, words
from toy_training import (
    Crash,
    Run,
    assert_stopped_in_the_third_of_four_whole_epochs,
    updates_of,
)
from transformers.trainer_utils import get_last_checkpoint

import snugbatch
from snugbatch.frameworks.transformers import with_snugbatch

load("trainers.txt", lambda code: "sentence_transformers" in code)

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


@pytest.mark.slow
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
        assert error_in_direction(trained_gradients(trainer)[0], expected) < 1e-4
        assert trainer.evaluate(dataset)["eval_loss"] > 0
        with pytest.raises(ValueError, match="whose rule snugbatch's batches would not keep"):
            embedding_trainer(tmp_path, model, ranking, dataset, batch_sampler="group_by_label")

    launch(2, work)


def questions(passages=40):
    """Three for each passage, whose lengths all differ. One passage is also asked as a question."""
    texts = [f"w{3 + number % 30} " * (2 + number) for number in range(passages)]
    asked = samples_of(lambda rng: words(rng, 5, 6), 3 * passages)
    asked[0] = texts[1]
    return datasets.Dataset.from_dict({"anchor": asked, "positive": [text for text in texts for _ in range(3)]})


def ranking_trainer(folder, model, dataset, choice=None, **arguments):
    arguments = arguments_of(folder, SentenceTransformerTrainingArguments, **arguments)
    loss, choice = losses.MultipleNegativesRankingLoss(model), choice or {"batching": {"max_padded": 300}}
    return with_snugbatch(SentenceTransformerTrainer)(model, arguments, dataset, loss=loss, **choice)


def repeats_a_text(batch, dataset):
    texts = [text for index in batch for text in dataset[index].values()]
    return len(set(texts)) < len(texts)


@in_own_process
def test_equal_texts_are_kept_apart(encoder, tmp_path):
    dataset = questions()
    for arguments in ({}, {"batch_sampler": "no_duplicates"}):
        trainer = ranking_trainer(tmp_path, encoder(), dataset, max_steps=2, **arguments)
        for loader in (trainer.get_train_dataloader(), trainer.get_eval_dataloader(dataset)):
            batches = list(loader.batch_sampler)
            assert sorted(index for batch in batches for index in batch) == list(range(len(dataset)))
            assert len(batches) < len(dataset) / 4 and not any(repeats_a_text(batch, dataset) for batch in batches)
    assert trainer.train().global_step == 2

    lengths = [len(text.split()) for text in dataset["positive"]]
    for data, choice in [
        (dataset, {"batch_sampler": snugbatch.BatchSampler(lengths, max_padded=200, weight="samples")}),
        (dataset.to_iterable_dataset(), {"batching": {"max_padded": 200}}),
    ]:
        with pytest.raises(ValueError, match="share a text with another in their batch"):
            ranking_trainer(tmp_path, encoder(), data, choice, max_steps=2).train()


@in_own_process
def test_shared_negatives_do_not_chain_all_samples_into_batches_of_one(encoder, tmp_path):
    texts = samples_of(lambda rng: words(rng, 6, 9), 401)
    dataset = datasets.Dataset.from_dict({"anchor": texts[201:], "positive": texts[:200], "negative": texts[1:201]})
    assert len(ranking_trainer(tmp_path, encoder(), dataset).get_train_dataloader()) < 25
    with pytest.raises(ValueError, match="shared texts chain 200 samples"):
        ranking_trainer(tmp_path, encoder(), dataset, batch_sampler="no_duplicates")


@in_own_process
def test_a_run_that_did_not_keep_texts_apart_resumes_with_the_batches_that_it_planned(encoder, tmp_path):
    def trained(choice=None, resume=None):
        trainer = ranking_trainer(tmp_path, encoder(), questions(12), choice, save_strategy="steps", save_steps=2)
        seen = []
        trainer.loss.register_forward_pre_hook(
            lambda loss, given: seen.extend([given[0][0]["input_ids"].tolist()] * loss.model.training)
        )
        trainer.train(resume)
        return seen

    saved, batching = tmp_path / "checkpoint-2", {"max_padded": 60}
    whole = trained({"batching": batching})
    assert trained({"batching": batching}, str(saved)) == whole[2:]

    whole = trained({"batching": {**batching, "planner": 2}})
    state = json.loads((saved / "trainer_state.json").read_text())
    del state["stateful_callbacks"]["snugbatch_keeps_equal_texts_apart"]
    (saved / "trainer_state.json").write_text(json.dumps(state))
    assert trained({"batching": batching}, str(saved)) == whole[2:]


@pytest.mark.slow
def test_auto_finds_a_budget_for_each_text_on_two_ranks(encoder, tmp_path):
    def work():
        model = encoder()
        failures = with_room_for(model[0].auto_model, 90)[1]
        trainer = with_snugbatch(SentenceTransformerTrainer)(
            model=model,
            args=arguments_of(tmp_path, SentenceTransformerTrainingArguments),
            train_dataset=pairs().remove_columns("score"),
            loss=losses.MultipleNegativesRankingLoss(model),
            batching="auto",
        )
        trainer.train()
        return bool(failures), trainer.state.epoch, trainer.sampler._settings["max_padded_per_axis"]

    first, second = launch(2, work)
    assert first == second and first[:2] == (True, 1) and 70 < max(first[2]) <= 90
