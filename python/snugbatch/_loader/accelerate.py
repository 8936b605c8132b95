"""Accelerate's ``prepare`` hands a Loader back untouched, so the Loader does what a prepared DataLoader would."""

from __future__ import annotations

import gc
import sys
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from snugbatch._core.samplers import CheckpointError
from snugbatch._loader.hosts import Host
from snugbatch._private.accelerate import prepared_schedulers

if TYPE_CHECKING:
    from snugbatch._loader.loader import Loader

#: The attribute under which an Accelerator holds its `_Saver`.
_SAVER = "snugbatch_saver"


class Accelerate(Host):
    def __init__(self, accelerator: Any) -> None:
        self._accelerator = weakref.ref(accelerator)
        self._steps = int(accelerator.gradient_accumulation_steps)
        self.device = accelerator.device if accelerator.device_placement and accelerator.device.type != "cpu" else None

    @classmethod
    def find(cls, known: Host, knows_its_rank: bool) -> Host:
        """The host of a Loader, which need not have been prepared."""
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

    def step_schedulers_once(self) -> None:
        """Accelerate steps them once for each process, as it takes their length for that of an unsharded loader."""
        if (accelerator := self._accelerator()) is not None:
            for scheduler in prepared_schedulers(accelerator):
                scheduler.split_batches = True


def prepare(loader: Loader, accelerator: Any) -> None:
    if not hasattr(accelerator, _SAVER):
        saver = _Saver(accelerator)
        setattr(accelerator, _SAVER, saver)
        accelerator.register_save_state_pre_hook(saver.save)
        accelerator.register_load_state_pre_hook(saver.load)
    getattr(accelerator, _SAVER).add(loader)
    loader._host = Accelerate(accelerator)


class _Saver:
    """Puts the prepared Loaders' states into ``save_state``'s folder, numbered as Accelerate numbers its own."""

    def __init__(self, accelerator: Any) -> None:
        self._saves_on_each_node = accelerator.project_configuration.save_on_each_node
        self._state = accelerator.state
        self._loaders: list[weakref.ref[Loader]] = []

    def add(self, loader: Loader) -> None:
        if all(each() is not loader for each in self._loaders):
            self._loaders.append(weakref.ref(loader))

    def _files(self, folder: str) -> list[tuple[Loader, Path, bool]]:
        """Each Loader, its file, and whether this process writes it."""
        state, files = self._state, []
        writes_for_all = state.is_local_main_process if self._saves_on_each_node else state.is_main_process
        for number, loader in enumerate(filter(None, (each() for each in self._loaders))):
            is_own = loader._setup.keywords.get("sharded") or loader._setup.keywords.get("world_size") == 1
            name = f"snugbatch_loader_{number}" + (f"_{state.process_index}" if is_own else "")
            files.append((loader, Path(folder, f"{name}.bin"), bool(is_own or writes_for_all)))
        return files

    def save(self, models: object, weights: object, folder: str) -> None:
        for loader, path, is_writer in self._files(folder):
            if is_writer:
                torch.save(loader.state_dict(), path)

    def load(self, models: object, folder: str) -> None:
        for loader, path, _ in self._files(folder):
            if path.exists():
                loader.load_state_dict(torch.load(path, weights_only=False))  # As Accelerate loads a sampler.
            elif loader._setup.keywords.get("shuffle", True):
                raise CheckpointError(
                    f"{path} is missing, so this Loader would start its data again. The state was saved with other "
                    "loaders; to load it all the same, prepare this one after load_state"
                )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaders": []}
