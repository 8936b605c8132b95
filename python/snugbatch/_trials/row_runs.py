"""Runs a language model on packed rows, and reads what it makes of one sample."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from snugbatch._private.callers import is_a
from snugbatch._private.torch_modules import compiled_module
from snugbatch._trials.trial_runs import Precision, device_of

Inputs = Mapping[str, Any]

IGNORED_LABEL = -100
#: A gradient in float16 overflows or vanishes unless it is scaled, and which scale suits depends on the weights.
_SCALES_IN_FLOAT16 = (1.0, 2.0**10, 2.0**-10)


def unwrapped(model: Any) -> Any:
    """The model inside DistributedDataParallel, torch.compile and the like."""
    while (inner := compiled_module(model)) is not None or (inner := _child_named_module(model)) is not None:
        model = inner
    return model


def _child_named_module(model: Any) -> Any:
    return dict(model.named_children()).get("module")


def is_sharded(model: Any) -> bool:
    """By the marks of FSDP, tensor parallelism and DeepSpeed."""
    if any(is_a(module, "FullyShardedDataParallel") or is_a(module, "FSDPModule") for module in model.modules()):
        return True
    return any(hasattr(parameter, mark) for parameter in model.parameters() for mark in ("placements", "ds_id"))


def takes(model: Any, name: str) -> bool:
    parameters = inspect.signature(unwrapped(model).forward).parameters
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def most_positions(model: Any) -> int | None:
    """The longest sample that a Transformers model is made for."""
    config = getattr(None if model is None else unwrapped(model), "config", None)
    positions = getattr(getattr(config, "text_config", config), "max_position_embeddings", None)
    if not isinstance(positions, int) or positions < 1:
        return None
    # RoBERTa and its kin count positions on from the padding's id.
    tables = (module for name, module in model.named_modules() if name.endswith("position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return positions if padding is None else int(positions - padding - 1)


def token_embedding(model: Any) -> Any:
    """None if it is no language model."""
    found = model = unwrapped(model)
    if hasattr(model, "get_input_embeddings"):
        try:
            found = model.get_input_embeddings()
        except NotImplementedError:
            return None
    modules = () if found is None else found.modules()
    return next((module for module in modules if hasattr(module, "num_embeddings")), None)


class RowRunner:
    """The arguments are those of `PackingCheck`."""

    def __init__(self, model: Any, loss_of: Callable[[Any, Inputs], Any] | None, call: Any) -> None:
        # Only FSDP gathers weights in its wrapper. DeepSpeed's engine would take a trial's gradient for a step's.
        self.model = model if is_sharded(model) and not is_a(model, "DeepSpeedEngine") else unwrapped(model)
        self.name = type(unwrapped(model)).__name__
        self.gives_loss = loss_of is not None
        self._loss_of, self._call = loss_of, call or self.model
        labels = inspect.signature(unwrapped(model).forward).parameters.get("labels")
        self._needs_labels = labels is not None and labels.default is labels.empty

    def embedding(self) -> Any:
        if (embedding := token_embedding(self.model)) is None:
            raise TypeError(f"`model` must be a language model with an embedding of token ids, got {self.name}")
        return embedding

    def outputs(self, inputs: Inputs, span: slice, places: list[int] | None = None) -> Any:
        """The outputs for the tokens in ``span``, or their loss where the model gives nothing else.

        With ``places``, they are the outputs for those tokens, and a model that can works out no other logits.
        """
        device = device_of(self.model)
        inputs = {key: value.to(device) if torch.is_tensor(value) else value for key, value in inputs.items()}
        labels = torch.full_like(inputs["input_ids"], IGNORED_LABEL)
        labels[:, span.start + 1 : span.stop] = inputs["input_ids"][:, span.start + 1 : span.stop]
        inputs["labels"] = labels
        if self._loss_of is not None:
            return self._checked(self._loss_of(self.model, inputs).reshape(1, 1))
        if not self._needs_labels:
            del inputs["labels"]
        if places and not self._needs_labels and hasattr(unwrapped(self.model), "generate"):
            inputs["logits_to_keep"] = torch.tensor(places, device=device)
        output = self._call(**{key: value for key, value in inputs.items() if takes(self.model, key)})
        parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple) else [output]
        tensors = [part for part in parts if torch.is_tensor(part) and part.is_floating_point()]
        for tensor in tensors:
            if tensor.shape[:2] == labels.shape:
                of_tokens = tensor[0, places or span]
                return self._checked(of_tokens.reshape(len(of_tokens), -1))
            if places and tensor.shape[:2] == (1, len(places)):
                return self._checked(tensor.reshape(len(places), -1))
        if not (self._needs_labels and tensors and tensors[0].numel() == 1):
            raise TypeError(f"`model` must give an output for each token, or a loss, but {self.name} gives neither")
        return self._checked(tensors[0].reshape(1, 1))

    def _checked(self, outputs: Any) -> Any:
        if outputs.isnan().any():
            raise ValueError(f"{self.name} gives NaN, so it cannot be checked; load its weights, or use more precision")
        return outputs

    def with_first_features(self, inputs: Inputs, span: slice) -> tuple[Any, Any]:
        """The outputs, and what the first linear layer gets for the same tokens, or None.

        No sum over tokens has been rounded by then, so a wrong position shows there in any precision.
        """
        features: list[Any] = []

        def note(module: Any, given: Any) -> None:
            if not features and given and torch.is_tensor(given[0]) and given[0].ndim == 3:
                features.append(given[0][0, span].clone() if given[0].shape[:2] == inputs["input_ids"].shape else None)

        with contextlib.ExitStack() as hooks:
            for module in self.model.modules():
                if isinstance(module, torch.nn.Linear) or is_a(module, "Conv1D"):
                    hooks.enter_context(module.register_forward_pre_hook(note))
            return self.outputs(inputs, span), next(iter(features), None)

    def gradient_crosses(self, row: Inputs, span: slice, precision: Precision) -> bool | None:
        """Whether the sample's outputs have a gradient for other tokens, which is exact in any precision.

        None if the row is not embedded in one piece. Every process of a sharded model runs the same passes.
        """
        gradients = []
        for scale in _SCALES_IN_FLOAT16 if precision.has_float16 else (1.0,):
            if (gradient := self._gradient(row, span, scale)) is None:
                return None
            gradients.append(gradient)
            if 1 <= gradient.abs().max() < torch.inf and not is_sharded(self.model):  # This scale suits.
                break
        # An overflow turns the zeros of masked tokens into NaN, but never into a finite number.
        reached = torch.stack([(each.isfinite() & (each != 0)).any(-1) for each in gradients]).any(0)
        if reached[: span.start].any() or reached[span.stop :].any():
            return True
        return False if any(gradient.isfinite().all() for gradient in gradients) else None

    def _gradient(self, row: Inputs, span: slice, scale: float) -> Any:
        embedded = []

        def as_leaf(module: Any, inputs: Any, output: Any) -> Any:
            embedded.append(output.detach().requires_grad_())
            return embedded[-1].clone()

        with self.embedding().register_forward_hook(as_leaf), torch.enable_grad():
            outputs = self.outputs(row, span)
            tokens = row["input_ids"].numel()
            leaf = next((each for each in embedded if each.shape[:-1].numel() == tokens), None)
            if leaf is None or not outputs.requires_grad:
                return None
            direction = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
            direction = (direction * scale / outputs.shape[-1] ** 0.5).to(outputs)
            (gradient,) = torch.autograd.grad(outputs, leaf, direction, allow_unused=True)
        return None if gradient is None else gradient.reshape(tokens, -1)
