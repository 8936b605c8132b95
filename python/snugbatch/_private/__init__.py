"""The one place for what other libraries do not promise: their private names, call stacks and wording of errors.

Any release may change these. So names are read through this module, never with a default, and a name that is gone is
an error instead of a wrong result.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any


class Library:
    """The private names of a library, which is given by the name that it is imported by."""

    def __init__(self, module: str) -> None:
        self._module = module

    def get(self, owner: object, name: str) -> Any:
        """An attribute of an object, class or module. Call it too for a name that is about to be overridden."""
        try:
            return getattr(owner, name)
        except AttributeError as error:
            raise self.gone(f"{getattr(owner, '__name__', type(owner).__name__)}.{name}") from error

    def set(self, owner: object, name: str, value: object) -> None:
        """Replaces an attribute, which must be there: nothing would read a new one."""
        self.get(owner, name)
        setattr(owner, name, value)

    def entry(self, fields: Mapping[str, Any], name: str) -> Any:
        """An entry of an object's ``vars``, or of a state that the library has written."""
        if name not in fields:
            raise self.gone(name)
        return fields[name]

    def gone(self, name: str) -> RuntimeError:
        """Not an AttributeError or KeyError, which a caller's ``hasattr`` or ``except`` could swallow."""
        version = getattr(sys.modules.get(self._module), "__version__", "as installed")
        return RuntimeError(
            f"snugbatch relies on `{name}`, which {self._module} {version} does not have; upgrade snugbatch, or "
            f"install a release of {self._module} that its manual lists as supported"
        )
