"""Scales each batch's loss, so that an update has the gradient of one large batch."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers

from snugbatch.frameworks._trainer.collating import Inputs, Place
from snugbatch.frameworks._trainer.loss_rule import LossRule
from snugbatch.frameworks._trainer.patching import as_if_alone, temporarily
from snugbatch.frameworks._trainer.ranks import Ranks, over_processes


@dataclass(frozen=True)
class ScaledBatch:
    inputs: Inputs
    place: Place
    #: What the batch's own loss is multiplied by.
    scale: float


class Updates(transformers.TrainerCallback):  # type: ignore[misc]
    """The update under way. ``plain_step`` is the served trainer's ``training_step``."""

    def __init__(self, trainer: Any, plain_step: Callable[..., Any]) -> None:
        self._trainer, self._plain_step = trainer, plain_step
        self._ranks = Ranks.of(trainer)
        self.rule: LossRule | None = None
        self.waiting: deque[ScaledBatch] = deque()
        self.done: list[ScaledBatch] = []
        #: The samples of all ranks so far.
        self.samples = 0

    def begin(self, batches: list[Inputs], places: list[Place]) -> None:
        rule, facts = self.found_rule(), [place.batch for place in places]
        weights = [rule.weight_of(inputs, batch) for inputs, batch in zip(batches, facts, strict=True)]
        own = [
            sum(weights),
            sum(batch.loss_scale for batch in facts),
            sum(len(each) for each in facts if not each.filler),
        ]
        weight, loss_scales, samples = over_processes(self._trainer, own)
        self.samples += round(samples / self._ranks.replicas)
        if rule.over == "plan":
            scales = [batch.loss_scale for batch in facts]
        elif rule.over == "sum":  # Undoes the mean that is taken over the ranks' gradients.
            scales = [float(self._ranks.world_size * (not batch.filler)) for batch in facts]
        else:  # The sampler's scales say what the update counts for, and the real weights how that is shared out.
            scales = [each * loss_scales / weight if each else 0.0 for each in weights]
        self.waiting = deque(map(ScaledBatch, batches, places, scales))
        self.done = []

    def found_rule(self) -> LossRule:
        assert self.rule is not None
        return self.rule

    def take(self, inputs: Inputs) -> ScaledBatch:
        if not self.waiting:
            raise RuntimeError(
                f"{type(self._trainer).__name__} calls training_step on a batch that did not come from "
                "get_batch_samples, or twice on one, so snugbatch cannot scale its loss; override compute_loss instead"
            )
        self.done.append(replace(self.waiting.popleft(), inputs=inputs))
        return self.done[-1]

    def backward(
        self, model: Any, inputs: Inputs, scale: float, before_gathering: Callable[[], None] = lambda: None
    ) -> Any:
        """Runs the served trainer's own step, with the scale put on whatever ``compute_loss`` returns."""
        trainer, rule = self._trainer, self.found_rule()
        inputs = inputs if scale else rule.with_a_finite_loss(inputs)
        count, compute_loss, calls = rule.count_to_tell(inputs), trainer.compute_loss, []
        if count is not None and trainer.args.n_gpu > 1:  # nn.DataParallel takes the mean of its parts' losses.
            count = (count / trainer.args.n_gpu).expand(trainer.args.n_gpu, 1)
        if rule.divides_by_count:  # Gradients are also averaged over the slices of a sequence.
            scale *= self._ranks.context_size

        def scaled(loss: Any) -> Any:
            return loss.to(torch.promote_types(loss.dtype, torch.float32)) * scale

        def scaled_loss(*arguments: Any, **keywords: Any) -> Any:
            calls.append(True)
            result = compute_loss(*arguments, **keywords)
            return (scaled(result[0]), *result[1:]) if isinstance(result, tuple) else scaled(result)

        with as_if_alone(trainer, before_gathering), temporarily(trainer, compute_loss=scaled_loss):
            loss = self._plain_step(model, dict(inputs), count)
        if not calls:
            raise TypeError(self._unscaled("its training_step does not call compute_loss"))
        return loss if scale else torch.zeros_like(loss)

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.waiting:
            raise TypeError(self._unscaled("its training_step does not call that of snugbatch's class"))

    def _unscaled(self, reason: str) -> str:
        name = type(self._trainer).__name__
        return f"snugbatch cannot scale the loss of {name}, as {reason}; put the loss in an override of compute_loss"
