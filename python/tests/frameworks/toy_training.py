"""A small model that records what it trains on, and the one-process training to compare it with."""

import contextlib
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from processes import alone
from recipes import manual

COMMON_TOKENS = 10
VOCABULARY = COMMON_TOKENS + 100
LEARNING_RATE = 0.5


def sentences(count, length=None):
    """Each starts with a token of its own, which tells which samples a model was given."""
    rng = np.random.default_rng(count)
    lengths = rng.integers(2, 16, count) if length is None else [length] * count
    return [
        {"input_ids": torch.tensor([COMMON_TOKENS + index, *rng.integers(1, COMMON_TOKENS, length - 1)])}
        for index, length in enumerate(lengths)
    ]


def pad(samples):
    padded = manual.pad(samples)
    return {"input_ids": padded["input_ids"], "labels": padded["labels"]}


def samples_in(input_ids):
    return (input_ids[input_ids >= COMMON_TOKENS] - COMMON_TOKENS).tolist()


class Bigrams(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed = torch.nn.Embedding(VOCABULARY, 4, dtype=torch.float64)
        self.score = torch.nn.Linear(4, VOCABULARY, dtype=torch.float64)

    def token_losses(self, input_ids, labels):
        logits = self.score(self.embed(input_ids[:, :-1]))
        return torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels[:, 1:], reduction="none")

    def sample_losses(self, input_ids, labels):
        return self.token_losses(input_ids, labels).sum(1)

    def forward(self, input_ids, labels):
        return self.token_losses(input_ids, labels).sum() / (labels[:, 1:] != -100).sum()


def optimizer_of(model):
    # Plain SGD shows any error in the scale of a gradient, and momentum shows an update in the wrong place.
    return torch.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=0.5)


def _loss_in(output):
    return output if torch.is_tensor(output) else output["loss"]


def parameters_of(model):
    whole = [each.full_tensor() if hasattr(each, "full_tensor") else each for each in model.parameters()]
    return torch.cat([parameter.detach().flatten() for parameter in whole]).numpy()


class Crash(Exception):
    pass


@dataclass
class Run:
    """One rank's training. A batch whose loss got no gradient, as a filler's must not, is listed as empty."""

    batches: list
    parameters: np.ndarray = None
    notes: object = None


@contextlib.contextmanager
def recording(model, crash_after=None):
    """Watches the model from outside, and stops the training as it starts on batch number `crash_after`."""
    run = Run([])

    def record(module, arguments, inputs, output):
        if not (module.training and torch.is_grad_enabled()):
            return
        if len(run.batches) == crash_after:
            raise Crash
        samples = samples_in(inputs["input_ids"])
        _loss_in(output).register_hook(lambda gradient: run.batches.append(samples if gradient != 0 else []))

    model.register_forward_hook(record, with_kwargs=True)
    with contextlib.suppress(Crash):
        yield run
        assert crash_after is None, "the training ended before it could be stopped"
    run.parameters = parameters_of(model)


def updates_of(runs, accumulate=1):
    """The samples of each whole update, from all ranks."""
    steps = [list(chain(*step)) for step in zip(*(run.batches for run in runs), strict=True)]
    return [list(chain(*steps[end - accumulate : end])) for end in range(accumulate, len(steps) + 1, accumulate)]


def epochs_of(updates, count):
    """Splits the updates into epochs, each of which must hold every sample once."""
    epochs = [[]]
    for update in updates:
        if len(epochs[-1]) >= count:
            epochs.append([])
        epochs[-1] += update
    for epoch in epochs:
        assert sorted(epoch) == list(range(count))
    return epochs


def planned(dataset, epoch, world_size, **settings):
    """An epoch's samples in the order of an uninterrupted run."""
    sampler = manual.make_sampler(dataset, rank="all", world_size=world_size, **settings)
    sampler.set_epoch(epoch)
    return [sample for batch in sampler if not batch.filler for sample in batch]


def assert_trained_as_one_process(runs, dataset, updates, make_model=Bigrams, tolerance=1e-10, factors=None):
    """Takes each update as one plain batch, times its factor if any are given, and compares the parameters."""

    def train():
        model = make_model()
        start, optimizer = parameters_of(model), optimizer_of(model)
        for update, factor in zip(updates, factors or [1] * len(updates), strict=True):
            (factor * _loss_in(model(**pad([dataset[index] for index in update])))).backward()
            optimizer.step()
            optimizer.zero_grad()
        return start, parameters_of(model)

    start, expected = alone(train)
    assert np.abs(expected - start).max() > 0.01
    for run in runs:
        np.testing.assert_allclose(run.parameters, expected, rtol=0, atol=tolerance)


def losses_one_by_one(dataset):
    model = Bigrams()
    with torch.no_grad():
        return [model.sample_losses(**pad([sample])).item() for sample in dataset]


def assert_stopped_in_the_third_of_four_whole_epochs(before, after, count):
    assert 2 * count < sum(map(len, before)) < 3 * count
    assert len(set(map(tuple, epochs_of(before + after, count)))) == 4
