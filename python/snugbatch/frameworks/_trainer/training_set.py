"""The training set under ``batching``, measured once and then planned under any limits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from snugbatch._arguments.settings import check_max_length
from snugbatch._collators.collate import PackingCollator, PaddingCollator
from snugbatch._core.samplers import SampleError
from snugbatch._cutting.pieces import cut_to_fit, piece_length
from snugbatch.frameworks._checks import check_accumulation, training_sampler
from snugbatch.frameworks._trainer import cutting, planning
from snugbatch.frameworks._trainer.collating import Rejoined
from snugbatch.frameworks._trainer.loss_rule import no_labels
from snugbatch.frameworks._trainer.measuring import tokens_in
from snugbatch.frameworks._trainer.source import Source
from snugbatch.frameworks._trainer.trl_length import ADVICE

#: A budget that no sample comes near.
_ROOMY = 2**40


class TrainingSet:
    def __init__(self, trainer: Any, batching: Mapping[str, Any]) -> None:
        keywords, collate = planning.training_keywords(trainer, batching), trainer.data_collator
        check_max_length(keywords.get("max_length"), keywords)
        if keywords.get("sampler") == "packing" and not isinstance(collate, PackingCollator):
            collate = Rejoined(collate, PackingCollator(), makes_labels=True)
        elif keywords.get("max_shapes") and "lengths" not in keywords and not isinstance(collate, PaddingCollator):
            collate = planning.padding(trainer, trainer.train_dataset, makes_labels=False)
        self._trainer = trainer
        self.dataset, self.collator = planning.prepared(trainer, trainer.train_dataset, collate)
        self.ruler, self.is_stream = planning.ruler_of(trainer, self.collator), planning.is_stream(self.dataset)
        self._has_weights, self._has_lengths = planning.states_weights(keywords), "lengths" in keywords
        self._labels = None
        if cutting.cuts(keywords):
            keywords["max_length"] = cutting.longest_piece(trainer, keywords)
        if cutting.cuts(keywords) and self.is_stream and "length" not in keywords:
            keywords["length"] = partial(tokens_in, keywords["oversize"])
            keywords.setdefault("length_multiple", getattr(trainer.data_collator, "pad_to_multiple_of", None))
        if not self.is_stream:
            keywords = planning.listed(keywords, trainer.train_dataset)
        if not self.is_stream and not self._has_lengths:
            keywords["lengths"], self._labels = self.ruler.measure(self.dataset)
        #: With the lengths of the samples before any cutting.
        self.keywords = keywords

    def with_any_room(self) -> Source:
        """For checks before the limits are known."""
        return self.source({"max_total" if self.keywords.get("sampler") == "packing" else "max_padded": _ROOMY})

    def source(self, changes: Mapping[str, Any], separates_texts: bool = True) -> Source:
        trainer = self._trainer
        keywords = {name: value for name, value in {**self.keywords, **changes}.items() if value is not None}
        longest = piece_length(keywords, keywords.get("max_length")) if cutting.cuts(keywords) else None
        if self.is_stream:
            source = planning.source_of_stream(trainer, self.dataset, self.collator, keywords, self._has_weights)
        else:
            dataset, keywords, labels = (
                self._cut(keywords, longest) if longest else (self.dataset, keywords, self._labels)
            )
            if labels is not None and not labels.any():
                raise no_labels("`train_dataset`")
            if not self._has_weights and not self._has_lengths:
                keywords |= {"weight": "samples"} if labels is None else {"weights": labels}
            try:
                sampler = planning.sampler_of(trainer, dataset, keywords, separates_texts)
            except SampleError as error:
                error.args = (f"{error}. {ADVICE}",) if trainer._trl_length.is_lifted else error.args
                raise
            source = Source(dataset, sampler, self.collator, self._has_lengths, self._has_weights)
        training_sampler("batching", source.sampler)
        check_accumulation(source.sampler, "gradient_accumulation_steps", trainer.args.gradient_accumulation_steps)
        return replace(source, piece_length=longest)

    def _cut(self, keywords: dict[str, Any], longest: int) -> tuple[Any, dict[str, Any], Any]:
        """The pieces, their keywords and their counts of labels."""
        lengths, labels = keywords["lengths"], None
        keywords = {name: value for name, value in keywords.items() if name not in ("max_length", "lengths")}
        if self._has_lengths:
            pieces, keywords = cut_to_fit(self.dataset, lengths, keywords, longest)
            return pieces, {**keywords, "lengths": pieces.lengths}, None
        pieces = cutting.pieces_of(self.dataset, self.ruler, keywords["oversize"], longest)
        lengths, labels = cutting.measured_again(pieces, self.ruler, lengths, self._labels)
        return pieces, {**pieces.keywords_for(keywords), "lengths": lengths}, labels
