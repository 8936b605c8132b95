"""Small data whose samples say which they are, and ways to follow a Loader over it."""

import json

import numpy as np
import torch

import snugbatch

LENGTHS = np.random.default_rng(0).integers(2, 40, 150)
ROWS = [{"input_ids": [index] * int(length)} for index, length in enumerate(LENGTHS)]
EVERY = list(range(len(ROWS)))


class Parts(torch.utils.data.IterableDataset):
    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        return iter(ROWS[info.id :: info.num_workers] if info else ROWS)


def rows_of(epoch):
    return iter(ROWS)


def make(kind="dataset", **keywords):
    keywords = {"max_padded": 200, **keywords}
    if kind == "dataset":
        return snugbatch.Loader(ROWS, LENGTHS, **keywords)
    if kind == "parts":
        return snugbatch.Loader(Parts(), worker_source="part", buffer_size=30, **keywords)
    return snugbatch.Loader(rows_of, buffer_size=40, **keywords)


def ids(batch):
    return [] if batch.filler else batch.data["input_ids"][:, 0].tolist()


def record(batches):
    return [(batch.epoch, ids(batch), batch.loss_scale, batch.ends_update) for batch in batches]


def seen(records, epoch=0):
    return sorted(index for at, indices, *_ in records if at == epoch for index in indices)


def stored(state):
    return json.loads(json.dumps(state))
