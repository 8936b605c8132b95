"""Keeps in memory, during trial steps, what real training keeps there."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch


class ResidentGradients:
    """A step by itself makes its gradients while it frees its activations, and so never holds both at their peak.

    Under accumulation the gradients are there from the start, and DistributedDataParallel has a second copy of them.
    """

    def __init__(self, model: Any, accumulates: bool, has_buckets: bool) -> None:
        self._model = model
        self._accumulates, self._has_buckets = accumulates, has_buckets
        self._dense: dict[Any, None] = {}
        self._gradients: dict[Any, Any] = {}
        self._buckets: list[Any] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Notes which parameters get dense gradients, and hands the resident ones to each module as it is called."""
        with contextlib.ExitStack() as hooks:
            hooks.callback(self.release)
            for module in self._model.modules():
                hooks.enter_context(module.register_forward_pre_hook(self._attach))
            for parameter in self._model.parameters():
                if parameter.requires_grad:
                    hooks.enter_context(parameter.register_hook(partial(self._note, parameter)))
            yield

    def _note(self, parameter: Any, gradient: Any) -> None:
        if gradient is not None and not gradient.is_sparse:
            self._dense[parameter] = None

    def _attach(self, module: Any, inputs: Any) -> None:
        """Not before the step, which may well begin with ``zero_grad``. Some modules never call their children."""
        for parameter in module.parameters():
            if parameter.grad is None and parameter in self._gradients:
                parameter.grad = self._gradients[parameter]

    def allocate(self) -> None:
        if self._accumulates:
            self._gradients = {parameter: torch.zeros_like(parameter) for parameter in self._dense}
        if self._has_buckets:
            self._buckets = [torch.empty_like(parameter) for parameter in self._dense]

    def release(self) -> None:
        self._gradients, self._buckets = {}, []

    def tensors(self) -> list[Any]:
        return [*self._gradients.values(), *self._buckets]
