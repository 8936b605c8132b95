"""A Loader under Lightning's Trainer, with no callback. What was trained on is saved with the weights."""

from itertools import islice

import lightning
import pytest
import tiny_models
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, OnExceptionCheckpoint
from loader_data import EVERY, LENGTHS, ROWS, ids, make
from processes import launch

import snugbatch

pytestmark = pytest.mark.filterwarnings("ignore")


class Module(lightning.LightningModule):
    def __init__(self, dies_at=None, asks_for_length=False, make_loader=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(len(ROWS)))
        self.dies_at, self.asks_for_length, self.make_loader = dies_at, asks_for_length, make_loader
        self.trained, self.validated = [], []

    def train_dataloader(self):
        return self.make_loader()

    def loss_of(self, batch):
        """Each step of the optimiser adds to a sample's weight what it counted for."""
        data = batch.data
        return -(self.weight[data["input_ids"][:, 1:]] * data["attention_mask"][:, 1:]).sum() / batch.weight

    def training_step(self, batch):
        if len(self.trained) == self.dies_at:
            raise InterruptedError
        self.trained.append((self.current_epoch, batch.epoch, ids(batch)))
        return self.loss_of(batch) * batch.loss_scale if not batch.filler else self.weight.sum() * 0

    def validation_step(self, batch):
        self.log("loss", self.loss_of(batch))
        self.validated += ids(batch) * (not self.trainer.sanity_checking)

    def configure_optimizers(self):
        assert not self.asks_for_length or self.trainer.estimated_stepping_batches
        return torch.optim.SGD([self.weight], lr=1)


def fit(folder, module, loader=None, validation=None, resume=None, callbacks=(), **settings):
    settings = {"max_epochs": 2, "accelerator": "cpu", "logger": False, "enable_model_summary": False, **settings}
    settings |= {"enable_checkpointing": bool(callbacks)}
    trainer = lightning.Trainer(
        default_root_dir=folder, callbacks=list(callbacks), enable_progress_bar=False, **settings
    )
    trainer.fit(module, loader, validation, ckpt_path=resume)
    return trainer


def by_hand(loader):
    module = Module()
    optimizer = torch.optim.SGD([module.weight], lr=1)
    for batch in loader.epochs(2):
        module.trained.append((batch.epoch, batch.epoch, ids(batch)))
        if not batch.filler:
            (module.loss_of(batch) * batch.loss_scale).backward()
        if batch.ends_update:
            optimizer.step()
            optimizer.zero_grad()
    return module


def saving(folder, **when):
    return ModelCheckpoint(folder, "{step}", auto_insert_metric_name=False, save_top_k=-1, **when)


@pytest.mark.parametrize("kind", ["dataset", "stream"])
@pytest.mark.parametrize("early", [False, True], ids=["plain", "estimated_stepping_batches"])
def test_every_checkpoint_resumes_to_the_weights_of_a_plain_loop(tmp_path, kind, early):
    def loader(**keywords):
        return make(kind, max_padded=500, **keywords)

    expected, module = by_hand(loader(accumulate=2)), Module(asks_for_length=early)
    callbacks = [saving(tmp_path / "steps", every_n_train_steps=1)]
    fit(tmp_path, module, loader(), make(kind), callbacks=callbacks, accumulate_grad_batches=2)
    assert module.trained == expected.trained
    assert sorted(module.validated) == sorted(EVERY * 2)
    torch.testing.assert_close(module.weight, expected.weight)
    for path in sorted((tmp_path / "steps").iterdir()):
        module = Module(asks_for_length=early)
        fit(tmp_path, module, loader(), make(kind), resume=path, accumulate_grad_batches=2)
        assert module.trained == expected.trained[2 * int(path.stem) :], path.stem
        torch.testing.assert_close(module.weight, expected.weight)


@pytest.mark.parametrize("kind", ["dataset", "stream"])
@pytest.mark.parametrize("stop", ["end of an epoch", "max_steps", "error inside an update", "validation"])
def test_other_ways_to_stop_resume_exactly(tmp_path, kind, stop):
    settings, path = {"accumulate_grad_batches": 2}, tmp_path / "saved.ckpt"
    expected, validation = by_hand(make(kind, accumulate=2)), None
    if stop == "end of an epoch":
        fit(tmp_path, Module(), make(kind), callbacks=[ModelCheckpoint(tmp_path, "saved")], max_epochs=1, **settings)
        done = sum(epoch == 0 for epoch, *_ in expected.trained)
    elif stop == "max_steps":
        fit(tmp_path, Module(), make(kind), max_steps=3, **settings).save_checkpoint(path)
        done = 6
    else:
        callback = OnExceptionCheckpoint(tmp_path, "saved")
        if stop == "validation":
            callback, validation, settings["val_check_interval"] = ModelCheckpoint(tmp_path, "saved"), make(), 5
        with pytest.raises(InterruptedError):
            fit(tmp_path, Module(dies_at=5), make(kind), validation, callbacks=[callback], **settings)
        done = 4
    module = Module()
    fit(tmp_path, module, make(kind, num_workers=1), validation, resume=path, **settings)
    assert module.trained == expected.trained[done:]
    torch.testing.assert_close(module.weight, expected.weight)


def counts(trained):
    return [sorted(index for at, _, indices in trained if at == epoch for index in indices) for epoch in range(2)]


@pytest.mark.parametrize("limit", [100, 400])
def test_a_resume_under_other_settings_trains_each_sample_once(tmp_path, limit):
    first = Module()
    fit(tmp_path, first, make(), max_steps=5).save_checkpoint(tmp_path / "saved.ckpt")
    second = Module(make_loader=lambda: make(max_padded=limit))
    fit(tmp_path, second, None, make(), resume=tmp_path / "saved.ckpt", accumulate_grad_batches=3)
    assert counts(first.trained + second.trained) == [EVERY, EVERY]
    assert sorted(second.validated) == sorted(EVERY * 2)
    assert (second.weight > 0).all()


def test_it_runs_on_two_processes_and_resumes_on_one(tmp_path):
    def work():
        module = Module()
        fit(tmp_path, module, make(), make(), max_steps=4, devices=2, strategy="ddp").save_checkpoint(
            tmp_path / "saved.ckpt"
        )
        return module.trained

    trained, module = sum(launch(2, work, sets_rank=False), []), Module()  # noqa: RUF017
    fit(tmp_path, module, make(), resume=tmp_path / "saved.ckpt")
    assert counts(trained + module.trained) == [EVERY, EVERY]


def test_each_shard_resumes_from_its_own_position(tmp_path):
    def work():
        def loader():
            return snugbatch.Loader(
                lambda _: ROWS[torch.distributed.get_rank() :: 2], max_padded=200, sharded=True, steps=6
            )

        whole, second, ddp = Module(), Module(), {"devices": 2, "strategy": "ddp"}
        fit(tmp_path, whole, loader(), callbacks=[saving(tmp_path, every_n_train_steps=4)], **ddp)
        fit(tmp_path, second, loader(), resume=tmp_path / "4.ckpt", **ddp)
        return whole.trained, second.trained

    for whole, second in launch(2, work, sets_rank=False):
        assert len(whole) == 12
        assert second == whole[4:]


def test_epochs_of_several_lengths_are_trained_in_full(tmp_path):
    expected, whole = by_hand(make(ramp=(0.3, 30))), Module(make_loader=lambda: make(ramp=(0.3, 30)))
    fit(tmp_path, whole, callbacks=[saving(tmp_path, every_n_train_steps=20)])
    resumed = Module()
    fit(tmp_path, resumed, make(ramp=(0.3, 30)), resume=tmp_path / "20.ckpt")
    assert whole.trained == expected.trained
    assert resumed.trained == expected.trained[20:]


def test_epochs_that_are_cut_short_move_on(tmp_path):
    module = Module()
    fit(tmp_path, module, make(), limit_train_batches=3)
    assert module.trained == [
        each for epoch in range(2) for each in [t for t in by_hand(make()).trained if t[0] == epoch][:3]
    ]
    module = Module()
    fit(tmp_path, module, make("stream"), limit_train_batches=3)
    assert [indices for *_, indices in module.trained] == list(map(ids, islice(make("stream"), 6)))


def test_one_loader_may_serve_for_validation_too(tmp_path):
    module, loader = Module(), make()
    fit(tmp_path, module, loader, loader, val_check_interval=0.5)
    assert module.trained == by_hand(make()).trained
    assert set(module.validated) == set(EVERY)


def test_several_training_loaders_resume_together(tmp_path):
    class Pair(Module):
        def training_step(self, batch):
            return sum(Module.training_step(self, each) for each in batch)

    whole, second = Pair(), Pair()
    fit(tmp_path, whole, [make(), make(max_padded=600)], callbacks=[saving(tmp_path, every_n_train_steps=9)])
    fit(tmp_path, second, [make(), make(max_padded=600)], resume=tmp_path / "9.ckpt")
    assert second.trained == whole.trained[18:]


def test_what_lightning_cannot_follow_is_refused(tmp_path):
    with pytest.raises(ValueError, match="same number"):
        fit(tmp_path, Module(), make(accumulate=2))
    with pytest.raises(ValueError, match="update_samples"):
        fit(tmp_path, Module(), make(update_samples=20))

    class Rewinds(Module):
        def training_step(self, batch):
            self.trainer.train_dataloader.rewind(max_padded=100)

    with pytest.raises(RuntimeError, match="cannot follow"):
        fit(tmp_path, Rewinds(), make())
    plain = torch.utils.data.DataLoader(list(make()), batch_size=None)
    fit(tmp_path, Module(), plain, max_steps=3).save_checkpoint(tmp_path / "saved.ckpt")
    with pytest.raises(snugbatch.CheckpointError, match="other loaders"):
        fit(tmp_path, Module(), make(), resume=tmp_path / "saved.ckpt")


def test_packed_rows_and_half_precision(tmp_path):
    class Packed(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.types = tiny_models.llama()(), set()

        def training_step(self, batch):
            self.types.add(batch.data["extra"].dtype)
            return self.model(**batch.data).loss * batch.loss_scale

        def validation_step(self, batch):
            self.types.add(batch.data["extra"].dtype)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    module, rows = Packed(), [{"input_ids": [1 + n % 9] * n, "extra": 0.5} for n in LENGTHS[:20]]
    loaders = [snugbatch.Loader(rows, sampler="packing", max_total=100, model=module) for _ in range(2)]
    assert fit(tmp_path, module, *loaders, precision="bf16-true", max_epochs=1).global_step == len(loaders[0])
    assert module.types == {torch.bfloat16}


@pytest.mark.parametrize("kind", ["dataset", "stream"])
def test_a_hook_that_looks_at_a_batch_takes_none_from_training(tmp_path, kind):
    class Looking(Module):
        def on_train_epoch_start(self, *_):
            next(iter(self.trainer.train_dataloader))

        on_train_batch_end = on_train_epoch_start

    module = Looking()
    fit(tmp_path, module, make(kind, max_padded=500))
    assert module.trained == by_hand(make(kind, max_padded=500)).trained
