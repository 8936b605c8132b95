"""Measures what one of two samples counts for in a trainer's loss, in any precision and on any weights."""

from __future__ import annotations

import contextlib
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from snugbatch._private import transformers as private
from snugbatch._trials.row_runs import is_sharded, unwrapped
from snugbatch._trials.trial_runs import own_random_numbers, trial_runs
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.loss_rule import LossRule
from snugbatch.frameworks._trainer.patching import as_if_alone, records_restored
from snugbatch.frameworks._trainer.ranks import over_processes
from snugbatch.frameworks._trainer.trial_pairs import Pair

#: Two samples' losses are far enough apart once they differ by this part of the larger.
_WIDE = 0.2
#: A loss well below this is in the flat tail of a sigmoid, where rounding changes it by a large part of itself.
_FLAT = 0.05
#: Each number distorts the model in another way, but 0 leaves it as it is.
_DISTORTIONS = range(14)
#: Readings of a share that are this close confirm each other.
_AGREEMENT = 0.015
_MOST_READINGS = 5

_REDUCTIONS = (torch.sum, torch.mean, torch.Tensor.sum, torch.Tensor.mean)
_OVER_CLASSES = (functional.cross_entropy, functional.nll_loss)
_LOSSES = (*_OVER_CLASSES, functional.mse_loss, functional.l1_loss, functional.binary_cross_entropy_with_logits)


def loss_of(trainer: Any, compute_loss: Callable[..., Any], model: Any, inputs: Inputs, count: Any = None) -> Any:
    """One batch's loss, with nothing noted in the trainer's logs."""
    with records_restored(trainer), as_if_alone(trainer), trainer.compute_loss_context_manager():
        return compute_loss(model, private.prepared_inputs(trainer, dict(inputs)), num_items_in_batch=count).mean()


def _widened(value: Any) -> Any:
    is_half = torch.is_tensor(value) and value.is_floating_point() and value.element_size() < 4
    return value.float() if is_half else value


class _Reductions(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Takes the means over a batch in float32, and notes a cross entropy's weights for the classes."""

    class_weights: Any = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in _OVER_CLASSES and kwargs.get("reduction") == "mean" and kwargs.get("weight") is not None:
            self.class_weights = kwargs["weight"].detach()
        if (function in _LOSSES and kwargs.get("reduction") != "none") or (
            function in _REDUCTIONS and len(args) == 1 and not kwargs
        ):
            args, kwargs = map(_widened, args), {name: _widened(value) for name, value in kwargs.items()}
        return function(*args, **kwargs)


class Reading(NamedTuple):
    #: The first sample's part of the pair's loss.
    share: float
    #: How far rounding may have moved it.
    error: float
    distortion: int


class LossProbe:
    """All processes make the same calls and get the same answers, as the loss may communicate."""

    def __init__(self, trainer: Any, model: Any, compute_loss: Callable[..., Any]) -> None:
        self._trainer, self._compute_loss = trainer, compute_loss
        self._model = model.module if isinstance(model, torch.nn.DataParallel) else model
        self._reductions = _Reductions()
        self._last_layer: Any = None
        self.has_auxiliary_loss = False

    @property
    def model_name(self) -> str:
        return type(unwrapped(self._model)).__name__

    @property
    def class_weights(self) -> Any:
        return self._reductions.class_weights

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        model = unwrapped(self._model)
        with trial_runs(self._model) as self._precision, contextlib.ExitStack() as hooks:
            hooks.enter_context(model.register_forward_hook(self._note_auxiliary_loss))
            for layer in filter(_treats_positions_alike, model.modules()):
                hooks.enter_context(layer.register_forward_hook(self._note_layer))
            yield

    def _note_auxiliary_loss(self, module: Any, inputs: Any, output: Any) -> None:
        if isinstance(output, Mapping):
            self.has_auxiliary_loss |= any("aux_loss" in key and value is not None for key, value in output.items())

    def _note_layer(self, layer: Any, inputs: Any, output: Any) -> None:
        if torch.is_tensor(output) and output.is_floating_point() and output.ndim > 1:
            self._last_layer = layer

    def loss(self, inputs: Inputs, count: Any, distortion: int = 0) -> float:
        with contextlib.ExitStack() as stack:
            if distortion and self._last_layer is not None:
                stack.enter_context(self._last_layer.register_forward_hook(_distorting(distortion)))
            elif distortion and not is_sharded(self._model):
                stack.enter_context(_parameters_moved(self._model, distortion))
            stack.enter_context(own_random_numbers(self._trainer.args.device, seed=0))
            with self._reductions:
                loss = float(loss_of(self._trainer, self._compute_loss, self._model, inputs, count))
        # Ranks that rounded differently must still take the same turns.
        return over_processes(self._trainer, [loss])[0] / int(self._trainer.args.world_size)

    def own_loss(self, inputs: Inputs, rule: LossRule, distortion: int = 0) -> float:
        return self.loss(inputs, rule.count_to_tell(inputs), distortion)

    def reading(self, pair: Pair, rule: LossRule) -> Reading | None:
        """Where the pair's loss lies between those of each sample twice. None if these never differ.

        A fresh model gives all samples about one loss, and DPO's first step exactly one, so the model is distorted
        until they differ widely. That changes the samples' losses, and not what they count for.
        """
        wide: list[Reading] = []
        best: tuple[float, Reading] | None = None
        first, second, both = pair.batch(0, 0), pair.batch(1, 1), pair.batch(0, 1)
        for distortion in _DISTORTIONS:
            if _varies_by_call(distortion) and best is not None and not _varies_by_call(best[1].distortion):
                break
            one, other = (self.own_loss(each, rule, distortion) for each in (first, second))
            if math.isnan(one) != math.isnan(other):  # A mean over nothing.
                together = self.own_loss(both, rule, distortion)
                is_ignored = math.isclose(together, other if math.isnan(one) else one, rel_tol=0.05)
                return Reading(float(math.isnan(other)), 0, distortion) if is_ignored else None
            size, gap = max(abs(one), abs(other)), abs(one - other)
            noise = self._precision.noise / 4 * size
            contrast = gap / (size + _FLAT)
            if not gap > 4 * noise or (contrast < _WIDE and best is not None and contrast < best[0]):
                continue
            reading = Reading((self.own_loss(both, rule, distortion) - other) / (one - other), noise / gap, distortion)
            if not math.isfinite(reading.share):
                continue
            best = max(best or (contrast, reading), (contrast, reading))
            if contrast >= _WIDE:
                is_confirmed = any(abs(reading.share - each.share) < _AGREEMENT for each in wide)
                wide.append(reading)
                if self._precision.is_full or is_confirmed:
                    return reading
                if len(wide) == _MOST_READINGS:
                    break
        if len(wide) < 2:
            return best[1] if best else None
        middle = sorted(wide)[len(wide) // 2]
        scatter = statistics.median(abs(each.share - middle.share) for each in wide)
        return middle._replace(error=max(middle.error, scatter))


def _treats_positions_alike(layer: Any) -> bool:
    """Linear layers, embeddings and layer norms, whose features are on the last axis."""
    return hasattr(layer, "weight") and not any(
        hasattr(layer, mark) for mark in ("kernel_size", "num_features", "num_groups")
    )


def _varies_by_call(distortion: int) -> bool:
    """The last resort, for a model that is its own reference, and so is called twice for one loss."""
    return distortion > 7


@contextlib.contextmanager
def _parameters_moved(model: Any, distortion: int) -> Iterator[None]:
    """For a model that has no layers."""
    generator = torch.Generator().manual_seed(distortion)
    found = [(parameter, parameter.data) for parameter in model.parameters() if parameter.is_floating_point()]
    try:
        for parameter, value in found:
            parameter.data = value + torch.randn(value.shape, generator=generator).to(value)
        yield
    finally:
        for parameter, value in found:
            parameter.data = value


def _distorting(distortion: int) -> Callable[..., Any]:
    """A hook that gives a layer large random weights. It reads the layer's input, as its own weights may be zero."""
    calls = itertools.count()

    def distort(layer: Any, inputs: Any, output: Any) -> Any:
        given = inputs[0] if inputs and torch.is_tensor(inputs[0]) else output
        given = given if given.is_floating_point() and given.shape[:-1] == output.shape[:-1] else output
        generator = torch.Generator().manual_seed(distortion + 100 * next(calls) * _varies_by_call(distortion))
        picks = torch.randint(given.shape[-1], output.shape[-1:], generator=generator).to(output.device)
        gains, biases = torch.randn(2, output.shape[-1], generator=generator).to(output)
        features = functional.layer_norm(given.float(), given.shape[-1:]).to(output.dtype)
        return 3 * (features[..., picks] * gains + biases)

    return distort
