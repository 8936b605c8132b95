"""Checkpoints from each of the places where Lightning can save one."""

from operator import itemgetter

import pytest
import trainers
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from marks import slow
from processes import alone, launch
from recipes import manual
from toy_training import (
    Bigrams,
    assert_trained_as_one_process,
    epochs_of,
    optimizer_of,
    planned,
    recording,
    sentences,
    updates_of,
)

from snugbatch import BatchSampler
from snugbatch.frameworks.lightning import SamplerCallback

DATASET = sentences(16, length=5)


class Validations(Callback):
    def __init__(self):
        self.epochs = []

    def on_validation_end(self, trainer, module):
        self.epochs.append(trainer.current_epoch)


class SaveOnce(Callback):
    def __init__(self, hook, call, path):
        calls = iter(range(1, 1000))
        setattr(self, hook, lambda trainer, *_: next(calls) == call and trainer.save_checkpoint(path))


def plain(workers, **settings):
    return trainers.sampler_and_loader(DATASET, workers, settings)


def stateful(workers, **settings):
    sampler = manual.make_sampler(DATASET, **settings)
    return sampler, manual.make_stateful_loader(DATASET, sampler, workers)


def stream(workers, **settings):
    return plain(workers, buffer_size=12, **settings)


def fit(folder, callbacks=(), resume=None, make_loader=plain, workers=0, max_padded=10, **options):
    model, validations = Bigrams(), Validations()
    accumulate = options.setdefault("accumulate_grad_batches", 2)
    sampler, loader = make_loader(workers, max_padded=max_padded, accumulate=accumulate)
    # The manual's recipe reads the state from each batch; known lengths also let the callback count batches.
    position = SamplerCallback(sampler, state_of=itemgetter("state") if make_loader is stream else None)
    options |= {"use_distributed_sampler": False, "num_sanity_val_steps": 0, **trainers.lightning_options(folder)}
    trainer = Trainer(callbacks=[position, validations, *callbacks], **options)
    validation = manual.make_loader(DATASET, manual.make_sampler(DATASET, max_padded=40, shuffle=False), workers=0)
    with recording(model) as run:
        module = manual.Module(model, optimizer_of(model))
        trainer.fit(module, loader, validation, ckpt_path=resume)
    run.notes = validations.epochs
    return run


# An epoch has 8 batches in 4 updates.
PLACES = [
    ("on_train_start", 1, 0),
    ("on_train_batch_end", 3, 2),
    ("on_train_batch_end", 8, 8),
    ("on_train_batch_start", 8, 6),
    ("on_train_batch_start", 11, 10),
    ("on_validation_end", 1, 4),
    ("on_validation_end", 2, 8),
    ("on_train_epoch_end", 1, 8),
    ("on_train_epoch_start", 2, 8),
]


@pytest.mark.parametrize("end", [{"max_epochs": 3}, slow({"max_steps": 12})], ids=["max_epochs", "max_steps"])
@pytest.mark.parametrize("make_loader", [plain, stateful, stream])
def test_a_checkpoint_from_any_hook_resumes_after_its_last_update(end, make_loader, tmp_path):
    options = {"make_loader": make_loader, "val_check_interval": 4, "enable_checkpointing": False, **end}
    paths = [tmp_path / f"{hook}-{call}.ckpt" for hook, call, _ in PLACES]

    def work():
        savers = [SaveOnce(hook, call, path) for (hook, call, _), path in zip(PLACES, paths, strict=True)]
        return fit(tmp_path, savers, **options), [fit(tmp_path, resume=path, **options) for path in paths]

    whole, resumed = alone(work)
    assert len(epochs_of(whole.batches, 16)) == 3
    for (hook, call, kept), run in zip(PLACES, resumed, strict=True):
        assert run.batches == whole.batches[kept:], (hook, call)
        assert run.parameters.tolist() == whole.parameters.tolist(), (hook, call)


@pytest.mark.parametrize("make_loader", [plain, stateful])
def test_workers_do_not_replay_the_first_epoch_after_an_end_of_epoch_checkpoint(make_loader, tmp_path):
    def work():
        saver = ModelCheckpoint(tmp_path, "saved")
        fit(tmp_path, [saver], make_loader=make_loader, workers=2, max_epochs=1)
        return fit(tmp_path, resume=saver.best_model_path, make_loader=make_loader, workers=2, max_epochs=2)

    assert epochs_of(alone(work).batches, 16) == [planned(DATASET, 1, 1, max_padded=10, accumulate=2)]


@pytest.mark.parametrize("accumulate", [1, 2])
@pytest.mark.parametrize("max_padded", [5, 20], ids=["more steps", "fewer steps"])
def test_a_run_stopped_by_max_steps_goes_on_under_other_settings_and_validates_each_epoch(
    max_padded, accumulate, tmp_path
):
    def work():
        saved = tmp_path / "saved.ckpt"
        first = fit(tmp_path, [SaveOnce("on_train_end", 1, saved)], max_steps=3, accumulate_grad_batches=1)
        return first, fit(
            tmp_path, resume=saved, max_padded=max_padded, max_epochs=3, accumulate_grad_batches=accumulate
        )

    first, resumed = alone(work)
    updates = updates_of([first]) + updates_of([resumed], accumulate)
    assert len(epochs_of(updates, 16)) == 3
    assert resumed.notes == [0, 1, 2]
    assert_trained_as_one_process([resumed], DATASET, updates)


def test_a_checkpoint_made_without_the_callback_starts_its_next_epoch(tmp_path):
    def work():
        model, saver = Bigrams(), ModelCheckpoint(tmp_path, "saved")
        trainer = Trainer(max_epochs=1, callbacks=[saver], **trainers.lightning_options(tmp_path))
        trainer.fit(manual.Module(model, optimizer_of(model)), plain(workers=0, max_padded=20)[1])
        return fit(tmp_path, resume=saver.best_model_path, max_epochs=2)

    assert epochs_of(alone(work).batches, 16) == [planned(DATASET, 1, 1, max_padded=10, accumulate=2)]


def test_lightnings_own_sharding_is_refused(tmp_path):
    def work():
        model, sampler = Bigrams(), manual.make_sampler(DATASET, max_padded=10)
        trainer = Trainer(max_epochs=1, **trainers.lightning_options(tmp_path))
        with pytest.raises(TypeError, match="use_distributed_sampler=False"):
            trainer.fit(manual.Module(model, optimizer_of(model)), manual.make_loader(DATASET, sampler, workers=0))

    launch(2, work, sets_rank=False)


def test_another_accumulation_than_the_samplers_is_refused(tmp_path):
    def work():
        model, sampler = Bigrams(), manual.make_sampler(DATASET, max_padded=10)
        trainer = manual.lightning_trainer(sampler, accumulate_grad_batches=4, **trainers.lightning_options(tmp_path))
        with pytest.raises(ValueError, match=r"`accumulate`=1 .* `accumulate_grad_batches`=4"):
            trainer.fit(manual.Module(model, optimizer_of(model)), manual.make_loader(DATASET, sampler, workers=0))

    alone(work)


@pytest.mark.parametrize(
    ("sampler", "error", "message"),
    [
        (stream(workers=0, max_count=1)[0], ValueError, "a stream needs `state_of`"),
        ([[0, 1]], TypeError, "`sampler`.*BatchSampler"),
        (BatchSampler([1], max_count=1, rank="all"), ValueError, "leave `rank` out"),
        (BatchSampler([1], max_count=1, tail="uneven"), ValueError, "wait for each other"),
    ],
)
def test_a_sampler_that_cannot_train_is_refused(sampler, error, message):
    with pytest.raises(error, match=message):
        SamplerCallback(sampler)
