"""A classifier whose class goes with length learns the true share, under the Trainer's own clipping and AdamW."""

import json

import numpy as np
import pytest
import torch
import transformers
from gradients import arguments_of
from marks import slow
from processes import alone, in_own_process
from recipes import manual

import snugbatch
from snugbatch.frameworks._trainer.clipping import SharedClipping
from snugbatch.frameworks.transformers import Trainer


class Prior(torch.nn.Module):
    """It sees nothing of a text, so it can only learn the share. Its gradients are large enough to be clipped."""

    def __init__(self):
        super().__init__()
        self.logit = torch.nn.Parameter(torch.zeros(1))

    def share(self):
        return torch.sigmoid(10 * self.logit).item()

    def forward(self, input_ids, labels):
        return {
            "loss": torch.nn.functional.binary_cross_entropy_with_logits(10 * self.logit.expand(len(labels)), labels)
        }


def texts(positives, count):
    lengths = np.clip(np.random.default_rng(0).lognormal(4, 0.8, count), 4, 512).astype(int)
    order = np.argsort(np.argsort(lengths)) / count
    labels = order >= 0.9 if positives == "long" else order < 0.3
    return [{"input_ids": int(n), "labels": float(label)} for n, label in zip(lengths, labels, strict=True)], lengths


def collate(samples):
    ids = torch.zeros(len(samples), max(each["input_ids"] for each in samples), dtype=torch.int8)
    return {"input_ids": ids, "labels": torch.tensor([each["labels"] for each in samples])}


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        return iter(self.samples)


def trainer_of(folder, positives, form, count=4000, **arguments):
    dataset, lengths = texts(positives, count)
    arguments = {"learning_rate": 6e-3, "max_grad_norm": 1.0, "max_steps": 400} | arguments
    choice = {"batching": {"max_padded": 4096}}
    if form == "a sampler":
        choice = {"batch_sampler": snugbatch.BatchSampler(lengths, max_padded=4096)}
    elif form == "a count":
        choice = {"batching": {"max_count": 64}}
    elif form == "a stream":
        dataset, choice = Stream(dataset), {"batching": {"max_padded": 4096, "buffer_size": 1000}}
    elif form == "a stream of one's own":
        choice = {}
        dataset = snugbatch.StreamingDataset(dataset, lambda each: each["input_ids"], max_padded=4096, buffer_size=1000)
    return Trainer(Prior(), arguments_of(folder, **arguments), collate, dataset, **choice)


OTHER_FORMS = ["a sampler", "a count", "a stream", "a stream of one's own"]


@pytest.mark.parametrize("form", ["batching", *map(slow, OTHER_FORMS)])
@pytest.mark.parametrize(("positives", "share"), [("long", 0.1), ("short", 0.3)])
def test_the_true_share_is_learnt(positives, share, form, tmp_path):
    def work():
        trainer = trainer_of(tmp_path, positives, form)
        trainer.train()
        return trainer.model.share()

    learnt = alone(work)
    print(f"{form}, {positives}: {learnt:.3f}")
    assert learnt == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("positives", "share"), [("long", 0.1), ("short", 0.3)])
def test_the_manuals_plain_loop_learns_it_too(positives, share):
    def work():
        (dataset, lengths), model = texts(positives, 4000), Prior()
        optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
        loss_of = lambda batch: model(**collate([dataset[index] for index in batch]))["loss"]  # noqa: E731
        manual.train_with_clipping(model, optimizer, loss_of, lengths, epochs=4)
        return model.share()

    learnt = alone(work)
    print(f"plain loop, {positives}: {learnt:.3f}")
    assert learnt == pytest.approx(share, abs=0.03)


class Norms(transformers.TrainerCallback):
    def __init__(self):
        self.seen = []

    def on_pre_optimizer_step(self, arguments, state, control, model, **_):
        self.seen.append(model.logit.grad.norm().item())


@in_own_process
def test_no_update_is_over_the_norm_and_a_resume_clips_as_if_there_had_been_no_stop(tmp_path):
    for form in ("batching", "a stream of one's own"):
        arguments = {"count": 600, "max_steps": 20, "save_strategy": "steps", "save_steps": 10, "logging_steps": 1}
        whole, resumed = (trainer_of(tmp_path / form, "long", form, **arguments) for _ in range(2))
        whole.add_callback(norms := Norms())
        whole.train()
        assert max(norms.seen) == pytest.approx(1, abs=1e-4) and min(norms.seen) < 0.5
        logs = json.loads((tmp_path / form / "checkpoint-10" / "trainer_state.json").read_text())["log_history"]
        assert min(each["grad_norm"] / norm for each, norm in zip(logs, norms.seen, strict=False)) > 2
        resumed.train(str(tmp_path / form / "checkpoint-10"))
        assert resumed.model.share() == pytest.approx(whole.model.share(), rel=1e-6)


def test_a_spike_hardly_shrinks_the_updates_after_it_and_is_forgotten():
    clipping = SharedClipping(1.0)
    for norm in (4, 1000, float("inf")):
        clipping.note(norm)
    assert clipping.scale == 1 / 8
    for _ in range(300):
        clipping.note(0.5)
    assert clipping.scale == 1
