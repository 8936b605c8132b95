"""What a Loader must know of the framework that runs its loop."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any


class Host:
    """A plain loop."""

    #: Where batches are to go, unless the Loader has been told.
    device: Any = None
    #: Added to the epoch's length, where the framework has counted other steps than the plan.
    extra_steps = 0

    def steps_accumulated(self) -> int | None:
        """Those of an update, if it is the framework that counts them."""
        return None

    def divisor(self) -> int:
        """What it divides the loss by."""
        return self.steps_accumulated() or 1

    def untrained(self) -> int:
        """How many of the batches that it has been given are not yet trained on."""
        return 0

    def start_update(self) -> None:
        """The next batch is the first of an update, whatever came before."""

    def precision(self) -> AbstractContextManager[object]:
        return nullcontext()

    def caller_of(self, model: Any) -> Any:
        """What runs the model, if that must go through a wrapper."""
        return None
