"""Checks on the types of arguments. Their values are the planner's to judge."""

from __future__ import annotations

import numbers
import operator
import reprlib
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, TypeGuard

import numpy as np


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"`{name}` must be {expected}, got {reprlib.repr(value)}")


def scalar(value: Any) -> Any:
    """Unwraps NumPy scalars and tensors of no dimensions."""
    return value.item() if getattr(value, "shape", None) == () else value


def integer(name: str, value: Any, lowest: int = -(2**63), highest: int = 2**63 - 1) -> int:
    value = scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "an integer", value)
    result = operator.index(value)
    if result < lowest:
        raise ValueError(f"`{name}` must be at least {lowest}, got {reprlib.repr(result)}")
    if result > highest:
        raise ValueError(f"`{name}` must be at most {highest}, got {reprlib.repr(result)}")
    return result


def number(name: str, value: Any) -> float:
    value = scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, "a number", value)
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"`{name}` is too large for a float") from None


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(name, "True or False", value)
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    return value.encode(errors="backslashreplace").decode()


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise wrong_type(name, "a function", value)
    return value  # type: ignore[no-any-return]


def is_ordered(value: object) -> TypeGuard[Iterable[Any]]:
    """Whether it can stand for a list. Text, mappings and sets can be iterated too, but are always a slip."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
