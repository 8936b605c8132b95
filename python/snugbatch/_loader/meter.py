"""Measures a training loop from outside, by the host's clock, so that no device is ever waited for."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Meter:
    """Totals since it was made. Its owner adds to them, and replaces it to start afresh."""

    batches: int = 0
    samples: int = 0
    #: The samples' lengths, and the room that they took with their padding.
    length: float = 0.0
    room: float = 0.0
    seconds_waiting: float = 0.0
    #: The steps that have been timed, what they took, and what a time model said that they would.
    steps: int = 0
    seconds_stepping: float = 0.0
    seconds_predicted: float = 0.0

    def add_batch(self, samples: int, length: float, room: float, seconds_waited: float) -> None:
        self.batches += 1
        self.samples += samples
        self.length += length
        self.room += room
        self.seconds_waiting += seconds_waited

    def add_step(self, seconds: float, predicted: float | None = None) -> None:
        self.steps += 1
        self.seconds_stepping += seconds
        self.seconds_predicted += predicted or 0.0

    def figures(self) -> dict[str, float]:
        step = _ratio(self.seconds_stepping, self.steps)
        # The step on the latest batch may still be running.
        seconds = self.seconds_waiting + step * self.batches
        figures = {
            "padding": max(_ratio(self.room - self.length, self.room), 0.0),
            "data_wait": _ratio(self.seconds_waiting, seconds),
            "samples_per_second": _ratio(self.samples, seconds),
            "length_per_second": _ratio(self.length, seconds),
            "step_seconds": step,
        }
        if self.seconds_predicted:
            figures["predicted_step_seconds"] = self.seconds_predicted / self.steps
        return figures


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
