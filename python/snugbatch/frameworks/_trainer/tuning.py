"""``batching="auto"``: tunes the limits on the trainer's own step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch

from snugbatch import _arguments
from snugbatch._arguments.lengths import as_table
from snugbatch._trials.left_as_found import temporarily
from snugbatch._trials.row_runs import is_sharded
from snugbatch._tuning import trial_data
from snugbatch._tuning.peers import Peers
from snugbatch._tuning.tune import Trainee, tune_keywords
from snugbatch._tuning.tuned import Tuned
from snugbatch.frameworks._trainer import cutting
from snugbatch.frameworks._trainer.collating import Inputs
from snugbatch.frameworks._trainer.measuring import token_counts_in
from snugbatch.frameworks._trainer.metrics import as_gathered_alone
from snugbatch.frameworks._trainer.patching import as_if_alone, records_restored
from snugbatch.frameworks._trainer.ranks import Ranks
from snugbatch.frameworks._trainer.training_set import TrainingSet

_TUNABLE = ("max_padded", "max_total")


def read_batching(batching: object) -> tuple[dict[str, Any] | None, bool]:
    """The keywords without those that are "auto", and whether any is."""
    if batching is None:
        return None, False
    if isinstance(batching, str) and batching == "auto":
        return {}, True
    if not isinstance(batching, Mapping):
        raise _arguments.wrong_type("batching", 'a dict of keywords, such as {"max_padded": 8192}, or "auto"', batching)
    tuned = [name for name in _TUNABLE if isinstance(batching.get(name), str) and batching[name] == "auto"]
    return {name: value for name, value in batching.items() if name not in tuned}, bool(tuned)


def check_tunable(trainer: Any) -> None:
    is_wrapped_later = trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled
    if is_wrapped_later or is_sharded(trainer.model) or Ranks.of(trainer).replicas > 1:
        raise ValueError(
            '"auto" cannot tune under FSDP, DeepSpeed or tensor parallelism, whose ranks cannot go on once one has '
            'run out of memory; give a budget, as in batching={"max_padded": 8192}'
        )


def _count_to_tell(trainer: Any, inputs: Inputs) -> Any:
    """A loss function of the user's may divide by it."""
    labels: Any = inputs.get("labels")
    is_told = trainer.model_accepts_loss_kwargs or trainer.compute_loss_func is not None
    return torch.tensor(labels.numel(), device=trainer.args.device) if is_told and torch.is_tensor(labels) else None


def tuned_for(trainer: Any, data: TrainingSet, plain_step: Callable[..., Any], earlier: Tuned | None) -> Tuned:
    """All processes must call it. ``plain_step`` is the served trainer's ``training_step``."""
    args, accelerator, compute_loss = trainer.args, trainer.accelerator, trainer.compute_loss
    peers = Peers(*Ranks.of(trainer)[:2])

    def in_training_precision(*arguments: Any, **keywords: Any) -> Any:
        with accelerator.autocast():  # Only a model that has been prepared for training enters it by itself.
            return compute_loss(*arguments, **keywords)

    def step(inputs: Any) -> None:
        with (
            as_if_alone(trainer),
            temporarily(accelerator, gather=as_gathered_alone, gather_for_metrics=as_gathered_alone),
            temporarily(trainer, compute_loss=in_training_precision),
        ):
            plain_step(trainer.model, inputs, _count_to_tell(trainer, inputs))

    def read(function: Callable[[Any], Any]) -> Any:
        return function(data.dataset)

    def samples() -> trial_data.TrialData:
        if data.is_stream:
            return trial_data.of_stream(read, data.keywords.get("length", data.ruler.lengths_of), data.keywords, peers)
        lengths = data.keywords["lengths"]
        if cutting.cuts(data.keywords):  # The collator may have rounded them up.
            lengths = token_counts_in(data.dataset, data.keywords["oversize"])
        return trial_data.of_dataset(read, as_table(lengths), data.keywords)

    trainer.create_optimizer()
    recomputes = any(getattr(trainer.model, f"is_{kind}_checkpointing", False) for kind in ("gradient", "activation"))
    remarks = f"precision {accelerator.mixed_precision}; {args.optim}; recomputing {recomputes}"
    remarks += f"; accumulating {args.gradient_accumulation_steps > 1}"
    trainee = Trainee(step, trainer.model, trainer.optimizer, remarks=remarks)
    with records_restored(trainer):
        return tune_keywords(trainee, peers, data.keywords, samples, data.collator, data.source, earlier)[0]
