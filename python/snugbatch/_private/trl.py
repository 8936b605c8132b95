"""The private names of TRL's trainers."""

from __future__ import annotations

import sys
from typing import Any

from snugbatch._private import Library

_TRL = Library("trl")

#: The trainers that note their metrics in `_metrics`, and those that have `_stored_metrics` and count no tokens.
_NEWER = ("trl.trainer.sft_trainer", "trl.trainer.dpo_trainer", "trl.trainer.reward_trainer")
_OLDER = ("trl.experimental.cpo.cpo_trainer", "trl.experimental.orpo.orpo_trainer")


def _is_of(trainer: Any, modules: tuple[str, ...]) -> bool:
    return any(cls.__module__ in modules for cls in type(trainer).__mro__)


def _is_release_0() -> bool:
    return str(sys.modules["trl"].__version__).startswith("0.")


def preparing_method(trainer: Any) -> str | None:
    """The name of the one that tokenises a data set, and cuts it unless the arguments' ``max_length`` is None."""
    is_newer_kto = _is_of(trainer, ("trl.trainer.kto_trainer",)) and not _is_release_0()
    if not (_is_of(trainer, _NEWER) or is_newer_kto):
        return None
    _TRL.get(trainer, "_prepare_dataset")
    return "_prepare_dataset"


def notes_metrics(trainer: Any) -> bool:
    return _is_of(trainer, _NEWER + _OLDER)


def noted_metrics(trainer: Any, mode: str) -> Any:
    """For "train" or "eval", each metric's list of values. The trainer logs their plain mean, and then clears them."""
    if _is_of(trainer, _OLDER):
        return _TRL.get(trainer, "_stored_metrics")[mode]
    return _TRL.entry(_TRL.get(trainer, "_metrics"), mode)


def entropy_counts_prompts() -> bool:
    """Whether SFTTrainer's entropy is a mean over all real tokens, as in 0.29, and not over the labels."""
    return _is_release_0()


def tokens_trained(trainer: Any) -> int:
    return int(_TRL.get(trainer, "_total_train_tokens")) if _is_of(trainer, _NEWER) else 0


def set_tokens_trained(trainer: Any, tokens: int) -> None:
    if _is_of(trainer, _NEWER):
        _TRL.set(trainer, "_total_train_tokens", tokens)
