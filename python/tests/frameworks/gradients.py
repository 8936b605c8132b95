"""Compares each update's gradient under a Transformers trainer with that of one large batch."""

import copy
import os

import pytest
import torch
import transformers
from tiny_models import models_own_loss, pad

from snugbatch.frameworks.transformers import with_snugbatch


def arguments_of(folder, kind=transformers.TrainingArguments, **arguments):
    """Nothing is learnt, so that one copy of the model serves for every update."""
    defaults = {
        "use_cpu": True,
        "bf16": False,
        "ddp_backend": "gloo" if "WORLD_SIZE" in os.environ else None,
        "learning_rate": 0,
        "max_grad_norm": 0,
        "num_train_epochs": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    return kind(str(folder), **defaults | arguments)


def trainer_of(folder, model, dataset, batching, cls=transformers.Trainer, collator=pad, options=None, **arguments):
    kind = (
        transformers.Seq2SeqTrainingArguments if cls is transformers.Seq2SeqTrainer else transformers.TrainingArguments
    )
    arguments = arguments_of(folder, kind, **arguments)
    return with_snugbatch(cls)(model, arguments, collator, dataset, batching=batching, **options or {})


def gradient_in(model):
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return torch.cat([(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in trained])


def gradient_of(model, loss):
    model.zero_grad()
    loss.backward()
    return gradient_in(model).nan_to_num()


class Gradients(transformers.TrainerCallback):
    def __init__(self):
        self.seen = []

    def on_pre_optimizer_step(self, arguments, state, control, model, **_):
        self.seen.append(gradient_in(model))


def planned_updates(trainer):
    """The first epoch's updates, each as the batches of all ranks."""
    sampler = copy.deepcopy(trainer.get_train_dataloader().batch_sampler)
    ranks = [list(sampler)]
    if torch.distributed.is_initialized():
        ranks *= torch.distributed.get_world_size()
        torch.distributed.all_gather_object(ranks, ranks[0])
    updates = [[]]
    for step in zip(*ranks, strict=True):
        updates[-1] += [batch for batch in step if not batch.filler]
        updates += [[]] * step[0].ends_update
    return updates[:-1]


def trained_gradients(trainer):
    recorder = Gradients()
    trainer.add_callback(recorder)
    trainer.train()
    return recorder.seen


def relative_error(gradient, expected):
    assert gradient.isfinite().all()
    return float((gradient - expected).norm() / expected.norm().clamp(min=1e-12))


def factor_between(gradient, expected):
    return float(gradient @ expected / (expected @ expected).clamp(min=1e-24))


def error_in_direction(gradient, expected):
    """An update may count for more or less than its plain mean."""
    return relative_error(gradient, factor_between(gradient, expected) * expected)


def worst_error(trainer, reference, loss=models_own_loss, collate=pad):
    """Trains for an epoch, which must hold every sample once. `reference` is another copy of the model."""
    updates = [[index for batch in update for index in batch] for update in planned_updates(trainer)]
    dataset = trainer.train_dataset
    assert sorted(index for update in updates for index in update) == list(range(len(dataset)))
    expected = [gradient_of(reference, loss(reference, collate([dataset[i] for i in update]))) for update in updates]
    assert any(gradient.any() for gradient in expected)
    pairs = list(zip(trained_gradients(trainer), expected, strict=True))
    factors = [factor_between(*pair) for pair in pairs if pair[1].any()]
    assert min(factors) > 0 and (sum(factors) / len(factors) == pytest.approx(1, abs=0.15)), factors
    return max(error_in_direction(*pair) for pair in pairs)
