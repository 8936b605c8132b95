"""Fine-tunes wav2vec2 on a folder of WAV and FLAC files, each with its transcript in a .txt file of the same name.

torchrun --nproc-per-node 2 ctc.py clips/ facebook/wav2vec2-base-960h checkpoint.pt EPOCHS SAVE_EVERY
Kill it and run it again, on any number of processes: it goes on from its checkpoint.
"""

import os
import sys
from pathlib import Path

import soundfile
import torch
from transformers import AutoModelForCTC, AutoProcessor

import snugbatch

folder, name, checkpoint, epochs, save_every = *sys.argv[1:4], *map(int, sys.argv[4:])
torch.distributed.init_process_group()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if torch.cuda.is_available() else torch.device("cpu")
processor = AutoProcessor.from_pretrained(name)
model = AutoModelForCTC.from_pretrained(name, ctc_loss_reduction="mean", ctc_zero_infinity=True).to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)


def collate(paths):
    sounds = [soundfile.read(path, always_2d=True) for path in paths]
    inputs = [
        processor.feature_extractor(sound.mean(1), sampling_rate=rate)["input_values"][0] for sound, rate in sounds
    ]
    batch = processor.feature_extractor.pad({"input_values": inputs}, return_attention_mask=True, return_tensors="pt")
    texts = [Path(path).with_suffix(".txt").read_text(encoding="utf-8").strip().upper() for path in paths]
    labels = processor.tokenizer(texts, padding=True, return_attention_mask=True, return_tensors="pt")
    return {**batch, "labels": labels.input_ids.masked_fill(labels.attention_mask == 0, -100)}


paths, seconds = snugbatch.audio_files(folder), snugbatch.measure_lengths(folder)
loader = snugbatch.Loader(paths, seconds, collate_fn=collate, weight="samples", max_padded=40, device=device)
parts = {"model": model, "optimizer": optimizer, "loader": loader}
if os.path.exists(checkpoint):
    for key, state in torch.load(checkpoint, map_location="cpu").items():
        parts[key].load_state_dict(state)

parallel = torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)  # It skips layers at random.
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
