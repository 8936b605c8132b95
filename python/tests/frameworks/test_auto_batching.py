"""`batching="auto"`: a trainer tunes on its own step, trains as under those keywords, and does not tune again."""

import os
from functools import partial

import datasets
import pytest
import torch
import transformers
from gradients import arguments_of, trainer_of, worst_error
from marks import slow
from processes import alone, in_own_process, launch
from tiny_models import HEADS, answer, llama, pad, plain_text, samples_of, tokenizer, with_room_for, words
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

from snugbatch.frameworks.transformers import with_snugbatch

DATA = samples_of(answer, 60)


def weights_of(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


@in_own_process
def test_a_tuned_trainer_learns_exactly_what_one_with_the_printed_keywords_does(tmp_path, capfd):
    def trained(batching):
        model, failures = with_room_for(llama(attention_dropout=0.1)(), 120)
        trainer = trainer_of(tmp_path, model, DATA, batching, learning_rate=1e-2, gradient_accumulation_steps=2)
        trainer.train()
        return trainer, failures

    tuned, failures = trained("auto")
    printed = capfd.readouterr().out.partition("keywords: ")[2].splitlines()[0]
    keywords = eval(f"dict({printed})")
    by_hand, failures_by_hand = trained(keywords)
    assert failures and not failures_by_hand and keywords["time_model"][2] > 0
    assert max(batch["input_ids"].numel() for batch in tuned.get_train_dataloader()) > 90
    assert torch.equal(weights_of(tuned.model), weights_of(by_hand.model))
    assert tuned.evaluate(DATA)["eval_loss"] == pytest.approx(by_hand.evaluate(DATA)["eval_loss"])


@pytest.mark.slow
def test_two_ranks_of_unequal_memory_agree_and_resume_without_tuning(tmp_path):
    def work(resumes):
        model, failures = with_room_for(llama()(), 200 if os.environ["RANK"] == "0" else 100, in_backward=True)
        options = {"learning_rate": 1e-2, "save_strategy": "steps", "save_steps": 2, "num_train_epochs": 2}
        trainer = trainer_of(tmp_path, model, DATA, "auto", **options)
        with pytest.raises(RuntimeError, match=r"tunes in train\(\)"):
            trainer.get_train_dataloader()
        trainer.train(str(tmp_path / "checkpoint-2") if resumes else None)
        return trainer.sampler._settings, len(failures), weights_of(model)

    first, resumed = launch(2, partial(work, False)), launch(2, partial(work, True))
    assert first[0][0] == first[1][0] == resumed[0][0] == resumed[1][0]
    assert first[0][0]["rank_memory"] == pytest.approx([1, 0.5], abs=0.1)
    assert first[1][1] and not resumed[0][1] and not resumed[1][1]
    assert torch.equal(first[0][2], resumed[0][2])


QUICK = ("encoder-decoder, T5",)


@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in HEADS])
def test_any_head_is_tuned_and_has_the_gradient_of_one_large_batch(name, tmp_path):
    head = HEADS[name]

    def work():
        batching = {key: "auto" if key in ("max_padded", "max_total") else each for key, each in head.batching.items()}
        dataset = samples_of(head.sample)
        trainer = trainer_of(
            tmp_path, head.build(), dataset, batching, head.trainer, options=head.options, **head.arguments
        )
        assert trainer.evaluate(dataset)["eval_loss"] > 0
        assert worst_error(trainer, head.build(), head.loss) < 1e-4

    alone(work)


@pytest.mark.parametrize("kind", ["fine-tuning", slow("preferences")])
def test_trls_trainers_are_tuned_with_their_defaults_on_two_ranks(kind, tmp_path):
    def work():
        model, failures = with_room_for(llama()(), 150 if os.environ["RANK"] == "0" else 1000)
        cls, config, columns = SFTTrainer, SFTConfig, ["text"]
        if kind == "preferences":
            cls, config, columns = (
                partial(with_snugbatch(DPOTrainer), ref_model=llama()()),
                DPOConfig,
                ["prompt", "chosen", "rejected"],
            )
        dataset = datasets.Dataset.from_list(samples_of(lambda rng: {name: words(rng) for name in columns}, 60))
        trainer = (with_snugbatch(cls) if kind == "fine-tuning" else cls)(
            model=model,
            args=arguments_of(tmp_path, config, bf16=True),
            train_dataset=dataset,
            processing_class=tokenizer(),
            batching="auto",
        )
        trainer.train()
        if kind == "fine-tuning":  # The trials' tokens are not counted.
            assert trainer.state.log_history[-1]["num_tokens"] == sum(map(len, trainer.train_dataset["input_ids"]))
        return len(failures), trainer.state.epoch

    (failures, epochs), _ = launch(2, work)
    assert failures and epochs == 1


@pytest.mark.slow
@in_own_process
def test_a_stream_is_tuned_on_its_first_samples_and_loses_none(tmp_path):
    samples, seen = samples_of(plain_text, 80), []
    stream = datasets.Dataset.from_list(samples).to_iterable_dataset()
    model, failures = with_room_for(llama()(), 120)

    class Note(transformers.TrainerCallback):
        def on_train_begin(self, *_, **__):
            assert failures
            failures.clear()

        def on_epoch_end(self, arguments, state, control, **_):
            control.should_training_stop = True

    trainer = trainer_of(tmp_path, model, stream, "auto", collator=pad, options={"callbacks": [Note()]}, max_steps=99)
    step = trainer.training_step
    trainer.training_step = lambda model, inputs, count: seen.append(len(inputs["input_ids"])) or step(model, inputs)
    trainer.train()
    assert sum(seen) == len(samples) and not failures


@in_own_process
def test_another_word_than_auto_is_refused(tmp_path):
    with pytest.raises(TypeError, match=', or "auto", got'):
        trainer_of(tmp_path, llama()(), DATA, "tuned")


@in_own_process
def test_the_logs_have_the_loaders_figures(tmp_path):
    trainer = trainer_of(tmp_path, llama()(), DATA, {"max_padded": 90}, logging_steps=1)
    masks = [batch["attention_mask"] for batch in trainer.get_train_dataloader()]
    trainer.train()
    *logs, last = trainer.state.log_history
    assert [log["padding"] for log in logs] == pytest.approx(
        [1 - mask.float().mean().item() for mask in masks], abs=1e-6
    )
    assert last["padding"] == pytest.approx(trainer.sampler.figures(0).padding)
    assert all(0 < log["data_wait"] < 1 and log["samples_per_second"] > 0 for log in (*logs, last))
