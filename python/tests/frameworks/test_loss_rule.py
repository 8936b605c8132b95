"""What a loss is a mean over is found alike in every precision, is never guessed, and yields to the user's word."""

import copy
import tempfile
import traceback
from dataclasses import dataclass
from functools import cache, partial

import datasets
import huggingface_hub
import numpy as np
import processes
import pytest
import torch
import transformers
import trl
from accelerate.state import AcceleratorState
from gradients import (
    arguments_of,
    error_in_direction,
    gradient_in,
    gradient_of,
    planned_updates,
    trainer_of,
    worst_error,
)
from half_precision import ProductsAsOnGpu
from marks import slow
from processes import alone, in_own_process
from tiny_models import (
    answer,
    bert,
    classified,
    classifier,
    llama,
    masked_text,
    models_own_loss,
    pad,
    plain_text,
    samples_of,
    tokenizer,
    tokens,
    wav2vec2,
    words,
)

import snugbatch
from snugbatch.frameworks.transformers import with_snugbatch

BUDGET = {"max_padded": 50}
PRECISIONS = {"float32": {}, "bfloat16": {"bf16": True}, "bfloat16 weights": {}, "float16": {}}


def token_losses(model, inputs):
    logits = model(inputs["input_ids"], attention_mask=inputs["attention_mask"]).logits[:, :-1].float()
    labels = inputs["labels"][:, 1:]
    return torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none"), labels >= 0


def over_tokens(model, inputs):
    losses, counted = token_losses(model, inputs)
    return losses.sum() / counted.sum()


def over_sequences(model, inputs):
    losses, counted = token_losses(model, inputs)
    return (losses.sum(1) / counted.sum(1)).mean()


def over_both(model, inputs):
    return over_tokens(model, inputs) + over_sequences(model, inputs)


def mean_and_sum(model, inputs):
    return over_sequences(model, inputs) + 0.1 * token_losses(model, inputs)[0].sum()


def with_loss(loss):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        return (loss(model, inputs), {}) if return_outputs else loss(model, inputs)

    return type("Own", (transformers.Trainer,), {"compute_loss": compute_loss})


def speech(rng):
    """Its labels go with its length, as those of real speech do."""
    frames = rng.integers(16, 100)
    count = max(2, int(frames * 0.14 * rng.normal(1, 0.15)))
    return {"input_values": torch.from_numpy(rng.normal(size=frames)).float(), "labels": tokens(rng, count, count + 1)}


def preference_loss(reference, model, inputs):
    def likelihood(model):
        labels = inputs["input_ids"].where(inputs["completion_mask"] == 1, -100)
        return -token_losses(model, {**inputs, "labels": labels})[0].sum(1)

    chosen, rejected = (likelihood(model) - likelihood(reference).detach()).chunk(2)
    return -torch.nn.functional.logsigmoid(0.1 * (chosen - rejected)).mean()


@dataclass
class Kind:
    build: object
    sample: object
    #: What it is a mean over, or None if it must be refused.
    over: object
    loss: object = models_own_loss
    budget: int = 50
    #: For preference pairs: the reference model, and the tokeniser.
    reference: object = None
    tokenizer: object = tokenizer


def preference(rng):
    return {name: words(rng) for name in ("prompt", "chosen", "rejected")}


TINY = {
    "tokens, told their count": Kind(llama(), answer, "labels"),
    "tokens": Kind(llama(initializer_range=0.02), plain_text, "labels", over_tokens),
    "masked tokens": Kind(bert(transformers.BertForMaskedLM, initializer_range=0.02), masked_text, "labels"),
    "sequences": Kind(llama(initializer_range=0.02), plain_text, "samples", over_sequences),
    "two kinds of mean": Kind(llama(initializer_range=0.02), plain_text, None, over_both),
    "CTC": Kind(wav2vec2("mean"), speech, "samples", budget=250),
    "summed CTC": Kind(wav2vec2("sum"), speech, "sum", budget=250),
    "classification": Kind(classifier, classified, "labels"),
    "preference pairs, at their reference": Kind(llama(), preference, "samples", budget=130, reference=llama()),
    "preference pairs": Kind(llama(), preference, "samples", budget=130, reference=llama(initializer_range=0.1)),
}


def pretrained(cls, name, **changes):
    return lambda: (torch.manual_seed(0), cls.from_pretrained(name, dtype=torch.float32, **changes))[1]


def moved(build):
    def build_moved():
        model = build()
        for parameter in model.transformer.h.parameters():
            parameter.data += 1e-3 * torch.randn_like(parameter)
        return model

    return build_moved


def gpt2_tokenizer():
    return transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2", pad_token="<|endoftext|>")


SENTENCE = "the old man said that he would go down to the river in the morning and see if the boat was still there"


def phrase(rng, shortest=2, longest=9):
    start = rng.integers(10)
    return " " + " ".join(SENTENCE.split()[start : start + rng.integers(shortest, longest)])


def text_for(name, label=None):
    load = cache(lambda: transformers.AutoTokenizer.from_pretrained(name))

    def sample(rng):
        ids = torch.tensor(load()(phrase(rng, 3, 14))["input_ids"])
        return {"input_ids": ids, "labels": ids if label is None else torch.tensor(label(rng))}

    return sample


def phrase_preference(rng):
    return {name: phrase(rng) for name in ("prompt", "chosen", "rejected")}


GPT2, SST2 = "distilbert/distilgpt2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
gpt2 = pretrained(transformers.AutoModelForCausalLM, GPT2, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
sst2 = pretrained(
    transformers.AutoModelForSequenceClassification, SST2, dropout=0, attention_dropout=0, seq_classif_dropout=0
)
PRETRAINED = {
    "distilgpt2, tokens": Kind(gpt2, text_for(GPT2), "labels", budget=30),
    "distilgpt2, sequences": Kind(gpt2, text_for(GPT2), "samples", over_sequences, 30),
    "distilgpt2, two kinds of mean": Kind(gpt2, text_for(GPT2), None, over_both, 30),
    "distilgpt2, preference pairs": Kind(
        moved(gpt2), phrase_preference, "samples", budget=64, reference=gpt2, tokenizer=gpt2_tokenizer
    ),
    "DistilBERT, classification": Kind(sst2, text_for(SST2, lambda rng: rng.integers(2)), "labels", budget=36),
}


class FirstUpdate(transformers.TrainerCallback):
    def __init__(self, trainer):
        self.trainer = trainer

    def on_pre_optimizer_step(self, arguments, state, control, model, **_):
        self.gradient, self.over = gradient_in(model).float(), self.trainer._training.updates.rule.over


def in_precision(model, precision):
    return model.bfloat16() if precision == "bfloat16 weights" else model


def verdict(kind, precision, folder, count):
    """The rule and the gradient's error in an update of four batches, under AdamW and clipping."""
    AcceleratorState._reset_state(True)
    samples, plain, batching = samples_of(kind.sample, count), kind.build(), {"max_padded": kind.budget}
    model = in_precision(copy.deepcopy(plain), precision)
    arguments = {"gradient_accumulation_steps": 4, "max_steps": 1, "max_grad_norm": 1.0, "learning_rate": 5e-5}
    arguments |= PRECISIONS[precision]
    if kind.reference:
        trainer = with_snugbatch(trl.DPOTrainer)(
            model,
            in_precision(kind.reference(), precision),
            arguments_of(folder, trl.DPOConfig, **arguments),
            train_dataset=datasets.Dataset.from_list(samples),
            processing_class=kind.tokenizer(),
            batching=batching,
        )
        loss = partial(preference_loss, kind.reference().eval())
    else:
        cls, loss = (transformers.Trainer if kind.loss is models_own_loss else with_loss(kind.loss)), kind.loss

        def collate(samples):
            inputs = pad(samples)
            return {key: value.to(model.dtype) if key == "input_values" else value for key, value in inputs.items()}

        trainer = trainer_of(folder, model, samples, batching, cls, collate, **arguments)
    update = [trainer.train_dataset[index] for batch in planned_updates(trainer)[0] for index in batch]
    trainer.add_callback(first := FirstUpdate(trainer))
    try:
        # Accelerate offers float16 only on a GPU.
        with torch.autocast("cpu", torch.float16, enabled=precision == "float16"):
            trainer.train()
    except ValueError as error:
        if "is no mean over the labels" not in str(error):
            raise
        return None, 0.0
    inputs = trainer.data_collator(update) if kind.reference else pad(update)
    return first.over, error_in_direction(first.gradient, gradient_of(plain, loss(plain, inputs)))


@cache
def tiny_verdicts(precision):
    def attempt(kind, folder):
        try:
            return verdict(kind, precision, folder, 24)
        except Exception:
            return traceback.format_exc(), 0.0

    def work():
        with tempfile.TemporaryDirectory() as folder:
            return {name: attempt(kind, folder) for name, kind in TINY.items()}

    return alone(work)


@pytest.mark.parametrize("precision", [each if each == "bfloat16" else slow(each) for each in PRECISIONS])
@pytest.mark.parametrize("name", TINY)
def test_each_kind_of_loss_gets_its_rule_in_each_precision(name, precision):
    over, error = tiny_verdicts(precision)[name]
    print(f"{name}, {precision}: {error:.1e}")
    assert over == TINY[name].over, over
    assert error < (1e-4 if precision == "float32" else 0.06)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("name", PRETRAINED)
def test_so_do_the_losses_of_pretrained_models(name, precision, tmp_path, monkeypatch):
    def work():
        huggingface_hub.constants.HF_HUB_OFFLINE = False
        with ProductsAsOnGpu():
            return verdict(PRETRAINED[name], precision, tmp_path, 12)

    monkeypatch.setattr(processes, "TIMEOUT", 900)
    over, error = alone(work)
    print(f"{name}, {precision}: {error:.1e}")
    assert over == PRETRAINED[name].over
    assert error < (1e-3 if precision == "float32" else 0.2)


def weighted(model, inputs):
    losses, counted = token_losses(model, inputs)
    weights = inputs["weight"][:, None] * counted
    return (losses * weights).sum() / weights.sum()


def weight_of(sample):
    return float(sample["weight"]) * (len(sample["labels"]) - 1)


@in_own_process
def test_weights_that_the_user_states_win_and_hidden_ones_are_refused(tmp_path):
    dataset = [{**each, "weight": 8.0 if at in (5, 11) else 1.0} for at, each in enumerate(samples_of(plain_text))]
    arguments = {"cls": with_loss(weighted), "gradient_accumulation_steps": 3, "remove_unused_columns": False}
    make = partial(trainer_of, tmp_path, llama()(), dataset, **arguments)
    for weights in (list(map(weight_of, dataset)), weight_of):
        trainer = make({**BUDGET, "weights": weights})
        assert worst_error(trainer, llama()(), weighted) < 1e-4
        assert trainer.evaluate(dataset)["eval_loss"] == pytest.approx(weighted(llama()(), pad(dataset)).item())
    others = dataset[3:]
    assert trainer.evaluate(others)["eval_loss"] == pytest.approx(weighted(llama()(), pad(others)).item())
    trainer = make(BUDGET)
    for call in (trainer.train, partial(trainer.evaluate, others)):
        with pytest.raises(ValueError, match="has weights of its own"):
            call()
    assert "test_loss" not in trainer.predict(others).metrics


@in_own_process
def test_rules_are_told_apart_where_most_samples_are_equally_long(tmp_path):
    dataset = samples_of(lambda rng: (lambda ids: {"input_ids": ids, "labels": ids})(tokens(rng, 4, 5)), 100)
    dataset += samples_of(plain_text, 6)
    for loss in (over_sequences, over_tokens):
        trainer = trainer_of(tmp_path, llama()(), dataset, BUDGET, with_loss(loss), gradient_accumulation_steps=12)
        assert worst_error(trainer, llama()(), loss) < 1e-4


def over_real_tokens(model, inputs):
    sizes = model(inputs["input_ids"], attention_mask=inputs["attention_mask"]).logits.square().mean(-1)
    return (sizes * inputs["attention_mask"]).sum() / inputs["attention_mask"].sum()


def over_hidden_lengths(model, inputs):
    return over_real_tokens(model, {**inputs, "attention_mask": (inputs["input_ids"] > 0).long()})


@in_own_process
def test_a_mean_over_the_tokens_or_the_samplers_lengths_is_found(tmp_path):
    dataset = samples_of(plain_text)
    trainer = trainer_of(
        tmp_path, llama()(), dataset, BUDGET, with_loss(over_real_tokens), gradient_accumulation_steps=3
    )
    assert worst_error(trainer, llama()(), over_real_tokens) < 1e-4

    batching = {**BUDGET, "lengths": [len(each["input_ids"]) for each in dataset]}
    only_ids = lambda samples: {"input_ids": pad(samples)["input_ids"]}  # noqa: E731
    cls = with_loss(over_hidden_lengths)
    trainer = trainer_of(tmp_path, llama()(), dataset, batching, cls, only_ids, gradient_accumulation_steps=3)
    assert worst_error(trainer, llama()(), over_hidden_lengths) < 1e-4


@in_own_process
def test_a_loss_that_is_unknown_or_cannot_be_tried_is_refused_until_the_user_states_it(tmp_path):
    def only_in_training(model, inputs):
        assert model.training, "no teacher"
        return over_sequences(model, inputs)

    dataset = samples_of(plain_text)
    lengths, arguments = [len(each["input_ids"]) for each in dataset], arguments_of(tmp_path)

    def make(loss, **stated):
        sampler = snugbatch.BatchSampler(lengths, **BUDGET, **stated)
        return with_snugbatch(with_loss(loss))(llama()(), arguments, pad, dataset, batch_sampler=sampler)

    for loss, reason in [
        (over_both, "is no mean over"),
        (mean_and_sum, "is no mean over"),
        (only_in_training, "failed with .*no teacher"),
        (lambda model, inputs: 1 + 0 * over_tokens(model, inputs), "no trial tells whether"),
    ]:
        with pytest.raises(ValueError, match=rf'{reason}.*weight="samples"'):
            make(loss).train()
    assert worst_error(make(only_in_training, weight="samples"), llama()(), over_sequences) < 1e-4


@in_own_process
def test_a_packing_check_that_cannot_run_is_an_error_unless_it_is_turned_off(tmp_path):
    def make(collator):
        model = llama()()
        model.register_forward_pre_hook(lambda model, _: None if model.training else 1 / 0)
        batching = {"sampler": "packing", "max_total": 40, "weight": "length"}
        return trainer_of(tmp_path, model, samples_of(plain_text), batching, collator=collator)

    with pytest.raises(ValueError, match=r"could not check that packed samples stay apart.*check=False"):
        make(pad).train()
    assert make(snugbatch.PackingCollator(check=False)).train().global_step > 0


@in_own_process
def test_the_trials_keep_to_the_partition(tmp_path):
    def choices(rng):
        shape = rng.integers(2, 5), rng.integers(4, 12)
        return {"input_ids": torch.from_numpy(rng.integers(3, 30, shape)), "labels": torch.tensor(rng.integers(2))}

    def collate(samples):
        ids = torch.nn.utils.rnn.pad_sequence([each["input_ids"].T for each in samples], True).transpose(1, 2)
        labels = torch.stack([each["labels"] for each in samples])
        return {"input_ids": ids.contiguous(), "attention_mask": (ids > 0).long().contiguous(), "labels": labels}

    build, dataset = bert(transformers.BertForMultipleChoice), samples_of(choices)
    count_of = lambda sample: len(sample["input_ids"])  # noqa: E731
    for partition in (list(map(count_of, dataset)), count_of):
        trainer = trainer_of(tmp_path, build(), dataset, {"max_padded": 150, "partition": partition}, collator=collate)
        trainer.train()
        for evaluated in (dataset, dataset[5:]):
            expected = np.mean([build()(**collate([sample])).loss.item() for sample in evaluated])
            assert trainer.evaluate(evaluated)["eval_loss"] == pytest.approx(expected, rel=1e-5)
