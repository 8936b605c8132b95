"""Who is calling a sampler. Frameworks wrap it without telling it, so the call stack is the only witness."""

from __future__ import annotations

import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from types import FrameType
from typing import Any, Literal

LIGHTNING = ("lightning.", "pytorch_lightning.")
_GO_BETWEENS = ("snugbatch.", "torch.", "torchdata.", "tqdm.", "rich.", "runpy")
#: The names of functions that only hand an epoch on.
_FORWARDS_EPOCH = re.compile(r"_?set_(\w+_)?epoch")


def _frames(before_fork: bool = True) -> Iterator[FrameType]:
    """A forked process still has its parent's frames, outside its own."""
    frame = inspect.currentframe()
    while frame is not None and (before_fork or _module_of(frame) != "multiprocessing.process"):
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _has_self(frame: FrameType) -> bool:
    """Asked first, since reading a frame's locals keeps a copy of them alive."""
    return frame.f_code.co_argcount > 0 and frame.f_code.co_varnames[0] == "self"


def objects_calling(*packages: str, before_fork: bool = True) -> Iterator[Any]:
    """The objects whose ``__iter__``, or whose method in one of these packages, is running; the nearest first."""
    for frame in _frames(before_fork):
        if _has_self(frame) and (frame.f_code.co_name == "__iter__" or _module_of(frame).startswith(packages)):
            yield frame.f_locals.get("self")


def is_running(module: str, function: str) -> bool:
    return any(frame.f_code.co_name == function and _module_of(frame) == module for frame in _frames())


def locals_in(module: str) -> Mapping[str, Any] | None:
    """Those of the nearest running function of this module."""
    return next((frame.f_locals for frame in _frames(before_fork=False) if _module_of(frame) == module), None)


def _callers() -> list[FrameType]:
    """Loaders and progress bars are left out, since ranks often differ in those."""
    return [
        frame
        for frame in _frames(before_fork=False)
        if not _module_of(frame).startswith(_GO_BETWEENS) and frame.f_code.co_name not in ("__iter__", "__next__")
    ]


def call_site() -> str:
    """Names the chain of calls that has led here, in the same way in every process that runs the same program."""
    chain = [(frame.f_code.co_name, frame.f_lineno) for frame in _callers()]
    return hashlib.blake2b(repr(chain).encode(), digest_size=8).hexdigest()


def calling_expression() -> object:
    """Tells apart two calls from one line."""
    for frame in _callers()[:1]:
        if sys.version_info < (3, 11):
            return frame.f_lasti
        # From 3.11 on, one call may be made by several instructions.
        return next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None), None)
    return None


def is_a(value: object, class_name: str) -> bool:
    """``isinstance``, for a class whose module need not be installed."""
    return any(kind.__name__ == class_name for kind in type(value).__mro__)


def loader_is_starting() -> bool:
    return any(is_a(caller, "DataLoader") for caller in objects_calling())


def wrapper_setting_epoch() -> Literal["before a pass", "after a pass"] | None:
    """When the wrapper behind the running ``set_epoch`` gives its count of passes; None if the user is calling."""
    forwarded = False
    for frame in _frames():
        name = frame.f_code.co_name
        if _FORWARDS_EPOCH.fullmatch(name):
            forwarded = True
        elif forwarded:
            if name == "__iter__" or _module_of(frame).startswith(LIGHTNING):
                return "before a pass"
            return "after a pass" if name == "__next__" else None
    return None
