"""Ranks that read different streams, on real processes."""

import random
import uuid
from operator import itemgetter

import torch.distributed as dist
from lhotse import CutSet
from lhotse_cuts import cuts_of, speech
from processes import WITH_WORKERS, complaint, launch
from torch.utils.data import DataLoader

from snugbatch import StreamingDataset, StreamingSampler
from snugbatch.lhotse import DynamicBucketingSampler

SAMPLES = [{"id": number, "frames": 1 + number * 7 % 17} for number in range(600)]
WINDOWS = [{**sample, "frames": 5} for sample in SAMPLES]


def stream(source, kind=StreamingSampler, **settings):
    return kind(source, itemgetter("frames"), max_padded=60, buffer_size=100, **settings)


def unseeded(samples):
    return lambda number: random.SystemRandom().sample(samples, len(samples))


def in_workers(source):
    data = stream(source, StreamingDataset, worker_source="whole")
    return DataLoader(data, batch_size=None, num_workers=1, collate_fn=len)


def test_ranks_that_read_different_streams_are_told_and_others_are_not(tmp_path):
    cuts_of(speech(300)).to_file(tmp_path / "cuts.jsonl")

    def lazy_cuts(seed):
        cuts = CutSet.from_jsonl_lazy(tmp_path / "cuts.jsonl").shuffle(random.Random(seed), buffer_size=50)
        return DynamicBucketingSampler(cuts, max_duration=60, buffer_size=100)

    def work():
        dist.init_process_group("gloo")
        rank = dist.get_rank()
        for batches in (
            stream(unseeded(SAMPLES)),
            stream(unseeded(WINDOWS)),
            stream(SAMPLES[rank::2]),
            stream(WINDOWS[rank::2]),
            lazy_cuts(rank),
        ):
            assert "`sharded=True`" in complaint(batches, 8)
        assert "`sharded=True`" in complaint(in_workers(SAMPLES[rank::2]), **WITH_WORKERS)
        for batches in (
            stream(SAMPLES, steps=20),
            stream(unseeded(SAMPLES[rank::2]), sharded=True, steps=20),
            stream([{**sample, "id": str(uuid.uuid4())} for sample in WINDOWS]),
            stream([{**sample, "id": f"{sample['id']} louder {rank}"} for sample in SAMPLES]),
            in_workers(SAMPLES),
            lazy_cuts(0),
        ):
            assert complaint(batches, 8) == complaint(batches, 8) == ""

    launch(2, work)
