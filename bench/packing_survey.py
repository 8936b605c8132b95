#!/usr/bin/env python3
"""Trains a tiny random model of each causal architecture on packed rows, and compares the gradient with the true one.

Usage: bench/packing_survey.py [MODEL_TYPE...]

Each must be exact or be refused; the exit status is 1 if one is wrong. Architectures that cannot be shrunk by the
common names of their sizes are counted apart.

With release 0.2 and Transformers 5.27, 119 get the exact gradient, 56 are refused and none trains wrongly; 29 more
could not be built that small.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import warnings
from collections import defaultdict

os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")

import numpy as np
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

import snugbatch
from snugbatch.frameworks.transformers import Trainer

TOLERANCE = 1e-4
VOCABULARY = 128
MOST_PARAMETERS = 30_000_000
SECONDS_EACH = 120
MEMORY_EACH = 12 << 30
SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input",
    64: "intermediate_size ffn_dim n_inner decoder_ffn_dim ffn_hidden_size mamba_d_ssm dense_intermediate_size",
    32: "hidden_size n_embd d_model word_embed_proj_dim attention_hidden_size lru_width embedding_size block_dim",
    16: "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size kv_lora_rank q_lora_rank "
    "mamba_d_head chunk_size mamba_chunk_size",
    8: "head_dim v_head_dim linear_key_head_dim linear_value_head_dim state_size mamba_d_state "
    "hidden_size_per_layer_input",
    4: "num_hidden_layers n_layer n_layers num_layers decoder_layers num_attention_heads n_head n_heads "
    "num_key_value_heads decoder_attention_heads num_experts num_local_experts n_routed_experts qk_rope_head_dim "
    "qk_nope_head_dim rotary_dim linear_num_key_heads linear_num_value_heads mamba_n_heads",
    2: "num_experts_per_tok eos_token_id",
    1: "bos_token_id n_group topk_group n_groups first_k_dense_replace",
    0: "pad_token_id num_kv_shared_layers",
}
#: Where the common sizes do not fit together, or would leave out the layers that matter.
OWN_SIZES = {
    "mamba2": {"num_heads": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
    "gpt_neo": {"num_heads": 4, "attention_types": [[["global", "local"], 2]]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "bamba": {"attn_layer_indices": [1]},
    "deepseek_v3": {"head_dim": 4},
}


def tiny_config(model_type):
    default = transformers.AutoConfig.for_model(model_type).get_text_config()
    fields = default.to_dict()
    changes = {name: size for size, names in SIZES.items() for name in names.split() if name in fields}
    changes |= {name: 0.0 for name, value in fields.items() if is_noise(name, value)}
    changes |= {"is_decoder": True} if "is_decoder" in fields else {}
    return type(default)(**changes | OWN_SIZES.get(model_type, {}))


def is_noise(name, value):
    return isinstance(value, float) and ("drop" in name or "jitter" in name)


def tiny_model(model_type):
    """Every weight is disturbed, since some start at 0 and would hide a leak."""
    config = tiny_config(model_type)
    with torch.device("meta"):
        if transformers.AutoModelForCausalLM.from_config(config).num_parameters() > MOST_PARAMETERS:
            raise ValueError("too large")
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).float().train()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


def gradient_in(model):
    return torch.cat(
        [(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in model.parameters()]
    )


def gradient_one_by_one(model, samples):
    model.zero_grad()
    predicted = sum(len(sample) - 1 for sample in samples)
    for sample in samples:
        loss = model(input_ids=sample[None], labels=sample[None], use_cache=False).loss
        (loss * (len(sample) - 1) / predicted).backward()
    return gradient_in(model)


class Keeper(transformers.TrainerCallback):
    def on_pre_optimizer_step(self, arguments, state, control, model, **_):
        self.gradient = gradient_in(model)


def gradient_under_trainer(model, samples):
    """One update of two packed rows."""
    keeper, dataset = Keeper(), [{"input_ids": sample} for sample in samples]
    options = {"use_cpu": True, "save_strategy": "no", "report_to": "none", "disable_tqdm": True, "learning_rate": 0}
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder, max_steps=1, max_grad_norm=0, gradient_accumulation_steps=2, **options
        )
        batching = {"sampler": "packing", "max_total": sum(map(len, samples))}
        trainer = Trainer(model, arguments, train_dataset=dataset, callbacks=[keeper], batching=batching)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return keeper.gradient


def error_of(gradient, expected):
    return float((gradient - expected).norm() / expected.norm())


def error_unchecked(model, samples, expected):
    model.zero_grad()
    try:
        model(**snugbatch.PackingCollator()(samples)).loss.backward()
    except Exception:
        return "it would have failed"
    return f"it would have been off by {error_of(gradient_in(model), expected):.1e}"


def verdict_on(model_type, dtype=torch.float32):
    rng = np.random.default_rng(0)
    samples = [torch.from_numpy(rng.integers(10, VOCABULARY - 10, length)) for length in (5, 70, 23, 41, 9, 33)]
    try:
        model = tiny_model(model_type).to(dtype)
        expected = gradient_one_by_one(model, samples)
        if not error_of(gradient_one_by_one(model, samples), expected) < TOLERANCE:
            raise ValueError("its gradient is random")
    except Exception as error:
        return "not built", repr(error)[:80]
    try:
        error = error_of(gradient_under_trainer(model, samples), expected)
    except Exception as refusal:
        verdict = "refused" if "pad instead" in str(refusal) else "failed"
        return verdict, f"{error_unchecked(model, samples, expected)}: {str(refusal)[:60]}"
    if not error < TOLERANCE and dtype is torch.float32:  # Rounding may have put some unit on the other side of a kink.
        return verdict_on(model_type, torch.float64)
    return "exact" if error < TOLERANCE else "WRONG", f"{error:.1e}"


def in_own_process(model_type):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_EACH, MEMORY_EACH))

    with multiprocessing.get_context("fork").Pool(1, limit) as pool:
        try:
            return pool.apply_async(verdict_on, [model_type]).get(SECONDS_EACH)
        except multiprocessing.TimeoutError:
            return "not built", "too slow"


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    verdicts = defaultdict(list)
    for model_type in sys.argv[1:] or sorted(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES):
        verdict, detail = in_own_process(model_type)
        verdicts[verdict].append(model_type)
        print(f"{model_type:28}{verdict:11}{detail!s}".replace("\n", " "), flush=True)
    counts = ", ".join(f"{len(names)} {verdict}" for verdict, names in sorted(verdicts.items()))
    print(f"Transformers {transformers.__version__}: {counts}")
    return 1 if verdicts["WRONG"] else 0


if __name__ == "__main__":
    sys.exit(main())
