"""The counters of Lightning's loop as its checkpoints hold them, and how to make them go on where the samplers do."""

from __future__ import annotations

from typing import Any

from snugbatch._private import Library

_LIGHTNING = Library("lightning")


def _batches(loop: dict[str, Any]) -> Any:
    return _LIGHTNING.entry(loop, "epoch_loop.batch_progress")


def _epochs(loop: dict[str, Any]) -> Any:
    return _LIGHTNING.entry(loop, "epoch_progress")


def counters_in(checkpoint: dict[str, Any]) -> dict[str, Any]:
    loop: dict[str, Any] = _LIGHTNING.entry(_LIGHTNING.entry(checkpoint, "loops"), "fit_loop")
    return loop


def forget_loaders(loop: dict[str, Any]) -> None:
    """A stateful loader's own position may be inside an update, or ahead of training. Nothing else is kept there."""
    _LIGHTNING.entry(loop, "state_dict").clear()


def epochs_ended(loop: dict[str, Any]) -> int:
    return int(_epochs(loop)["current"]["processed"])


def next_epoch(loop: dict[str, Any]) -> int:
    """For a loop that is between epochs, though it may not have counted the last one as over yet."""
    return int(_epochs(loop)["current"]["started" if has_trained_on_last_batch(loop) else "processed"])


def has_trained_on_last_batch(loop: dict[str, Any]) -> bool:
    """Lightning knows that a batch is the last before it has trained on it."""
    batches = _batches(loop)
    return bool(batches["is_last_batch"] and batches["current"]["processed"] == batches["current"]["ready"])


def batches_begun(loop: dict[str, Any]) -> int:
    """1 while a batch has been fetched for training, but is not yet trained on."""
    batches = _batches(loop)["current"]
    return int(batches["ready"] - batches["processed"])


def unfinished_epoch(loop: dict[str, Any]) -> tuple[int, int] | None:
    """The epoch that training stopped in and its batches so far, or None between epochs."""
    done = _batches(loop)["current"]["processed"]
    if done == 0 or has_trained_on_last_batch(loop):
        return None
    return _epochs(loop)["current"]["started"] - 1, done


def start_epoch(loop: dict[str, Any], epoch: int) -> None:
    """Lightning would compare the old count of batches with the new length to see that an epoch was over."""
    _set_epochs(loop, begun=epoch, ended=epoch)
    batches = _batches(loop)
    batches["current"] = dict.fromkeys(batches["current"], 0)
    batches["total"]["completed"] = batches["total"]["processed"]
    batches["is_last_batch"] = False


def continue_epoch(loop: dict[str, Any], epoch: int, batches_done: int) -> None:
    """Lightning counts an epoch as over when ``max_steps`` stops it, and a half-done update as done."""
    _set_epochs(loop, begun=epoch + 1, ended=epoch)
    batches = _batches(loop)
    surplus = batches["current"]["processed"] - batches_done
    batches["current"] = {stage: count - surplus for stage, count in batches["current"].items()}


def _set_epochs(loop: dict[str, Any], begun: int, ended: int) -> None:
    for scope in ("total", "current"):
        _epochs(loop)[scope] = {"ready": begun, "started": begun, "processed": ended, "completed": ended}
