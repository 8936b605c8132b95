"""Undoes what trial steps do to a model and its optimiser."""

from __future__ import annotations

import contextlib
import copy
import gc
from collections.abc import Iterator
from typing import Any

import torch

from snugbatch._private.torch_modules import buffer_table
from snugbatch._trials.trial_runs import modes_restored


@contextlib.contextmanager
def temporarily(owner: Any, **values: Any) -> Iterator[None]:
    """Sets attributes of this one object. A method set so also overrules every subclass's."""
    found = {name: vars(owner)[name] for name in values if name in vars(owner)}
    vars(owner).update(values)
    try:
        yield
    finally:
        for name in values:
            vars(owner).pop(name, None)
        vars(owner).update(found)


@contextlib.contextmanager
def model_left_as_found(model: Any) -> Iterator[None]:
    """Works on the tensors themselves, since a quantised model cannot load its own ``state_dict``."""
    buffers = [(module, dict(buffer_table(module))) for module in model.modules()]
    values = [(tensor, _copy_to_cpu(tensor.data)) for tensor in (*model.parameters(), *model.buffers())]
    with_extras = [
        each for each in model.modules() if type(each).get_extra_state is not torch.nn.Module.get_extra_state
    ]
    extras = [(module, _copy_to_cpu(module.get_extra_state())) for module in with_extras]
    try:
        with modes_restored(model):
            yield
    finally:
        for module, found in buffers:
            buffer_table(module).update(found)
        for tensor, value in values:
            _put_back(tensor, value)
        for module, extra in extras:
            module.set_extra_state(extra)


@contextlib.contextmanager
def gradients_left_as_found(model: Any) -> Iterator[None]:
    """The trials start without them, so nothing is added to them either."""
    found = {parameter: parameter.grad for parameter in model.parameters()}
    model.zero_grad(set_to_none=True)
    try:
        yield
    finally:
        for parameter, gradient in found.items():
            parameter.grad = gradient


@contextlib.contextmanager
def optimizer_left_as_found(optimizer: Any) -> Iterator[None]:
    saved = _copy_to_cpu(optimizer.state_dict())
    found = {parameter: dict(state) for parameter, state in optimizer.state.items()}
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    try:
        yield
    finally:
        optimizer.load_state_dict(saved)
        # Loading casts the state to each parameter's type, which would round that of a model in half precision.
        for number, parameter in enumerate(parameters):
            for name, value in saved.get("state", {}).get(number, {}).items():
                tensor = found.get(parameter, {}).get(name)
                if torch.is_tensor(value) and torch.is_tensor(tensor):
                    optimizer.state[parameter][name] = _put_back(tensor, value)


@contextlib.contextmanager
def schedules_left_as_found(optimizer: Any) -> Iterator[None]:
    """Its schedulers, and gradient scalers. Nothing leads from an optimiser to them, so they are looked for."""
    kinds = (torch.optim.lr_scheduler.LRScheduler, torch.amp.GradScaler)
    alive = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    own = [each for each in alive if getattr(each, "optimizer", optimizer) is optimizer]
    found = [(each, _copy_to_cpu(each.state_dict())) for each in own]
    try:
        yield
    finally:
        for each, state in found:
            each.load_state_dict(state)


def _put_back(tensor: Any, value: Any) -> Any:
    if (tensor.shape, tensor.dtype) == (value.shape, value.dtype):
        tensor.data.copy_(value)
    elif value.is_floating_point():  # Quantised weights that a layer has packed anew must stay so.
        tensor.data = value.to(tensor.device)
    return tensor


def _copy_to_cpu(state: Any) -> Any:
    """A deep copy that takes none of the memory being measured."""
    if hasattr(state, "detach"):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, dict):
        return {key: _copy_to_cpu(value) for key, value in state.items()}
    return [_copy_to_cpu(item) for item in state] if isinstance(state, list) else copy.deepcopy(state)
