"""Each sample is counted once and its result comes back in input order, also with fewer samples than ranks."""

import lightning
import pytest
import trainers
from accelerate import Accelerator
from processes import launch
from recipes import manual
from torch.nn.parallel import DistributedDataParallel
from toy_training import Bigrams, losses_one_by_one, pad, sentences

DATASETS = [sentences(23), sentences(2)]


class SampleLosses(Bigrams):
    forward = Bigrams.sample_losses


def sampler_and_loader(dataset, workers=0, **settings):
    sampler = manual.make_sampler(dataset, max_padded=30, shuffle=False, **settings)
    return sampler, manual.make_loader(dataset, sampler, workers)


def assert_results_in_input_order(ranks):
    expected = [pytest.approx(losses_one_by_one(dataset), rel=1e-12) for dataset in DATASETS]
    assert ranks == [expected] * 3


@pytest.mark.parametrize("tail", ["split", "uneven"])
def test_under_torch_distributed(tail):
    def work():
        trainers.start_process_group()
        model = DistributedDataParallel(SampleLosses()) if tail == "split" else SampleLosses()
        return [manual.evaluate(model, *sampler_and_loader(dataset, workers=1, tail=tail)) for dataset in DATASETS]

    assert_results_in_input_order(launch(3, work))


def test_under_accelerate():
    def work():
        accelerator = Accelerator()
        model, results = accelerator.prepare(SampleLosses()), []
        for dataset in DATASETS:
            sampler, loader = sampler_and_loader(dataset)
            results.append(manual.evaluate(model, sampler, manual.prepare_unsharded(accelerator, loader)))
        return results

    assert_results_in_input_order(launch(3, work))


class Predictor(manual.Module):
    def predict_step(self, batch):
        return self.model.sample_losses(**batch["inputs"]).tolist()


def test_lightnings_predictions_and_validation_loss(tmp_path):
    def work():
        trainer = lightning.Trainer(use_distributed_sampler=False, **trainers.lightning_options(tmp_path))
        module, predictions, losses = Predictor(Bigrams(), None), [], []
        for dataset in DATASETS:
            sampler, loader = sampler_and_loader(dataset)
            predictions.append(manual.results_of_all_ranks(sampler, trainer.predict(module, loader)))
            losses.append(trainer.validate(module, loader, verbose=False)[0]["val_loss"])
        return predictions, losses

    predictions, losses = zip(*launch(3, work, sets_rank=False), strict=True)
    assert_results_in_input_order(list(predictions))
    means = [sum(losses_one_by_one(data)) / sum(len(sample["input_ids"]) - 1 for sample in data) for data in DATASETS]
    assert list(losses) == [pytest.approx(means, rel=1e-6)] * 3


def test_the_transformers_trainers_own_predictions_are_unchanged(tmp_path):
    def work():
        arguments = trainers.training_arguments(tmp_path, per_device_eval_batch_size=4)
        sampler, _ = sampler_and_loader(DATASETS[0])
        trainer = manual.transformers_trainer(trainers.LossInDict(), arguments, DATASETS[0], sampler, pad)
        return [trainer.predict(dataset).predictions.tolist() for dataset in DATASETS]

    assert_results_in_input_order(launch(3, work))
