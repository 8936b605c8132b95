"""Makes sure that packed samples stay apart in the model, before the loop gets its first row."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch

from snugbatch import _arguments
from snugbatch._collators.packing_verdict import ADVICE
from snugbatch._loader.hosts import Host
from snugbatch._private.callers import is_a
from snugbatch.frameworks._checks import longest_row
from snugbatch.frameworks._lightning_packing import language_model

_WAY_OUT = "If your own code keeps the samples apart, give the Loader check=False"


class LeakCheck:
    """It waits for the first batch, by when the model is on its device, and the collator's keys are known."""

    def __init__(self, model: Any) -> None:
        if model is None:
            raise ValueError(
                "many models let packed samples see each other, so to pack, the Loader needs `model` to check. "
                f"{_WAY_OUT}"
            )
        if not isinstance(model, torch.nn.Module):
            raise _arguments.wrong_type("model", "a torch.nn.Module", model)
        inner = language_model(model) if is_a(model, "LightningModule") else None
        self._model = model if inner is None else inner
        self._row_checked = -1.0

    def before(self, data: Any, sampler: Any, host: Host) -> None:
        from snugbatch._trials.packing_check import PackingCheck

        row = longest_row(sampler)
        if (row or math.inf) <= self._row_checked:
            return
        if not (isinstance(data, Mapping) and "input_ids" in data):
            raise ValueError(f"packing can be checked only if a batch is a dict of the model's keywords. {_WAY_OUT}")
        try:
            with torch.inference_mode(False), host.precision():
                check = PackingCheck(self._model, longest_row=row, call=host.caller_of(self._model))
                fault = check.on_made_up_samples(data.keys())
        except Exception as error:
            name = type(self._model).__name__
            raise ValueError(
                f"could not check that packed samples stay apart in {name}: {error!r}. {_WAY_OUT}"
            ) from error
        if fault is not None:
            raise ValueError(f"{fault}; {ADVICE}. {_WAY_OUT}")
        self._row_checked = row or math.inf
