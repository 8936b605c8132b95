"""The private names of PyTorch's modules and of their wrappers."""

from __future__ import annotations

import sys
from typing import Any

from snugbatch._private import Library
from snugbatch._private.callers import is_a

_TORCH = Library("torch")


def parameter_table(module: Any) -> dict[str, Any]:
    """Where a module looks its own parameters up. Unlike ``setattr``, it takes the plain tensors that FSDP puts in."""
    table: dict[str, Any] = _TORCH.get(module, "_parameters")
    return table


def buffer_table(module: Any) -> dict[str, Any]:
    """Where a module looks its own buffers up, with those that are None."""
    table: dict[str, Any] = _TORCH.get(module, "_buffers")
    return table


def compiled_module(module: Any) -> Any:
    """The module that ``torch.compile`` has wrapped in this one, or None."""
    return _TORCH.get(module, "_orig_mod") if is_a(module, "OptimizedModule") else None


def may_have_compiled() -> bool:
    """Asked to save the seconds that importing the compiler takes. PyTorch imports it for any compiling."""
    return any(name.startswith("torch._dynamo") for name in list(sys.modules))
