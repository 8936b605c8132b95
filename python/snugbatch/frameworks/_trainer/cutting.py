"""``oversize="truncate"`` and ``"split"`` in ``batching``."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.settings import CUTTING
from snugbatch._core.samplers import CheckpointError
from snugbatch._cutting.pieces import Pieces, rows_of, token_counts
from snugbatch._trials.row_runs import most_positions
from snugbatch._tuning.tuned import Tuned
from snugbatch.frameworks._trainer.collating import KEY
from snugbatch.frameworks._trainer.measuring import Ruler, token_counts_in
from snugbatch.frameworks._trainer.source import Source
from snugbatch.frameworks._trainer.trl_length import chosen_length

#: Where trainer_state.json holds what long samples were cut to.
SAVED_CUT = f"{KEY}_cut"


def cuts(keywords: Mapping[str, Any] | None) -> bool:
    return keywords is not None and keywords.get("oversize") in CUTTING


def longest_piece(trainer: Any, batching: Mapping[str, Any]) -> int | None:
    """Whatever the budget: the user's choice, here or in TRL's arguments, or else the most that the model takes."""
    if batching.get("max_length") is not None:
        return batching["max_length"]  # type: ignore[no-any-return]
    return chosen_length(trainer.args) or most_positions(trainer.model)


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
