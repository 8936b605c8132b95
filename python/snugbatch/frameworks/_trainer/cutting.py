"""``oversize="truncate"`` and ``"split"`` in ``batching``, and TRL's own cut."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from snugbatch._arguments.settings import CUTTING
from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import CheckpointError
from snugbatch._cutting.pieces import Pieces, rows_of, token_counts
from snugbatch._trials.left_as_found import temporarily
from snugbatch._trials.row_runs import most_positions
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch._tuning.tuned import Tuned
from snugbatch.frameworks._trainer.collating import KEY
from snugbatch.frameworks._trainer.measuring import Ruler, token_counts_in
from snugbatch.frameworks._trainer.source import Samples, Source

#: Where trainer_state.json holds what long samples were cut to.
SAVED_CUT = f"{KEY}_cut"


def cuts(keywords: Mapping[str, Any] | None) -> bool:
    return keywords is not None and keywords.get("oversize") in CUTTING


def _trls_max_length(arguments: Any) -> int | None:
    is_of_trl = any(cls.__module__.startswith("trl.") for cls in type(arguments).__mro__)
    return getattr(arguments, "max_length", None) if is_of_trl else None


def _leaves_cutting_to_us(arguments: Any, batching: Mapping[str, Any] | None) -> bool:
    keeps_start = getattr(arguments, "truncation_mode", "keep_start") == "keep_start"
    return cuts(batching) and _trls_max_length(arguments) is not None and keeps_start


def without_trls_cut(batching: Mapping[str, Any] | None, *given: Any) -> contextlib.AbstractContextManager[None]:
    """Around a trainer's constructor, which is ``given`` these and prepares the data."""
    arguments = next((each for each in given if isinstance(each, transformers.TrainingArguments)), None)
    if _leaves_cutting_to_us(arguments, batching):
        return temporarily(arguments, max_length=None)
    return contextlib.nullcontext()


def longest_piece(trainer: Any, batching: Mapping[str, Any]) -> int | None:
    """Whatever the budget: the user's choice, here or in TRL's arguments, or else the most that the model takes."""
    if batching.get("max_length") is not None:
        return batching["max_length"]  # type: ignore[no-any-return]
    default = next((each.default for each in dataclasses.fields(trainer.args) if each.name == "max_length"), None)
    if _trls_max_length(trainer.args) not in (None, default):
        return _trls_max_length(trainer.args)
    return most_positions(trainer.model)


def pieces_of(dataset: Any, ruler: Ruler, policy: str, longest: int) -> Pieces:
    """Pieces that are still no longer than ``longest`` once the collator has rounded them up or added to them."""
    counts = token_counts_in(dataset, policy)
    index = int(counts.argmax())

    token_counts([ruler.lengths_of(dataset[int(counts.argmin())])], policy)  # Refuses several axes.

    def collated_length(tokens: int) -> int:
        return ruler.lengths_of(Pieces(dataset, counts, np.array([[index, 0, tokens]]), policy)[0])[0]

    tokens = max(min(longest, int(counts[index])), 1)
    while tokens > 1 and collated_length(tokens) > longest:
        tokens -= 1
    return Pieces(dataset, counts, rows_of(counts, tokens, policy), policy)


def measured_again(pieces: Pieces, ruler: Ruler, lengths: Any, labels: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """`Ruler.measure` for the pieces, from that of their samples. Only those that are cut go through the collator."""
    lengths, labels = lengths.reshape(-1)[pieces.origins], None if labels is None else labels[pieces.origins]
    if len(cut := pieces._cut):
        of_cut = ruler.measure(Pieces(pieces.dataset, pieces._counts, pieces.rows[cut], pieces.policy))
        lengths[cut] = of_cut[0].reshape(-1)
        if labels is not None:
            labels[cut] = of_cut[1]
    return lengths, labels


def as_saved(data: Any, source: Source, tuned: Tuned | None, saved: Any) -> Source:
    """A position inside an epoch is one among the pieces as they were cut then. ``data`` is the `TrainingSet`."""
    before, now = saved.stateful_callbacks.get(SAVED_CUT, {}).get("max_length"), source.piece_length or 0
    if before in (None, now) or saved.stateful_callbacks[KEY]["finished"]:
        return source
    if isinstance(source.dataset, Pieces) and source.dataset._counts.max() <= min(before, now):
        return source
    earlier: Source = data.source({**(tuned.settings if tuned else {}), "max_length": before})
    if earlier.piece_length != before:
        raise CheckpointError(
            f"the checkpoint is from inside an epoch whose samples were cut to {before} tokens, but now only {now} "
            "fit; resume under limits that hold as many, or from the end of an epoch"
        )
    message = f"the checkpoint is from inside an epoch, so samples are still cut to {before} tokens, and not to {now}"
    warnings.warn(message, stacklevel=4)
    return earlier


def warn_of_trls_cut(trainer: Any, source: Source, batching: Mapping[str, Any] | None, given: int | None) -> None:
    """``given`` is the number of samples before TRL prepared them, which leaves some long ones out."""
    most = _trls_max_length(trainer.args)
    if most is None or _leaves_cutting_to_us(trainer.args, batching):
        return
    if most < (most_positions(trainer.model) or np.inf) and (harm := _harm_of_cut(source, most, given)):
        warnings.warn(  # From this line, so that it is shown once.
            f"TRL's `max_length` of {most} {harm}, although the budget would hold more. Set max_length=None in the "
            'training arguments, or give `batching` an "oversize" of "split" or "truncate"',
            stacklevel=1,
        )


def _harm_of_cut(source: Source, most: int, given: int | None) -> str:
    def holds(lengths: Any) -> bool:
        return source.fits(Samples([None], np.array([lengths], float), {}, []))

    if not isinstance(source.sampler, BatchSampler):
        has_axes = any(name.endswith("_per_axis") for name in source.limits)
        return "cuts any longer samples" if has_axes or holds([most + 1]) else ""
    lengths = source.sampler._planner().lengths()
    longest = source._indexed(source.sampler, [int(lengths[:, 0].argmax())])
    with own_random_numbers(torch.device("cpu")):
        tokens: Any = source.collator(longest.as_batch()).get("input_ids")
    rows, width = tokens.shape if getattr(tokens, "ndim", 0) == 2 else (1, 0)  # A preference pair has two rows.
    harms = [f"cuts up to {(lengths[:, 0] == longest.lengths[0, 0]).sum()} samples"] * (width >= most)
    harms += [f"may be why TRL has left out {given - len(lengths)}"] if given and given > len(lengths) else []
    return " and ".join(harms) if harms and holds([rows * (most + 1), *longest.lengths[0, 1:]]) else ""
