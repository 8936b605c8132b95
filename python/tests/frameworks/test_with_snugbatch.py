"""`with_snugbatch` beyond plain heads: odd losses, bad lengths, streams, and the trainers that it cannot serve."""

import math
import warnings
from functools import partial

import datasets
import pytest
import torch
import transformers
from gradients import (
    arguments_of,
    error_in_direction,
    gradient_of,
    planned_updates,
    relative_error,
    trained_gradients,
    trainer_of,
    worst_error,
)
from processes import in_own_process, launch
from tiny_models import (
    PACKED,
    answer,
    bert,
    classified,
    classifier,
    llama,
    masked_text,
    mixtral,
    models_own_loss,
    pad,
    plain_text,
    samples_of,
    tagged_text,
    tokenizer,
)

import snugbatch
from snugbatch.frameworks import _versions
from snugbatch.frameworks.transformers import Trainer, with_snugbatch

BUDGET = {"max_padded": 50}
masked_model = bert(transformers.BertForMaskedLM)


def test_each_class_gets_one_subclass():
    served = with_snugbatch(transformers.Seq2SeqTrainer)
    assert with_snugbatch(transformers.Seq2SeqTrainer) is served is with_snugbatch(served)
    assert issubclass(served, transformers.Seq2SeqTrainer) and with_snugbatch(transformers.Trainer) is Trainer
    with pytest.raises(TypeError, match=r"`cls` must be transformers\.Trainer or a subclass"):
        with_snugbatch(dict)


@pytest.mark.parametrize("method", ["get_train_dataloader", "_get_train_sampler", "get_batch_samples"])
def test_a_trainer_that_chooses_its_own_batches_is_refused(method):
    own = type("Own", (transformers.Trainer,), {method: lambda self: None})
    with pytest.raises(TypeError, match=rf"cannot serve Child: it chooses its own batches in Own\.{method}"):
        with_snugbatch(type("Child", (own,), {}))


class OwnBackward(transformers.Trainer):
    def training_step(self, model, inputs, num_items_in_batch=None):
        loss = model(**inputs).loss
        loss.backward()
        return loss.detach()


class DividesByItself(transformers.Trainer):
    def training_step(self, model, inputs, num_items_in_batch=None):
        loss = self.compute_loss(model, inputs) / self.args.gradient_accumulation_steps
        self.accelerator.backward(loss)
        return loss.detach()


class MeanOfSampleMeans(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        return mean_of_sample_means(model, inputs)


def mean_of_sample_means(model, inputs):
    logits, labels = model(inputs["input_ids"], inputs["attention_mask"]).logits[:, :-1], inputs["labels"][:, 1:]
    losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none")
    return (losses.sum(1) / (labels >= 0).sum(1)).mean()


class ClassWeights(transformers.Trainer):
    WEIGHTS = torch.tensor([1.0, 5.0, 25.0])

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        return class_weighted(model, inputs)


def class_weighted(model, inputs):
    logits = model(inputs["input_ids"], inputs["attention_mask"]).logits
    return torch.nn.CrossEntropyLoss(ClassWeights.WEIGHTS)(logits.flatten(0, -2), inputs["labels"].flatten())


class OwnWeights(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        return weighted_by_hand(model, inputs)


def weighted_by_hand(model, inputs):
    logits, labels = model(inputs["input_ids"], inputs["attention_mask"]).logits, inputs["labels"]
    weights = ClassWeights.WEIGHTS[labels.clamp(min=0)] * (labels >= 0)
    losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none")
    return (weights * losses).sum() / weights.sum()


@in_own_process
def test_a_trainers_own_step_or_loss_is_scaled_rightly(tmp_path):
    make = partial(trainer_of, tmp_path, dataset=samples_of(plain_text), batching=BUDGET, gradient_accumulation_steps=3)
    assert worst_error(make(llama()(), cls=DividesByItself), llama()()) < 1e-4
    assert worst_error(make(llama()(), cls=MeanOfSampleMeans), llama()(), mean_of_sample_means) < 1e-4
    tagger = bert(transformers.BertForTokenClassification, num_labels=3)
    for build, sample in [(tagger, tagged_text), (classifier, classified)]:
        assert worst_error(make(build(), dataset=samples_of(sample), cls=ClassWeights), build(), class_weighted) < 1e-4


@in_own_process
def test_a_step_that_cannot_be_scaled_stops_before_the_optimiser(tmp_path):
    outer = type("Outer", (Trainer,), {"training_step": OwnBackward.training_step})
    for cls, reason in [
        (OwnBackward, "does not call compute_loss"),
        (outer, "does not call that of snugbatch's class"),
    ]:
        trainer = trainer_of(tmp_path, llama()(), samples_of(answer), BUDGET, cls)
        with pytest.raises(TypeError, match=reason):
            trainer.train()
        assert trainer.state.global_step == 0


@in_own_process
def test_a_loss_of_unknown_weights_is_refused_until_they_are_given(tmp_path):
    build, dataset = bert(transformers.BertForTokenClassification, num_labels=3), samples_of(tagged_text)
    make = partial(trainer_of, tmp_path, dataset=dataset, cls=OwnWeights, gradient_accumulation_steps=3)
    with pytest.raises(ValueError, match="is no mean over the labels, the tokens or the samples"):
        make(build(), batching=BUDGET).train()
    weights = [float(ClassWeights.WEIGHTS[sample["labels"]].sum()) for sample in dataset]
    assert worst_error(make(build(), batching={**BUDGET, "weights": weights}), build(), weighted_by_hand) < 1e-4


@in_own_process
def test_a_sampler_of_ones_own_needs_no_weights_for_any_head(tmp_path):
    for build, sample in [(masked_model, masked_text), (classifier, classified), (llama(), answer)]:
        dataset = samples_of(sample)
        sampler = snugbatch.BatchSampler([len(each["input_ids"]) for each in dataset], accumulate=4, **BUDGET)
        arguments = arguments_of(tmp_path, gradient_accumulation_steps=4)
        assert worst_error(Trainer(build(), arguments, pad, dataset, batch_sampler=sampler), build()) < 1e-4


@in_own_process
def test_an_auxiliary_loss_is_weighted_by_share(tmp_path):
    build, dataset = mixtral(output_router_logits=True, router_aux_loss_coef=1.0), samples_of(answer)
    trainer, reference = trainer_of(tmp_path, build(), dataset, BUDGET, gradient_accumulation_steps=4), build()
    for update, gradient in zip(planned_updates(trainer), trained_gradients(trainer), strict=True):
        batches = [pad([dataset[index] for index in batch]) for batch in update]
        counts = [(batch["labels"][:, 1:] >= 0).sum() for batch in batches]
        loss = sum(count * models_own_loss(reference, batch) for count, batch in zip(counts, batches, strict=True))
        assert error_in_direction(gradient, gradient_of(reference, loss / sum(counts))) < 1e-4


def without_labels(samples):
    return [{**sample, "labels": torch.full_like(sample["labels"], -100)} for sample in samples]


@in_own_process
def test_an_update_with_no_labels_has_no_loss_and_no_gradient(tmp_path):
    dataset = samples_of(plain_text, 12)
    dataset[2:] = without_labels(dataset[2:])
    for build, batching in [(masked_model, BUDGET), (llama(), BUDGET), (llama(), PACKED)]:
        trainer = trainer_of(tmp_path, build(), dataset, batching, logging_steps=1, logging_nan_inf_filter=False)
        is_empty = [min(map(min, update)) >= 2 for update in planned_updates(trainer)]
        assert any(is_empty) and [not gradient.any() for gradient in trained_gradients(trainer)] == is_empty
        assert [entry["loss"] == 0 for entry in trainer.state.log_history if "loss" in entry] == is_empty


@in_own_process
def test_data_with_no_label_at_all_is_refused(tmp_path):
    dataset = without_labels(samples_of(answer, 8))
    lengths = [len(sample["input_ids"]) for sample in dataset]
    with pytest.raises(ValueError, match="`train_dataset` has no label"):
        trainer_of(tmp_path, llama()(), dataset, BUDGET)
    for build in (llama(), masked_model):
        with pytest.raises(ValueError, match="has no label that the loss counts"):
            trainer_of(tmp_path, build(), dataset, {**BUDGET, "lengths": lengths}).train()
        trainer = trainer_of(tmp_path, build(), samples_of(plain_text), BUDGET)
        with pytest.raises(ValueError, match="the evaluation set has no label"):
            trainer.evaluate(dataset)
        assert math.isnan(trainer.predict(dataset).metrics["test_loss"])


@in_own_process
def test_the_speed_metric_counts_real_samples(tmp_path):
    metrics = trainer_of(tmp_path, llama()(), samples_of(answer, 17), BUDGET, num_train_epochs=2).train().metrics
    assert metrics["train_samples_per_second"] * metrics["train_runtime"] == pytest.approx(34, abs=0.1)


def as_table(samples):
    return datasets.Dataset.from_list([{name: value.tolist() for name, value in each.items()} for each in samples])


@in_own_process
def test_a_tables_lengths_and_weights_are_those_that_the_collator_gives(tmp_path):
    samples = samples_of(answer, 100)
    for multiple in (None, 8):
        collator = transformers.DataCollatorForSeq2Seq(tokenizer(), pad_to_multiple_of=multiple)
        table = as_table(samples).shuffle(seed=0)
        plans = [
            [
                (batch, batch.weight)
                for batch in trainer_of(tmp_path, llama()(), dataset, BUDGET, collator=collator)
                .get_train_dataloader()
                .batch_sampler
            ]
            for dataset in (table, list(table))
        ]
        assert plans[0] == plans[1]
        assert max(collator([table[index] for index in batch])["input_ids"].numel() for batch, _ in plans[0]) <= 50


@in_own_process
def test_loss_masks_outlive_the_removal_of_unused_columns(tmp_path):
    samples = samples_of(answer)
    masked = as_table(
        {"input_ids": each["input_ids"], "completion_mask": (each["labels"] >= 0).long()} for each in samples
    )
    for collator in (None, snugbatch.PackingCollator()):
        trainer = trainer_of(tmp_path, llama()(), masked, PACKED, collator=collator, gradient_accumulation_steps=2)
        updates, reference = planned_updates(trainer), llama()()
        for update, gradient in zip(updates, trained_gradients(trainer), strict=True):
            loss = models_own_loss(reference, pad([samples[index] for batch in update for index in batch]))
            assert error_in_direction(gradient, gradient_of(reference, loss)) < 1e-4


@in_own_process
def test_lengths_from_before_the_data_set_changed_are_refused(tmp_path):
    table = as_table(samples_of(answer, 100))
    lengths = [len(ids) for ids in table["input_ids"]]
    for dataset, planned in [(table.shuffle(seed=0), lengths), (table, [length // 3 for length in lengths])]:
        sampler = snugbatch.BatchSampler(planned, **BUDGET)
        with pytest.raises(ValueError, match=r"lengths are not those of the samples: .* shuffled, sorted"):
            Trainer(llama()(), arguments_of(tmp_path), pad, dataset, batch_sampler=sampler).train()


@in_own_process
def test_a_stream_needs_no_lengths_and_resumes(tmp_path):
    samples, seen = samples_of(plain_text, 40), []

    def train(max_steps, resume=None):
        model, stream = llama()(), as_table(samples).to_iterable_dataset()
        model.register_forward_pre_hook(
            lambda model, _, inputs: seen.extend(inputs["labels"].tolist() * model.training), with_kwargs=True
        )
        options = {"max_steps": max_steps, "save_strategy": "steps", "save_steps": 2, "gradient_accumulation_steps": 2}
        trainer_of(tmp_path, model, stream, {**BUDGET, "buffer_size": 30}, **options).train(resume)

    train(2)
    train(8, resume=True)
    first_epoch = [[token for token in row if token >= 0] for row in seen[:40]]
    assert sorted(first_epoch) == sorted(sample["labels"].tolist() for sample in samples)


@in_own_process
def test_arguments_that_would_go_wrong_are_refused(tmp_path):
    make = partial(trainer_of, tmp_path, llama()(), samples_of(answer))
    for batching, error, message in [
        ({**BUDGET, "world_size": 8}, ValueError, "`world_size` 8, but the trainer's is 1"),
        ({**BUDGET, "accumulate": 2}, ValueError, "`gradient_accumulation_steps`=1"),
        ({**BUDGET, "tail": "uneven"}, ValueError, "wait for each other"),
        ({"max_tokens": 50}, TypeError, "try `max_padded`"),
        (50, TypeError, "`batching` must be a dict"),
    ]:
        with pytest.raises(error, match=message):
            make(batching)
    if hasattr(transformers.TrainingArguments, "train_sampling_strategy"):
        with pytest.raises(ValueError, match="`batching` would shuffle"):
            make(BUDGET, train_sampling_strategy="sequential")
        make({**BUDGET, "sampler": "sequential"}, train_sampling_strategy="sequential")


def test_ranks_that_disagree_are_stopped_before_training(tmp_path):
    def work():
        dataset = samples_of(answer)
        rank, lengths = arguments_of(tmp_path).process_index, [len(each["input_ids"]) for each in dataset]
        for settings, message in [
            ({"rank": rank, "world_size": 8}, "`world_size` 8, but the job has 2 data-parallel ranks"),
            ({"world_size": 1}, "seen several times"),
            ({"seed": rank}, "differ in `seed`"),
        ]:
            sampler = snugbatch.BatchSampler(lengths, **BUDGET, **settings)
            with pytest.raises(ValueError, match=message):
                Trainer(llama()(), arguments_of(tmp_path), pad, dataset, batch_sampler=sampler).train()
        with pytest.raises(ValueError, match="differ in their lengths"):
            trainer_of(tmp_path, llama()(), dataset[rank:], BUDGET).train()

    launch(2, work)


def test_processes_that_share_a_model_are_one_rank(tmp_path):
    class TensorParallel(transformers.Trainer):
        def get_tp_size(self):
            return 2

    def work():
        dataset = samples_of(answer)
        batching = {**BUDGET, "scale_by": "update"}
        trainer = trainer_of(tmp_path, llama()(), dataset, batching, TensorParallel, gradient_accumulation_steps=2)
        batches, reference = list(trainer.get_train_dataloader().batch_sampler), llama()()
        assert sorted(index for batch in batches for index in batch) == list(range(len(dataset)))
        loss = models_own_loss(reference, pad([dataset[index] for index in batches[0] + batches[1]]))
        assert relative_error(trained_gradients(trainer)[0], gradient_of(reference, loss)) < 1e-4
        assert len(trainer.predict(dataset).label_ids) == len(dataset)

    launch(2, work)


@pytest.mark.parametrize(
    ("glue", "base"), [("transformers", "torch"), ("transformers", "accelerate"), ("lightning", "torch")]
)
def test_an_old_release_of_what_a_framework_builds_on_is_named(glue, base, monkeypatch):
    monkeypatch.setattr(f"{base}.__version__", "0.9.1")
    with pytest.warns(UserWarning, match=f"supports {base} .*, but 0.9.1 is installed"):
        _versions.check_version(glue, refuse_older=True)


@in_own_process
def test_batches_are_moved_without_blocking_if_the_arguments_say_so(tmp_path):
    moves = []

    class Noting:
        def to(self, device, non_blocking=False):
            moves.append(non_blocking)

    dataset = samples_of(answer, 4)
    collator = lambda samples: {**pad(samples), "noting": Noting()}  # noqa: E731
    for asked in (False, True):
        config = {"non_blocking": asked}
        trainer = trainer_of(tmp_path, llama()(), dataset, BUDGET, collator=collator, accelerator_config=config)
        for loader in (trainer.get_train_dataloader(), trainer.get_eval_dataloader(dataset)):
            moves.clear()
            assert list(loader) and set(moves) == {asked}


def test_an_unsupported_release_is_named(monkeypatch):
    monkeypatch.setitem(_versions.SUPPORTED, "transformers", ("98.1", "99.2"))
    with pytest.raises(ImportError, match=r"supports transformers 98.1 to 99.2, but .* 'transformers==99.2.\*'"):
        _versions.check_version("transformers", refuse_older=True)
    monkeypatch.setitem(_versions.SUPPORTED, "transformers", ("1.0", "2.0"))
    with pytest.warns(UserWarning, match="supports transformers 1.0 to 2.0"):
        _versions.check_version("transformers", refuse_older=True)
    monkeypatch.undo()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        _versions.check_version("transformers")
