"""What a Loader must know of the framework that runs its loop. Lightning has a file of its own."""

from __future__ import annotations

import gc
import sys
import weakref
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


class Accelerate(Host):
    """``prepare`` hands a Loader back untouched, so the Loader looks for the Accelerator and does its part."""

    def __init__(self, accelerator: Any) -> None:
        self._accelerator = weakref.ref(accelerator)
        self._steps = int(accelerator.gradient_accumulation_steps)
        self.device = accelerator.device if accelerator.device_placement and accelerator.device.type != "cpu" else None

    @classmethod
    def find(cls, known: Host, knows_its_rank: bool) -> Host:
        state = sys.modules.get("accelerate.state")
        if state is None or not state.is_initialized():
            return Host()
        accelerator = known._accelerator() if isinstance(known, cls) else None
        shared = state.AcceleratorState()
        shares_ranks = shared.parallelism_config is not None and shared.parallelism_config.non_data_parallel_size > 1
        if accelerator is None and (shares_ranks or shared.device.type != "cpu" or state.GradientState().num_steps > 1):
            # That state outlives its Accelerator, which only the garbage collector knows of.
            kind = sys.modules["accelerate"].Accelerator
            kinds = (kind, *kind.__subclasses__())
            accelerator = next((each for each in reversed(gc.get_referrers(*kinds)) if type(each) in kinds), None)
        if accelerator is None:
            return Host()
        if shares_ranks and not knows_its_rank:
            raise ValueError(
                "under tensor or context parallelism, several processes must get the same batch; give the Loader the "
                "data-parallel `rank` and `world_size`"
            )
        return cls(accelerator)

    def steps_accumulated(self) -> int | None:
        return self._steps if self._steps > 1 else None

    def start_update(self) -> None:
        if (accelerator := self._accelerator()) is not None:
            accelerator.step = 0
