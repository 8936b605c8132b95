"""`with_snugbatch` evaluates under the budget, with each sample once and in the order of the data set."""

import datasets
import numpy as np
import pytest
import torch
import transformers
from gradients import arguments_of, trainer_of
from marks import slow
from processes import in_own_process, launch
from tiny_models import (
    PACKED,
    answer,
    classified,
    classifier,
    llama,
    pad,
    plain_text,
    samples_of,
    t5,
    tokenizer,
    translation,
    wav2vec2,
    waveform,
)

import snugbatch
from snugbatch.frameworks.transformers import Trainer

BUDGET = {"max_padded": 50}


def logits_alone(model, dataset):
    with torch.no_grad():
        return [model.eval()(**pad([sample])).logits[0].numpy() for sample in dataset]


def assert_predicted_in_order(output, model, dataset):
    assert len(output.predictions) == len(output.label_ids) == len(dataset)
    for row, expected in zip(output.predictions, logits_alone(model, dataset), strict=True):
        np.testing.assert_allclose(row[: len(expected)], expected, atol=1e-4)


def sizes_given_to(model):
    sizes = []
    model.register_forward_pre_hook(lambda _, __, inputs: sizes.append(inputs["input_ids"].numel()), with_kwargs=True)
    return sizes


@pytest.mark.parametrize("world_size", [slow(1), 2, slow(3)])
def test_predictions_metrics_and_the_loss_are_those_of_the_whole_set(world_size, tmp_path):
    def check(build, dataset, batching):
        given = []
        options = {"compute_metrics": lambda results: given.append(results) or {"rows": len(results.label_ids)}}
        trainer = trainer_of(
            tmp_path, build(), dataset, batching, options=options, include_for_metrics=["inputs", "loss"]
        )
        sizes = sizes_given_to(trainer.model)
        output = trainer.predict(dataset)
        assert_predicted_in_order(output, build(), dataset)
        assert sizes[-1] <= 50 and np.median(sizes) <= 50
        with torch.no_grad():
            loss = build().eval()(**pad(dataset)).loss.item()
        assert output.metrics["test_loss"] == pytest.approx(loss, rel=1e-5)
        assert trainer.evaluate(dataset)["eval_loss"] == pytest.approx(loss, rel=1e-5)
        assert output.metrics["test_rows"] == len(given[0].losses) == len(dataset)
        assert [row[0] for row in given[0].inputs] == [sample["input_ids"][0] for sample in dataset]
        np.testing.assert_array_equal(given[0].predictions, output.predictions)

    def work():
        check(classifier, samples_of(classified, 21), BUDGET)
        check(classifier, samples_of(classified, 2), BUDGET)
        check(llama(), samples_of(answer, 21), PACKED)

    launch(world_size, work)


@in_own_process
def test_a_summed_loss_is_the_sum_over_the_whole_set(tmp_path):
    build, dataset = wav2vec2("sum"), samples_of(waveform, 8)
    loss = trainer_of(tmp_path, build(), dataset, {"max_padded": 100}).evaluate(dataset)["eval_loss"]
    assert loss == pytest.approx(build().eval()(**pad(dataset)).loss.item(), rel=1e-5)


@in_own_process
def test_a_packing_collator_gives_a_prediction_for_each_sample(tmp_path):
    dataset = samples_of(answer, 21)
    sampler = snugbatch.BatchSampler([len(sample["input_ids"]) for sample in dataset], **PACKED)
    flattening = transformers.DataCollatorWithFlattening()
    for collator in (
        snugbatch.PackingCollator(),
        lambda samples: flattening([{k: v.tolist() for k, v in each.items()} for each in samples]),
    ):
        for choice in ({"batch_sampler": sampler}, {"batching": PACKED}):
            trainer = Trainer(llama()(), arguments_of(tmp_path), collator, dataset, **choice)
            assert_predicted_in_order(trainer.predict(dataset), llama()(), dataset)


@in_own_process
def test_generated_texts_come_in_order(tmp_path):
    dataset = samples_of(translation, 9)
    arguments = {"predict_with_generate": True, "generation_max_length": 4}
    trainer = trainer_of(tmp_path, t5(), dataset, {"max_padded": 70}, transformers.Seq2SeqTrainer, **arguments)
    output = trainer.predict(dataset)
    for sample, generated, labels in zip(dataset, output.predictions, output.label_ids, strict=True):
        expected = t5().generate(sample["input_ids"][None], max_length=4)[0].tolist()
        assert generated[: len(expected)].tolist() == expected
        assert labels[: len(sample["labels"])].tolist() == sample["labels"].tolist()
    assert output.metrics["test_loss"] == pytest.approx(t5()(**pad(dataset)).loss.item(), rel=1e-5)


def as_lists(samples):
    return [{name: value.tolist() for name, value in each.items()} for each in samples]


@in_own_process
def test_prompts_are_padded_on_the_left_for_generation_however_training_batches_them(tmp_path):
    dataset = [{**each, "attention_mask": [1] * len(each["labels"])} for each in as_lists(samples_of(plain_text, 12))]
    config = transformers.GenerationConfig(
        max_new_tokens=3, min_new_tokens=3, pad_token_id=0, eos_token_id=1, suppress_tokens=[0]
    )
    model, words = llama()().eval(), tokenizer()
    expected = [model.generate(torch.tensor([each["input_ids"]]), config)[0, -3:].tolist() for each in dataset]
    words.padding_side = "left"
    on_left = transformers.DataCollatorForSeq2Seq(words)
    arguments = {"cls": transformers.Seq2SeqTrainer, "predict_with_generate": True, "generation_config": config}
    for batching, collator in [
        (PACKED, snugbatch.PackingCollator()),
        (PACKED, on_left),
        ({"max_padded": 60, "max_shapes": 2}, on_left),
    ]:
        trainer = trainer_of(tmp_path, model, dataset, batching, collator=collator, **arguments)
        rows = trainer.predict(dataset).predictions.tolist()
        assert [[token for token in row if token > 0][-3:] for row in rows] == expected
    masks = [batch["attention_mask"] for batch in trainer.get_train_dataloader()]
    assert all(mask[:, -1].all() for mask in masks) and not all(mask[:, 0].all() for mask in masks)


@pytest.mark.parametrize("world_size", [1, slow(2)])
def test_the_limits_hold_for_given_lengths_and_for_streams(world_size, tmp_path, monkeypatch):
    monkeypatch.setattr("snugbatch.frameworks._trainer.evaluation_source._WINDOW", 8)

    def work():
        dataset, others = samples_of(classified, 12), samples_of(classified, 33)[12:]
        lengths = np.array([len(sample["input_ids"]) for sample in dataset])
        stream = datasets.Dataset.from_list(as_lists(others)).to_iterable_dataset()
        loss = classifier().eval()(**pad(others)).loss.item()
        for choice, evaluated in [
            ({"batching": {**BUDGET, "lengths": lengths}}, others),
            ({"batching": {"max_padded": 0.5, "lengths": lengths / 100}}, others),
            ({"batch_sampler": snugbatch.BatchSampler(lengths, **BUDGET)}, others),
            ({"batching": BUDGET}, stream),
        ]:
            trainer = Trainer(classifier(), arguments_of(tmp_path), pad, dataset, **choice)
            sizes = sizes_given_to(trainer.model)
            output = trainer.predict(evaluated)
            assert 30 < max(sizes) <= 50
            assert_predicted_in_order(output, classifier(), others)
            assert output.metrics["test_loss"] == pytest.approx(loss, rel=1e-5)

    launch(world_size, work)


@in_own_process
def test_the_trainers_other_ways_to_evaluate_work_during_training(tmp_path):
    dataset, counted = samples_of(classified, 21), []
    options = {
        "eval_dataset": {"all": dataset, "few": dataset[:4]},
        "compute_metrics": lambda results, compute_result: counted.append(len(results.label_ids)) or {},
    }
    arguments = {"eval_strategy": "epoch", "eval_on_start": True, "batch_eval_metrics": True}
    trainer_of(tmp_path, classifier(), dataset, BUDGET, options=options, **arguments).train()
    assert sum(counted) == 2 * (21 + 4)

    rows = (
        trainer_of(tmp_path, classifier(), dataset, BUDGET, eval_do_concat_batches=False).predict(dataset).predictions
    )
    np.testing.assert_allclose(np.concatenate(rows), logits_alone(classifier(), dataset), atol=1e-4)
