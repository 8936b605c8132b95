#!/usr/bin/env python3
"""Fine-tunes a language model through TRL's SFTTrainer, with TRL's batches and with snugbatch's.

The texts are paragraphs of Python's language reference, which comes with Python. Every run makes one pass over the same
texts in about the same number of updates. Speed is real tokens for each second of processor time, on one thread.

These results are for distilgpt2 on 240 paragraphs, with 3 seeds, on an AMD EPYC (Zen 3). The held-out loss starts at
3.889. The ± covers the seeds of one run. Between runs on a virtual machine, a speed can differ twofold, so the table
does not rank the last three rows by speed.

    Batches             Updates  Speed  Held-out loss
    TRL, padding        19       26±2   3.513±0.001
    TRL, packing        18       58±1   3.537±0.002
    snugbatch, padding  24       61±1   3.524±0.003
    snugbatch, packing  18       56±1   3.515±0.004

These results are of planner 2.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from pydoc_data.topics import topics

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import datasets
import torch
import transformers
from trl import SFTConfig, SFTTrainer

from snugbatch.frameworks.transformers import with_snugbatch

HELD_OUT = 100
#: In characters. The longest paragraphs are tables, which would make padding look worse than it is on prose.
PARAGRAPH_SIZES = range(20, 600)


def paragraphs():
    found = sorted({" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")})
    found = [text for text in found if len(text) in PARAGRAPH_SIZES]
    random.Random(0).shuffle(found)
    return found


def variants(budget, mean_length):
    """Each with its training arguments and its `batching`."""
    return {
        "TRL, padding": ({"per_device_train_batch_size": round(budget / mean_length)}, None),
        "TRL, packing": ({"per_device_train_batch_size": 1, "packing": True}, None),
        "snugbatch, padding": ({}, {"max_padded": budget}),
        "snugbatch, packing": ({}, {"sampler": "packing", "max_total": budget}),
    }


@torch.no_grad()
def held_out_loss(model, rows):
    """Over all predicted tokens, one text at a time, so that it owes nothing to any batching."""
    losses = [model.eval()(row[None], labels=row[None]).loss.item() * (len(row) - 1) for row in rows]
    return sum(losses) / sum(len(row) - 1 for row in rows)


def fine_tune(options, texts, own_arguments, batching, seed):
    """The model, its updates and the seconds of `train`, which include snugbatch's checks."""
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    common = {"num_train_epochs": 1, "learning_rate": 1e-4, "max_length": options.budget, "seed": seed}
    common |= {"use_cpu": True, "bf16": False, "gradient_checkpointing": False}
    common |= {"save_strategy": "no", "report_to": "none", "disable_tqdm": True}
    with tempfile.TemporaryDirectory() as folder:
        keywords = {"model": model, "args": SFTConfig(folder, **common, **own_arguments)}
        keywords["train_dataset"] = datasets.Dataset.from_dict({"text": texts})
        trainer = with_snugbatch(SFTTrainer)(**keywords, batching=batching) if batching else SFTTrainer(**keywords)
        trainer.remove_callback(transformers.PrinterCallback)
        start = time.process_time()
        trainer.train()
        return model, trainer.state.global_step, time.process_time() - start


def spread(values, digits):
    error = statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else float("nan")
    return f"{statistics.mean(values):.{digits}f} ± {error:.{digits}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--texts", type=int, default=240)
    parser.add_argument("--budget", type=int, default=512, help="tokens in a batch")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    datasets.disable_progress_bars()

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    texts = paragraphs()[: HELD_OUT + options.texts]
    rows = [torch.tensor(tokenizer(text + tokenizer.eos_token)["input_ids"][: options.budget]) for text in texts]
    tokens = sum(map(len, rows[HELD_OUT:]))
    before = held_out_loss(transformers.AutoModelForCausalLM.from_pretrained(options.model), rows[:HELD_OUT])
    print(f"{options.model}: {options.texts} texts, {tokens:,} tokens, held-out loss {before:.3f} before training")
    print("| Batches | Updates | Tokens a second | Held-out loss |\n|---|---|---|---|")
    for name, (own_arguments, batching) in variants(options.budget, tokens / options.texts).items():
        speeds, losses = [], []
        for seed in range(options.seeds):
            model, updates, seconds = fine_tune(options, texts[HELD_OUT:], own_arguments, batching, seed)
            speeds.append(tokens / seconds)
            losses.append(held_out_loss(model, rows[:HELD_OUT]))
        print(f"| {name} | {updates} | {spread(speeds, 0)} | {spread(losses, 3)} |", flush=True)


if __name__ == "__main__":
    main()
