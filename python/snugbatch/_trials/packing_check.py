"""Finds out, by running a model, whether the samples of a packed row stay apart."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from snugbatch._collators.collate import BOUNDARY_KEYS, PackingCollator
from snugbatch._trials.row_runs import Inputs, RowRunner, is_sharded, unwrapped
from snugbatch._trials.trial_runs import Precision, trial_runs
from snugbatch._trials.zero_weights import zero_weights_replaced

#: The middle sample is watched. Odd lengths keep the boundaries off those of any kernel's chunks.
_LENGTHS = (13, 11, 7)
_WATCHED = slice(_LENGTHS[0], _LENGTHS[0] + _LENGTHS[1])
#: A sample alone has another shape than in a row, so more of its sums are rounded differently.
_NOISE_ACROSS_SHAPES = 5
#: The mean relative change in a model's first features that the odd rounding cannot explain.
_NOISE_IN_FIRST_FEATURES = 2e-3
_DEFAULT_LONG_ROW = 512
#: Outputs are read at up to this many round places of a long row, where a model's chunks would begin.
_ROUND_PLACES = 128


class PackingCheck:
    """Each check returns what is wrong, or None.

    Args:
        loss_of: Runs a model on a collated batch, where the caller does more than to call it.
        longest_row: The tokens of the longest row that training may have, if that is known.
        call: Takes the model's keywords and runs it, where that must go through a wrapper further out.
    """

    def __init__(
        self,
        model: Any,
        loss_of: Callable[[Any, Inputs], Any] | None = None,
        longest_row: int | None = None,
        call: Callable[..., Any] | None = None,
    ) -> None:
        self._runner = RowRunner(model, loss_of, call)
        self._inner, self._name = unwrapped(model), self._runner.name
        self._longest_row = longest_row

    @contextlib.contextmanager
    def _trials(self) -> Iterator[Precision]:
        with trial_runs(self._runner.model) as precision, zero_weights_replaced(self._runner.model):
            yield precision

    def on_made_up_samples(self, keys: Collection[str] | None = None) -> str | None:
        """``keys`` are those that the collator in use gives, if it is not `PackingCollator`."""
        (before, watched, after), (other_before, _, other_after) = self._made_up_samples()

        def packed(*samples: Any) -> Inputs:
            return {key: value for key, value in PackingCollator()(samples).items() if keys is None or key in keys}

        runner, row, all_tokens = self._runner, packed(before, watched, after), slice(0, len(watched))
        with self._trials() as precision:
            alone, features_alone = runner.with_first_features(self._unpacked(packed(watched)), all_tokens)
            try:
                outputs, features = runner.with_first_features(row, _WATCHED)
            except Exception as error:  # Some models know that they cannot, without a kernel that is missing.
                return f"{self._name} runs a sample alone but not in a packed row: {error!r}"
            changes = _difference(outputs, runner.outputs(packed(other_before, watched, other_after), _WATCHED))
            crosses = self._gradient_crosses(row, changes, precision)
            if crosses or self._shows_leak(changes, crosses is not None, precision):
                return (
                    f"packed samples see each other in {self._name}: a sample's output depends on its neighbours in "
                    f"the row, and changed with them by {changes.max():.1e} of its size"
                )
            fault = self._unlike_alone(_difference(alone, outputs), precision) or self._moved(features_alone, features)
            if fault or (runner.gives_loss and crosses is None):  # Then the caller runs the samples one by one.
                return fault
            return self._known_fault_of_long_rows() or self._in_long_row(packed, watched, alone, precision)

    def on_real_samples(self, row: Inputs, rows_of_one: Sequence[Inputs]) -> str | None:
        """Catches what made-up text cannot, such as a collator's own mask, or the positions of an image."""
        runner, start, runs_rows_in_one_piece = self._runner, 0, not self._runner.gives_loss
        with self._trials() as precision:
            for row_of_one in rows_of_one:
                span = slice(start, start + real_length(row_of_one))
                alone = runner.outputs(self._unpacked(row_of_one), slice(0, span.stop - span.start))
                if fault := self._unlike_alone(_difference(alone, runner.outputs(row, span)), precision):
                    return fault
                crosses = runner.gradient_crosses(row, span, precision) if start else None
                if crosses:
                    return f"packed samples see each other in {self._name}: a sample's gradient reaches its neighbour"
                start, runs_rows_in_one_piece = span.stop, runs_rows_in_one_piece or crosses is not None
        return self._known_fault_of_long_rows() if runs_rows_in_one_piece else None

    def _gradient_crosses(self, row: Inputs, changes: Any, precision: Precision) -> bool | None:
        """A clear change, or none at all, settles it in full precision, or if the model has no backward pass."""
        is_clear = not changes.any() or self._shows_leak(changes, True, precision)
        is_settled = is_clear and not (self._runner.gives_loss or is_sharded(self._runner.model))
        if is_settled and precision.is_full:
            return False
        with contextlib.suppress(*[RuntimeError] * is_settled):
            return self._runner.gradient_crosses(row, _WATCHED, precision)
        return False

    def _shows_leak(self, changes: Any, has_gradient: bool, precision: Precision) -> bool:
        if self._runner.gives_loss:  # A loss is a mean, in which even a large leak makes a small change.
            return not has_gradient and bool(changes.max() != 0)
        # Experts round a token differently when its neighbours go elsewhere.
        return bool((_typical(changes, precision) if has_gradient else changes.max()) > precision.noise)

    def _unpacked(self, row_of_one: Inputs) -> Inputs:
        """A Transformers model is left to work the positions out, as it would without packing."""
        if self._runner.gives_loss or not hasattr(self._inner, "get_input_embeddings"):
            return row_of_one
        of_packing = ("position_ids", "offsets", "longest", *BOUNDARY_KEYS)
        return {key: value for key, value in row_of_one.items() if key not in of_packing}

    def _unlike_alone(self, differences: Any, precision: Precision, row: str = "a packed row") -> str | None:
        difference = _typical(differences, precision)
        if difference <= _NOISE_ACROSS_SHAPES * precision.noise:
            return None
        return (
            f"{self._name} gives a sample another output in {row} than alone, by {difference:.1e} of its size, so it "
            "sees its neighbours or gets other positions"
        )

    def _moved(self, alone: Any, in_row: Any) -> str | None:
        if alone is None or in_row is None or alone.shape != in_row.shape:
            return None
        if (alone.float() - in_row.float()).abs().mean() <= _NOISE_IN_FIRST_FEATURES * alone.float().abs().mean():
            return None
        return f"{self._name} gives a sample another output in a packed row than alone, as it gets other positions"

    def _known_fault_of_long_rows(self) -> str | None:
        """On fresh weights these change an output by less than half precision does, but a gradient by far more."""
        limit, habit = min(_row_limits(self._inner), default=(math.inf, ""))
        if (self._longest_row or math.inf) <= limit:
            return None
        return (
            f"{self._name} {habit} after {limit} tokens of a packed row, whichever sample they belong to. Rows up to "
            f"that length are right: give the sampler and the check a `max_total` of at most {limit}"
        )

    def _in_long_row(self, packed: Callable[..., Inputs], sample: Any, alone: Any, precision: Precision) -> str | None:
        """Every copy of one sample must get the output that it has alone."""
        positions = getattr(getattr(self._inner, "config", None), "max_position_embeddings", None)
        size = len(sample)
        copies = (self._longest_row or min(_DEFAULT_LONG_ROW, positions or _DEFAULT_LONG_ROW)) // size
        if copies < len(_LENGTHS):
            return None
        last = slice((copies - 1) * size, copies * size)
        places = list(range(last.start, last.stop))
        if precision.is_full:
            places += range(0, last.start, 1 << (last.start // _ROUND_PLACES).bit_length())
        try:
            outputs = self._runner.outputs(packed(*[sample] * copies), last, places)
        except Exception as error:
            if self._longest_row is None:  # Training's rows may be shorter, and would fail aloud otherwise.
                return None
            return f"{self._name} runs a sample alone but not in a packed row of {last.stop} tokens: {error!r}"
        expected = alone if len(alone) == 1 else alone[[place % size for place in places]]
        return self._unlike_alone(_difference(expected, outputs), precision, f"a packed row of {last.stop} tokens")

    def _made_up_samples(self) -> list[list[Any]]:
        """Two sets, of tokens from the middle of the vocabulary that the configuration gives no special meaning."""
        vocabulary = self._runner.embedding().num_embeddings
        config = getattr(self._inner, "config", None)
        special = [value for name, value in getattr(config, "__dict__", {}).items() if "token_i" in name]
        middle = range(vocabulary // 8, vocabulary * 7 // 8 + 1)[:1000]
        tokens = [token for token in middle if token not in special] or [0]
        rng = np.random.default_rng(0)
        return [[rng.choice(tokens, length) for length in _LENGTHS] for _ in range(2)]


def _row_limits(model: Any) -> Iterator[tuple[int, str]]:
    """What Transformers' models do by a token's place in the row, and from which length on."""
    for module in model.modules():
        if getattr(module, "attn_temperature_tuning", False) and not module.use_rope:
            yield module.floor_scale, "scales its queries"
        config = getattr(module, "config", None)
        if "chunked_attention" in (getattr(config, "layer_types", None) or ()):
            yield module.config.attention_chunk_size, "cuts its attention off"


def real_length(row_of_one: Inputs) -> int:
    """The tokens of a packed row that holds one sample, without any padding after it."""
    for key in ("offsets", "cu_seq_lens_q"):
        if key in row_of_one:
            return int(row_of_one[key][1])
    return int(row_of_one["input_ids"].shape[-1])


def _typical(differences: Any, precision: Precision) -> Any:
    """In lower precision, rounding may send the odd token to another expert."""
    return differences.max() if precision.is_full else differences.median()


def _difference(outputs: Any, others: Any) -> Any:
    """For each token, relative to the largest output. Models bar some tokens with outputs of minus infinity."""
    outputs, others = outputs.float(), others.float()
    usable = outputs > torch.finfo(torch.float16).min
    size = outputs.where(usable, 0).abs().max().clamp(min=torch.finfo(torch.float32).tiny)
    return (outputs - others).where(usable, 0).abs().amax(-1) / size
