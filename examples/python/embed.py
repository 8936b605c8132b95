"""Embeds each line of a text file, and saves the vectors in the order of the lines.

python embed.py texts.txt sentence-transformers/all-MiniLM-L6-v2 vectors.npy
Under torchrun, the processes share the work.
"""

import os
import sys

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import snugbatch

source, name, output = sys.argv[1:]
device = torch.device("cpu")
if torch.cuda.is_available():
    torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0"))))
if "RANK" in os.environ:
    torch.distributed.init_process_group()
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).to(device)
with open(source, encoding="utf-8") as lines:
    texts = [line.removesuffix("\n") for line in lines]


def collate(batch):
    return tokenizer(batch, truncation=True, padding=True, return_tensors="pt")


def embed(inputs):
    summed = (model(**inputs).last_hidden_state * inputs["attention_mask"].unsqueeze(-1)).sum(1)
    return torch.nn.functional.normalize(summed.float())


tokens = snugbatch.measure_lengths(texts, tokenizer=tokenizer, tokenizer_kwargs={"truncation": True})
vectors = snugbatch.Loader(texts, tokens, collate_fn=collate, max_padded=4096, device=device).map(embed)
if os.environ.get("RANK", "0") == "0":
    np.save(output, torch.stack(vectors).numpy())
