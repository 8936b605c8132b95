"""Stops a Lightning run that would resume a sampler in the wrong place because no `SamplerCallback` keeps it."""

from __future__ import annotations

from typing import Any


def watch_lightning(sampler: Any = None) -> None:
    """To be called whenever a loader may be starting."""
