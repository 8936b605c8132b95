"""TRL's trainers, from raw text. Their own losses on one large batch are the reference."""

import os
from functools import partial

import datasets
import peft
import pytest
import torch
import transformers
from gradients import arguments_of, error_in_direction, gradient_of, planned_updates, trained_gradients, worst_error
from marks import slow
from processes import alone, in_own_process, launch
from recipes import manual
from tiny_models import PACKED, bloom, llama, mixtral, pad, samples_of, tokenizer, with_room_for, words
from trl import DPOConfig, DPOTrainer, GRPOTrainer, RewardConfig, RewardTrainer, SFTConfig, SFTTrainer

from snugbatch.frameworks.transformers import with_snugbatch

BUDGET = {"max_padded": 60}


def table(*columns):
    return datasets.Dataset.from_list(samples_of(lambda rng: {name: words(rng) for name in columns}))


def sft(folder, model, dataset, batching, options=None, **arguments):
    arguments = arguments_of(folder, SFTConfig, gradient_checkpointing=False, **arguments)
    options = {"train_dataset": dataset, "eval_dataset": dataset, "processing_class": tokenizer(), **(options or {})}
    if batching is PACKED:
        return manual.fine_tuner(model, arguments, options.pop("train_dataset"), PACKED["max_total"], **options)
    return with_snugbatch(SFTTrainer)(model=model, args=arguments, batching=batching, **options)


def dpo(folder, policy, **arguments):
    arguments = arguments_of(
        folder, DPOConfig, gradient_checkpointing=False, gradient_accumulation_steps=2, **arguments
    )
    dataset, reference = table("prompt", "chosen", "rejected"), llama(initializer_range=0.1)()
    options = {"train_dataset": dataset, "eval_dataset": dataset, "processing_class": tokenizer()}
    return with_snugbatch(DPOTrainer)(policy, reference, arguments, batching={"max_padded": 130}, **options)


def preference_loss(model, inputs):
    def log_likelihood(model):
        logits = model(inputs["input_ids"], inputs["attention_mask"]).logits[:, :-1]
        losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), inputs["input_ids"][:, 1:], reduction="none")
        return -(losses * inputs["completion_mask"][:, 1:]).sum(1)

    chosen, rejected = (log_likelihood(model) - log_likelihood(llama(initializer_range=0.1)()).detach()).chunk(2)
    return -torch.nn.functional.logsigmoid(0.1 * (chosen - rejected)).mean()


def only_tokens(samples):
    """Older releases of TRL leave the labels to their collator."""

    def labels_of(sample):
        ids = torch.tensor(sample["input_ids"])
        return sample.get("labels") or ids.where(torch.tensor(sample.get("completion_mask", 1)) == 1, -100)

    return pad([{"input_ids": sample["input_ids"], "labels": labels_of(sample)} for sample in samples])


@pytest.mark.parametrize("world_size", [1, slow(2)])
def test_fine_tuning_has_the_gradient_of_one_large_batch(world_size, tmp_path):
    def work():
        for dataset, batching, arguments in [
            (table("text"), PACKED, {}),
            (table("prompt", "completion"), PACKED, {}),
            (table("prompt", "completion"), BUDGET, {"shuffle_dataset": True}),
            (table("text"), BUDGET, {"padding_free": True, "max_length": None}),
        ]:
            trainer = sft(tmp_path, llama()(), dataset, batching, gradient_accumulation_steps=2, **arguments)
            assert worst_error(trainer, llama()(), collate=only_tokens) < 1e-4
            assert not trainer._metrics["eval"]
            expected = llama()()(**only_tokens(trainer.train_dataset)).loss.item()
            assert trainer.evaluate()["eval_loss"] == pytest.approx(expected, rel=1e-5)

    launch(world_size, work)


@pytest.mark.parametrize("world_size", [slow(1), 2])
def test_preference_training_has_the_gradient_of_one_large_batch(world_size, tmp_path):
    def work():
        trainer = dpo(tmp_path, llama()())
        collate = trainer.data_collator
        assert max(batch["input_ids"].numel() for batch in trainer.get_train_dataloader()) <= 130
        assert worst_error(trainer, llama()(), preference_loss, collate) < 1e-4
        expected = preference_loss(llama()(), collate(list(trainer.eval_dataset))).item()
        assert trainer.evaluate()["eval_loss"] == pytest.approx(expected, rel=1e-5)

        # The loss gathers its metrics, so the other rank must hear of a failure before then.
        policy, _ = with_room_for(llama()(), 70 if os.environ.get("RANK", "0") == "0" else 1000)
        with pytest.warns(UserWarning, match="in pieces"):
            assert (
                worst_error(dpo(tmp_path, policy, auto_find_batch_size=True), llama()(), preference_loss, collate)
                < 1e-4
            )

    launch(world_size, work)


def logged_metrics(trainer):
    """Those of an evaluation, and then those of an epoch in which nothing is learnt."""
    trainer.evaluate()
    evaluated = trainer.state.log_history[-1]
    trainer.train()
    logs = evaluated | trainer.state.log_history[-1]
    unlike = ("time", "second", "step", "epoch", "flos", "train_loss", "padding", "wait")
    return {name: value for name, value in logs.items() if not any(word in name for word in unlike)}


def metrics_of_each_trainer(folder, batching):
    """With no `batching`, the plain trainers take all samples as one batch."""
    pairs, texts = table("prompt", "chosen", "rejected").select(range(13)), table("prompt", "completion")
    scorer = llama(transformers.LlamaForSequenceClassification, num_labels=1)
    sizes = {"per_device_train_batch_size": 24, "per_device_eval_batch_size": 24, "gradient_checkpointing": False}
    metrics = []
    for cls, config, dataset, models in [
        (RewardTrainer, RewardConfig, pairs, {"model": scorer()}),
        (DPOTrainer, DPOConfig, pairs, {"model": llama()(), "ref_model": llama(initializer_range=0.1)()}),
        (SFTTrainer, SFTConfig, texts, {"model": llama()()}),
    ]:
        make = partial(with_snugbatch(cls), batching=batching) if batching else cls
        data = {"train_dataset": dataset, "eval_dataset": dataset, "processing_class": tokenizer()}
        arguments = arguments_of(folder, config, logging_steps=1000, **sizes)
        trainer = make(**models, args=arguments, **data)
        metrics.append(logged_metrics(trainer))
        if cls is RewardTrainer:
            trainer.label_names, trainer.can_return_loss = [], True
            chosen_rewards = trainer.predict(trainer.eval_dataset).predictions[: len(dataset), 0]
            metrics[-1] |= dict(enumerate(chosen_rewards.tolist()))
    return metrics


def test_the_metrics_are_those_of_one_large_batch(tmp_path):
    expected = alone(lambda: metrics_of_each_trainer(tmp_path, None))
    assert {"eval_accuracy", "accuracy", "eval_min_reward", "num_tokens"} <= set(expected[0])
    assert {"eval_logps/chosen", "logits/rejected"} <= set(expected[1]) and "eval_entropy" in expected[2]
    for found in launch(2, lambda: metrics_of_each_trainer(tmp_path, {"max_padded": 100})):
        for metrics, of_one_batch in zip(found, expected, strict=True):
            assert metrics == pytest.approx(of_one_batch, rel=1e-4, abs=1e-5)


@in_own_process
def test_an_auxiliary_loss_is_not_multiplied_by_the_accumulation(tmp_path):
    build = mixtral(output_router_logits=True, router_aux_loss_coef=1.0)
    trainer, reference = sft(tmp_path, build(), table("text"), BUDGET, gradient_accumulation_steps=4), build()
    for update, gradient in zip(planned_updates(trainer), trained_gradients(trainer), strict=True):
        losses = [batch.share * reference(**only_tokens(trainer.train_dataset.select(batch))).loss for batch in update]
        assert error_in_direction(gradient, gradient_of(reference, sum(losses))) < 1e-4


@in_own_process
def test_adapters_train_packed(tmp_path):
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    trainer = sft(tmp_path, llama()(), table("text"), PACKED, {"peft_config": config}, gradient_accumulation_steps=2)
    reference = peft.get_peft_model(llama()(), config)
    reference.load_state_dict(trainer.model.state_dict())
    assert worst_error(trainer, reference, collate=only_tokens) < 1e-4


@in_own_process
def test_what_cannot_be_served_is_refused(tmp_path):
    with pytest.raises(TypeError, match="cannot serve GRPOTrainer"):
        with_snugbatch(GRPOTrainer)
    with pytest.raises(ValueError, match="`packing=True` joins the samples"):
        sft(tmp_path, llama()(), table("text"), PACKED, packing=True, max_length=40)
    with pytest.raises(ValueError, match=r"packed .* pad instead"):
        sft(tmp_path, bloom().bfloat16(), table("text"), PACKED).train()
    dataset = table("prompt", "chosen", "rejected")
    make = partial(with_snugbatch(DPOTrainer), llama()(), llama()(), arguments_of(tmp_path, DPOConfig))
    with pytest.raises(ValueError, match="packing needs a collator that makes one row"):
        make(train_dataset=dataset, processing_class=tokenizer(), batching=PACKED)
