"""TRL's own ``max_length``, whose default would cut samples that the budget holds."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from transformers.trainer_utils import has_length

from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import SampleError
from snugbatch._cutting.pieces import CUTTING, piece_length
from snugbatch._private import trl as private
from snugbatch._trials.left_as_found import temporarily
from snugbatch._trials.row_runs import most_positions
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch.frameworks._trainer.collating import KEY
from snugbatch.frameworks._trainer.source import Samples, Source

#: Marks the checkpoints of a run in which TRL has cut nothing.
UNCUT = f"{KEY}_uncut_by_trl"
ADVICE = (
    'TRL\'s default `max_length` cuts nothing under `batching`, so give that an "oversize" of "truncate", "split" or '
    '"skip", or set another `max_length` in the training arguments'
)


def _max_length(arguments: Any) -> int | None:
    is_of_trl = any(cls.__module__.startswith("trl.") for cls in type(arguments).__mro__)
    return getattr(arguments, "max_length", None) if is_of_trl else None


def chosen_length(arguments: Any) -> int | None:
    """One that is not the default, and so is the user's word."""
    default = next((each.default for each in dataclasses.fields(arguments) if each.name == "max_length"), None)
    return None if _max_length(arguments) == default else _max_length(arguments)


def _arguments_among(*values: Any) -> Any:
    return next((each for each in values if isinstance(each, transformers.TrainingArguments)), None)


class TrlLength:
    """Keeps TRL from cutting while it prepares the data, and can have the training set prepared again with the cut."""

    def __init__(self, batching: Mapping[str, Any] | None) -> None:
        self._batching = batching
        self._cuts = batching is not None and batching.get("oversize") in CUTTING
        self.is_lifted = False
        self._prepare_again: Callable[[], Any] | None = None
        self._collator: Any = None
        #: Before TRL prepared them, which leaves some long ones out.
        self._samples_given = 0

    def _is_to_be_lifted(self, arguments: Any) -> bool:
        most, batching = _max_length(arguments), self._batching
        if most is None or batching is None or getattr(arguments, "truncation_mode", "keep_start") != "keep_start":
            return False
        if self._cuts or chosen_length(arguments) or {"lengths", "length"} & batching.keys():
            return self._cuts
        try:
            return piece_length({**batching, "oversize": "truncate"}, most + 1) > most
        except (TypeError, ValueError):  # The limits are still to be tuned, or are refused later.
            return True

    @contextlib.contextmanager
    def _lifted(self, arguments: Any) -> Iterator[None]:
        is_lifted = self._is_to_be_lifted(arguments)
        self.is_lifted |= is_lifted
        with temporarily(arguments, max_length=None) if is_lifted else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def around_constructor(self, trainer: Any, given: tuple[Any, ...], named: Mapping[str, Any]) -> Iterator[None]:
        if (name := private.preparing_method(trainer)) is None:
            yield
            return
        prepare = getattr(trainer, name)

        def noted(dataset: Any, *others: Any, **keywords: Any) -> Any:
            if self._prepare_again is None and "train" in (each for each in others if isinstance(each, str)):
                self._prepare_again = partial(prepare, dataset, *others, **keywords)
                self._samples_given = len(dataset) if has_length(dataset) else 0
            with self._lifted(_arguments_among(*others)):  # TRL may have made them itself.
                return prepare(dataset, *others, **keywords)

        with self._lifted(_arguments_among(*given, *named.values())), temporarily(trainer, **{name: noted}):
            yield
        is_trls = not any(each is trainer.data_collator for each in (*given, *named.values()))
        if self.is_lifted and is_trls and hasattr(trainer.data_collator, "max_length"):
            self._collator, trainer.data_collator.max_length = trainer.data_collator, None

    def put_back(self, trainer: Any) -> None:
        self.is_lifted = False
        if self._collator is not None:
            self._collator.max_length = trainer.args.max_length
        if self._prepare_again is not None:
            trainer.train_dataset = self._prepare_again()

    def is_needless(self, trainer: Any) -> bool:
        """The model takes no more than TRL leaves, and nothing else would cut."""
        most = most_positions(trainer.model) or np.inf
        return self.is_lifted and not self._cuts and most <= trainer.args.max_length

    def was_cut(self, saved: Any) -> bool:
        """Whether a checkpoint's position is one among samples that TRL had cut, as in release 0.2."""
        states = saved.stateful_callbacks if saved else {}
        return self.is_lifted and KEY in states and not states[KEY]["finished"] and UNCUT not in states

    def check_positions(self, trainer: Any, source: Source) -> None:
        most = most_positions(trainer.model)
        if self.is_lifted and not self._cuts and most and isinstance(source.sampler, BatchSampler):
            index, longest, (_, width) = _longest_in(source, source.sampler)
            is_skipped = source.sampler._settings.get("oversize") == "skip" and not source.fits(longest)
            if width > most and not is_skipped:
                error = SampleError(f"sample {index} has {width} tokens, but the model takes {most}. {ADVICE}")
                error.index = index
                raise error

    def warn_of_cut(self, trainer: Any, source: Source) -> None:
        most = _max_length(trainer.args)
        if most is None or self.is_lifted or most >= (most_positions(trainer.model) or np.inf):
            return
        if harm := self._harm(source, most):
            message = f"TRL's `max_length` of {most} {harm}, although the budget would hold more"
            warnings.warn(message, stacklevel=1)  # From this line, so that it is shown once.

    def _harm(self, source: Source, most: int) -> str:
        def holds(lengths: Any) -> bool:
            return source.fits(Samples([None], np.array([lengths], float), {}, []))

        if not isinstance(source.sampler, BatchSampler):
            has_axes = any(name.endswith("_per_axis") for name in source.limits)
            return "cuts any longer samples" if has_axes or holds([most + 1]) else ""
        lengths, (_, longest, (rows, width)) = source.sampler._planner().lengths(), _longest_in(source, source.sampler)
        harms = [f"cuts up to {(lengths[:, 0] == longest.lengths[0, 0]).sum()} samples"] * (width >= most)
        if self._samples_given > len(lengths):
            harms.append(f"may be why TRL has left out {self._samples_given - len(lengths)}")
        return " and ".join(harms) if harms and holds([rows * (most + 1), *longest.lengths[0, 1:]]) else ""


def _longest_in(source: Source, sampler: BatchSampler) -> tuple[int, Samples, tuple[int, int]]:
    """With the rows and the width of its tokens. A preference pair has two rows."""
    index = int(sampler._planner().lengths()[:, 0].argmax())
    longest = source._indexed(sampler, [index])
    with own_random_numbers(torch.device("cpu")):
        tokens: Any = source.collator(longest.as_batch()).get("input_ids")
    return index, longest, tokens.shape if getattr(tokens, "ndim", 0) == 2 else (1, 0)
