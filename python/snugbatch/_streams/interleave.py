"""Several streams as one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from snugbatch import _arguments
from snugbatch._core.samplers import SourcePicker, pass_after
from snugbatch._streams.source import cycles_are_alike, has_state, to_load_into

T = TypeVar("T")
_ENDED: Any = object()


class Interleaved(Generic[T]):
    """What `interleave` returns. Its state is that of its latest pass, and a loaded one is for the next."""

    def __init__(self, sources: list[Iterable[T]], proportions: list[float], seed: int, cycle: bool) -> None:
        self.sources = sources
        self._proportions, self._seed, self._cycle = proportions, seed, cycle
        self._epoch = 0
        self._picker()
        self._loaded: Mapping[str, Any] | None = None
        self._position = 0
        #: For each source: what is being read, and the samples taken in this time through it, or -1 once it has ended.
        self._read: list[Any] = list(sources)
        self._taken = [0] * len(sources)
        #: How often each has been told to start again in a new order.
        self._cycles = [0] * len(sources)

    def _picker(self) -> SourcePicker:
        return SourcePicker(self._proportions, len(self.sources), (self._seed + (self._epoch << 32)) % 2**64)

    def _fingerprint(self) -> int:
        return self._picker().fingerprint()

    def _tell(self, number: int, cycles: int) -> None:
        source = self.sources[number]
        if hasattr(source, "set_epoch"):
            source.set_epoch(pass_after(self._epoch, cycles))

    def set_epoch(self, epoch: int) -> None:
        """Varies the order of the sources, and is passed on to each that has this method."""
        self._epoch = _arguments.integer("epoch", epoch, 0)
        for source in self.sources:
            if hasattr(source, "set_epoch"):
                source.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position in the latest pass. A source with no state of its own will be read again up to its count."""
        pairs = zip(self._read, self._taken, strict=True)
        states = [source.state_dict() if taken > 0 and has_state(source) else None for source, taken in pairs]
        cycles = {"cycles": list(self._cycles)} if any(self._cycles) else {}
        return {"position": self._position, "taken": list(self._taken), "sources": states, **cycles}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass start from ``state``. A `StreamingSampler` calls this for you as it resumes."""
        if len(state["taken"]) != len(self.sources):
            raise ValueError(f"`state` is of {len(state['taken'])} sources, but there are {len(self.sources)}")
        self._loaded = state

    def __iter__(self) -> Iterator[T]:
        loaded, self._loaded = self._loaded, None
        self._position = loaded["position"] if loaded else 0
        self._read, self._taken = list(self.sources), list(loaded["taken"]) if loaded else [0] * len(self.sources)
        cycles = list(loaded["cycles"]) if loaded and "cycles" in loaded else [0] * len(self.sources)
        for number, (now, before) in enumerate(zip(cycles, self._cycles, strict=False)):
            if now or before:
                self._tell(number, now)
        self._cycles = cycles
        picker = self._picker()
        opened: list[Iterator[T] | None] = [None] * len(self.sources)
        for number, taken in enumerate(self._taken):
            if taken < 0:
                picker.retire(number)
            elif loaded and taken > 0:
                opened[number] = self._resumed(number, taken, loaded["sources"][number])
        return self._samples(picker, opened, self._taken, cycles)

    def _resumed(self, number: int, taken: int, state: Any) -> Iterator[T]:
        source = self.sources[number]
        if state is None:
            return iter(source[taken:]) if isinstance(source, list | tuple | range) else islice(source, taken, None)
        self._read[number] = to_load_into(source)
        self._read[number].load_state_dict(state)
        samples: Iterator[T] = iter(self._read[number])
        return samples

    def _samples(
        self, picker: SourcePicker, opened: list[Iterator[T] | None], taken: list[int], cycles: list[int]
    ) -> Iterator[T]:
        position, read = self._position, self._read
        try:
            while not picker.is_spent():
                number = picker.pick(position)
                samples = opened[number]
                if samples is None:
                    read[number] = self.sources[number]
                    samples = opened[number] = iter(self.sources[number])
                sample = next(samples, _ENDED)
                if sample is not _ENDED:
                    taken[number] += 1
                    self._position = position = position + 1
                    yield sample
                elif taken[number] == 0:
                    picker.refuse_empty(number)
                elif self._cycle:
                    opened[number], taken[number] = None, 0
                    if not cycles_are_alike.get():
                        cycles[number] += 1
                        self._tell(number, cycles[number])
                else:
                    picker.retire(number)
                    taken[number] = -1
        finally:
            # Another mixture may be made of the same sources, and must find them as this one did.
            for number, count in enumerate(cycles):
                if count and cycles is self._cycles:
                    self._tell(number, 0)


def interleave(
    sources: Sequence[Iterable[T]], proportions: Sequence[float], *, seed: int = 0, cycle: bool = False
) -> Interleaved[T]:
    """One stream of the samples of several, in these proportions by samples, for a `StreamingSampler`'s source.

    >>> "".join(sorted(interleave([list("aaa"), list("b")], [0.75, 0.25])))
    'aaab'

    Args:
        seed: Varies the order in which the sources take their turns.
        cycle: A source that ends starts again, so the proportions hold for ever. Otherwise it drops out, and each
            sample comes once. One that has a ``set_epoch`` is given a new number each time, to shuffle by.
    """
    for name, given in (("sources", sources), ("proportions", proportions)):
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            raise _arguments.wrong_type(name, "a list with an item for each source", given)
    listed = list(sources)
    for source in listed:
        if isinstance(source, str | bytes | Mapping) or not (
            isinstance(source, Iterable) or hasattr(source, "__getitem__")
        ):
            raise _arguments.wrong_type("sources", "a list of iterables of samples", source)
    shares = [_arguments.number("proportions", share) for share in proportions]
    return Interleaved(listed, shares, _arguments.integer("seed", seed, 0, 2**64 - 1), _arguments.flag("cycle", cycle))
