"""Ranks that compare themselves through the process group's store, on real processes."""

import os
import random
import signal
import time
from itertools import islice

import pytest
import torch.distributed as dist
from lhotse_cuts import cuts_of, lazily, speech
from marks import slow
from processes import WITH_WORKERS, alone, complaint, launch
from torch.utils.data import DataLoader

from snugbatch import BatchSampler, StreamingDataset, StreamingSampler
from snugbatch._ranks import group_store
from snugbatch.lhotse import DynamicBucketingSampler

LENGTHS = [1 + number % 17 for number in range(200)]


def start():
    dist.init_process_group("gloo")
    return dist.get_rank()


def of_lengths(lengths=LENGTHS, epoch=None, step=0, **settings):
    sampler = BatchSampler(lengths, **{"max_padded": 60, **settings})
    if epoch is not None:
        sampler.set_epoch(epoch)
    if step:
        sampler.load_state_dict(sampler.state_dict(consumed=step))
    return sampler


def of_cuts(cuts=None, **keywords):
    return DynamicBucketingSampler(cuts or cuts_of(speech(200)), **{"max_duration": 60, "shuffle": True, **keywords})


def shuffled(items, seed):
    random.Random(seed).shuffle(items := list(items))
    return items


def of_blocks(seed):
    blocks = shuffled(([number] * 4 for number in range(200)), seed)
    return DataLoader(blocks, batch_sampler=of_lengths([4] * 200), collate_fn=list)


def test_every_rank_learns_of_a_difference_in_the_first_steps():
    def work():
        rank = start()
        for sampler, message in [
            (of_lengths(seed=42 + rank), "differ in `seed`: 4"),
            (of_lengths(seed=rank, rank="all"), "differ in `seed`"),
            (of_lengths(LENGTHS[rank::2]), "differ in their lengths"),
            (of_lengths(max_count=[None, 3][rank]), "differ in `max_count`"),
            (of_lengths(cost=lambda shape: shape.size * (1 + rank), max_cost=6), "differ in their plans"),
            (of_lengths(epoch=rank), "differ in their epoch"),
            (of_lengths(step=rank), "differ in their restored step"),
            (of_lengths(rank=0), "have the ranks 0 and 0"),
            (StreamingSampler(LENGTHS, max_padded=60, seed=rank), "differ in `seed`"),
            (of_cuts(seed=rank), "differ in `seed`"),
            (of_cuts(cuts_of(speech(200 + rank))), "differ in their lengths"),
            (of_cuts().filter(lambda cut: cut.duration > 5 * rank), "differ in their plans"),
            (of_cuts(shuffled(cuts_of([5] * 200), rank)), "differ in the order of their data"),
            (of_cuts(lazily(cuts_of(speech(200))).shuffle()), "differ in the samples that they have read"),
            (StreamingSampler(shuffled(LENGTHS, rank), max_padded=60), "seed each of its shuffles"),
            (StreamingSampler(LENGTHS[rank::2], max_padded=60), "set `sharded=True`"),
            (of_blocks(seed=rank), "differ in the order of their data"),
        ]:
            assert message in complaint(sampler)

        looked_at = of_lengths()
        if rank == 0:
            list(looked_at)
        assert "call set_epoch" in complaint(looked_at)

        made_apart = of_lengths() if rank == 0 else of_cuts()
        assert "the samplers differ" in complaint(made_apart)

        sampler = of_lengths(seed=rank)
        if rank == 0:  # A loop of its own, say for a progress bar.
            assert "differ in `seed`" in complaint(sampler)
        else:
            assert "differ in `seed`" in complaint(DataLoader(LENGTHS, batch_sampler=sampler, collate_fn=list))

    launch(2, work)


def test_the_slower_rank_learns_of_it_even_if_the_other_has_finished():
    def work():
        rank = start()
        sampler = of_lengths(seed=rank)
        if rank == 0:
            assert len(list(sampler)) == len(sampler)
        dist.barrier()
        if rank == 1:
            with pytest.raises(ValueError, match="1 in process 1, but 0 in process 0"):
                next(iter(sampler))

    launch(2, work)


def test_correct_programs_run():
    def work():
        rank = start()

        def count(sampler):
            return sum(map(len, sampler))

        if rank == 0:  # Samplers and passes that the other rank does not have.
            assert count(of_lengths(LENGTHS[:50], shuffle=False, world_size=1)) == 50
            assert count(of_lengths(LENGTHS[:50], shuffle=False)) < 50
        dist.barrier()
        train, held_out = (of_lengths(lengths) for lengths in (LENGTHS, LENGTHS[:70]))
        if rank == 1:
            next(iter(train))
        seen = 0
        for epoch in range(3):
            for sampler in (train, held_out)[:: 1 - 2 * rank]:
                seen += count(sampler) if sampler is train else 0
                held_out.set_epoch(epoch + 5)
                if rank == 0 or epoch == 2:
                    count(held_out)
                dist.barrier()

        for sampler in (
            of_lengths(LENGTHS[rank::2], seed=rank, world_size=1),
            of_lengths(seed=rank, shuffle=False),
            of_cuts(seed=rank, shuffle=False),
            of_cuts(seed="trng"),
            of_cuts(cuts_of(speech(200), prefix=f"ids drawn by process {rank}")),
            of_cuts(lazily(cuts_of(speech(200))).shuffle(random.Random(0)), buffer_size=50),
            of_blocks(seed=0),
            StreamingSampler(LENGTHS[rank::2], max_padded=60, sharded=True, steps=5, seed=rank),
            StreamingSampler(LENGTHS, max_padded=60, buffer_size=50),
        ):
            assert not complaint(sampler)

        one = of_lengths(seed=1)
        other = of_lengths(seed=2)
        for sampler in (one, other)[:: 1 - 2 * rank]:
            assert not complaint(sampler)

        ahead = of_lengths()  # One rank is many epochs ahead of the other.
        for turn in range(2):
            for _ in range(10 * (turn == rank)):
                count(ahead)
            dist.barrier()
        return seen

    assert sum(launch(2, work)) == 3 * len(LENGTHS)


@pytest.mark.parametrize(
    ("start_method", "in_a_file"),
    [
        ("fork", False),
        ("fork", True),
        slow("spawn", False),
        slow("spawn", True),
    ],
)
def test_workers_compare_for_their_process(start_method, in_a_file, tmp_path):
    def work():
        rank = int(os.environ.pop("RANK"))
        del os.environ["WORLD_SIZE"]
        dist.init_process_group("gloo", f"file://{tmp_path}/store" if in_a_file else None, rank=rank, world_size=2)

        def loader_of(lengths):
            stream = StreamingDataset(lengths, max_padded=60, buffer_size=50, worker_source="whole")
            options = {"num_workers": 1 + (start_method == "fork"), "multiprocessing_context": start_method}
            return DataLoader(stream, batch_size=None, collate_fn=len, **options)

        agreed, seen = loader_of(LENGTHS), 0
        for epoch in range(2):
            agreed.dataset.set_epoch(epoch)
            seen += sum(agreed)
        return seen, complaint(loader_of(shuffled(LENGTHS, rank)), **WITH_WORKERS)

    seen, found = zip(*launch(2, work), strict=True)
    assert sum(seen) == 2 * len(LENGTHS)
    assert "differ in the samples that they have read" in "".join(found)


def test_a_worker_connects_once_and_waits_out_a_slow_connection(monkeypatch, tmp_path):
    connect = group_store.Group._connect

    def slowly(group):
        if group.is_worker:
            (tmp_path / f"{os.getpid()}").touch(exist_ok=False)
            time.sleep(1.5)
        return connect(group)

    def work():
        stream = StreamingDataset(shuffled(LENGTHS, start()), max_padded=60, buffer_size=50, worker_source="whole")
        return complaint(DataLoader(stream, batch_size=None, collate_fn=len, num_workers=1), **WITH_WORKERS)

    monkeypatch.setattr(group_store.Group, "_connect", slowly)
    assert all("differ in the samples that they have read" in found for found in launch(2, work))


def test_subgroups_may_differ_but_each_must_be_whole():
    def work():
        process = start()
        pair, place = divmod(process, 2)
        assert not complaint(of_lengths(rank=pair, world_size=2)), "tensor-parallel replicas"
        assert not complaint(of_lengths(LENGTHS[pair:], seed=pair, rank=place, world_size=2)), "two models"
        assert not complaint(of_lengths(rank=pair, world_size=2) if place == 0 else LENGTHS), "one reader a replica"
        assert "differ in `seed`" in complaint(of_lengths(seed=process, rank=pair, world_size=2))
        assert "have the ranks 0 and 0" in complaint(of_lengths(rank=0, world_size=2))

    launch(4, work)


def test_a_restarted_job_ignores_what_its_last_attempt_left_in_the_store():
    def job():
        store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)

        def attempt(seeds, first):
            def work():
                rank = int(os.environ["RANK"])
                client = dist.TCPStore("127.0.0.1", store.port)
                dist.init_process_group("gloo", store=client, rank=rank, world_size=2)
                sampler, found = of_lengths(seed=seeds[rank], epoch=seeds[0]), None
                for turn in (first, 1 - first):
                    try:
                        list(islice(sampler, 3 * (turn == rank)))
                    except ValueError as error:
                        found = str(error)
                    dist.barrier()
                return found

            found = launch(2, work)
            for key in store.list_keys():  # Gloo cannot bear its own old keys.
                if "snugbatch" not in key:
                    store.delete_key(key)
            return found

        assert attempt((1, 1), first=0) == attempt((2, 2), first=1) == [None, None]
        assert "differ in `seed`" in attempt((3, 4), first=0)[1]

    alone(job)


def test_the_store_does_not_grow():
    def work():
        start()
        store, sizes = dist.group.WORLD.get_group_store(), []
        while isinstance(store, dist.PrefixStore):
            store = store.underlying_store
        for _ in range(2):
            for epoch in range(20):
                list(of_lengths(LENGTHS[:20], epoch=epoch))
            dist.barrier()
            keys = [key for key in store.list_keys() if "snugbatch" in key]
            sizes.append((len(keys), sum(map(len, store.multi_get(keys)))))
            dist.barrier()
        return sizes

    (keys, size), (later_keys, later_size) = launch(2, work)[0]
    assert keys == later_keys == 3 and later_size < 1.05 * size


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL], ids=["stuck", "gone"])
def test_a_pass_goes_on_without_the_stores_host(fate, tmp_path, monkeypatch):
    monkeypatch.setattr(group_store, "_SECONDS_FOR_AN_ANSWER", 0.5)

    def job():
        if (host := os.fork()) == 0:
            store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
            (tmp_path / str(store.port)).touch()
            signal.pause()
        while not (ports := os.listdir(tmp_path)):
            time.sleep(0.01)

        def work():
            rank = int(os.environ["RANK"])
            dist.init_process_group("gloo", store=dist.TCPStore("127.0.0.1", int(ports[0])), rank=rank, world_size=2)
            dist.barrier()
            if rank == 0:
                os.kill(host, fate)
            dist.barrier()
            return sum(map(len, of_lengths()))

        return launch(2, work)

    assert sum(alone(job)) == len(LENGTHS)
