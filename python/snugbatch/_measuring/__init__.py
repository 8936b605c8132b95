"""Lengths of data that has none written down: audio, text, chats, arrays, or whatever a function measures."""

from __future__ import annotations

import importlib
from typing import Any


def optional_library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"measuring this data needs {module}: pip install 'snugbatch[{extra}]'") from error
