"""The samplers behind release 2's stored states: release 1's, and those it lacked. Nothing here may change a plan."""

import random
from itertools import islice
from operator import itemgetter
from pathlib import Path

from pinned_cases import CASES as OF_RELEASE_1
from pinned_cases import SAMPLES, Case, LhotseCase, WorkersCase, known, lengths, of_cuts, pairs, stream
from pinned_trainers import TRAINER_CASES

import snugbatch

STATES = Path(__file__).with_name("states.json")


def labels():
    return [("common", "usual", "rare")[number // 350] for number in lengths(seed=4)]


def mixed(**settings):
    return known(max_padded=8000, source_labels=labels(), **settings)


def by_blurred_length(sizes, rng):
    """Without `rng`, whose numbers a release of NumPy may change."""
    return sorted(range(len(sizes)), key=lambda number: sizes[number] + number % 20)


class Tape:
    """A source with a state of its own."""

    def __init__(self, first=0, last=SAMPLES):
        self.samples = list(enumerate(lengths()))[first:last]
        self.at = self.start = 0

    def __iter__(self):
        self.at, self.start = self.start, 0
        for sample in islice(self.samples, self.at, None):
            self.at += 1
            yield sample

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        self.at = self.start = state["at"]


def stream_of(source, kind=snugbatch.StreamingSampler, **settings):
    return kind(source, itemgetter(1), max_padded=8000, buffer_size=1000, seed=7, **settings)


def interleaved():
    return stream_of(snugbatch.interleave([Tape(0, 2000), Tape(2000)], [1, 2], seed=3, cycle=True), steps=900)


class EverySecondGoes:
    """A transform with a generator of its own, as Lhotse's have."""

    def __init__(self):
        self.random = random.Random(1)

    def __call__(self, cuts):
        return cuts.subset(first=max(1, len(cuts) // 2)) if self.random.random() < 0.5 else cuts


CASES = TRAINER_CASES | OF_RELEASE_1
CASES |= {
    "a stated time model": Case(lambda: known(max_padded=8000, time_model=(2000, 10), scale_by="epoch"), 80),
    "an order of the user's": Case(lambda: known(max_padded=8000, order=by_blurred_length), 80),
    "mixture": Case(lambda: mixed(temperature=3, epoch_samples=15_000), 160),
    "mixture after a change of proportions": Case(
        lambda: mixed(proportions={"common": 1, "usual": 1, "rare": 1}, proportions_by="length"),
        40,
        earlier=(lambda: mixed(temperature=3), 160),
    ),
    "partition": Case(lambda: known(max_padded=8000, partition=labels(), partition_by="step"), 80),
    "global batches": Case(lambda: known(sampler="packing", max_total=4096, update_samples=256), 200),
    "global batches after an elastic resume": Case(
        lambda: known(max_padded=6000, world_size=3, update_samples=256),
        60,
        earlier=(lambda: known(max_padded=8000, update_samples=256), 160),
    ),
    "two budgets": Case(lambda: known(table=pairs(), sampler="packing", max_total_per_axis=[4096, 5000]), 200),
    "stream, partitioned": Case(lambda: stream(max_padded=8000, partition=lambda sample: sample[0] % 3), 280),
    "stream of a source with a state": Case(lambda: stream_of(Tape()), 400),
    "stream of interleaved sources": Case(interleaved, 400),
    "workers, a source with a state": WorkersCase(
        lambda: stream_of(Tape(), snugbatch.StreamingDataset, worker_source="whole"), 301, stateful=True
    ),
    "Lhotse, lazy, accumulating": LhotseCase(lambda: of_cuts(True, max_duration=200, accumulate=2), 150),
    "Lhotse, lazy, transformed": LhotseCase(lambda: of_cuts(True, max_duration=200).map(EverySecondGoes()), 150),
}
