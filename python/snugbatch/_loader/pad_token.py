"""Catches a classifier that would take a Loader's padding for text.

Transformers' causal classifiers and reward models ignore the mask, and score the last token that is no pad token.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Mapping
from typing import Any


def watch_classifiers() -> None:
    """The Loader has not been shown its model, so each one that is alive looks at its own first padded batch."""
    if (modeling := sys.modules.get("transformers.modeling_utils")) is None:
        return
    kinds = {kind for kind in _subclasses(modeling.PreTrainedModel) if "ForSequenceClassification" in kind.__name__}
    for model in gc.get_referrers(*kinds) if kinds else ():
        if type(model) in kinds and hasattr(model, "score"):
            _FirstPaddedBatch(model)


def _subclasses(kind: type) -> Iterator[type]:
    each: type
    for each in kind.__subclasses__():
        yield each
        yield from _subclasses(each)


class _FirstPaddedBatch:
    """It removes itself, so that only one step waits for the device."""

    def __init__(self, model: Any) -> None:
        self._handle = model.register_forward_pre_hook(self, with_kwargs=True)

    def __call__(self, model: Any, positional: tuple[Any, ...], named: Mapping[str, Any]) -> None:
        ids, mask = named.get("input_ids", next(iter(positional), None)), named.get("attention_mask")
        wanted = model.config.get_text_config().pad_token_id
        if wanted and ids is not None and getattr(mask, "shape", None) == ids.shape:
            padding = ids[:, -1][named["attention_mask"][:, -1] == 0]
            if not len(padding):
                return
            if bool((padding == 0).any()):
                raise ValueError(
                    f"this batch is padded with id 0, but {type(model).__name__} takes only {wanted} for padding, and "
                    f"would score a padded place; give the Loader `model=` or `pad_token_id={wanted}`"
                )
        self._handle.remove()
