"""The texts and the small models of the loss benchmark. Both texts ship with Python."""

from __future__ import annotations

import random
import re
import sysconfig
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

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


def library_sources() -> list[Path]:
    return list(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))


def blocks_in(source: Path) -> list[str]:
    """The code between blank lines."""
    return [" ".join(block.split()) for block in source.read_text(encoding="utf-8").split("\n\n")]


def code_blocks() -> list[bytes]:
    return shuffled_once(block for source in library_sources() for block in blocks_in(source))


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


class Classifier(nn.Module):
    """A pretrained BERT of two layers, with one loss for each sample. Its word embeddings are not trained."""

    NAME = "google/bert_uncased_L-2_H-128_A-2"

    def __init__(self, classes: int) -> None:
        from transformers import BertForSequenceClassification

        super().__init__()
        no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        self.bert = BertForSequenceClassification.from_pretrained(self.NAME, num_labels=classes, **no_dropout)
        self.bert.get_input_embeddings().requires_grad_(False)

    def forward(self, samples: list[tuple[list[int], int]]) -> torch.Tensor:
        rows = nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids, _ in samples], True).to(self.bert.device)
        labels = torch.tensor([label for _, label in samples], device=rows.device)
        return self.bert(input_ids=rows, attention_mask=rows != 0, labels=labels).loss


@dataclass(frozen=True)
class Task:
    make_model: Callable[[], nn.Module]
    #: The first ``trained`` are to train on, and the rest are held out.
    samples: Sequence[Any]
    lengths: list[int]
    trained: int
    longest: int = LONGEST
    learning_rate: float = 5e-3
    by_samples: bool = False

    def weight_of(self, batch: list[int]) -> float:
        return len(batch) if self.by_samples else sum(self.lengths[at] for at in batch)


def predict_bytes(model: type[ByteModel], text: Callable[[], list[bytes]], trained: int) -> Task:
    samples = text()[: trained + trained // 2]
    return Task(model, samples, list(map(len, samples)), trained)


def name_modules(trained: int) -> Task:
    """Which of the standard library's largest modules a block of code is from."""
    from transformers import BertTokenizerFast

    paths = sorted(library_sources(), key=lambda path: (-path.stat().st_size, path.name))[:32]
    module_of = {block.encode(): label for label, path in enumerate(paths) for block in blocks_in(path)}
    blocks = shuffled_once(block.decode() for block in module_of)[: trained + trained // 2]
    longest = 64
    tokenise = BertTokenizerFast.from_pretrained(Classifier.NAME)
    rows = tokenise([block.decode() for block in blocks], truncation=True, max_length=longest)["input_ids"]
    samples = [(ids, module_of[block]) for ids, block in zip(rows, blocks, strict=True)]
    return Task(partial(Classifier, len(paths)), samples, list(map(len, rows)), trained, longest, 3e-4, True)


#: Each takes the number of samples to train on.
TASKS: dict[str, Callable[[int], Task]] = {
    "Transformer, manual": partial(predict_bytes, Transformer, sentences),
    "Transformer, code": partial(predict_bytes, Transformer, code_blocks),
    "batch norm, manual": partial(predict_bytes, Convolutions, sentences),
    "batch norm, code": partial(predict_bytes, Convolutions, code_blocks),
    "pretrained": name_modules,
}
