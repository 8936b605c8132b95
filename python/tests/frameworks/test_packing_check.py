"""`check_packing`, and the trainers that call it. bench/packing_survey.py tries many more architectures."""

import copy
import warnings
from functools import partial

import huggingface_hub
import pytest
import torch
import trainers
import transformers
from gradients import arguments_of, trainer_of, worst_error
from half_precision import ProductsAsOnGpu
from processes import in_own_process, launch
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
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.utils.data import DataLoader
from toy_training import Bigrams

from snugbatch import BatchDataset, BatchSampler, PackingCollator, check_packing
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


class Gated(Recurrent):
    """Its leak starts at 0, and is learned."""

    def __init__(self):
        super().__init__(torch.nn.Parameter(torch.zeros(1)))


class Steep(Recurrent):
    """Keeps samples apart, with gradients that overflow float16 as those of pretrained models do."""

    def __init__(self):
        super().__init__(0)

    def forward(self, input_ids):
        return 3000 * super().forward(input_ids)


class Fading(Recurrent):
    """Goes by a token's place in the row, from the 600th on."""

    def __init__(self):
        super().__init__(0)

    def forward(self, input_ids):
        return self.embed(input_ids) / (1 + torch.arange(input_ids.shape[1]) // 600)[:, None]


def llama4(**changes):
    sizes = {"num_hidden_layers": 2, "num_key_value_heads": 2, "head_dim": 8, "intermediate_size_mlp": 16}
    fields = TEXT | sizes | {"moe_layers": [], "no_rope_layers": [1, 0], "initializer_range": 0.02} | changes
    return built(transformers.Llama4ForCausalLM, partial(transformers.Llama4TextConfig, **fields))


PRECISIONS = (torch.float32, torch.bfloat16, torch.float16)
KEEPING_APART = {
    "Llama": llama(),
    "GPT-2": gpt2,
    "Mixtral": mixtral(num_hidden_layers=3),
    "own": Bigrams,
    "steep": Steep,
}
MIXING = {
    "BLOOM": bloom,
    "Mamba": mamba,
    "Llama 4": llama4(),
    "a slight leak": partial(Recurrent, 0.001),
    "a leak that starts shut": Gated,
}


def passes(model, **keywords):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        verdict = check_packing(model, **keywords)
    assert verdict is not any("pad instead" in str(each.message) for each in seen)
    return verdict


def sharded(model, dtype):
    mesh = torch.distributed.init_device_mesh("cpu", (torch.distributed.get_world_size(),))
    layers = next((each for each in model.modules() if isinstance(each, torch.nn.ModuleList)), [])
    for module in (*layers, model):
        fully_shard(module, mesh=mesh, mp_policy=MixedPrecisionPolicy(param_dtype=dtype))
    return model


@pytest.mark.parametrize("name", [*KEEPING_APART, *MIXING])
@in_own_process
def test_the_verdict_is_the_same_in_every_precision_and_the_model_is_left_as_it_was(name):
    trainers.start_process_group()
    build, expected = (KEEPING_APART | MIXING)[name], name in KEEPING_APART
    for dtype in PRECISIONS:
        model = build().to(dtype).train()
        weights, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
        assert passes(model) is expected, dtype
        assert all(module.training for module in model.modules()) and torch.equal(torch.get_rng_state(), random_state)
        assert all(parameter.grad is None for parameter in model.parameters())
        torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
        assert passes(sharded(build().float(), dtype)) is expected, f"sharded in {dtype}"
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            assert passes(build().float()) is expected, f"autocast to {dtype}"


def test_a_model_sharded_over_two_processes_trains_the_same_after_the_check():
    def work():
        trainers.start_process_group()
        gradients = []
        for is_checked in (False, True):
            model = sharded(llama(num_hidden_layers=2)(), torch.bfloat16)
            assert not is_checked or passes(model)
            parameters = list(model.parameters())
            model(**PackingCollator()(samples_of(answer, 3 + torch.distributed.get_rank()))).loss.backward()
            gradients.append([parameter.grad.to_local() for parameter in parameters])
        torch.testing.assert_close(*gradients, rtol=0, atol=0)
        assert not passes(sharded(bloom(), torch.bfloat16))

    launch(2, work)


@in_own_process
def test_a_model_that_goes_by_the_place_in_the_row_passes_only_for_shorter_rows():
    for dtype in PRECISIONS:
        for build in (Fading, llama4(floor_scale=600), llama4(attention_chunk_size=600)):
            assert passes(build().to(dtype), max_total=600) and not passes(build().to(dtype), max_total=700)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
@in_own_process
def test_pretrained_models_pass_in_every_precision(name, dtype):
    huggingface_hub.constants.HF_HUB_OFFLINE = False
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    with ProductsAsOnGpu():
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            assert passes(model, max_total=40), "under autocast"
        assert passes(model.to(dtype), max_total=40)


def packed_loader(collator=None, **options):
    dataset = [[3, 4, 5, 6, 7]] * 16
    sampler = BatchSampler([5] * 16, sampler="packing", max_total=40)
    return DataLoader(BatchDataset(dataset), batch_sampler=sampler, collate_fn=collator or PackingCollator(), **options)


@in_own_process
def test_the_collator_takes_a_samplers_batches_only_while_the_check_has_passed():
    with pytest.raises(ValueError, match=r"has not been checked; call snugbatch.check_packing.*check=False"):
        list(packed_loader())
    assert len(list(packed_loader(PackingCollator(check=False)))) == 2
    assert PackingCollator()([[1, 2], [3]])["offsets"].tolist() == [0, 2, 3]
    assert passes(gpt2()) and len(list(packed_loader(num_workers=1))) == 2
    assert passes(gpt2(), max_total=30)
    with pytest.raises(ValueError, match="has 40 tokens, but the model was checked for rows of 30"):
        list(packed_loader())
    assert not passes(bloom())
    with pytest.raises(ValueError, match="packed samples see each other in BloomForCausalLM"):
        list(packed_loader(num_workers=1))


@in_own_process
def test_the_check_is_needed_without_a_batch_dataset_too():
    dataset, sampler = [[3, 4, 5, 6, 7]] * 16, BatchSampler([5] * 16, sampler="packing", max_total=40)
    assert not passes(bloom())
    for workers in (0, 1):
        with pytest.raises(ValueError, match="packed samples see each other in BloomForCausalLM"):
            list(DataLoader(dataset, batch_sampler=sampler, collate_fn=PackingCollator(), num_workers=workers))
    assert len(list(DataLoader(dataset, batch_size=8, collate_fn=PackingCollator()))) == 2
    assert passes(gpt2()) and len(list(DataLoader(dataset, batch_sampler=sampler, collate_fn=PackingCollator()))) == 2


@in_own_process
def test_a_model_that_overlooks_the_positions_fails_however_little_they_change():
    model = gpt2().bfloat16()
    model.transformer.wpe.weight.data /= 30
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
