"""The Trainer's hooks. It overrides only public methods."""

from __future__ import annotations

import contextlib
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal

import transformers
from transformers.trainer_utils import get_last_checkpoint

from snugbatch._batches.sampler import BatchSampler
from snugbatch._core.samplers import SampleError
from snugbatch._private import transformers as private
from snugbatch._ranks.check import compare_ranks
from snugbatch._streams.dataset import StreamingDataset
from snugbatch._trials.left_as_found import temporarily
from snugbatch._trials.row_runs import is_sharded
from snugbatch._trials.trial_runs import own_random_numbers
from snugbatch._tuning.tuned import Tuned
from snugbatch.frameworks._checks import check_accumulation, has_free_updates, training_sampler
from snugbatch.frameworks._trainer import cutting, planning, refusals, tuning
from snugbatch.frameworks._trainer.collating import KEY, Inputs
from snugbatch.frameworks._trainer.equal_texts import refuse_frequent_meetings
from snugbatch.frameworks._trainer.evaluation import Evaluation
from snugbatch.frameworks._trainer.evaluation_source import EvaluationStream, evaluation_source
from snugbatch.frameworks._trainer.first_step import checked_rule
from snugbatch.frameworks._trainer.free_updates import FreeUpdates
from snugbatch.frameworks._trainer.loss_probe import LossProbe
from snugbatch.frameworks._trainer.loss_rule import LossRule
from snugbatch.frameworks._trainer.loss_trials import LossTrials
from snugbatch.frameworks._trainer.lower_budget import LowerBudget
from snugbatch.frameworks._trainer.ranks import Ranks
from snugbatch.frameworks._trainer.schedule import Schedule
from snugbatch.frameworks._trainer.source import FIRST_BATCHES, Source
from snugbatch.frameworks._trainer.stats import Stats
from snugbatch.frameworks._trainer.training_set import TrainingSet
from snugbatch.frameworks._trainer.trial_pairs import Pool
from snugbatch.frameworks._trainer.trl_length import UNCUT, TrlLength
from snugbatch.frameworks._trainer.updates import ScaledBatch, Updates

#: Marks the checkpoints of a run that keeps equal texts apart.
_APART = f"{KEY}_keeps_equal_texts_apart"
#: Where trainer_state.json holds what "auto" has found.
_TUNED = f"{KEY}_tuned"


def _meets_equal_texts(trainer: Any, saved: Any) -> bool:
    """A run that release 0.2 stopped inside an epoch goes on with the batches that it had planned."""
    if saved is None or not refusals.trains_sentence_transformers(trainer) or _APART in saved.stateful_callbacks:
        return False
    return KEY in saved.stateful_callbacks and not saved.stateful_callbacks[KEY]["finished"]


class _Training:
    """One call of ``train``."""

    def __init__(
        self,
        trainer: Trainer,
        source: Source,
        saved: Any,
        schedule: Schedule,
        plain_step: Callable[..., Any],
        lowers_budget: bool,
    ) -> None:
        self.source = source
        self.meets_equal_texts = _meets_equal_texts(trainer, saved)
        self.schedule = schedule
        self.stats = Stats(trainer._tuned)
        self.updates = Updates(trainer, source, saved, plain_step)
        self.free_updates = FreeUpdates(trainer, self.updates) if has_free_updates(source.sampler) else None
        self.lower_budget = None
        if lowers_budget:
            is_wrapped_later = trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled
            if is_wrapped_later or is_sharded(trainer.model) or Ranks.of(trainer).replicas > 1:
                message = "a sharded model cannot go on after memory ran out, so `auto_find_batch_size` has no effect"
                warnings.warn(message, stacklevel=3)
            else:
                self.lower_budget = LowerBudget(trainer, source, self.updates)


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """A `transformers.Trainer` whose batches are snugbatch's. It takes one of these, besides its own arguments:

    Args:
        batching: `BatchSampler`'s keywords. The lengths are read from the prepared data set; the ranks, the seed and
            ``accumulate`` come from the training arguments. ``weights``, ``partition`` and ``keep_apart`` may be
            functions of a sample, which then serve for evaluation too. "auto", in place of the dict or of its
            ``max_padded`` or ``max_total``, tunes on the trainer's own step as `Loader.tune` does. ``oversize`` may
            be "truncate" or "split", which cut tokenised samples as the `Loader` does: to what the limits and the
            model's positions hold, or to a ``max_length`` here. Evaluation sets are cut too, but for predictions only
            truncated. TRL's default ``max_length`` cuts nothing that the limits and the model would hold; any other
            value still does, and sets the pieces' length.
        batch_sampler: A sampler of your own for ``train_dataset``.
        train_dataset: A `StreamingDataset`, which needs neither.

    Each update has the gradient of one large batch, times a factor that makes all samples count alike, or training
    stops with an error. Checkpoints hold the sampler's position, and resume on any number of processes.
    """

    def __init__(
        self,
        *args: Any,
        batching: Mapping[str, Any] | Literal["auto"] | None = None,
        batch_sampler: BatchSampler | None = None,
        **kwargs: Any,
    ) -> None:
        self._batching, self._is_auto = tuning.read_batching(batching)
        self._tuned: Tuned | None = None
        self._training: _Training | None = None
        #: Set while ``train`` waits for the model to be made ready, which must come before tuning.
        self._begin_training: Callable[[], None] | None = None
        #: The last source made for training, and for each evaluation set, with what it was made from.
        self._sources: dict[object, tuple[tuple[Any, ...], Any]] = {}
        self._trl_length = TrlLength(self._batching)
        with self._trl_length.around_constructor(self, args, kwargs):
            super().__init__(*args, **kwargs)
        streams = isinstance(self.train_dataset, StreamingDataset)
        choices = [streams, batch_sampler is not None, batching is not None]
        if sum(choices) != 1 or isinstance(batch_sampler, StreamingDataset):
            raise TypeError(
                "give one of `batching`, a BatchSampler as `batch_sampler`, or a StreamingDataset as `train_dataset`"
            )
        refusals.check_arguments(self, self._batching)
        if self._is_auto:
            tuning.check_tunable(self)
        if batching is None:
            name, sampler = ("train_dataset", self.train_dataset) if streams else ("batch_sampler", batch_sampler)
            self._sampler = training_sampler(name, sampler)
        elif self.train_dataset is not None:
            self._check_training_set()

    def _check_training_set(self) -> None:
        """Refuses bad keywords now."""
        if self._trl_length.is_needless(self):
            self._trl_length.put_back(self)
        try:
            source = self._training_set().with_any_room() if self._is_auto else self._training_source()
        except SampleError:
            if not self._trl_length.is_lifted:
                raise
            return  # It comes again in `train`, unless that resumes a run whose samples TRL had cut.
        if not self._is_auto:
            self._trl_length.warn_of_cut(self, source)

    @property
    def sampler(self) -> BatchSampler | StreamingDataset[Any]:
        """What plans the training batches: for its ``figures``, ``total_updates`` or ``state_dict``.

        Under "auto" the limits must be tuned first. One process does that now; several do it only in ``train``.
        """
        return (self._training.source if self._training else self._training_source()).sampler

    def _cached(self, key: object, depends_on: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        """Measuring may read a whole data set, so it is done again only for another one."""
        depends_on = (*depends_on, self.data_collator)
        known = self._sources.get(key)
        if known is None or any(one is not other for one, other in zip(known[0], depends_on, strict=True)):
            known = self._sources[key] = depends_on, make()
        return known[1]

    def _training_set(self) -> TrainingSet:
        if self.train_dataset is None:
            raise ValueError("`train_dataset` is needed for training")
        depends_on = self.train_dataset, self.args.gradient_accumulation_steps, self.args.seed
        data: TrainingSet = self._cached("data", depends_on, partial(TrainingSet, self, self._batching or {}))
        return data

    def _tune(self, earlier: Tuned | None) -> None:
        tuned = tuning.tuned_for(self, self._training_set(), super().training_step, earlier)
        self._tuned = self._tuned if tuned == self._tuned else tuned

    def _training_source(self, separates_texts: bool = True) -> Source:
        if self._batching is None and self.train_dataset is not None:
            return planning.source_of_sampler(self, self._sampler)
        data = self._training_set()
        if self._is_auto and self._tuned is None:
            if self.args.world_size > 1:  # One process that asks alone would wait for the others for ever.
                raise RuntimeError('on several processes "auto" tunes in train(), so there are no batches before that')
            self._tune(None)
        make = partial(data.source, self._tuned.settings if self._tuned else {}, separates_texts)
        source: Source = self._cached("training", (data, self._tuned, separates_texts), make)
        return source

    def train(
        self, resume_from_checkpoint: str | os.PathLike[str] | bool | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        """Trains as Transformers does, once the ranks' samplers are seen to agree. A resume restores the position."""
        folder = get_last_checkpoint(self.args.output_dir) if resume_from_checkpoint is True else resume_from_checkpoint
        saved = None
        if folder and os.path.isfile(path := os.path.join(str(folder), "trainer_state.json")):
            saved = transformers.TrainerState.load_from_json(path)
        with contextlib.ExitStack() as during, contextlib.ExitStack() as until_training:
            begin = partial(self._begin, saved, self.args.auto_find_batch_size, during, until_training)
            until_training.enter_context(temporarily(self.args, auto_find_batch_size=False))
            if self._is_auto:
                during.enter_context(temporarily(self, _begin_training=begin))
            else:
                begin()
            return super().train(resume_from_checkpoint, *args, **kwargs)

    def _begin(
        self, saved: Any, lowers_budget: bool, during: contextlib.ExitStack, until_training: contextlib.ExitStack
    ) -> None:
        if self._trl_length.was_cut(saved):
            self._trl_length.put_back(self)
        if self._is_auto:
            self._trl_length.check_positions(self, self._training_set().with_any_room())
            stored = saved.stateful_callbacks.get(_TUNED) if saved else None
            self._tune(self._tuned if stored is None else Tuned.read(stored))
        source = self._training_source(not _meets_equal_texts(self, saved))
        if saved is not None and source.piece_length is not None:
            source = cutting.as_saved(self._training_set(), source, self._tuned, saved)
        self._trl_length.check_positions(self, source)
        self._trl_length.warn_of_cut(self, source)
        schedule = Schedule(source.sampler, self.args, saved, until_training)
        training = _Training(self, source, saved, schedule, super().training_step, lowers_budget)
        during.enter_context(temporarily(self, _training=training))
        during.enter_context(private.passing_gradient_norms(self, training.updates.note_norm))
        compare_ranks(source.sampler, replicas=Ranks.of(self).replicas)
        callbacks = [training.schedule, training.updates, training.stats]
        self.callback_handler.callbacks[:0] = callbacks  # First, so that the others see the right epoch.
        for callback in callbacks:
            during.callback(self.remove_callback, callback)

    def get_train_dataloader(self) -> Any:
        """The loader of this rank's planned batches."""
        if self._training is None and self._begin_training is not None:
            self._begin_training()
        training = self._training
        source = training.source if training else self._training_source()
        check_accumulation(source.sampler, "gradient_accumulation_steps", self.args.gradient_accumulation_steps)
        if isinstance(source.sampler, BatchSampler):
            samples, lengths = len(source.dataset), len(source.sampler._planner().lengths())
            if samples != lengths:
                raise ValueError(f"`train_dataset` has {samples} samples but `batch_sampler` has {lengths} lengths")
        if training is None:
            return source.training_loader(self)
        loader = source.training_loader(self, training.schedule.batches, keeps_samples=bool(training.lower_budget))
        training.schedule.follow(loader)
        return loader

    def set_initial_training_values(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """A hook that corrects the trainer's counts of steps and epochs to those of the plan."""
        values: tuple[Any, ...] = super().set_initial_training_values(*args, **kwargs)
        return self._training.schedule.corrected(values) if self._training else values

    def _running(self) -> _Training:
        if self._training is None:
            raise RuntimeError("snugbatch scales a loss by its whole update, so this hook works only inside train()")
        return self._training

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: Any) -> tuple[list[Any], Any]:
        """A hook that fetches one update's batches. The first call also finds out what the loss is a mean over."""
        training, asked_at = self._running(), time.perf_counter()
        # Starting a loader draws random numbers, which the run that saved the checkpoint had drawn long before.
        with own_random_numbers(device) if training.schedule.resumes_inside_epoch() else contextlib.nullcontext():
            is_stream = not isinstance(training.source.sampler, BatchSampler)
            ahead = FIRST_BATCHES if is_stream and training.updates.rule is None else 0
            first = [batch.get(KEY) for batch in training.schedule.read_ahead(epoch_iterator, ahead)] if ahead else []
            batches = training.schedule.next_update(epoch_iterator)
        seconds_waited = time.perf_counter() - asked_at
        if not batches:
            self.control.should_epoch_stop = True
            return [], None
        if any(KEY not in batch for batch in batches):
            raise TypeError(f"{type(self).__name__}.get_train_dataloader must return the batches of snugbatch's loader")
        places = [batch.pop(KEY) for batch in batches]
        if training.updates.rule is None:
            if self._tuned is not None:
                self.state.stateful_callbacks[_TUNED] = self._tuned.as_dict()
            if training.source.piece_length is not None:
                self.state.stateful_callbacks[cutting.SAVED_CUT] = {"max_length": training.source.piece_length}
            if self._trl_length.is_lifted:
                self.state.stateful_callbacks[UNCUT] = {}
            training.updates.follow(*checked_rule(self, training.source, batches[0], first or places))
            if refusals.trains_sentence_transformers(self) and not training.meets_equal_texts:
                self.state.stateful_callbacks[_APART] = {}
                is_planned = self._batching is not None and not is_stream
                if training.updates.found_rule().compares_samples and not is_planned:
                    refuse_frequent_meetings(self, training.source.first_batches(first))
        training.stats.begin_update(batches, places, seconds_waited)
        training.updates.begin(batches, places)
        return (batches[:1] if training.free_updates else batches), None

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        """A hook that trains on one batch, with its loss scaled to its part of the update."""
        training = self._running()
        batch = training.updates.take(inputs)
        train = partial(self._train_on, training, model)
        return training.free_updates.train_on(model, batch, train) if training.free_updates else train(batch)

    def _train_on(self, training: _Training, model: Any, batch: ScaledBatch) -> Any:
        self.state.stateful_callbacks[KEY] = batch.place.batch.state_dict()
        if training.lower_budget:
            return training.lower_budget.train_on(model, batch)
        return training.updates.backward(model, batch.inputs, batch.scale, batch.samples)

    def _evaluation_loader(self, key: str, dataset: Any, predicts: bool) -> Any:
        classes = type(self).__mro__
        if dataset is None or refusals.evaluates_its_own_way(classes[classes.index(Trainer) + 1 :]):
            return None
        if refusals.why_batches_are_split(self):
            return None
        lower = self._training and self._training.lower_budget
        budget = lower.budget if lower else None
        training = self._training.source if self._training else None
        batching = self._batching
        if batching is not None and self._tuned is not None:
            batching = batching | self._tuned.settings
        if batching is not None and self._is_auto and self._tuned is None:
            batching = {"max_count": self.args.eval_batch_size} | batching
        elif training is None and self.train_dataset is not None:
            training = self._training_source()
        make = partial(evaluation_source, self, dataset, training, batching, predicts, budget)
        source = self._cached(key, (dataset, self.train_dataset, predicts, budget, self._tuned), make)
        if source is None:
            return None
        loader = source.evaluation_loader(self)
        loader.snugbatch_source = source
        return loader

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """The loader for ``evaluate``. It keeps to the limits of training."""
        name, dataset = "", self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(eval_dataset, str):
            name, dataset = eval_dataset, self.eval_dataset[eval_dataset]
        loader = self._evaluation_loader(f"eval {name}", dataset, predicts=self.compute_metrics is not None)
        return super().get_eval_dataloader(eval_dataset) if loader is None else loader

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """The loader for ``predict``. It keeps to the limits of training."""
        loader = self._evaluation_loader("test", test_dataset, predicts=True)
        return super().get_test_dataloader(test_dataset) if loader is None else loader

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """A hook that gives the loss of the whole evaluation set, and predictions in the data set's order."""
        options = {"prediction_loss_only": prediction_loss_only, "ignore_keys": ignore_keys}
        loop = partial(super().evaluation_loop, dataloader, description, **options, metric_key_prefix=metric_key_prefix)
        source = vars(dataloader).get("snugbatch_source")
        if source is None:
            return loop()

        def rule_for(model: Any, compute_loss: Callable[..., Any], inputs: Inputs) -> LossRule:
            known = self._training and self._training.updates.rule
            tried = source.first_window if isinstance(source, EvaluationStream) else source
            if not known or known.over == "plan":
                pool = Pool(self, tried, tried.trial_samples())
                known = LossTrials(self, LossProbe(self, model, compute_loss), tried, pool).rule(inputs, False)
            if known.compares_samples and tried.lacks_partition:
                raise ValueError(
                    "this loss compares a batch's samples, but `partition` lists only the labels of `train_dataset`; "
                    'make batching["partition"] a function of a sample'
                )
            return known

        batches = source.taken() if isinstance(source, EvaluationStream) else iter(list(source.sampler))
        return Evaluation(self, batches, rule_for, needs_loss=description != "Prediction").run(loop, metric_key_prefix)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        """A hook that adds the figures of `Loader.stats`, as this process has measured them.

        It also corrects the samples a second, which Transformers works out from an unused batch size.
        """
        if self._training:
            logs |= self._training.stats.for_log(logs) | logs
        if self._training and logs.get("train_runtime") and "train_samples_per_second" in logs:
            logs["train_samples_per_second"] = round(self._training.updates.samples / logs["train_runtime"], 3)
        super().log(logs, *args, **kwargs)
