"""`oversize="truncate"` and `"split"` in `batching`, and TRL's own `max_length`."""

import json
import warnings
from functools import partial

import datasets
import pytest
import torch
import transformers
from gradients import arguments_of, error_in_direction, gradient_of, planned_updates, trained_gradients, trainer_of
from marks import slow
from processes import alone, in_own_process
from tiny_models import bert, llama, pad, samples_of, t5, tokenizer, tokens, translation, with_room_for, words
from trl import DPOConfig, DPOTrainer, RewardConfig, RewardTrainer, SFTConfig, SFTTrainer

import snugbatch
from snugbatch.frameworks.transformers import with_snugbatch


def long_answer(rng):
    ids = torch.as_tensor(tokens(rng, 5, 90)).tolist()
    return {"input_ids": ids, "labels": [-100] * 3 + ids[3:]}


DATA = samples_of(long_answer)


def cut(policy, length):
    starts = lambda sample: range(0, len(sample["labels"]) if policy == "split" else 1, length)  # noqa: E731
    return [{name: each[name][at : at + length] for name in each} for each in DATA for at in starts(each)]


@pytest.mark.parametrize(
    ("policy", "limits"),
    [
        ("split", {"sampler": "packing", "max_total": 32}),
        ("truncate", {"max_padded": 64, "max_length": 32}),
        slow("split", {"max_padded": 32}),
        slow("truncate", {"sampler": "packing", "max_total": 32}),
    ],
)
def test_the_pieces_are_trained_and_evaluated_as_if_they_had_been_cut_by_hand(policy, limits, tmp_path):
    def work():
        table, pieces, model = datasets.Dataset.from_list(DATA), cut(policy, 32), llama()()
        batching = {**limits, "oversize": policy}
        trainer = trainer_of(tmp_path, llama()(), table, batching, gradient_accumulation_steps=2)
        updates = [[index for batch in update for index in batch] for update in planned_updates(trainer)]
        assert sorted(index for update in updates for index in update) == list(range(len(pieces)))
        for update, gradient in zip(updates, trained_gradients(trainer), strict=True):
            expected = gradient_of(model, model(**pad([pieces[index] for index in update])).loss)
            assert error_in_direction(gradient, expected) < 1e-4
        assert trainer.evaluate(table)["eval_loss"] == pytest.approx(model(**pad(pieces)).loss.item(), rel=1e-5)
        assert len(trainer.predict(table).predictions) == len(DATA)

    alone(work)


@in_own_process
def test_pieces_fit_the_model_and_the_budget_once_the_collator_has_rounded_them_up(tmp_path):
    model = bert(transformers.BertForSequenceClassification, max_position_embeddings=30)()
    samples = [{"input_ids": each["input_ids"], "label": 1} for each in DATA]
    collator = transformers.DataCollatorWithPadding(tokenizer(), pad_to_multiple_of=8)
    trainer = trainer_of(tmp_path, model, samples, {"max_padded": 100, "oversize": "truncate"}, collator=collator)
    assert max(batch["input_ids"].shape[1] for batch in trainer.get_train_dataloader()) == 24
    with pytest.raises(ValueError, match='"split" cuts samples of one length, but these have 2'):
        trainer_of(tmp_path, t5(), samples_of(translation), {"max_padded": 10, "oversize": "split"})


@pytest.mark.slow
@in_own_process
def test_a_resume_inside_an_epoch_keeps_the_cut_or_says_why_it_cannot(tmp_path):
    def trainer(budget):
        batching = {"max_padded": budget, "oversize": "split"}
        return trainer_of(tmp_path, llama()(), DATA, batching, save_strategy="steps", save_steps=10)

    trainer(32).train()
    larger, checkpoint = trainer(64), str(tmp_path / "checkpoint-10")
    with pytest.raises(snugbatch.CheckpointError, match="cut to 32 tokens, but now only 20 fit"):
        trainer(20).train(checkpoint)
    with pytest.warns(UserWarning, match="still cut to 32 tokens"):
        larger.train(checkpoint)
    assert larger.state.epoch == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tuned", "stream", "tuned stream"])
def test_splitting_loses_no_token(kind, tmp_path):
    def work():
        table, model, seen = datasets.Dataset.from_list(DATA), with_room_for(llama()(), 40)[0], []
        batching = {"max_padded": "auto" if "tuned" in kind else 40, "oversize": "split"}
        trainer = trainer_of(
            tmp_path, model, table.to_iterable_dataset() if "stream" in kind else table, batching, max_steps=99
        )

        def note(module, arguments, inputs):
            if module.training and torch.is_grad_enabled():
                seen.append(inputs["attention_mask"].sum())

        class OneEpoch(transformers.TrainerCallback):
            def on_train_begin(self, *_, **__):
                model.register_forward_pre_hook(note, with_kwargs=True)

            def on_epoch_end(self, arguments, state, control, **_):
                control.should_training_stop = True

        trainer.add_callback(OneEpoch())
        trainer.train()
        assert sum(seen) == sum(len(each["input_ids"]) for each in DATA)

    alone(work)


def trl_trainer(folder, cls, config, columns, batching, longest=1500, model=None, **arguments):
    rows = samples_of(lambda rng: {name: words(rng) for name in columns}, 6)
    rows[0][columns[-1]] = "w3 " * (longest - 1)
    return with_snugbatch(cls)(
        model=model or llama()(),
        args=arguments_of(folder, config, **arguments),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=tokenizer(),
        batching=batching,
        **({"ref_model": llama()()} if cls is DPOTrainer else {}),
    )


@in_own_process
def test_trls_default_length_cuts_nothing_that_the_budget_and_the_model_hold(tmp_path):
    sft = partial(trl_trainer, tmp_path, SFTTrainer, SFTConfig, ["text"])

    def longest_two(batching, **arguments):
        trainer = sft(batching, **arguments)
        assert trainer.args.max_length == arguments.get("max_length", 1024)
        return sorted(trainer.sampler._planner().lengths()[:, 0])[-2:]

    with pytest.warns(UserWarning, match="`max_length` of 800 cuts up to 1 samples, although the budget would hold"):
        assert longest_two({"max_padded": 2000}, max_length=800)[1] == 800
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "TRL's")
        assert longest_two({"max_padded": 2000})[1] == 1500
        assert longest_two({"max_padded": 1024})[1] == 1024
        assert longest_two({"max_padded": 2000}, model=llama(max_position_embeddings=1024)())[1] == 1024
        assert longest_two({"max_padded": 1400, "oversize": "truncate"})[1] == 1400
        assert longest_two({"sampler": "packing", "max_total": 1200, "oversize": "split"}) == [300, 1200]
        assert longest_two({"max_padded": 2000, "oversize": "split"}, max_length=800) == [700, 800]
    with pytest.raises(snugbatch.SampleError, match=r'sample 0 .*1500.*"oversize" of "truncate", "split"'):
        sft({"max_padded": 1400}).train()
    with pytest.raises(snugbatch.SampleError, match="sample 0 has 1500 tokens, but the model takes 1200"):
        sft("auto", model=llama(max_position_embeddings=1200)()).train()


@in_own_process
def test_an_epoch_that_began_under_trls_cut_goes_on_under_it(tmp_path):
    sft = partial(trl_trainer, tmp_path, SFTTrainer, SFTConfig, ["text"], {"max_padded": 1100, "max_count": 2})
    earlier = sft(save_strategy="steps", save_steps=1)
    earlier._trl_length.put_back(earlier)
    with pytest.warns(UserWarning, match="`max_length` of 1024 cuts up to 1 samples"):
        earlier.train()
    saved = json.loads((tmp_path / "checkpoint-1" / "trainer_state.json").read_text())["stateful_callbacks"]
    assert not any("trl" in name for name in saved)
    resumed = sft()
    with pytest.warns(UserWarning, match="`max_length` of 1024 cuts up to 1 samples"):
        resumed.train(str(tmp_path / "checkpoint-1"))
    assert resumed.state.global_step == earlier.state.global_step and resumed.state.epoch == 1


@pytest.mark.slow
@in_own_process
def test_trl_neither_cuts_nor_leaves_out_pairs_that_fit(tmp_path):
    dpo = partial(trl_trainer, tmp_path, DPOTrainer, DPOConfig, ["prompt", "chosen", "rejected"])
    assert dpo({"max_padded": 4000}).sampler._planner().lengths().max() > 3000
    with pytest.warns(UserWarning, match="`max_length` of 900 cuts up to 1 samples"):
        dpo({"max_padded": 4000}, max_length=900)
    with pytest.raises(ValueError, match='"split" cuts samples that have `input_ids`'):
        dpo({"max_padded": 4000, "oversize": "split"})
    scorer = llama(transformers.LlamaForSequenceClassification, num_labels=1)()
    reward = partial(trl_trainer, tmp_path, RewardTrainer, RewardConfig, ["chosen", "rejected"], model=scorer)
    assert len(reward({"max_padded": 4000}).train_dataset) == 6
    with pytest.warns(UserWarning, match="TRL has left out 1"):
        reward({"max_padded": 4000}, max_length=900)
