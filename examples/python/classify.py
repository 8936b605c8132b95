"""Fine-tunes a text classifier on a CSV file with the columns text and label, whose classes count from 0.

torchrun --nproc-per-node 2 classify.py reviews.csv distilbert/distilbert-base-uncased checkpoint.pt EPOCHS SAVE_EVERY
Kill it and run it again, on any number of processes: it goes on from its checkpoint.
"""

import os
import sys

import datasets
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import snugbatch

table, name, checkpoint, epochs, save_every = *sys.argv[1:4], *map(int, sys.argv[4:])
torch.distributed.init_process_group()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if torch.cuda.is_available() else torch.device("cpu")
data, tokenizer = datasets.Dataset.from_csv(table, keep_default_na=False), AutoTokenizer.from_pretrained(name)
model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=max(data["label"]) + 1).to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)


def collate(rows):
    inputs = tokenizer([row["text"] for row in rows], truncation=True, padding=True, return_tensors="pt")
    return {**inputs, "labels": torch.tensor([row["label"] for row in rows])}


tokens = snugbatch.measure_lengths(data, "text", tokenizer=tokenizer, tokenizer_kwargs={"truncation": True})
loader = snugbatch.Loader(data, tokens, collate_fn=collate, weight="samples", max_padded=2048, device=device)
parts = {"model": model, "optimizer": optimizer, "loader": loader}
if os.path.exists(checkpoint):
    for key, state in torch.load(checkpoint, map_location="cpu").items():
        parts[key].load_state_dict(state)

parallel = torch.nn.parallel.DistributedDataParallel(model)
for batch in loader.epochs(epochs):
    loss = parallel(**batch.data).loss
    (loss * batch.loss_scale).backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"epoch {batch.epoch}, step {batch.step}: loss {loss.item():.3f} on {[] if batch.filler else batch.indices}")
    if torch.distributed.get_rank() == 0 and (batch.step % save_every == 0 or loader.epoch > batch.epoch):
        torch.save({key: part.state_dict() for key, part in parts.items()}, f"{checkpoint}.new")
        os.replace(f"{checkpoint}.new", checkpoint)  # Whole or not at all.
torch.distributed.destroy_process_group()
