"""Three kinds of speech model for the step-time benchmark, and their measured time on a grid of shapes."""

from __future__ import annotations

import math
import time
from collections import defaultdict

import numpy as np
import torch
from torch import nn

FEATURES, FRAMES_A_SECOND, SUBSAMPLING, TOKENS_A_SECOND, VOCABULARY = 80, 100, 4, 3, 32


class Transformer(nn.Module):
    """Each model takes features, (rows, frames, FEATURES), and returns a loss."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.stack_frames = nn.Linear(FEATURES * SUBSAMPLING, width)
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(width, 4, 4 * width, 0, batch_first=True) for _ in range(layers))
        )

    def encode(self, features: torch.Tensor) -> torch.Tensor:
        return self.layers(self.stack_frames(features.reshape(len(features), -1, FEATURES * SUBSAMPLING)))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.encode(features).square().mean()


class ConformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before, self.after = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, width))
            for _ in range(2)
        )
        self.attention = nn.MultiheadAttention(width, 4, batch_first=True)
        self.convolution = nn.Sequential(
            nn.Conv1d(width, 2 * width, 1),
            nn.GLU(1),
            nn.Conv1d(width, width, 15, padding=7, groups=width),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            nn.Conv1d(width, width, 1),
        )

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        hidden = hidden + self.before(hidden) / 2
        hidden = hidden + self.attention(hidden, hidden, hidden, need_weights=False)[0]
        hidden = hidden + self.convolution(hidden.transpose(1, 2)).transpose(1, 2)
        return hidden + self.after(hidden) / 2


class Conformer(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.subsample = nn.Sequential(nn.Conv1d(FEATURES, width, 3, 2, 1), nn.ReLU(), nn.Conv1d(width, width, 3, 2, 1))
        self.blocks = nn.Sequential(*(ConformerBlock(width) for _ in range(layers)))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.blocks(self.subsample(features.transpose(1, 2)).transpose(1, 2)).square().mean()


class Transducer(Transformer):
    """A recurrent predictor, and a joint over every pair of a frame and a token, in place of the lattice's loss."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__(width, layers)
        joint = width // 4
        self.tokens, self.predictor = nn.Embedding(VOCABULARY, width), nn.LSTM(width, width, batch_first=True)
        self.from_frames, self.from_tokens = nn.Linear(width, joint), nn.Linear(width, joint)
        self.output = nn.Linear(joint, VOCABULARY)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        count = 1 + features.shape[1] * TOKENS_A_SECOND // FRAMES_A_SECOND
        predicted, _ = self.predictor(
            self.tokens(torch.randint(VOCABULARY, (len(features), count), device=features.device))
        )
        pairs = self.from_frames(self.encode(features))[:, :, None] + self.from_tokens(predicted)[:, None]
        return -self.output(pairs.tanh()).log_softmax(-1)[..., 0].mean()


MODELS: dict[str, type[nn.Module]] = {"Transformer": Transformer, "Conformer": Conformer, "transducer": Transducer}


def timed_step(model: nn.Module, rows: int, seconds: float, device: torch.device) -> float:
    """The seconds that the forward and backward pass take for one padded batch."""
    frames = SUBSAMPLING * max(2, math.ceil(seconds * FRAMES_A_SECOND / SUBSAMPLING))
    features = torch.ones(rows, frames, FEATURES, device=device)
    wait = torch.get_device_module(device).synchronize
    wait(device)
    start = time.perf_counter()
    model(features).backward()
    wait(device)
    model.zero_grad()
    return time.perf_counter() - start


class TimeGrid:
    """A model's measured times, with straight lines between them. A fitted formula might favour one planner."""

    #: Of the budget. Beyond the last, a batch takes time in proportion to its rows.
    FILLS = (0.0, 0.3, 0.65, 1.0, 1.5)

    def __init__(
        self, model: nn.Module, lengths: np.ndarray, budget: float, repeats: int, device: torch.device
    ) -> None:
        self.lengths = lengths
        shapes = sorted({(length, max(1, round(fill * budget / length))) for length in lengths for fill in self.FILLS})
        timed_step(model, 1, 1.0, device)
        # Whole passes over the grid, so that a busy spell of the machine cannot spoil all of one shape's times.
        passes = [[timed_step(model, rows, length, device) for length, rows in shapes] for _ in range(repeats)]
        self.measured: dict[float, list[tuple[int, float]]] = defaultdict(list)
        for (length, rows), seconds in zip(shapes, np.median(passes, axis=0), strict=True):
            self.measured[length].append((rows, seconds))

    def seconds(self, rows: np.ndarray, longest: np.ndarray) -> np.ndarray:
        """For each batch: between the times at the two nearest lengths, each for as many padded seconds as it has."""
        total = np.zeros(len(rows))
        for at, length in enumerate(self.lengths):
            counts, times = np.transpose(self.measured[length])
            equivalent = rows * np.maximum(longest, self.lengths[0]) / length
            there = np.interp(equivalent, [0, *counts], [0, *times]) * np.maximum(1, equivalent / counts[-1])
            total += there * np.interp(longest, self.lengths, np.arange(len(self.lengths)) == at)
        return total
