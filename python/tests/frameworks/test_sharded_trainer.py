"""The Trainer on models that are sharded at load time, or by DeepSpeed."""

import importlib.util
import os

import accelerate
import processes
import pytest
import torch
import transformers
from gradients import arguments_of, error_in_direction, gradient_of, planned_updates
from processes import alone, launch
from tiny_models import PACKED, answer, classified, classifier, llama, models_own_loss, pad, plain_text, samples_of

from snugbatch.frameworks.transformers import Trainer

SGD = {"optim": "sgd", "learning_rate": 0.5, "max_grad_norm": 1.0, "max_steps": 1, "gradient_accumulation_steps": 2}


def flat(parameters):
    return torch.cat(
        [(each.full_tensor() if hasattr(each, "full_tensor") else each).detach().flatten() for each in parameters]
    )


def error_of_first_update(trainer, reference, trained_parameters=lambda model: flat(model.parameters())):
    update = [trainer.train_dataset[index] for batch in planned_updates(trainer)[0] for index in batch]
    trainer.train()
    step = flat(reference.parameters()) - trained_parameters(trainer.model)
    return error_in_direction(step, gradient_of(reference, models_own_loss(reference, pad(update))))


def test_a_model_that_is_sharded_as_it_loads_trains_under_auto_find_batch_size(tmp_path):
    distributed = pytest.importorskip("transformers.distributed.fsdp") and transformers.distributed
    heads = [(llama(), answer), (llama(transformers.LlamaForSequenceClassification, num_labels=3), classified)]
    alone(lambda: [build().save_pretrained(tmp_path / str(at)) for at, (build, _) in enumerate(heads)])

    def work():
        arguments = arguments_of(tmp_path, auto_find_batch_size=True, **SGD)
        for at, (build, sample) in enumerate(heads):
            config = distributed.DistributedConfig(fsdp_size=2)
            model = type(build()).from_pretrained(tmp_path / str(at), distributed_config=config)
            trainer = Trainer(model, arguments, pad, samples_of(sample), batching={"max_padded": 50})
            with pytest.warns(UserWarning, match="`auto_find_batch_size` has no effect"):
                assert error_of_first_update(trainer, build()) < 1e-4

    launch(2, work)


def start_deepspeed_on_a_cpu():
    """It would compile an operation for shared memory, and Accelerate would look for a GPU's backend."""
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    accelerate.PartialState._prepare_backend = lambda *_, **__: ("gloo", accelerate.DistributedType.MULTI_CPU)
    os.environ.update(ACCELERATE_USE_CPU="false")
    return deepspeed


def deepspeed_arguments(folder, stage, **arguments):
    config = dict.fromkeys(
        ["train_micro_batch_size_per_gpu", "gradient_accumulation_steps", "gradient_clipping"], "auto"
    )
    config |= {"zero_optimization": {"stage": stage}, "zero_allow_untested_optimizer": True}
    return arguments_of(folder, use_cpu=False, deepspeed=config, dataloader_pin_memory=False, **arguments)


needs_deepspeed = pytest.mark.skipif(not importlib.util.find_spec("deepspeed"), reason="needs DeepSpeed")


@pytest.mark.slow
@needs_deepspeed
@pytest.mark.parametrize("stage", [0, 1, 2, 3])
@pytest.mark.parametrize(
    ("build", "sample", "batching"),
    [(llama(), plain_text, PACKED), (classifier, classified, {"max_padded": 50})],
    ids=["packed tokens", "classification"],
)
def test_deepspeed_gets_the_gradient_of_one_large_batch(stage, build, sample, batching, tmp_path, monkeypatch):
    def work():
        deepspeed, reference, model = start_deepspeed_on_a_cpu(), build(), build()

        def gathered(model):
            with deepspeed.zero.GatheredParameters(list(model.parameters())):
                return flat(model.parameters())

        dataset = samples_of(sample)
        trainer = Trainer(model, deepspeed_arguments(tmp_path, stage, **SGD), pad, dataset, batching=batching)
        error = error_of_first_update(trainer, reference, gathered)
        assert trainer.is_deepspeed_enabled
        torch.nn.utils.vector_to_parameters(gathered(model), reference.parameters())
        assert trainer.evaluate(dataset)["eval_loss"] == pytest.approx(reference(**pad(dataset)).loss.item(), rel=1e-4)
        return error

    monkeypatch.setattr(processes, "TIMEOUT", 600)
    assert max(launch(2, work)) < 1e-4


@pytest.mark.slow
@needs_deepspeed
@pytest.mark.parametrize("stage", [0, 2])
def test_deepspeed_learns_the_true_share_and_resumes(stage, tmp_path, monkeypatch):
    from test_class_balance import Prior, collate, texts

    def work(resume=None):
        start_deepspeed_on_a_cpu()
        options = {"learning_rate": 6e-3, "max_grad_norm": 1.0, "max_steps": 400, "optim": "adamw_torch"}
        arguments = deepspeed_arguments(tmp_path, stage, save_strategy="steps", save_steps=350, **options)
        trainer = Trainer(Prior(), arguments, collate, texts("short", 4000)[0], batching={"max_padded": 2048})
        trainer.train(resume)
        return trainer.model.share()

    monkeypatch.setattr(processes, "TIMEOUT", 600)
    learnt = launch(2, work)[0]
    print(f"stage {stage}: {learnt:.3f}")
    assert learnt == pytest.approx(0.3, abs=0.03)
    assert launch(2, lambda: work(str(tmp_path / "checkpoint-350")))[0] == pytest.approx(learnt, rel=1e-5)
