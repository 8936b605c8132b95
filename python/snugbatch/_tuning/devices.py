"""The check before training: does the model fit at all, and where."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from snugbatch import _arguments
from snugbatch._core import tuning as _tuning


class DeviceChoice(NamedTuple):
    """What `pick_device` chose."""

    #: The device's name, or "cpu".
    name: str
    #: Whether the CPU was chosen because the devices before it are too small.
    fell_back: bool
    #: What was chosen and why, with the numbers.
    message: str


def as_bytes(name: str, size: Any) -> float:
    if not isinstance(size, str):
        return _arguments.number(name, size)
    try:
        return _tuning.parse_bytes(_arguments.text(name, size))
    except ValueError as error:
        raise ValueError(f"`{name}`: {error}") from None


def check_fits(fixed: float | str, memory: float | str) -> None:
    """Raises ModelTooLargeError, which lists what can help, unless ``fixed`` leaves some of ``memory`` free.

    Args:
        fixed: What the weights, gradients and optimiser state take: bytes, or a size such as "4GB".
        memory: What the device has, likewise.
    """
    _tuning.check_fits(as_bytes("fixed", fixed), as_bytes("memory", memory))


def pick_device(fixed: float | str, devices: Mapping[str, float | str] | Iterable[str]) -> DeviceChoice:
    """The first device with more than ``fixed`` bytes, or else the CPU, with a warning.

    The memory of a bare "cpu" is what this process may use, which a container's control group can limit.

    Args:
        fixed: As for check_fits.
        devices: Names with their memory, or only names such as "cuda:0", whose free memory PyTorch is asked for.
            If "cpu" is listed and is too small too, ModelTooLargeError is raised.
    """
    if isinstance(devices, str) or not isinstance(devices, Iterable):
        raise _arguments.wrong_type("devices", "a list of names, or a dict from names to sizes", devices)
    if isinstance(devices, Mapping):
        listed = [(str(name), as_bytes("devices", size)) for name, size in devices.items()]
    else:
        listed = [(str(name), free_memory(str(name))) for name in devices]
    choice = DeviceChoice(*_tuning.pick_device(as_bytes("fixed", fixed), listed))
    if choice.fell_back:
        warnings.warn(choice.message, stacklevel=2)
    return choice


def free_memory(name: str) -> float:
    """0 for a device that this machine lacks, and for the CPU all the memory that this process may use."""
    if name == "cpu":
        return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_control_group_limits()])
    import torch

    try:
        device = torch.device(name)
        backend = torch.get_device_module(device)
    except RuntimeError as error:
        raise ValueError(f"`devices` holds {name!r}, which PyTorch does not know: {error}") from None
    if not backend.is_available() or (device.index or 0) >= backend.device_count():
        return 0
    if not hasattr(backend, "mem_get_info"):
        raise ValueError(f"PyTorch cannot tell the free memory of {name!r}; give `devices` as a dict of sizes")
    return float(backend.mem_get_info(device)[0])


def _control_group_limits(root: Path = Path("/")) -> Iterator[int]:
    """The limits that a container or a scheduler has set on this process's control groups and those above them."""
    for line in text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")  # Version 1, or 2.
        path = Path(group.lstrip("/"))
        for folder in (path, *path.parents):
            limit = text_of(root / "sys/fs/cgroup" / mount / folder / name).strip()
            if limit.isdecimal():
                yield int(limit)


def text_of(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
