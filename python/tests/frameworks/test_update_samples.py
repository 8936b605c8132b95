"""`update_samples` gives ordinary shuffled training on any number of processes."""

import pytest
import torch
from gradients import trainer_of
from processes import alone, launch
from tiny_models import llama, models_own_loss, pad, plain_text, samples_of

from snugbatch import BatchSampler

UPDATE = 10
TRAINING = {"learning_rate": 0.1, "optim": "sgd", "lr_scheduler_type": "constant", "num_train_epochs": 2, "seed": 5}


def parameters_of(model):
    return torch.cat([each.detach().flatten() for each in model.parameters()])


def trained_plainly():
    dataset, model = samples_of(plain_text), llama()()
    sampler = BatchSampler([1] * len(dataset), max_count=UPDATE, update_samples=UPDATE, seed=5)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        for batch in sampler:
            models_own_loss(model, pad([dataset[index] for index in batch])).backward()
            optimiser.step()
            optimiser.zero_grad()
    return parameters_of(model), 2 * sampler.updates


def trained(folder, batching, resume=None, **arguments):
    trainer = trainer_of(
        folder, llama()(), samples_of(plain_text), {**batching, "update_samples": UPDATE}, **TRAINING, **arguments
    )
    trainer.train(resume)
    assert trainer.state.epoch == 2
    return parameters_of(trainer.model), trainer.state.global_step


def assert_same(found, expected):
    assert found[1] == expected[1]
    assert (found[0] - expected[0]).norm() < 1e-3 * (expected[0] - parameters_of(llama()())).norm()


@pytest.mark.parametrize(
    ("world_size", "batching"), [(1, {"max_padded": 50}), (3, {"sampler": "packing", "max_total": 30})]
)
def test_the_parameters_end_as_under_a_plain_loop(tmp_path, world_size, batching):
    expected = alone(trained_plainly)
    for found in launch(world_size, lambda: trained(tmp_path, batching)):
        assert_same(found, expected)


def test_a_resume_on_another_cluster_keeps_the_updates(tmp_path):
    launch(2, lambda: trained(tmp_path, {"max_padded": 40}, save_strategy="steps", save_steps=2, save_only_model=False))
    resumed = alone(lambda: trained(tmp_path / "later", {"max_padded": 70}, str(tmp_path / "checkpoint-2")))
    assert_same(resumed, alone(trained_plainly))


def test_a_fixed_number_of_steps_in_an_update_is_refused(tmp_path):
    def work():
        import lightning

        from snugbatch.frameworks.lightning import SamplerCallback

        with pytest.raises(ValueError, match="`gradient_accumulation_steps` must be 1, got 2"):
            trained(tmp_path, {"max_padded": 50}, gradient_accumulation_steps=2)
        callback = SamplerCallback(BatchSampler([1], max_count=1, update_samples=1))
        with pytest.raises(ValueError, match="Lightning's have a fixed number"):
            callback.setup(lightning.Trainer(logger=False), lightning.LightningModule(), "fit")

    alone(work)
