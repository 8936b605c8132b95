"""The front door."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from typing import Any

from snugbatch import _arguments
from snugbatch._loader import accelerate, lightning, saving, tuning
from snugbatch._loader.agreement import agree_on_rewind
from snugbatch._loader.batch import LoadedBatch
from snugbatch._loader.mapping import map_over
from snugbatch._loader.meter import Meter
from snugbatch._loader.packing import LeakCheck
from snugbatch._loader.position import Place
from snugbatch._loader.reader import Reader
from snugbatch._loader.setup import LOADER_KEYWORDS, Setup
from snugbatch._private.accelerate import accelerator_preparing

#: Keywords that `rewind` refuses: they say who reads what, or how it is collated.
_FIXED = {"rank", "world_size", "sampler", "sharded", "worker_source", *LOADER_KEYWORDS}


class Loader(Reader):
    """Loads a data set or a stream in batches that fit a budget, in place of a DataLoader and its sampler.

    It keeps the epoch and the exact position behind any workers, gives each rank its own batches, and checks that the
    ranks agree and that the lengths are those of the samples. It works as it is in a plain loop, under DDP, as a
    loader of Lightning's Trainer, and through Accelerate's ``prepare``, after which ``save_state`` saves it.

    >>> loader = Loader([[5, 6], [7, 8, 9], [1] * 20], [2, 3, 20], max_padded=20, sampler="sequential")
    >>> [tuple(batch.data["input_ids"].shape) for batch in loader]
    [(2, 3), (1, 20)]

    Without ``collate_fn``, token ids and rows with ``input_ids`` are collated as by `PaddingCollator`, or for
    ``sampler="packing"`` as by `PackingCollator`. Arrays, sounds and paths of audio files are padded with zeros into a
    dict of ``inputs``, ``lengths`` and ``mask``. In a tuple, each array becomes such a dict. In a row, the array NAME
    gets ``NAME_lengths`` and ``NAME_mask`` beside it, but a row with ``input_values`` or ``input_features`` gets only
    an ``attention_mask``, so that a Transformers model takes it. Labels are padded with -100.

    Those collators also tell from the labels what the loss is a mean over: the predicted tokens, the labelled tokens or
    the samples. For any other loss, and with your own ``collate_fn``, ``loss_scale`` needs ``weight`` or ``weights``.

    ``oversize="truncate"`` cuts a long sample to what the limits hold, or to ``max_length`` if that is less, and
    ``"split"`` makes it several such pieces, which loses no token. Every column with an entry for each token is cut,
    and the weights and labels follow. A batch's ``indices`` are those of the pieces' samples, or in a stream the
    pieces' own positions. What cannot be cut rightly, such as audio with a transcript, raises ValueError.

    Args:
        data: A data set that is indexed by sample, or a stream: an iterable, or a function from the epoch to one.
        lengths: A number or a row for each sample, as from `measure_lengths`. Or what to measure: a column's name, or
            a function of a sample, which is what a stream needs. Token ids are counted without it.
        collate_fn: Makes a batch's ``data`` from a `Batch` of samples, which is a list.
        model: Packing needs it, to check at the first batch that samples in a row do not see each other.
        check: False leaves out that check, and that of the lengths.
        device: Moves each batch's tensors there. Lightning and Accelerate choose it by themselves.
        pad_token_id: What the default collators pad ids with: by default that of ``model``, or else 0.
        **keywords: Those of `BatchSampler`, or for a stream of `StreamingDataset`, and those of a DataLoader, such as
            ``num_workers``. Memory is pinned if there is a GPU. With no limit such as ``max_padded``, call `tune`.
    """

    def __init__(
        self,
        data: Any,
        lengths: Any = None,
        *,
        collate_fn: Callable[[Any], Any] | None = None,
        model: Any = None,
        check: bool = True,
        device: Any = None,
        pad_token_id: int | None = None,
        **keywords: Any,
    ) -> None:
        check = _arguments.flag("check", check)
        pads_blindly = collate_fn is None and pad_token_id is None and not hasattr(model, "config")
        if pad_token_id is None:
            pad_token_id = max(getattr(getattr(model, "config", None), "pad_token_id", None) or 0, 0)
        setup = Setup(data, lengths, collate_fn, pad_token_id, check, keywords)
        is_checked = setup.packs and check and getattr(collate_fn, "check", True)
        super().__init__(setup, LeakCheck(model) if is_checked else None, device, pads_blindly)
        #: The loop has named an epoch whose end has just been loaded.
        self._is_named_and_over = False
        #: Whether Accelerate has prepared it, and whether a schedule's length may be from this rank's steps alone.
        self._is_prepared = self._has_sized_schedule = False
        self._meet_host()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # All that Accelerate's `prepare` does to a Loader is to ask `isinstance`, which comes here.
        if (accelerator := accelerator_preparing(1)) is not None:
            accelerate.prepare(self, accelerator)
            self._is_prepared = True
        return type(self)

    def _meet_host(self) -> Any:
        """Returns Lightning's trainer, if it is calling."""
        if (trainer := lightning.trainer_calling()) is not None:
            lightning.meet(self, trainer)
            return trainer
        if not isinstance(self._host, lightning.Lightning):
            self._host = accelerate.Accelerate.find(self._host, "world_size" in self._setup.keywords)
            if self._setup.keywords.get("shuffle", True) and "update_samples" not in self._setup.keywords:
                self._suit(accumulate=self._host.steps_accumulated())
        return None

    @property
    def epoch(self) -> int:
        """The epoch of the batch to come, counted from 0."""
        return self._trail.back(self._looker is not None and self._trail.back().finished).next_epoch

    def set_epoch(self, epoch: int) -> None:
        """Goes to the start of another epoch. Naming the current one keeps the position. Most loops need no call.

        An epoch before that of a position which has just been loaded raises ValueError.
        """
        epoch, place = _arguments.integer("epoch", epoch, 0), self._trail.back()
        is_loaded = self._trail.was_chosen and place.state is not None
        if is_loaded and epoch < place.epoch:
            raise ValueError(
                f"set_epoch({epoch}) would throw away the position in epoch {place.epoch} that has just been loaded, "
                "and train on its samples again; write the loop as `for batch in loader.epochs(n)`"
            )
        self._is_named_and_over = is_loaded and place.finished and epoch == place.epoch
        if epoch != self.epoch and not self._is_named_and_over:
            self._go_to(Place(epoch), was_chosen=True)

    def __len__(self) -> int:
        """This rank's batches in the whole of the current epoch. A stream has no length."""
        self._meet_host()
        self._has_sized_schedule |= not self._is_prepared  # A prepared DataLoader's length is one rank's too.
        if self._setup.is_stream:
            raise TypeError("a Loader of a stream has no length")
        return self._length()

    def __bool__(self) -> bool:
        return True

    def total_updates(self, epochs: int) -> int:
        """The optimiser's updates in so many epochs from the start of training, for a learning-rate schedule.

        Step the schedule once for each update. One that Accelerate has prepared with this Loader then does so too.
        """
        self._meet_host()
        self._has_sized_schedule = True
        if self._setup.is_stream:
            settings = self._planned().sampler._settings
            if "steps" not in settings:
                raise TypeError("a stream's updates are not known before it is read; give the Loader `steps`")
            return _arguments.integer("epochs", epochs, 0) * -(
                -int(settings["steps"]) // int(settings.get("accumulate", 1))
            )
        self._sampler_here()
        return self._planned().total_updates(epochs)

    def __iter__(self) -> Iterator[LoadedBatch]:
        """The batches from the position to the end of its epoch. The next loop is then of the next epoch.

        After a ``break`` it goes on with the next batch, but a look at a single batch loses nothing. With
        ``shuffle=False``, as for validation, a loop that was left early starts again.
        """
        return self._loop(None)

    def epochs(self, count: int) -> Iterator[LoadedBatch]:
        """The batches from the position until ``count`` epochs are over, those before a resume included."""
        return self._loop(_arguments.integer("count", count, 0))

    def _loop(self, end: int | None) -> Iterator[LoadedBatch]:
        self._planned()
        trainer, host = self._meet_host(), self._host
        if isinstance(host, accelerate.Accelerate) and self._is_prepared and self._has_sized_schedule:
            host.step_schedulers_once()
        if isinstance(host, lightning.Lightning):
            if trainer is None:
                self._leave_host()
            elif not trainer.training or (host.trains and not lightning.is_own_call()):
                return (self._twin() if host.trains else self)._evaluation()
            elif host.trains:
                if host.give_back_held():
                    self._take_back()
                return self._batches(end, host.follow_fetcher)
        if self._is_named_and_over and end is None and self._trail.was_chosen:
            self._is_named_and_over = False
            return iter(())
        if end is None and not self._setup.keywords.get("shuffle", True):
            return self._afresh_if_left()
        return self._batches(end)

    def _twin(self) -> Loader:
        """One with a position of its own."""
        twin = copy(self)
        twin._feed, twin._meter = self._setup.feed(self._keywords()), Meter()
        return twin

    def _evaluation(self) -> Iterator[LoadedBatch]:
        """Always a whole epoch, and the same one."""
        self._go_to(Place(0))
        yield from self._batches(None)

    def _afresh_if_left(self) -> Iterator[LoadedBatch]:
        if self._looker is not None:
            self._take_back()
        elif self._reading is not None and not self._trail.back().finished:
            self._go_to(Place(self.epoch))
        yield from self._batches(None)

    tune = tuning.tune

    def stats(self) -> dict[str, float]:
        """What this rank has measured in the epoch so far. It never waits for a GPU.

        - ``padding``: the share of the batches that was padding, by their masks or shapes, or else by the lengths;
        - ``data_wait``: the share of the loop's time that it waited for batches;
        - ``samples_per_second``, and ``length_per_second`` in the unit of the lengths;
        - ``step_seconds``: the mean time from getting a batch to asking for the next;
        - ``predicted_step_seconds``, once tuned: what the time model says of those same steps.
        """
        return self._meter.figures()

    def rewind(self, **settings: Any) -> None:
        """Goes back to the start of the last batch's update, under these other limits, as after running out of memory.

        The same loop goes on from there, and each sample still comes once in the epoch. Clear the gradients yourself.
        The new settings go into the state. In a process group every rank must call it in the same update, with the same
        settings; if they do not, it raises RuntimeError.
        """
        feed, keywords = self._planned(), self._keywords()
        for name in settings.keys() & _FIXED:
            if settings[name] != keywords.get(name):
                raise ValueError(f"`rewind` cannot change `{name}`; make another Loader, and load this one's state")
        if isinstance(self._host, lightning.Lightning) and self._host.trains and lightning.trainer_calling():
            raise RuntimeError(
                "Lightning counts the batches by itself, so it cannot follow `rewind`; resume from a checkpoint with a "
                "Loader that has lower limits"
            )
        if not self._setup.has_budget(self._keywords({**self._changes, **settings})):
            raise ValueError("`rewind` would leave no limit; give one, such as `max_padded`")
        place = self._trail.back(self._trail.has_batch_in_hand).written_out()
        changed = saving.as_json(dict(sorted(settings.items())))
        agree_on_rewind(feed.sampler, lambda: f"epoch {place.next_epoch}, step {place.step()} with {changed}")
        self._adopt({**self._changes, **settings}, place, self._trail.was_chosen)

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        """A list with a result for each sample, in the order of the data. It leaves the position alone.

        ``function(batch.data)`` runs without gradients, and gives a list, an array or a tensor with an entry for each
        of the batch's samples, or a dict of those. Tensors come back on the CPU. A sample that was skipped has None.
        In a process group, call it on every rank: they share the work, and each gets all the results.
        """
        self._meet_host()
        return map_over(self, _arguments.function("function", function))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that the loop was given, as JSON data, with any tuned or lowered limits.

        A position inside an update counts as that update's start, and so does one that is asked for while an
        out-of-memory error is being handled. It is the same on every rank, unless the stream is ``sharded``.
        """
        state = self._state_at(self._place_to_save())
        return lightning.states_of_all(state) if "process" in state else state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes to a saved position, on any number of ranks and under any limits. A sampler's state will do too.

        The state of a finished epoch loads on any data set, and one from inside an epoch on a data set that has only
        grown at its end. A state that is damaged, or of other data, raises CheckpointError and changes nothing.

        Limits that `tune` or `rewind` had set come back, unless you have changed those that the Loader is given.
        """
        place, changes, saved = saving.read(state, self._setup.keywords)
        changes, tuned = tuning.to_go_on_with(self, changes, saved)
        self._adopt(changes, place, was_chosen=True)
        self._tuning_is_loaded |= tuned is not self._tuned
        self._tuned, self._is_named_and_over = tuned, False
