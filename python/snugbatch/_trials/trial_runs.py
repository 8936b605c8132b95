"""Runs a model for a check, without disturbing its training."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from snugbatch._private.callers import is_a
from snugbatch._private.torch_modules import may_have_compiled
from snugbatch._resuming.sample_marks import random_state_kept

#: The relative differences that rounding alone may cause between two ways to compute the same thing.
_NOISE_ON_CPU = 2e-5
_NOISE_WITH_TF32 = 2e-3
_NOISE_IN_HALF_PRECISION = 2e-2


def device_of(model: Any) -> Any:
    return next((tensor.device for tensor in model.parameters()), torch.device("cpu"))


@contextlib.contextmanager
def own_random_numbers(device: Any, seed: int | None = None) -> Iterator[None]:
    """Puts Python's, NumPy's and PyTorch's generators back afterwards, and starts them from ``seed`` if given."""
    on_host = device.type in ("cpu", "meta")
    with random_state_kept(), torch.random.fork_rng([device], enabled=not on_host, device_type=device.type):
        if seed is not None:
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            if not on_host:
                torch.get_device_module(device).manual_seed(seed)
        yield


@contextlib.contextmanager
def modes_restored(model: Any) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


class Precision:
    """``noise`` is the relative error of the calls so far, as autocast may lower it whatever the weights' type."""

    def __init__(self, model: Any) -> None:
        self.noise = _NOISE_ON_CPU if device_of(model).type == "cpu" else _NOISE_WITH_TF32
        self.has_float16 = False

    @property
    def is_full(self) -> bool:
        return self.noise == _NOISE_ON_CPU

    def note(self, module: Any, inputs: Any, output: Any) -> None:
        if torch.is_tensor(output) and output.is_floating_point() and output.element_size() < 4:
            self.noise = _NOISE_IN_HALF_PRECISION
            self.has_float16 |= output.dtype == torch.float16


@contextlib.contextmanager
def trial_runs(model: Any) -> Iterator[Precision]:
    """No dropout, gradients or compiling, and no trace left in the model's modes or the random numbers."""
    precision = Precision(model)
    with contextlib.ExitStack() as stack:
        stack.enter_context(modes_restored(model))
        stack.enter_context(own_random_numbers(device_of(model), seed=0))
        stack.enter_context(torch.no_grad())
        stack.callback(_shard_again, model)
        stack.callback(torch.clear_autocast_cache)  # Or training under the same autocast would reuse detached weights.
        if may_have_compiled() and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.callback(torch.nn.modules.module.register_module_forward_hook(precision.note).remove)
        model.eval()
        yield precision


def _shard_again(model: Any) -> None:
    """After a forward pass FSDP2 leaves whole copies in place of some parameters, which an optimiser must not get."""
    for module in model.modules():
        if is_a(module, "FSDPModule"):
            module.reshard()
