"""The releases of each framework that the glue is written for. docs/frameworks.md has the same table."""

from __future__ import annotations

import re
import sys
import warnings

#: For each module: the oldest and the newest release that the tests have run on.
SUPPORTED = {
    "torch": ("2.16", "2.16"),
    "accelerate": ("1.16", "1.16"),
    "transformers": ("4.57", "5.27"),
    "trl": ("0.29", "1.20"),
    "sentence_transformers": ("6.3", "6.3"),
    "lightning": ("2.6", "2.6"),
}
_BUILT_ON = {"transformers": ("torch", "accelerate"), "lightning": ("torch",)}


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def check_version(module: str, refuse_older: bool = False) -> None:
    """Says so if an imported module, or one that it builds on, is older than the table or of a later major release."""
    for base in _BUILT_ON.get(module, ()):
        _check(base, refuse_older=False)
    _check(module, refuse_older)


def _check(module: str, refuse_older: bool) -> None:
    installed = getattr(sys.modules.get(module), "__version__", None)
    if module not in SUPPORTED or installed is None:
        return
    oldest, newest = SUPPORTED[module]
    is_older = _release(installed) < _release(oldest)
    if not is_older and _release(installed)[0] <= _release(newest)[0]:
        return
    supported = oldest if oldest == newest else f"{oldest} to {newest}"
    message = (
        f"snugbatch supports {module} {supported}, but {installed} is installed; "
        f"run `pip install '{module.replace('_', '-')}=={newest}.*'`"
    )
    if is_older and refuse_older:
        raise ImportError(message)
    warnings.warn(message, stacklevel=4)
