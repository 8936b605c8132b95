"""Scales each batch's loss, so that an update has the gradient of one large batch."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
import transformers

from snugbatch._trials.left_as_found import temporarily
from snugbatch.frameworks._trainer.clipping import SharedClipping
from snugbatch.frameworks._trainer.collating import KEY, Inputs, Place
from snugbatch.frameworks._trainer.loss_rule import LossRule, no_labels
from snugbatch.frameworks._trainer.metrics import Metrics
from snugbatch.frameworks._trainer.patching import as_if_alone
from snugbatch.frameworks._trainer.ranks import Ranks, over_processes
from snugbatch.frameworks._trainer.source import Source
from snugbatch.frameworks._trainer.update_factor import PlannedFactor, RunningFactor, Weights

#: Where trainer_state.json holds what the scales have learnt from the updates so far.
_SCALES = f"{KEY}_scales"
#: Training stops if this many updates from its start have no label.
_MOST_EMPTY_UPDATES = 100
#: A language model with no more labels than this in a sample is a classifier.
_FEW_LABELS = 4


@dataclass(frozen=True)
class ScaledBatch:
    inputs: Inputs
    place: Place
    #: What the batch's own loss is multiplied by.
    scale: float

    @property
    def samples(self) -> int:
        return 0 if self.place.batch.filler else len(self.place.batch)


class Updates(transformers.TrainerCallback):  # type: ignore[misc]
    """The update under way. ``plain_step`` is the served trainer's ``training_step``, ``saved`` a TrainerState."""

    def __init__(self, trainer: Any, source: Source, saved: Any, plain_step: Callable[..., Any]) -> None:
        self._trainer, self._source, self._plain_step = trainer, source, plain_step
        self._ranks = Ranks.of(trainer)
        self._saved: Mapping[str, Any] = saved.stateful_callbacks.get(_SCALES, {}) if saved else {}
        self._metrics = Metrics(trainer, "train")
        self._factor: PlannedFactor | RunningFactor = PlannedFactor()
        self._clipping: SharedClipping | None = None
        #: The last update's gradient norm, as it is to be logged; None until the trainer has told it.
        self._norm: float | None = None
        #: None once an update has had a label, or if training began before this call.
        self._empty_updates: int | None = None if saved else 0
        self.rule: LossRule | None = None
        self.waiting: deque[ScaledBatch] = deque()
        self.done: list[ScaledBatch] = []
        #: The samples of all ranks so far.
        self.samples = 0

    def follow(self, rule: LossRule, factor: PlannedFactor | RunningFactor) -> None:
        self.rule = rule
        self._factor, saved = factor, self._saved.get("factor", {})
        if isinstance(factor, RunningFactor) and saved.get("is_ramped", False) == factor.is_ramped:
            self._factor = replace(factor, **saved)
        if self._saved.get("norms"):
            self._share_clipping()

    def begin(self, batches: list[Inputs], places: list[Place]) -> None:
        rule, facts = self.found_rule(), [place.batch for place in places]
        weights = [rule.checked_weight_of(inputs, batch) for inputs, batch in zip(batches, facts, strict=True)]
        real = [(inputs, batch) for inputs, batch in zip(batches, facts, strict=True) if not batch.filler]
        own = [
            sum(weights),
            sum(batch.weight for _, batch in real),
            sum(batch.loss_scale for batch in facts),
            sum(len(batch) for _, batch in real),
            self._empty_updates is not None and not all(rule.lacks_labels(inputs) for inputs, _ in real),
        ]
        weight, planned, loss_scales, samples, has_labels = over_processes(self._trainer, own)
        processes = self._trainer.args.world_size
        self.samples += round(samples / self._ranks.replicas)
        self._note_labels(bool(has_labels))
        count = processes * len(batches)
        factor = self._factor(Weights(weight / count, planned / count, loss_scales / processes))
        if rule.over == "plan":
            scales = [batch.loss_scale for batch in facts]
        elif rule.over == "sum":  # Undoes the mean that is taken over the ranks' gradients.
            scales = [float(self._ranks.world_size * (not batch.filler)) for batch in facts]
        else:
            scales = [factor * processes * each / weight if each else 0.0 for each in weights]
        # All of a text's tokens pull in about one direction, whatever its length.
        models_text = rule.shifts and abs(factor - 1) < 1e-6 and weight > _FEW_LABELS * samples
        if self._clipping is None and not (models_text or self._source.keeps_plain_means):
            self._share_clipping()
        self.waiting = deque(map(ScaledBatch, batches, places, scales))
        self.done, self._norm = [], None

    def _share_clipping(self) -> None:
        trainer = self._trainer
        limit = trainer.deepspeed.gradient_clipping() if trainer.is_deepspeed_enabled else trainer.args.max_grad_norm
        if limit and limit > 0:
            self._clipping = SharedClipping(limit, self._saved.get("norms", ()))

    def _note_labels(self, has_labels: bool) -> None:
        if self._empty_updates is not None:
            self._empty_updates = None if has_labels else self._empty_updates + 1
        if self._empty_updates == _MOST_EMPTY_UPDATES:
            raise no_labels(f"`train_dataset`, in its first {_MOST_EMPTY_UPDATES} updates,")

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
        self,
        model: Any,
        inputs: Inputs,
        scale: float,
        samples: int,
        before_gathering: Callable[[], None] = lambda: None,
    ) -> Any:
        """Runs the served trainer's own step, with the scale put on whatever ``compute_loss`` returns."""
        trainer, rule = self._trainer, self.found_rule()
        if rule.lacks_labels(inputs) and rule.over == "plan" and not rule.divides_by_count:
            scale = 0.0
        inputs = inputs if scale else rule.with_a_finite_loss(inputs)
        count, compute_loss, calls = rule.count_to_tell(inputs), trainer.compute_loss, []
        if count is not None and trainer.args.n_gpu > 1:  # nn.DataParallel takes the mean of its parts' losses.
            count = (count / trainer.args.n_gpu).expand(trainer.args.n_gpu, 1)
        if rule.divides_by_count:  # Gradients are also averaged over the slices of a sequence.
            scale *= self._ranks.context_size
        shrinking = self._clipping.scale if self._clipping else 1.0

        def scaled(loss: Any) -> Any:
            return loss.to(torch.promote_types(loss.dtype, torch.float32)) * (scale * shrinking)

        def scaled_loss(*arguments: Any, **keywords: Any) -> Any:
            calls.append(True)
            result = compute_loss(*arguments, **keywords)
            return (scaled(result[0]), *result[1:]) if isinstance(result, tuple) else scaled(result)

        with (
            as_if_alone(trainer, before_gathering),
            temporarily(trainer, compute_loss=scaled_loss),
            self._metrics.of_batch(inputs, samples),
        ):
            loss = self._plain_step(model, dict(inputs), count)
        if not calls:
            raise TypeError(self._unscaled("its training_step does not call compute_loss"))
        return loss / shrinking if scale else torch.zeros_like(loss)

    def note_norm(self, norm: Any) -> Any:
        """Takes the norm that the trainer found in an update, and returns what it was before any shrinking."""
        if self._clipping is not None and norm is not None:
            if self._norm is None:  # It comes again at the end of an epoch.
                self._norm = float(norm) / self._clipping.scale
                self._clipping.note(self._norm)
            norm = self._norm
        state: dict[str, Any] = {"norms": list(self._clipping.norms)} if self._clipping else {}
        state |= {"factor": asdict(self._factor)} if isinstance(self._factor, RunningFactor) else {}
        if state:
            self._trainer.state.stateful_callbacks[_SCALES] = state
        return norm

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.waiting:
            raise TypeError(self._unscaled("its training_step does not call that of snugbatch's class"))
        self._metrics.publish()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._empty_updates:
            raise no_labels("`train_dataset`, as far as it was trained on,")

    def _unscaled(self, reason: str) -> str:
        name = type(self._trainer).__name__
        return f"snugbatch cannot scale the loss of {name}, as {reason}; put the loss in an override of compute_loss"
