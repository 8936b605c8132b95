"""What tuning has found, as it is kept in a state."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from snugbatch._arguments.settings import LIMITS
from snugbatch._core.samplers import CheckpointError
from snugbatch._tuning.budgets import of_smallest_rank

#: What the user may have stated that bears on the result.
_STATED = (*sorted(LIMITS), "sampler", "time_model", "rank_memory", "rank_speed")
PER_RANK = ("rank_memory", "rank_speed")


def stated_in(keywords: Mapping[str, Any]) -> str:
    """As text, by which to tell whether a resumed job has been given other limits."""
    stated = {name: keywords[name] for name in _STATED if keywords.get(name) is not None}
    plain = json.dumps(stated, default=lambda value: value.tolist() if hasattr(value, "tolist") else "a function")
    return json.dumps(json.loads(plain, parse_int=float))


@dataclass(frozen=True)
class Tuned:
    #: The sampler's keywords that tuning sets. None takes one of the user's away.
    settings: dict[str, Any]
    #: The user's own, by `stated_in`.
    stated: str
    #: For each rank, its device and what was trained on it.
    devices: list[str]
    #: How long a unit of the tuned time model takes each rank, or all of them. It is empty if there is no such model.
    seconds_per_unit: list[float]

    def as_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return plain

    @classmethod
    def read(cls, saved: Any) -> Tuned:
        kinds = {"settings": dict, "stated": str, "devices": list, "seconds_per_unit": list}
        if not isinstance(saved, Mapping) or not all(isinstance(saved.get(key, ()), kinds[key]) for key in kinds):
            raise CheckpointError(f"`state` was altered: its tuned settings are {reprlib.repr(saved)}")
        return cls(**{key: saved[key] for key in kinds})

    def suits(self, stated: str, devices: list[str]) -> bool:
        """Equal devices may have changed in number."""
        are_equal = set(devices) == set(self.devices) == set(devices[:1]) and not set(PER_RANK) & set(self.settings)
        return stated == self.stated and (devices == self.devices or are_equal)

    def suits_ranks(self, world_size: int) -> bool:
        return all(len(self.settings[name]) == world_size for name in PER_RANK if name in self.settings)

    def for_any_rank(self, keywords: Mapping[str, Any]) -> Tuned:
        """On another number of ranks nothing says which is which, so all get the budgets of the smallest."""
        settings = {name: keywords.get(name) for name in self.settings if name not in PER_RANK}
        budgets = of_smallest_rank(keywords) if "rank_memory" in self.settings else {}
        return replace(
            self, settings=settings | budgets, devices=[], seconds_per_unit=sorted(self.seconds_per_unit)[-1:]
        )

    def seconds(self, rank: int, packed: bool, lengths: Sequence[float]) -> float | None:
        """What the time model says of a batch whose samples have these lengths on the first axis."""
        if not self.seconds_per_unit:
            return None
        quadratic, overhead, fixed = self.settings["time_model"]
        rows = lengths if packed else [max(lengths)]
        work = sum(overhead + length + (length**2 / quadratic if quadratic else 0) for length in rows)
        unit = self.seconds_per_unit[min(rank, len(self.seconds_per_unit) - 1)]
        return float(unit * (fixed + work * (len(lengths) / len(rows))))

    def keywords(self, stated: Mapping[str, Any]) -> dict[str, Any]:
        """All the limits that now hold, and whatever else was tuned."""
        own = {name: stated.get(name) for name in (*sorted(LIMITS - {"cost", "max_cost"}), "max_length")}
        found = {name: value for name, value in (own | self.settings).items() if value is not None}
        return found | ({"time_model": tuple(found["time_model"])} if "time_model" in found else {})
