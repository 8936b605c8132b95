"""Arithmetic on budgets and on the ranks' shares."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

#: The limits whose budgets are in the unit of the lengths.
LENGTH_BUDGETS = ("max_padded", "max_total", "max_padded_per_axis", "max_total_per_axis")


def rounded(number: float, towards: Any = math.floor, digits: int = 4) -> float:
    """Short enough to paste."""
    decimals = digits - 1 - math.floor(math.log10(number)) if number > 0 else 0
    short = round(towards(round(number * 10.0**decimals, 9)) / 10.0**decimals, decimals)
    return int(short) if float(short).is_integer() else float(short)


def levelled(values: Sequence[float], alike: float) -> list[float]:
    """As parts of the largest, after each group of values that are within ``alike`` has been given its least."""
    least: dict[float, float] = {}
    floor = min(values)
    for value in sorted(values):
        floor = floor if floor >= alike * value else value
        least[value] = floor
    return [least[value] / floor for value in values]


def scaled(keywords: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """The budgets among the keywords, times ``factor``."""

    def scale(budget: Any) -> Any:
        return budget if budget is None or factor == 1 else rounded(budget * factor)

    budgets = {name: keywords[name] for name in LENGTH_BUDGETS if keywords.get(name) is not None}
    return {name: list(map(scale, each)) if name.endswith("_axis") else scale(each) for name, each in budgets.items()}


def of_smallest_rank(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The limits that ``rank_memory`` changes, as they hold on every rank."""
    share = min(keywords.get("rank_memory") or [1])
    limits = scaled(keywords, share)
    if keywords.get("max_cost") is not None:
        limits["max_cost"] = keywords["max_cost"] * share
    if keywords.get("max_count") is not None:
        limits["max_count"] = max(math.floor(keywords["max_count"] * share), 1)
    return limits
