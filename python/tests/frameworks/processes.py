"""Runs a function in a group of processes, as a launcher would. They are forked, since the imports are slow."""

import contextlib
import functools
import gc
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
import traceback
from multiprocessing.connection import wait
from pathlib import Path

import torch
from torch.distributed.launcher import LaunchConfig, elastic_launch

TIMEOUT = 120


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _run_rank(work, rank, world_size, port, result, sets_rank):
    os.setpgid(0, 0)
    gc.freeze()  # Or each collection would walk, and so copy, all that was imported.
    # OpenMP's threads do not survive a fork.
    torch.set_num_threads(1)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1", ACCELERATE_USE_CPU="true", HF_HUB_OFFLINE="1")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    if world_size > 1:
        os.environ.update(WORLD_SIZE=str(world_size), LOCAL_WORLD_SIZE=str(world_size), LOCAL_RANK=str(rank))
        if sets_rank:
            os.environ["RANK"] = str(rank)
    if accelerate := sys.modules.get("accelerate.state"):  # A test in the parent may have made an Accelerator.
        accelerate.AcceleratorState._reset_state(reset_partial_state=True)
        accelerate.GradientState._reset_state()
    try:
        result.write_bytes(pickle.dumps(work()))
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def launch(world_size, work, sets_rank=True):
    """What `work()` returns on each rank. It must start the process group itself, as a training script does."""
    context, port = multiprocessing.get_context("fork"), _free_port()
    with tempfile.TemporaryDirectory() as folder:
        results = [Path(folder, str(rank)) for rank in range(world_size)]
        ranks = [
            context.Process(target=_run_rank, args=(work, rank, world_size, port, result, sets_rank))
            for rank, result in enumerate(results)
        ]
        for process in ranks:
            process.start()
        try:
            deadline = time.monotonic() + TIMEOUT
            while running := [process for process in ranks if process.exitcode is None]:
                assert time.monotonic() < deadline, f"{len(running)} ranks still run after {TIMEOUT} s"
                assert not any(process.exitcode for process in ranks), "a rank failed; see its output"
                wait([process.sentinel for process in running], timeout=0.05)
            assert not any(process.exitcode for process in ranks), "a rank failed; see its output"
        finally:
            for process in ranks:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # With its loaders' workers.
                process.join()
        return [pickle.loads(result.read_bytes()) for result in results]


def torchrun(world_size, work):
    """The same through torchrun's own agent, which here forks the ranks in place of starting a script."""

    def rank():
        # This renews the thread pool that a fork leaves broken, which autograd's threads would otherwise race to do.
        torch.set_num_threads(1)
        return work()

    def agent():
        options = {"rdzv_backend": "static", "rdzv_endpoint": f"127.0.0.1:{_free_port()}", "rdzv_configs": {"rank": 0}}
        options |= {"run_id": "test", "local_addr": "127.0.0.1", "max_restarts": 0, "start_method": "fork"}
        results = elastic_launch(LaunchConfig(1, 1, world_size, **options), rank)()
        return [results[number] for number in range(world_size)]

    return alone(agent)


def alone(work):
    """Runs `work` in one process of its own, which keeps the frameworks' global state out of other tests."""
    return launch(1, work)[0]


def in_own_process(test):
    """Runs a whole test by `alone`."""

    @functools.wraps(test)
    def forked(**fixtures):
        alone(lambda: test(**fixtures))

    return forked


#: Workers read ahead, so the faster rank's first batches are made before the slower rank has said anything.
WITH_WORKERS = {"steps": 14}


def complaint(batches, steps=3):
    """The error of the first steps, between which the ranks meet as they do in training."""
    batches, found = iter(batches), ""
    for _ in range(steps):
        try:
            found = found or (next(batches) and "")
        except ValueError as error:
            found = str(error)
        torch.distributed.barrier()
    return found
