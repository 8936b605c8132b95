"""Lightning's training loop, which is private as a whole. Nothing here imports Lightning."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from snugbatch._private import Library
from snugbatch._private.callers import LIGHTNING, is_a, is_running, objects_calling

_LIGHTNING = Library("lightning")

Around = Callable[[Any], AbstractContextManager[object]]


def trainer_running() -> Any:
    """The trainer whose ``fit`` is on the call stack, or None."""
    trainers = (each for each in objects_calling(*LIGHTNING) if is_a(each, "Trainer"))
    return next((each for each in trainers if each.state.fn == "fit"), None)


def loaders_starting() -> Any:
    """The CombinedLoader, in which Lightning keeps even a single loader, that is making its iterators; or None."""
    return next((each for each in objects_calling() if is_a(each, "CombinedLoader")), None)


def _loop(trainer: Any) -> Any:
    return _LIGHTNING.get(trainer, "fit_loop")


def around_training(trainer: Any, around: Around) -> None:
    """No public hook comes after every strategy has restored the checkpoint, but before the loaders start."""
    _wrap(_loop(trainer), "run", around)


def around_training_start(trainer: Any, around: Around) -> None:
    """By then the loaders have started, and the counters are those that training goes on from."""
    _wrap(_loop(trainer), "on_run_start", around)


def around_epoch_start(trainer: Any, around: Around) -> None:
    """It starts a reloaded loader's workers, and only then sets the epoch."""
    _wrap(_loop(trainer), "on_advance_start", around)


def around_loaders_start(trainer: Any, around: Around) -> None:
    """It comes before training and before each epoch, and does nothing unless the loaders are to be asked for."""
    _wrap(_loop(trainer), "setup_data", around)


def training_has_begun() -> bool:
    """Whether every strategy has restored the checkpoint by now. The loaders may be started before that."""
    return any(is_running(f"{package}.loops.fit_loop", "run") for package in ("lightning.pytorch", "pytorch_lightning"))


def take_saved_states(trainer: Any) -> list[Any]:
    """The checkpoint's, one for each stateful loader. Lightning would load them only in some kinds of resume."""
    states = list(_LIGHTNING.get(_loop(trainer), "_combined_loader_states_to_load"))
    _LIGHTNING.set(_loop(trainer), "_combined_loader_states_to_load", [])
    return states


def fetcher(trainer: Any) -> Any:
    return _LIGHTNING.get(_loop(trainer), "_data_fetcher")


def _wrap(loop: Any, name: str, around: Around) -> None:
    """Replaces an earlier wrapping, and pickles."""
    _LIGHTNING.set(loop, name, partial(_call_inside, loop, name, around))


def _call_inside(loop: Any, name: str, around: Around) -> None:
    with around(loop.trainer):
        getattr(type(loop), name)(loop)


def _progress(trainer: Any) -> dict[str, Any]:
    loop = _loop(trainer)
    batches = _LIGHTNING.get(_LIGHTNING.get(loop, "epoch_loop"), "batch_progress")
    return {"epoch_progress": _LIGHTNING.get(loop, "epoch_progress"), "epoch_loop.batch_progress": batches}


def counters(trainer: Any) -> dict[str, Any]:
    """The counts of epochs and batches, as a checkpoint holds them."""
    return {name: progress.state_dict() for name, progress in _progress(trainer).items()}


def restart_from(trainer: Any, counts: dict[str, Any]) -> None:
    for name, progress in _progress(trainer).items():
        progress.load_state_dict(counts[name])
    _LIGHTNING.set(_loop(trainer), "restarting", True)
    _LIGHTNING.get(_loop(trainer), "update_restart_stage")()


def loaders(trainer: Any) -> list[Any]:
    """The training loaders, if they have been started."""
    combined = _LIGHTNING.get(_loop(trainer), "_combined_loader")
    return [] if combined is None else list(combined.flattened)


def stop_loaders(trainer: Any) -> None:
    """Ends their workers and drops what was read ahead, so that the loop asks for the loaders again."""
    loop = _loop(trainer)
    _LIGHTNING.get(loop, "_data_fetcher").teardown()
    _LIGHTNING.set(loop, "_combined_loader", None)


def start_loaders(trainer: Any) -> None:
    _LIGHTNING.get(_loop(trainer), "setup_data")()


def reload_from_next_epoch(trainer: Any) -> None:
    trainer.reload_dataloaders_every_n_epochs = 1
    _LIGHTNING.set(_loop(trainer), "_last_train_dl_reload_epoch", trainer.current_epoch)
