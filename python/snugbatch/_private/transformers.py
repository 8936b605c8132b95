"""The private names of Transformers' Trainer."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from snugbatch._private import Library

_TRANSFORMERS = Library("transformers")


def sampler_method(cls: type, training: bool) -> str:
    """The name of the method in which a subclass of ``cls`` would choose its own samples."""
    name = "_get_train_sampler" if training else "_get_eval_sampler"
    _TRANSFORMERS.get(cls, name)
    return name


def on_device(trainer: Any, data: Any) -> Any:
    return _TRANSFORMERS.get(trainer, "_prepare_input")(data)


def prepared_inputs(trainer: Any, inputs: dict[str, Any]) -> Any:
    """As ``training_step`` gives them to ``compute_loss``."""
    return _TRANSFORMERS.get(trainer, "_prepare_inputs")(inputs)


def keep_columns(trainer: Any, names: Iterable[str]) -> None:
    """Spares columns that the model does not take from being removed."""
    _TRANSFORMERS.get(trainer, "_set_signature_columns_if_needed")()
    kept = [*_TRANSFORMERS.get(trainer, "_signature_columns"), *names]
    _TRANSFORMERS.set(trainer, "_signature_columns", list(dict.fromkeys(kept)))


def without_unused_columns(trainer: Any, table: Any) -> Any:
    return _TRANSFORMERS.get(trainer, "_remove_unused_columns")(table, description="training")


def column_remover(trainer: Any) -> Any:
    """A function from a list of samples to the same without their unused columns."""
    return _TRANSFORMERS.get(trainer, "_get_collator_with_removed_columns")(list, description="training")


def count_input_tokens(trainer: Any, inputs: dict[str, Any]) -> None:
    if trainer.args.include_num_input_tokens_seen not in ("no", False):
        _TRANSFORMERS.get(trainer, "_track_num_input_tokens")(inputs)


@contextlib.contextmanager
def passing_gradient_norms(trainer: Any, through: Callable[[Any], Any]) -> Iterator[None]:
    """``through`` gets an update's norm before it is logged or a checkpoint is saved, and returns the norm to log."""
    name = "_maybe_log_save_evaluate"
    after_update = _TRANSFORMERS.get(trainer, name)
    vars(trainer)[name] = lambda loss, norm, *others, **named: after_update(loss, through(norm), *others, **named)
    try:
        yield
    finally:
        del vars(trainer)[name]
