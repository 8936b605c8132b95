"""Corrects the counters in a Lightning checkpoint, so that its loop goes on where the samplers do."""

from __future__ import annotations

from typing import Any


def has_trained_on_last_batch(loop: dict[str, Any]) -> bool:
    """Lightning knows that a batch is the last before it has trained on it."""
    batches = loop["epoch_loop.batch_progress"]
    return bool(batches["is_last_batch"] and batches["current"]["processed"] == batches["current"]["ready"])


def start_epoch(loop: dict[str, Any], epoch: int) -> None:
    """Lightning would compare the old count of batches with the new length to see that an epoch was over."""
    _set_epochs(loop, begun=epoch, ended=epoch)
    batches = loop["epoch_loop.batch_progress"]
    batches["current"] = dict.fromkeys(batches["current"], 0)
    batches["total"]["completed"] = batches["total"]["processed"]
    batches["is_last_batch"] = False


def continue_epoch(loop: dict[str, Any], epoch: int, batches_done: int) -> None:
    """Lightning counts an epoch as over when ``max_steps`` stops it, and a half-done update as done."""
    _set_epochs(loop, begun=epoch + 1, ended=epoch)
    batches = loop["epoch_loop.batch_progress"]
    surplus = batches["current"]["processed"] - batches_done
    batches["current"] = {stage: count - surplus for stage, count in batches["current"].items()}


def _set_epochs(loop: dict[str, Any], begun: int, ended: int) -> None:
    for scope in ("total", "current"):
        loop["epoch_progress"][scope] = {"ready": begun, "started": begun, "processed": ended, "completed": ended}
