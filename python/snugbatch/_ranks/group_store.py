"""The process group's key-value store, used so that nobody can hang on it."""

from __future__ import annotations

import os
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, ClassVar, TypeVar

from snugbatch._ranks.placement import distributed_job

T = TypeVar("T")

#: A store answers in a millisecond, but stops while it looks up a new client's name, for 5 s if a DNS packet is lost.
#: After this long its host is taken to be stuck, and training goes on without it.
_SECONDS_FOR_AN_ANSWER = 20.0


class _ThisProcess:
    #: Whatever a store holds from before this time was left by an earlier attempt of the job.
    born = time.time()
    #: It was forked from a member of the group, as a DataLoader's worker is, and must leave that one's socket alone.
    is_offshoot = False
    asking: threading.Thread | None = None
    #: A worker connects once, since each new connection holds the store up.
    workers_connections: ClassVar[dict[Group, Connection]] = {}


def _after_fork() -> None:
    _ThisProcess.is_offshoot, _ThisProcess.asking = distributed_job() is not None, None
    _ThisProcess.workers_connections = {}
    if not _ThisProcess.is_offshoot:
        _ThisProcess.born = time.time()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Connection:
    """Reads and writes one record for each process. No call waits for a key, and none is ever deleted."""

    def __init__(self, store: Any, prefix: str) -> None:
        self._store, self._prefix = store, prefix

    def read(self, process: int) -> str:
        key = f"{self._prefix}/{process}"
        return str(self._store.get(key).decode()) if self._store.check([key]) else ""

    def swap(self, process: int, old: str, new: str) -> bool:
        """False if the record is no longer ``old``: a process shares it with its workers."""
        return bool(self._store.compare_set(f"{self._prefix}/{process}", old, new).decode() == new)


@dataclass(frozen=True)
class Group:
    """This process's place in the default process group, or that of the process whose worker it is."""

    process: int
    processes: int
    born: float
    is_worker: bool
    #: For a spawned worker, which has no process group: the keys' prefix, and the store's file or its host and port.
    address: tuple[str, str, int | None] | None = None

    @classmethod
    def current(cls) -> Group | None:
        job = distributed_job()
        if job is None or not job.world_size or job.world_size == 1:
            return None
        return cls(job.rank or 0, job.world_size, _ThisProcess.born, _ThisProcess.is_offshoot)

    def for_spawned_worker(self) -> Group | None:
        from torch.distributed import FileStore, TCPStore

        def address(connection: Connection) -> tuple[str, str, int | None] | None:
            store, prefix = connection._store, connection._prefix
            if isinstance(store, TCPStore):
                return prefix, store.host, store.port
            return (prefix, store.path, None) if isinstance(store, FileStore) else None

        found = self.address or self.ask(address)
        return replace(self, is_worker=True, address=found) if found else None

    def _connect(self) -> Connection:
        from torch import distributed

        if self.address is not None:
            prefix, place, port = self.address
            if port is None:
                return Connection(distributed.FileStore(place), prefix)
            timeout = timedelta(seconds=_SECONDS_FOR_AN_ANSWER)
            return Connection(distributed.TCPStore(place, port, timeout=timeout, wait_for_workers=False), prefix)
        store = distributed.group.WORLD.get_group_store()
        store = store.clone() if self.is_worker else store
        # Jobs may share a store under prefixes of their own, which a spawned worker cannot be told. This stands in.
        job = store.compare_set("snugbatch", "", secrets.token_hex(8)).decode()
        while isinstance(store, distributed.PrefixStore):
            store = store.underlying_store
        return Connection(store, f"snugbatch/{job}/{self.processes}")

    def _connection(self) -> Connection:
        if not self.is_worker:
            return self._connect()
        if self not in _ThisProcess.workers_connections:
            _ThisProcess.workers_connections[self] = self._connect()
        return _ThisProcess.workers_connections[self]

    def ask(self, question: Callable[[Connection], T]) -> T | None:
        """None if the store is stuck or gone, as it is once its host has finished."""
        if _ThisProcess.asking is not None and _ThisProcess.asking.is_alive():
            return None
        answers: list[T] = []

        def work() -> None:
            try:
                answers.append(question(self._connection()))
            except RuntimeError:
                return

        _ThisProcess.asking = thread = threading.Thread(target=work, name="snugbatch rank check", daemon=True)
        thread.start()
        thread.join(_SECONDS_FOR_AN_ANSWER)
        return answers[0] if answers else None
