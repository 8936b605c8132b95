"""Lets a trial see through weights that start at zero."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from snugbatch._private.torch_modules import parameter_table

_SPREAD = 0.05


@contextlib.contextmanager
def zero_weights_replaced(model: Any) -> Iterator[None]:
    """A fresh gate or adapter shuts off a path that training will open, and with it any fault on that path.

    Random weights stand in only while their module runs, when sharded ones are whole, so the real ones stay untouched.
    """
    stand_ins: dict[Any, dict[str, Any]] = {}
    real: dict[Any, dict[str, Any]] = {}

    def put_in(module: Any, inputs: Any) -> None:
        table = parameter_table(module)
        if module not in stand_ins:
            stand_ins[module] = {name: _stand_in(weight) for name, weight in table.items() if _is_shut(name, weight)}
        real[module] = {name: table[name] for name in stand_ins[module]}
        table.update(stand_ins[module])

    def take_out(module: Any, inputs: Any, output: Any) -> None:
        parameter_table(module).update(real.pop(module, {}))

    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            if parameter_table(module):
                hooks.enter_context(module.register_forward_pre_hook(put_in))
                hooks.enter_context(module.register_forward_hook(take_out, prepend=True, always_call=True))
        yield


def _is_shut(name: str, weight: Any) -> bool:
    is_plain = type(weight) in (torch.nn.Parameter, torch.Tensor) and not weight.is_meta
    is_trained = is_plain and weight.requires_grad and weight.numel() > 0
    return is_trained and "bias" not in name and not weight.any()


def _stand_in(weight: Any) -> Any:
    """The same on every process."""
    return (_SPREAD * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))).to(weight)
