"""The inputs and the samplers behind release 1's stored states. Nothing here may change: the digests depend on it."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

import snugbatch

STATES = Path(__file__).with_name("states.json")
SAMPLES = 20_000


@cache
def lengths(count=SAMPLES, seed=1):
    """Whole numbers from 1 to 1,000 with a long tail, from Knuth's 64-bit linear congruential generator."""
    drawn, state = [], seed
    for _ in range(count):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        drawn.append(1 + (state >> 48) * (state >> 32 & 0xFFFF) * 1000 // 2**32)
    return drawn


def digest(batches):
    """Of each batch's sample numbers, in order."""
    batches = [[int(sample) for sample in batch] for batch in batches]
    return f"{len(batches)} batches, {hashlib.sha256(json.dumps(batches).encode()).hexdigest()[:16]}"


def attention_cost(shape):
    return shape.size * shape.longest() * (1 + shape.longest() / 1024)


def known(count=SAMPLES, table=None, **settings):
    return snugbatch.BatchSampler(table or lengths(count), rank="all", **{"world_size": 4, "seed": 7, **settings})


def stream(kind=snugbatch.StreamingSampler, **settings):
    settings = {"buffer_size": 6000, "seed": 7, **settings}
    if "sharded" not in settings:
        settings = {"rank": "all", "world_size": 4, **settings}
    return kind(list(enumerate(lengths())), itemgetter(1), **settings)


@dataclass
class Case:
    """`make` builds the sampler, which is saved after `taken` batches of `epoch`."""

    make: object
    taken: int
    epoch: int = 2
    #: A sampler of other settings that began the epoch, and its number of batches.
    earlier: tuple = ()

    def saved(self):
        sampler = self.make()
        sampler.set_epoch(self.epoch)
        if self.earlier:
            sampler.load_state_dict(type(self)(*self.earlier, self.epoch).saved())
        assert len(list(islice(sampler, self.taken))) == self.taken
        return sampler.state_dict()

    def rest(self, state):
        sampler = self.make()
        sampler.load_state_dict(state)
        sampler.set_epoch(self.epoch)
        return [self.numbers(batch) for batch in sampler]

    def numbers(self, batch):
        return batch.indices


@dataclass
class WorkersCase(Case):
    """A StreamingDataset under two workers. The state is the last batch's, or else a StatefulDataLoader's."""

    stateful: bool = False

    def loader(self):
        from torch.utils.data import DataLoader
        from torchdata.stateful_dataloader import StatefulDataLoader

        dataset = self.make()
        dataset.set_epoch(self.epoch)
        kind = StatefulDataLoader if self.stateful else DataLoader
        return kind(dataset, batch_size=None, num_workers=2, collate_fn=numbers_and_state)

    def saved(self):
        loader = self.loader()
        *_, (_, state) = islice(loader, self.taken)
        return loader.state_dict() if self.stateful else state

    def rest(self, state):
        loader = self.loader()
        (loader if self.stateful else loader.dataset).load_state_dict(state)
        return [numbers for numbers, _ in loader]


def numbers_and_state(batch):
    return [number for number, _ in batch], batch.state_dict()


def whole_stream():
    return stream(snugbatch.StreamingDataset, max_padded=16_000, rank=1, accumulate=2, worker_source="whole")


def workers_part(epoch):
    from torch.utils.data import get_worker_info

    return list(enumerate(lengths()))[get_worker_info().id :: 2]


def parted_stream():
    return snugbatch.StreamingDataset(
        workers_part, itemgetter(1), max_padded=16_000, buffer_size=4000, worker_source="part"
    )


class LhotseCase(Case):
    def numbers(self, batch):
        return [cut.id for cut in batch]


@cache
def cuts():
    from lhotse import CutSet, MonoCut

    return CutSet.from_cuts(MonoCut(str(number), 0, length / 32, 0) for number, length in enumerate(lengths()))


def of_cuts(lazy, **keywords):
    from snugbatch.lhotse import DynamicBucketingSampler

    source = cuts().repeat(times=1, preserve_id=True) if lazy else cuts()
    keywords = {"shuffle": True, "seed": 7, "rank": 1, "world_size": 2, "buffer_size": 6000, **keywords}
    return DynamicBucketingSampler(source, **keywords)


def fixed_sizes():
    from lhotse.dataset.sampling.dynamic_bucketing import FixedBucketBatchSizeConstraint

    return FixedBucketBatchSizeConstraint([2, 5, 10, 20, 32], [120, 60, 30, 16, 9])


def summed_squares():
    from lhotse.dataset.sampling.base import SamplingConstraint

    @dataclass
    class SummedSquares(SamplingConstraint):
        """Each cut takes 50 and the square of its duration, of 1,500 in all."""

        costs: list = field(default_factory=list)

        def add(self, example):
            self.costs.append(50 + example.duration**2)

        def exceeded(self):
            return sum(self.costs) > 1500

        def close_to_exceeding(self):
            return sum(self.costs) + self.costs[-1] > 1500

        def reset(self):
            self.costs = []

        def measure_length(self, example):
            return example.duration

    return SummedSquares()


def pairs():
    return list(zip(lengths(), lengths(seed=2), strict=True))


CASES = {
    "bucketing": Case(lambda: known(max_padded=8000), 160),
    "bucketing at step 0": Case(lambda: known(max_padded=8000), 0),
    "bucketing, 120,000 samples": Case(lambda: known(120_000, max_padded=8000, world_size=16), 800),
    "bucketing with accumulation": Case(lambda: known(max_padded=8000, quadratic=2000, accumulate=4), 100),
    "bucketing with shapes": Case(lambda: known(max_padded=8000, max_shapes=8, size_multiple=2, tail="drop"), 40),
    "bucketing with weights": Case(lambda: known(max_total=8000, weights=lengths(seed=3), worst_first=True), 40),
    "bucketing on two axes": Case(lambda: known(table=pairs(), max_padded=16_000), 80),
    "bucketing under a cost": Case(lambda: known(cost=attention_cost, max_cost=12_000), 80),
    "bucketing, unshuffled": Case(lambda: known(max_padded=8000, shuffle=False), 80),
    "bucketing after an elastic resume": Case(
        lambda: known(max_padded=6000, world_size=3), 60, earlier=(lambda: known(max_padded=8000), 160)
    ),
    "packing": Case(lambda: known(sampler="packing", max_total=4096), 200),
    "sorted": Case(lambda: known(sampler="sorted", max_padded=8000), 80),
    "random": Case(lambda: known(sampler="random", max_padded=8000), 80),
    "sequential": Case(lambda: known(sampler="sequential", max_padded=8000), 80),
    "stream": Case(lambda: stream(max_padded=8000), 280),
    "stream at step 0": Case(lambda: stream(max_padded=8000), 0),
    "stream, packed": Case(lambda: stream(sampler="packing", max_total=4096, accumulate=2), 400),
    "stream, sharded": Case(lambda: stream(max_padded=8000, sharded=True, steps=1000), 250),
    "stream after an elastic resume": Case(
        lambda: stream(max_padded=6000, world_size=3), 30, earlier=(lambda: stream(max_padded=8000), 240)
    ),
    "workers, a batch's state": WorkersCase(whole_stream, 31),
    "workers, a stateful loader": WorkersCase(whole_stream, 31, stateful=True),
    "workers with parts, a stateful loader": WorkersCase(parted_stream, 171, stateful=True),
}
for kind, lazy in [("eager", False), ("lazy", True)]:
    CASES |= {
        f"Lhotse, {kind}": LhotseCase(lambda lazy=lazy: of_cuts(lazy, max_duration=200), 150),
        f"Lhotse, {kind}, at step 0": LhotseCase(lambda lazy=lazy: of_cuts(lazy, max_duration=200), 0),
        f"Lhotse, {kind}, unshuffled": LhotseCase(
            lambda lazy=lazy: of_cuts(lazy, max_duration=200, shuffle=False), 150
        ),
        f"Lhotse, {kind}, num_buckets": LhotseCase(
            lambda lazy=lazy: of_cuts(lazy, max_duration=1000, num_buckets=30, drop_last=True), 30
        ),
        f"Lhotse, {kind}, num_buckets, at step 0": LhotseCase(
            lambda lazy=lazy: of_cuts(lazy, max_duration=1000, num_buckets=30, drop_last=True), 0
        ),
        f"Lhotse, {kind}, fixed sizes": LhotseCase(lambda lazy=lazy: of_cuts(lazy, constraint=fixed_sizes()), 150),
        f"Lhotse, {kind}, fixed sizes, at step 0": LhotseCase(
            lambda lazy=lazy: of_cuts(lazy, constraint=fixed_sizes()), 0
        ),
        f"Lhotse, {kind}, own constraint": LhotseCase(
            lambda lazy=lazy: of_cuts(lazy, constraint=summed_squares()), 500
        ),
    }
