"""The texts and the small byte-level language models of the loss benchmark. Both texts ship with Python."""

from __future__ import annotations

import random
import re
import sysconfig
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import torch
from torch import nn

SHORTEST, LONGEST, WIDTH = 8, 256, 64
PAD, START = 256, 257


def shuffled_once(texts: Iterable[str]) -> list[bytes]:
    kept = sorted(text for text in {text.encode() for text in texts} if SHORTEST <= len(text) <= LONGEST)
    random.Random(0).shuffle(kept)
    return kept


def sentences() -> list[bytes]:
    """Of the language reference."""
    paragraphs = (" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
    return shuffled_once(sentence for paragraph in paragraphs for sentence in re.split(r"(?<=[.:?]) ", paragraph))


def code_blocks() -> list[bytes]:
    """Of the standard library's source, between blank lines."""
    sources = (path.read_text(encoding="utf-8") for path in Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    return shuffled_once(" ".join(block.split()) for source in sources for block in source.split("\n\n"))


class ByteModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(START + 1, WIDTH)
        self.output = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, PAD))
        nn.init.normal_(self.tokens.weight, std=0.1)

    def encode(self, hidden: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def forward(self, samples: list[bytes]) -> torch.Tensor:
        """The mean loss of a real byte."""
        length = max(map(len, samples))
        rows = torch.tensor(
            [[START, *sample, *[PAD] * (length - len(sample))] for sample in samples], device=self.tokens.weight.device
        )
        real = rows[:, 1:] != PAD
        hidden = self.encode(self.tokens(rows[:, :-1]), real)
        return nn.functional.cross_entropy(self.output(hidden[real]), rows[:, 1:][real])


class Transformer(ByteModel):
    def __init__(self) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.1 * torch.randn(LONGEST, WIDTH))
        layer = partial(nn.TransformerEncoderLayer, WIDTH, 2, 4 * WIDTH, 0, batch_first=True, norm_first=True)
        self.layers = nn.ModuleList([layer(), layer()])

    def encode(self, hidden: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        """Attention is causal, so padding on the right needs no mask of its own."""
        mask = nn.Transformer.generate_square_subsequent_mask(hidden.shape[1], hidden.device)
        hidden = hidden + self.positions[: hidden.shape[1]]
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        return hidden


class Convolutions(ByteModel):
    """Causal convolutions with batch normalisation, whose statistics are of the real bytes of one batch."""

    KERNEL = 3

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(WIDTH, WIDTH, self.KERNEL, dilation=2**depth) for depth in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in self.layers)

    def encode(self, hidden: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            earlier = nn.functional.pad(hidden.transpose(1, 2), ((self.KERNEL - 1) * layer.dilation[0], 0))
            hidden = hidden.index_put((real,), norm(layer(earlier).transpose(1, 2)[real]).relu(), accumulate=True)
        return hidden


TEXTS: dict[str, Callable[[], list[bytes]]] = {"manual": sentences, "code": code_blocks}
MODELS: dict[str, type[ByteModel]] = {"Transformer": Transformer, "batch norm": Convolutions}
