"""The Trainer subclass with a real language model, whose loss the Trainer normalises by its own count of labels."""

from functools import partial

import datasets
import pytest
import torch
import trainers
import transformers
from processes import alone
from recipes import manual
from toy_training import (
    VOCABULARY,
    assert_trained_as_one_process,
    epochs_of,
    optimizer_of,
    pad,
    planned,
    recording,
    sentences,
    updates_of,
)
from transformers import LlamaConfig, LlamaForCausalLM

from snugbatch import PackingCollator

DATASET = sentences(16, length=5)


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=VOCABULARY, initializer_range=0.3, **sizes))


@pytest.mark.parametrize(
    ("count", "collator", "settings"),
    [
        (20, pad, {"max_padded": 30}),
        (20, PackingCollator(), {"max_total": 30, "sampler": "packing"}),
        (3, pad, {"max_padded": 30}),
    ],
    ids=["padded", "packed", "fillers"],
)
def test_a_causal_language_models_loss_is_normalised_once(count, collator, settings, tmp_path):
    dataset = sentences(count)
    recipe = partial(trainers.transformers_trainer, collator=collator, save_strategy="no")
    runs = trainers.train(
        recipe, 2, dataset, tmp_path, epochs=1, make_model=llama, accumulate=2, scale_by="update", **settings
    )
    updates = updates_of(runs, accumulate=2)
    assert len(epochs_of(updates, count)) == 1
    assert_trained_as_one_process(runs, dataset, updates, llama, tolerance=1e-5)


def train(
    folder, epochs=2, crash_after=None, dataset=DATASET, max_padded=10, make_model=trainers.LossInDict, **arguments
):
    recipe = partial(trainers.transformers_trainer, **arguments)
    common = {"epochs": epochs, "crash_after": crash_after, "make_model": make_model}
    return trainers.train(recipe, 1, dataset, folder, max_padded=max_padded, **common)[0]


@pytest.mark.parametrize(
    ("arguments", "batches", "notes"),
    [
        ({}, 3 + 4, (10, 10, 2)),
        ({"ignore_data_skip": True}, 3 + 4, (10, 10, 2)),
        ({"epochs": 1.5}, 3 + 2, (8, 8, 1.5)),
        ({"max_steps": 12}, 3 + 4 + 2, (12, 12, 2.5)),
    ],
    ids=["epochs", "ignore_data_skip", "half an epoch", "max_steps"],
)
def test_steps_and_epochs_count_on_from_a_checkpoint_of_another_budget(arguments, batches, notes, tmp_path):
    before = train(tmp_path, crash_after=3)
    resumed = train(tmp_path, max_padded=20, **arguments)
    assert len(epochs_of(before.batches + resumed.batches[:3], 16)) == 1
    assert (len(resumed.batches), resumed.notes) == (batches, notes)


def test_a_finished_run_trains_no_further(tmp_path):
    assert len(train(tmp_path, epochs=1).batches) == 8
    assert train(tmp_path, epochs=1).batches == []


class OwnLoss(manual.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        return model(**inputs)["loss"]


def test_the_mean_loss_of_an_overridden_compute_loss_is_scaled_too(tmp_path):
    dataset = sentences(20)

    def work():
        model, sampler = (
            trainers.LossInDict(),
            manual.make_sampler(dataset, max_padded=30, accumulate=3, scale_by="update"),
        )
        arguments = trainers.training_arguments(tmp_path, gradient_accumulation_steps=3, save_strategy="no")
        optimizers = (optimizer_of(model), None)
        with recording(model) as run:
            OwnLoss(model, arguments, pad, dataset, batch_sampler=sampler, optimizers=optimizers).train()
        return run

    run = alone(work)
    assert_trained_as_one_process([run], dataset, updates_of([run], accumulate=3))


def test_dropout_goes_on_after_a_resume_as_if_there_had_been_no_stop(tmp_path):
    def with_dropout():
        model = trainers.LossInDict()
        model.score = torch.nn.Sequential(torch.nn.Dropout(0.5), model.score)
        return model

    whole = train(tmp_path, make_model=with_dropout, save_strategy="no")
    train(tmp_path, make_model=with_dropout, crash_after=3)
    assert train(tmp_path, make_model=with_dropout).parameters.tolist() == whole.parameters.tolist()


def test_a_hugging_face_dataset_loses_its_unused_columns(tmp_path):
    rows = [{"input_ids": sample["input_ids"].tolist(), "text": "unused"} for sample in DATASET]
    dataset = datasets.Dataset.from_list(rows).with_format("torch")

    def collator(batch):
        assert [list(sample) for sample in batch] == [["input_ids"]] * 2
        assert batch.pad_shape == (2, (5,))
        return pad(batch)

    assert len(epochs_of(train(tmp_path, dataset=dataset, collator=collator, save_strategy="no").batches, 16)) == 2


def trainer_of(folder, lengths_of=DATASET, **arguments):
    arguments = trainers.training_arguments(folder, **arguments)
    return manual.transformers_trainer(
        trainers.LossInDict(), arguments, DATASET, manual.make_sampler(lengths_of, max_padded=10), pad
    )


def test_a_second_call_starts_afresh(tmp_path):
    def work():
        trainer = trainer_of(tmp_path, num_train_epochs=2, save_strategy="no")
        with recording(trainer.model) as run:
            trainer.train()
            trainer.train()
        return run.batches

    assert epochs_of(alone(work), 16) == [planned(DATASET, epoch, 1, max_padded=10) for epoch in (0, 1, 0, 1)]


def test_a_checkpoint_of_the_plain_trainer_restarts_its_epoch_with_a_warning(tmp_path):
    def work():
        arguments = trainers.training_arguments(tmp_path, max_steps=3, per_device_train_batch_size=8)
        transformers.Trainer(trainers.LossInDict(), arguments, pad, DATASET).train()
        trainer = trainer_of(tmp_path, num_train_epochs=2, save_strategy="no")
        with recording(trainer.model) as run, pytest.warns(UserWarning, match="epoch 1 starts from its beginning"):
            trainer.train(resume_from_checkpoint=True)
        return run.batches

    assert epochs_of(alone(work), 16) == [planned(DATASET, 1, 1, max_padded=10)]


def test_a_sampler_that_does_not_match_is_refused(tmp_path):
    def work():
        with pytest.raises(ValueError, match=r"`accumulate`=1 .* `gradient_accumulation_steps`=4"):
            trainer_of(tmp_path, gradient_accumulation_steps=4).train()
        with pytest.raises(ValueError, match="`train_dataset` has 16 samples but `batch_sampler` has 15"):
            trainer_of(tmp_path, lengths_of=DATASET[1:]).train()
        with pytest.raises(TypeError, match="`batch_sampler`, or a StreamingDataset"):
            manual.transformers_trainer(
                trainers.LossInDict(), trainers.training_arguments(tmp_path), DATASET, None, pad
            )

    alone(work)
