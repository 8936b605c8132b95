"""A digest of all that a measurement depends on, and whether that is known to be all."""

from __future__ import annotations

import builtins
import datetime
import dis
import functools
import hashlib
import operator
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from snugbatch._core import __version__
from snugbatch._private.callers import is_a

#: Nothing in these reads a file, the clock or the environment.
_PURE_MODULES = {"math", "re", "json", "string", "unicodedata", "itertools", "operator", "functools", "collections"}
_PURE_MODULES |= {operator.add.__module__, functools.reduce.__module__, "builtins", "copyreg"}
_IMPURE_BUILTINS = {"open", "input", "eval", "exec", "__import__", "globals", "hash", "id"}


class Identity(NamedTuple):
    #: None where something cannot be written down, such as an open file.
    key: str | None
    #: Whether the key covers everything, so that a result may be kept. Else it only says that two ranks run the same.
    is_complete: bool


UNKNOWN = Identity(None, False)


def identity_of(*parts: Any) -> Identity:
    digest = _Digest()
    try:
        digest.add((__version__, sys.version, *parts))
    except Exception:  # Whatever an object raises to say that it cannot be pickled.
        return UNKNOWN
    return Identity(digest.hash.hexdigest()[:40], digest.is_complete)


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.write = self.hash.update
        self.is_complete = True
        self._functions: list[types.FunctionType] = []

    def add(self, value: Any) -> None:
        pickler = _Pickler(self, protocol=5)
        pickler.fast = True  # Equal values then give equal bytes, whether or not they are one object.
        pickler.describe = self.describe
        pickler.dump(value)

    def describe(self, value: Any) -> Any:
        """Plain values that stand for an object, or None to pickle it as usual."""
        if isinstance(value, types.ModuleType):
            self.is_complete &= value.__name__ in _PURE_MODULES - {"builtins"}
            return "module", value.__name__
        if isinstance(value, type | types.BuiltinFunctionType | types.FunctionType):
            return self._routine(value)
        if isinstance(value, types.CodeType):
            self.is_complete &= all(each.opname != "IMPORT_NAME" for each in dis.get_instructions(value))
            signature = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
            return value.co_code, value.co_consts, value.co_names, getattr(value, "co_exceptiontable", b""), signature
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return "array", value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
        if is_a(value, "Module") and hasattr(value, "parameters"):
            raise pickle.PicklingError("a model may be on a GPU, which no forked process can use")
        return self._library_object(value)

    def _routine(self, value: Any) -> Any:
        module = getattr(value, "__module__", None) or ""
        owner = getattr(value, "__self__", None)
        if isinstance(value, types.BuiltinFunctionType) and not isinstance(owner, types.ModuleType | None):
            return owner, value.__name__
        # A wrapper may have taken the name of what it wraps.
        is_pure = module in _PURE_MODULES and getattr(sys.modules[module], value.__name__, None) is value
        is_pure = is_pure and value.__name__ not in _IMPURE_BUILTINS
        if is_pure or not isinstance(value, types.FunctionType):
            self.is_complete &= is_pure
            return module, value.__qualname__
        if value in self._functions:
            return "function", self._functions.index(value)
        if self._functions and not self.is_complete and module != self._functions[0].__module__:
            return module, value.__qualname__  # A whole library need not be searched for what is lost already.
        self._functions.append(value)
        names = sorted(set(_global_names(value.__code__)))
        reached = [value.__globals__[name] if name in value.__globals__ else vars(builtins)[name] for name in names]
        reached += [cell.cell_contents for cell in value.__closure__ or ()]
        reached = [("set", sorted(each, key=repr)) if type(each) in (set, frozenset) else each for each in reached]
        return value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), reached

    def _library_object(self, value: Any) -> Any:
        library = type(value).__module__.partition(".")[0]
        version = getattr(sys.modules.get(library), "__version__", None)
        if library == "tokenizers" and is_a(value, "Tokenizer"):
            return version, value.to_str()
        if library == "tokenizers" and is_a(value, "AddedToken"):
            return repr(value)
        if library == "transformers" and hasattr(value, "backend_tokenizer"):
            # Each call sets the backend's padding and truncation anew, and those come before its tokens.
            rules = value.backend_tokenizer.to_str().partition('"added_tokens"')[2]
            settings = {name: each for name, each in vars(value).items() if each is not value.backend_tokenizer}
            settings.pop("deprecation_warnings", None)
            today = "strftime_now" in str(value.chat_template) and str(datetime.date.today())
            return type(value).__name__, version, sys.modules["tokenizers"].__version__, rules, settings, today
        self.is_complete &= library in _PURE_MODULES
        return None


class _Pickler(pickle.Pickler):
    describe: Any

    def reducer_override(self, value: Any) -> Any:
        described = None if value is tuple else self.describe(value)
        return NotImplemented if described is None else (tuple, (described,))


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)
