"""Times `Loader.map` and Sentence Transformers' `encode` on the prose of Python's reference manual, with one model.

The time of `map` includes measuring the lengths, with no cache. They take turns, on one thread, and each figure is the
least CPU time of the rounds. The vectors are compared.
"""

import argparse
import random
import re
import time
from collections.abc import Callable
from functools import partial
from pydoc_data.topics import topics

import torch
from sentence_transformers import SentenceTransformer

import snugbatch


def paragraphs() -> list[str]:
    """Those that are neither code, a table nor a heading."""
    blocks = (block for text in topics.values() for block in text.split("\n\n"))
    prose = (" ".join(block.split()) for block in blocks if block[:1].isupper() and block.rstrip().endswith("."))
    return list(dict.fromkeys(prose))


def sentences() -> list[str]:
    return [each for paragraph in paragraphs() for each in re.split(r"(?<=\.) (?=[A-Z])", paragraph)]


def by_map(model: SentenceTransformer, texts: list[str], budget: int) -> torch.Tensor:
    options = {"truncation": True, "max_length": model.max_seq_length}
    lengths = snugbatch.measure_lengths(texts, tokenizer=model.tokenizer, tokenizer_kwargs=options, cache=False)
    collate = partial(model.tokenizer, padding=True, return_tensors="pt", **options)
    loader = snugbatch.Loader(texts, lengths, collate_fn=collate, max_padded=budget, device=model.device)
    return torch.stack(loader.map(lambda data: model(dict(data))["sentence_embedding"]))


def timed(work: Callable[[], torch.Tensor]) -> tuple[float, torch.Tensor]:
    start = time.process_time()
    vectors = work()
    return time.process_time() - start, vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--texts", type=int, default=600)
    parser.add_argument("--max-padded", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = SentenceTransformer(arguments.model, device="cpu").eval()
    model.encode(["The first call is slower."])
    print("| Texts | `encode`, seconds | `map`, seconds | Largest difference |\n|---|--:|--:|--:|")
    for read in (sentences, paragraphs):
        texts = read()
        texts = random.Random(0).sample(texts, min(arguments.texts, len(texts)))
        ways = partial(model.encode, texts, convert_to_tensor=True), partial(by_map, model, texts, arguments.max_padded)
        rounds = [[timed(way) for way in ways] for _ in range(arguments.rounds)]
        theirs, ours = (min(each[way][0] for each in rounds) for way in range(2))
        difference = (rounds[0][0][1] - rounds[0][1][1]).abs().max()
        print(f"| {len(texts)} {read.__name__} | {theirs:.2f} | {ours:.2f} | {difference:.0e} |", flush=True)


if __name__ == "__main__":
    main()
