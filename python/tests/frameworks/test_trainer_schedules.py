"""Trainers under a ramp and the other planning options, and resumed on more data."""

import datasets
import lightning
import pytest
import torch
import trainers
from gradients import factor_between, gradient_of, trained_gradients, trainer_of, worst_error
from marks import slow
from processes import alone, in_own_process, launch
from tiny_models import answer, llama, pad, plain_text, samples_of
from toy_training import sentences, updates_of

import snugbatch

DATA = samples_of(answer, 40)
RAMPED = {"max_padded": 100, "ramp": (0.3, 12)}
SAVING = {"save_strategy": "steps", "save_steps": 1, "learning_rate": 1e-2, "num_train_epochs": 3}


class Seen:
    """The samples of each epoch."""

    def __init__(self, trainer):
        self.epochs, step = {}, trainer.training_step

        def noting(model, inputs, count=None):
            batch = trainer._training.updates.waiting[0].place.batch
            self.epochs.setdefault(trainer.sampler.epoch, []).extend([] if batch.filler else batch.indices)
            return step(model, inputs, count)

        trainer.training_step = noting


@in_own_process
def test_under_a_ramp_the_count_of_steps_is_exact_and_so_is_a_resume(tmp_path):
    def trained(checkpoint=None):
        trainer = trainer_of(tmp_path, llama()(), DATA, RAMPED, lr_scheduler_type="linear", **SAVING)
        total, seen = trainer.sampler.total_updates(3), Seen(trainer)
        assert total < 3 * len(trainer.sampler)
        trainer.train(checkpoint)
        assert trainer.state.global_step == trainer.state.max_steps == total and trainer.state.epoch == 3
        assert trainer.lr_scheduler.get_last_lr()[0] == 0 and sorted(seen.epochs[2]) == list(range(len(DATA)))
        return trainer.model.state_dict()

    torch.testing.assert_close(trained(), trained(str(tmp_path / "checkpoint-5")), rtol=0, atol=0)


@in_own_process
def test_a_finished_epoch_resumes_on_any_data_and_an_unfinished_one_on_data_that_has_grown(tmp_path):
    def resumed(dataset, step):
        trainer = trainer_of(tmp_path / "later", llama()(), dataset, {"max_padded": 100}, num_train_epochs=2)
        seen = Seen(trainer)
        trainer.train(str(tmp_path / f"checkpoint-{step}"))
        assert trainer.state.global_step == trainer.state.max_steps == trainer.sampler.total_updates(2)
        assert trainer.state.epoch == 2
        return {epoch: sorted(indices) for epoch, indices in seen.epochs.items()}

    first = trainer_of(tmp_path, llama()(), DATA, {"max_padded": 100}, **SAVING | {"num_train_epochs": 1})
    batches, other = list(first.sampler), samples_of(plain_text, 70)
    first.train()
    assert resumed(other, len(batches)) == {1: list(range(70))}
    rest = set(range(110)) - {*batches[0], *batches[1]}
    assert resumed(DATA + other, 2) == {0: sorted(rest), 1: list(range(110))}
    with pytest.raises(snugbatch.CheckpointError):
        resumed(other, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"rank_memory": [1, 0.5], "rank_speed": [1, 0.6]},
        slow({"rank_memory": [1, 0.4], "sampler": "packing", "max_total": 40, "max_padded": None}),
        slow({"min_count": 2, "curriculum": 1}),
        slow({"ramp": (0.5, 4)}),
    ],
    ids=lambda options: " ".join(options),
)
def test_two_ranks_have_the_gradient_and_the_loss_of_one_large_batch(options, tmp_path):
    def work():
        trainer = trainer_of(tmp_path, llama()(), DATA, {"max_padded": 100, **options})
        assert worst_error(trainer, llama()()) < 1e-4
        assert trainer.evaluate(DATA)["eval_loss"] == pytest.approx(llama()()(**pad(DATA)).loss.item(), rel=1e-5)

    launch(2, work)


@pytest.mark.slow
def test_a_ramp_does_not_inflate_the_updates_of_a_stream(tmp_path):
    def work():
        samples, model, batches = samples_of(plain_text, 900), llama()(), []
        stream = datasets.Dataset.from_list(samples).to_iterable_dataset()
        trainer = trainer_of(tmp_path, llama()(), stream, {"max_padded": 300, "ramp": (0.1, 30)}, max_steps=35)
        step = trainer.training_step
        trainer.training_step = lambda model, inputs, count: batches.append(inputs) or step(model, inputs)
        pairs = zip(trained_gradients(trainer), batches, strict=True)
        return [factor_between(gradient, gradient_of(model, model(**inputs).loss)) for gradient, inputs in pairs]

    factors = alone(work)
    assert sum(factors[20:]) / len(factors[20:]) == pytest.approx(1, abs=0.15)


def test_lightning_trains_on_every_epoch_of_a_ramp_whole(tmp_path):
    dataset, settings = sentences(40), {"max_padded": 60, "ramp": (0.3, 14)}
    before = trainers.train(trainers.lightning, 1, dataset, tmp_path, epochs=3, crash_after=4, **settings)
    after = trainers.train(trainers.lightning, 1, dataset, tmp_path, epochs=3, **settings)
    updates = updates_of(before) + updates_of(after)
    lengths = [len(sample["input_ids"]) for sample in dataset]
    assert len(updates) == snugbatch.BatchSampler(lengths, **settings).total_updates(3)
    assert sorted(index for update in updates for index in update) == sorted(3 * list(range(40)))


@pytest.mark.parametrize("hook", ["configure_optimizers", slow("on_train_start")])
def test_lightnings_estimate_is_refused_where_a_ramp_would_make_it_wrong(hook, tmp_path):
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def read(self, here):
            self.estimate = self.trainer.estimated_stepping_batches if here == hook else getattr(self, "estimate", 0)

        def configure_optimizers(self):
            self.read("configure_optimizers")
            return torch.optim.SGD(self.parameters())

        def on_train_start(self):
            self.read("on_train_start")

        def training_step(self, batch):
            return self.weight.sum()

    def estimate(**options):
        module, loader = Module(), snugbatch.Loader(sentences(40), max_padded=60, ramp=(0.3, 14))
        lightning.Trainer(**trainers.lightning_options(tmp_path), **options).fit(module, loader)
        return module.estimate

    def work():
        assert estimate(max_epochs=3, max_steps=4) == 4
        with pytest.raises(ValueError, match=r"`estimated_stepping_batches` would be .* use total_updates"):
            estimate(max_epochs=3)

    alone(work)
