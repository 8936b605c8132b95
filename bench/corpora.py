#!/usr/bin/env python3
"""Holds the plans for real corpora to their targets, as judged by a scorer that shares no code with the library.

The corpora and the scorer are not part of the project: SNUGBATCH_SHARED names the folder that holds data/lengths/,
data/peers.tsv and score_plan.py. Exits with 1 on a miss, and with 77 (skipped) without that folder.

The waste in percent, under the three time models: on 64 ranks, LibriSpeech has 1.4, 2.9, 2.6 and arXiv 1.7, 2.9, 2.9.
Packed, OpenChat has 0.02, 0.02, 0.01 and arXiv 0.01, 0.02, 0.01. `length_bias` is 0.92 to 1 by default, at most 0.002
for packed rows, and with `accumulate=4` 0.018 on OpenChat and at most 0.0011 on the others.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import random
import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

BUDGETS = {"librispeech": 200, "ami": 200, "commonvoice": 200, "openchat": 32768, "arxiv": 65536, "wmt": 1024}
BUCKETING_WASTE_AND_STEPS = {
    "librispeech": (0.009, 238),
    "ami": (0.042, 186),
    "commonvoice": (0.024, 110),
    "openchat": (0.040, 39),
    "arxiv": (0.014, 162),
}
WORST_WASTE = {"librispeech": 0.012, "ami": 0.042, "commonvoice": 0.052, "openchat": 0.041, "arxiv": 0.017}
STREAMING_WASTE = {"librispeech": 0.009, "ami": 0.05, "commonvoice": 0.015, "arxiv": 0.011}
PACKING_STEPS = {"openchat": 37, "arxiv": 156}
PROMISES = {"over_budget": 0, "missing": 0, "duplicated": 0, "ragged_steps": 0}
REPEAT = 0.055
STREAMING_REPEAT = 0.15
WASTES = ["waste", "waste_attention", "waste_overhead"]


@dataclass
class Case:
    title: str
    corpus: str
    flags: str = ""
    at_most: dict[str, float] = field(default_factory=dict)
    world_size: int = 8
    order: str = "own"
    accumulate: int = 1
    warns: bool | None = None


def cases(shared: Path) -> Iterator[Case]:
    for corpus, (waste, steps) in BUCKETING_WASTE_AND_STEPS.items():
        targets = {"waste": waste, "worst": WORST_WASTE[corpus], "steps": steps, "repeat": REPEAT, "drift": 2}
        yield Case("bucketing", corpus, at_most=targets)
    for corpus in BUCKETING_WASTE_AND_STEPS:
        yield Case("planner 1", corpus, "--planner 1")
    for corpus, worst in WORST_WASTE.items():
        targets = {"length_bias": 0.02 if corpus == "openchat" else 0.005, "worst": worst, "repeat": REPEAT, "drift": 2}
        yield Case("4 steps an update", corpus, at_most=targets, accumulate=4)
    for corpus in ["librispeech", "arxiv"]:
        yield Case("64 ranks", corpus, at_most={"worst": 0.04}, world_size=64)
        yield Case("512 ranks, linear", corpus, "--time-model linear", {"waste": 0.025}, world_size=512)
    with (shared / "data/peers.tsv").open() as peers:
        for peer in csv.DictReader(peers, delimiter="\t"):
            if peer["peer"] == "lhotse-30":
                flags = f"--max-repeat {peer['repeat']}"
                yield Case("at Lhotse's repeat", peer["corpus"], flags, {"waste": float(peer["waste"])})
    streaming = "--sampler streaming"
    for corpus, waste in STREAMING_WASTE.items():
        targets = {"waste": waste, "repeat": STREAMING_REPEAT}
        yield Case("streaming, shuffled", corpus, streaming, targets, order="shuffled", warns=False)
    for corpus in STREAMING_WASTE:
        yield Case("streaming, own order", corpus, streaming)
    for corpus in STREAMING_WASTE:
        yield Case("streaming, sorted", corpus, streaming, order="sorted", warns=True)
    for corpus, steps in PACKING_STEPS.items():
        yield Case(
            "packing",
            corpus,
            "--sampler packing",
            {"waste": 0.001, "worst": 0.008, "length_bias": 0.005, "steps": steps},
        )
    yield Case("packing, 64 ranks x 4", "openchat", "--sampler packing", {"shortfall": 0.1}, 64, accumulate=4)
    yield Case("two axes", "wmt", at_most={"waste": 0.135, "repeat": REPEAT})
    yield Case("first axis only", "wmt", "--buckets mass:30")


class Judge:
    def __init__(self, program: str, shared: Path, scratch: Path) -> None:
        self.program, self.shared, self.scratch = program, shared, scratch
        self.scorer = runpy.run_path(str(shared / "score_plan.py"))

    def input_for(self, case: Case) -> Path:
        (source,) = (self.shared / "data/lengths").glob(f"{case.corpus}.*")
        if case.order == "own":
            return source
        lines = source.read_text().splitlines()
        if case.order == "sorted":
            lines.sort(key=float)
        else:
            random.Random(0).shuffle(lines)
        reordered = self.scratch / source.name
        reordered.write_text("\n".join(lines))
        return reordered

    def plan(self, case: Case, source: Path, epoch: int) -> tuple[list[dict], dict]:
        limit = "--max-total" if "packing" in case.flags else "--max-padded"
        flags = f"{case.flags} {limit} {BUDGETS[case.corpus]} --world-size {case.world_size} --epoch {epoch}"
        flags += f" --accumulate {case.accumulate} --json --output -"
        output = subprocess.check_output([self.program, "plan", source, *flags.split()], text=True)
        *batches, report = map(json.loads, output.splitlines())
        return batches, report

    def judge(self, case: Case) -> tuple[dict[str, float], list[str]]:
        """The scorer's figures, and what is wrong with them."""
        source = self.input_for(case)
        lengths = self.scorer["read_lengths"](source)
        batches, report = self.plan(case, source, 0)
        following, _ = self.plan(case, source, 1)
        packed = "packing" in case.flags
        figures = self.scorer["score"](lengths, batches, BUDGETS[case.corpus], case.world_size, packed, following)
        figures |= self.scorer["realism"](lengths, batches, case.world_size, packed, case.accumulate)
        misses = [
            f"reported {name} {report[name]:.6g}, scored {value:.6g}"
            for name, value in figures.items()
            if abs(report[name] - value) > 1e-6
        ]
        tokens: Counter[int] = Counter()
        for batch in batches:
            tokens[batch["step"] // case.accumulate] += sum(lengths[i][0] for i in batch["indices"])
        figures["worst"] = max(figures[name] for name in WASTES)
        figures["shortfall"] = 1 - min(tokens.values()) / max(tokens.values())
        for name, most in {**PROMISES, **case.at_most}.items():
            if figures[name] > most:
                misses.append(f"{name} {figures[name]:.4g} is over {most}")
        warned = any("order" in warning for warning in report["warnings"])
        if case.warns not in (None, warned):
            misses.append("a false warning about order" if warned else "no warning about order")
        return {**figures, "warned": warned}, misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the snugbatch program")
    parser.add_argument("--only", default="", help="run the cases whose title or corpus has this text")
    arguments = parser.parse_args()
    if not os.environ.get("SNUGBATCH_SHARED"):
        print("skipped: SNUGBATCH_SHARED does not name a folder of corpora")
        return 77
    shared = Path(os.environ["SNUGBATCH_SHARED"])
    row = "{:<22} {:<12} {:>7} {:>9} {:>8} {:>7} {:>6} {:>7} {:>7} {:>6}  {}".format
    print(
        row("case", "corpus", "waste", "attention", "overhead", "bias", "steps", "fewest", "repeat", "drift", "verdict")
    )
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        judge = Judge(arguments.program, shared, Path(scratch))
        for case in cases(shared):
            if arguments.only not in f"{case.title} {case.corpus}":
                continue
            figures, misses = judge.judge(case)
            missed += bool(misses)
            verdict = "MISS: " + "; ".join(misses) if misses else "ok"
            if figures["warned"]:
                verdict += ", warns of order"
            if "shortfall" in case.at_most:
                verdict += f", emptiest update {1 - figures['shortfall']:.2%} of fullest"
            cells = [f"{figures[name]:.2%}" for name in WASTES]
            cells += [f"{figures['length_bias']:.4f}", figures["steps"], figures["fewest_steps"]]
            cells += [f"{figures['repeat']:.2%}", f"{figures['drift']:.2f}"]
            print(row(case.title, case.corpus, *cells, verdict), flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
