"""The private names of Python's multiprocessing."""

from __future__ import annotations

from typing import Any

from snugbatch._private import Library

_MULTIPROCESSING = Library("multiprocessing")


def inherited_by_children() -> dict[str, Any]:
    """Settings that each new process gets a copy of. Unlike the environment, they also pass through a fork server."""
    import multiprocessing

    settings: dict[str, Any] = _MULTIPROCESSING.get(multiprocessing.current_process(), "_config")
    return settings
