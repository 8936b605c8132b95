"""Finds out, by running a model, whether the samples of a packed row stay apart. This module needs PyTorch."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from snugbatch._collate import BOUNDARY_KEYS, PackingCollator
from snugbatch._trial_runs import Precision, device_of, trial_runs

Inputs = Mapping[str, Any]

IGNORED_LABEL = -100
#: The middle sample is watched. Odd lengths keep the boundaries off those of any kernel's chunks.
_LENGTHS = (13, 11, 7)
_WATCHED = slice(_LENGTHS[0], _LENGTHS[0] + _LENGTHS[1])
#: A sample alone has another shape than in a row, so more of its sums are rounded differently.
_NOISE_ACROSS_SHAPES = 5

ADVICE = "pad instead, with `max_padded`, or use attention kernels that take the samples' boundaries"


def unwrapped(model: Any) -> Any:
    """The model inside DistributedDataParallel, torch.compile and the like."""
    while isinstance(inner := getattr(model, "_orig_mod", None) or model._modules.get("module"), torch.nn.Module):
        model = inner
    return model


def is_sharded(model: Any) -> bool:
    """By the marks that FSDP, tensor parallelism and DeepSpeed leave on parameters."""
    marks = ("placements", "_is_flat_param", "_fsdp_flattened", "ds_id")
    return any(hasattr(parameter, mark) for parameter in model.parameters() for mark in marks)


def takes(model: Any, name: str) -> bool:
    parameters = inspect.signature(unwrapped(model).forward).parameters
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


class PackingCheck:
    """Each check returns what is wrong, or None.

    Args:
        loss_of: Runs a model on a collated batch, where the caller does more than to call it.
    """

    def __init__(
        self, model: Any, loss_of: Callable[[Any, Inputs], Any] | None = None, longest_row: int | None = None
    ) -> None:
        self._longest_row = longest_row
        self._model = model if is_sharded(model) else unwrapped(model)
        self._loss_of = loss_of
        self._name = type(unwrapped(model)).__name__
        labels = inspect.signature(unwrapped(model).forward).parameters.get("labels")
        self._needs_labels = labels is not None and labels.default is labels.empty

    def on_made_up_samples(self, keys: Collection[str] | None = None) -> str | None:
        """``keys`` are those that the collator in use gives, if it is not `PackingCollator`."""
        (before, watched, after), (other_before, _, other_after) = self._made_up_samples()

        def packed(*samples: Any) -> Inputs:
            return {key: value for key, value in PackingCollator()(samples).items() if keys is None or key in keys}

        row, other_row = packed(before, watched, after), packed(other_before, watched, other_after)
        with trial_runs(self._model) as precision:
            try:
                outputs = self._outputs(row, _WATCHED)
            except Exception as error:  # Some models know that they cannot, without a kernel that is missing.
                self._outputs(self._unpacked(packed(watched)), slice(0, len(watched)))
                return f"{self._name} runs a sample alone but not in a packed row: {error!r}"
            change = _difference(outputs, self._outputs(other_row, _WATCHED)).max()
            if self._loss_of is not None:  # A loss is a mean, in which even a large leak makes a small change.
                crosses = self._gradient_crosses(row, _WATCHED)
                leaks = change != 0 if crosses is None else crosses
            else:  # Experts round a token differently when its neighbours go elsewhere.
                leaks = not change <= precision.noise or (change > 0 and self._gradient_crosses(row, _WATCHED))
            if leaks:
                return (
                    f"packed samples see each other in {self._name}: changing a sample's neighbours in the row changed "
                    f"its output by {change:.1e} of its size"
                )
            return self._unlike_alone(row, _WATCHED, packed(watched), precision)

    def on_real_samples(self, row: Inputs, rows_of_one: Sequence[Inputs]) -> str | None:
        """Catches what made-up text cannot, such as a collator's own mask, or the positions of an image."""
        start = 0
        with trial_runs(self._model) as precision:
            for alone in rows_of_one:
                span = slice(start, start + real_length(alone))
                if fault := self._unlike_alone(row, span, alone, precision):
                    return fault
                if start and self._gradient_crosses(row, span):
                    return f"packed samples see each other in {self._name}: a sample's gradient reaches its neighbour"
                start = span.stop
        return None

    def _unpacked(self, row_of_one: Inputs) -> Inputs:
        """A Transformers model is left to work the positions out, as it would without packing."""
        if self._loss_of is not None or not hasattr(unwrapped(self._model), "get_input_embeddings"):
            return row_of_one
        of_packing = ("position_ids", "offsets", "longest", *BOUNDARY_KEYS)
        return {key: value for key, value in row_of_one.items() if key not in of_packing}

    def _unlike_alone(self, row: Inputs, span: slice, alone: Inputs, precision: Precision) -> str | None:
        alone = self._unpacked(alone)
        differences = _difference(self._outputs(alone, slice(0, span.stop - span.start)), self._outputs(row, span))
        # In lower precision, rounding may send the odd token to another expert.
        difference = differences.max() if precision.is_full else differences.median()
        if difference <= _NOISE_ACROSS_SHAPES * precision.noise:
            return None
        return (
            f"{self._name} gives a sample another output in a packed row than alone, by {difference:.1e} of its size, "
            "so it sees its neighbours or gets other positions"
        )

    def _made_up_samples(self) -> list[list[Any]]:
        """Two sets, of tokens from the middle of the vocabulary that the configuration gives no special meaning."""
        vocabulary = self._embedding().num_embeddings
        config = getattr(unwrapped(self._model), "config", None)
        special = [value for name, value in getattr(config, "__dict__", {}).items() if "token_i" in name]
        middle = range(vocabulary // 8, vocabulary * 7 // 8 + 1)[:1000]
        tokens = [token for token in middle if token not in special] or [0]
        rng = np.random.default_rng(0)
        return [[rng.choice(tokens, length) for length in _LENGTHS] for _ in range(2)]

    def _embedding(self) -> Any:
        model = unwrapped(self._model)
        found = model.get_input_embeddings() if hasattr(model, "get_input_embeddings") else model
        for module in found.modules():
            if hasattr(module, "num_embeddings"):
                return module
        raise TypeError(f"`model` must be a language model with an embedding of token ids, got {self._name}")

    def _outputs(self, inputs: Inputs, span: slice) -> Any:
        """The outputs for the tokens in ``span``, or their loss where the model gives nothing else."""
        device = device_of(self._model)
        inputs = {key: value.to(device) if torch.is_tensor(value) else value for key, value in inputs.items()}
        labels = torch.full_like(inputs["input_ids"], IGNORED_LABEL)
        labels[:, span.start + 1 : span.stop] = inputs["input_ids"][:, span.start + 1 : span.stop]
        inputs["labels"] = labels
        if self._loss_of is not None:
            return self._loss_of(self._model, inputs).reshape(1, 1)
        if not self._needs_labels:
            del inputs["labels"]
        output = self._model(**{key: value for key, value in inputs.items() if takes(self._model, key)})
        parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple) else [output]
        tensors = [part for part in parts if torch.is_tensor(part) and part.is_floating_point()]
        for tensor in tensors:
            if tensor.shape[:2] == labels.shape:
                return tensor[0, span].reshape(span.stop - span.start, -1)
        if not (self._needs_labels and tensors and tensors[0].numel() == 1):
            raise TypeError(f"`model` must give an output for each token, or a loss, but {self._name} gives neither")
        return tensors[0].reshape(1, 1)

    def _gradient_crosses(self, row: Inputs, span: slice) -> bool | None:
        """Exact in any precision. None if the row is not embedded in one piece, or the model is sharded."""
        if is_sharded(self._model):  # Its backward pass belongs to training.
            return None
        embedded = []

        def as_leaf(module: Any, inputs: Any, output: Any) -> Any:
            embedded.append(output.detach().requires_grad_())
            return embedded[-1].clone()

        with self._embedding().register_forward_hook(as_leaf), torch.enable_grad():
            size = self._outputs(row, span).float().square().sum()
            tokens = row["input_ids"].numel()
            leaf = next((each for each in embedded if each.shape[:-1].numel() == tokens), None)
            if leaf is None:
                return None
            gradient = torch.autograd.grad(size, leaf)[0].reshape(tokens, -1)
        return bool(gradient[: span.start].any() or gradient[span.stop :].any())


def real_length(row_of_one: Inputs) -> int:
    """The tokens of a packed row that holds one sample, without any padding after it."""
    for key in ("offsets", "cu_seq_lens_q"):
        if key in row_of_one:
            return int(row_of_one[key][1])
    return int(row_of_one["input_ids"].shape[-1])


def _difference(outputs: Any, others: Any) -> Any:
    """For each token, relative to the largest output. Models bar some tokens with outputs of minus infinity."""
    outputs, others = outputs.double(), others.double()
    usable = ~(outputs <= torch.finfo(torch.float16).min)
    size = outputs.where(usable, 0).abs().max().clamp(min=torch.finfo(torch.float32).tiny)
    return (outputs - others).where(usable, 0).abs().amax(-1) / size
