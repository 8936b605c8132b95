"""What an Accelerator keeps to itself. Nothing here imports Accelerate."""

from __future__ import annotations

import sys
from typing import Any

from snugbatch._private import Library

_ACCELERATE = Library("accelerate")


def accelerator_preparing(depth: int) -> Any:
    """The Accelerator, if it is its ``prepare`` that runs so many frames above the caller; or None."""
    frame = sys._getframe(depth + 1)
    is_preparing = frame.f_code.co_name == "prepare" and frame.f_globals.get("__name__") == "accelerate.accelerator"
    return frame.f_locals["self"] if is_preparing else None


def prepared_schedulers(accelerator: Any) -> list[Any]:
    return list(_ACCELERATE.get(accelerator, "_schedulers"))
