"""`check_packing`, and the trainers that call it. bench/packing_survey.py tries many more architectures."""

from functools import partial

import pytest
import torch
import transformers
from gradients import arguments_of, trainer_of, worst_error
from processes import in_own_process
from tiny_models import (
    PACKED,
    TEXT,
    answer,
    bloom,
    built,
    classified,
    gpt2,
    llama,
    mixtral,
    pad,
    samples_of,
    tagged_text,
)
from toy_training import Bigrams

from snugbatch import BatchSampler, PackingCollator, check_packing
from snugbatch.frameworks.transformers import Trainer

pytestmark = pytest.mark.filterwarnings("error:.*(packed|snugbatch)")

mamba = built(transformers.MambaForCausalLM, partial(transformers.MambaConfig, state_size=4, **TEXT))


class Recurrent(torch.nn.Module):
    """Carries `leak` of its state over from each token to the next."""

    def __init__(self, leak):
        super().__init__()
        self.embed, self.leak = torch.nn.Embedding(30, 4), leak

    def forward(self, input_ids):
        embedded = self.embed(input_ids)
        return embedded + self.leak * embedded.roll(1, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "build", [llama(), gpt2, mixtral(num_hidden_layers=3), Bigrams], ids=["Llama", "GPT-2", "Mixtral", "own"]
)
@in_own_process
def test_a_model_that_keeps_samples_apart_passes_and_is_left_as_it_was(build, dtype):
    model = build().to(dtype).train()
    random_state = torch.get_rng_state()
    assert check_packing(model) is True
    assert all(module.training for module in model.modules()) and torch.equal(torch.get_rng_state(), random_state)
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "build",
    [bloom, mamba, partial(Recurrent, 0.01)],
    ids=["BLOOM", "Mamba", "a slight leak"],
)
@in_own_process
def test_a_model_that_mixes_samples_fails(build, dtype):
    with pytest.warns(UserWarning, match="see each other|not in a packed row"):
        assert check_packing(build().to(dtype)) is False


@in_own_process
def test_a_model_that_overlooks_the_positions_fails():
    model = gpt2()
    model.transformer.wpe.register_forward_pre_hook(lambda _, inputs: torch.arange(inputs[0].shape[1])[None])
    with pytest.warns(UserWarning, match="another output in a packed row than alone"):
        assert not check_packing(model)


@in_own_process
def test_a_model_that_lacks_its_kernels_for_packing_fails():
    config = transformers.Lfm2Config(**TEXT | {"num_key_value_heads": 2, "layer_types": ["conv"]})
    with pytest.warns(UserWarning, match="not in a packed row|see each other"):
        assert not check_packing(transformers.Lfm2ForCausalLM(config))


@pytest.mark.parametrize("model", ["gpt2", torch.nn.Linear(2, 2)])
def test_what_is_no_language_model_is_refused(model):
    with pytest.raises(TypeError, match="`model` must be a"):
        check_packing(model)


def packing_sampler(dataset):
    return BatchSampler([len(sample["input_ids"]) for sample in dataset], **PACKED)


@in_own_process
def test_the_trainers_refuse_before_the_first_step(tmp_path):
    dataset = samples_of(answer)

    def without_positions(samples):
        return {key: PackingCollator()(samples)[key] for key in ("input_ids", "labels")}

    def with_a_mask_of_ones(samples):
        row = without_positions(samples)
        return {**row, "attention_mask": torch.ones_like(row["input_ids"])}

    for model, collator, choice in [
        (llama()().bfloat16(), with_a_mask_of_ones, {"batch_sampler": packing_sampler(dataset)}),
        (bloom(), pad, {"batching": PACKED}),
        (bloom(), PackingCollator(), {"batch_sampler": packing_sampler(dataset)}),
        (llama()(), without_positions, {"batch_sampler": packing_sampler(dataset)}),
    ]:
        trainer = Trainer(model, arguments_of(tmp_path), collator, dataset, **choice)
        with pytest.raises(ValueError, match=r"packed .* pad instead"):
            trainer.train()
        assert trainer.state.global_step == 0


@in_own_process
def test_labels_that_packing_would_lose_are_refused(tmp_path):
    tagger = llama(transformers.LlamaForTokenClassification, num_labels=3)()
    with pytest.raises(ValueError, match="this loss uses it"):
        trainer_of(tmp_path, tagger, samples_of(tagged_text), PACKED).train()
    with pytest.raises(ValueError, match="packing needs a label for each token"):
        trainer_of(tmp_path, llama(transformers.LlamaForSequenceClassification)(), samples_of(classified), PACKED)


@in_own_process
def test_a_trainer_that_keeps_the_samples_apart_by_itself_may_train(tmp_path):
    class OneByOne(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            sizes = inputs["offsets"].diff().tolist()
            rows = zip(inputs["input_ids"].split(sizes, 1), inputs["labels"].split(sizes, 1), strict=True)
            total = sum(model(ids, labels=labels, num_items_in_batch=1).loss for ids, labels in rows)
            return total / (inputs["labels"] >= 0).sum()

    dataset = samples_of(answer)
    trainer = OneByOne(
        bloom(), arguments_of(tmp_path), PackingCollator(), dataset, batch_sampler=packing_sampler(dataset)
    )
    assert worst_error(trainer, bloom()) < 1e-4
