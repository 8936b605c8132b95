"""Sees a step's communication, through PyTorch's dispatch modes."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from snugbatch._private import Library

_TORCH = Library("torch")


@contextlib.contextmanager
def collectives_refused(message: str) -> Iterator[None]:
    """Raises ValueError in place of any exchange between processes, before this one could come to wait in it."""
    mode: Any = _TORCH.get(importlib.import_module("torch.utils._python_dispatch"), "TorchDispatchMode")

    class Refusing(mode):  # type: ignore[misc]
        supports_higher_order_operators = True

        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if "c10d" in operator.namespace:
                raise ValueError(message.format(operator=operator.name()))
            return operator(*args, **(kwargs or {}))

    with Refusing():
        yield
