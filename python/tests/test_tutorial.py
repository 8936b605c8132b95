"""Follows docs/tutorial.md in an empty folder: saves its files, runs its commands, and compares what they print."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from processes import launch

import snugbatch

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
BLOCK = re.compile(r"^(<!-- not run:[^\n]*\n)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Command(NamedTuple):
    text: str
    status: int
    printed: str
    #: The lines that the page shows under it.
    shown: list[str]


class Visit(NamedTuple):
    folder: Path
    commands: list[Command]


def run(text: str, folder: Path) -> Command:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    if not Path(torch.__cached__).exists():  # Each of the eight processes would take ten seconds to compile PyTorch.
        environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    done = subprocess.run(
        ["timeout", "300", "bash", "-e", "-c", text],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return Command(text, done.returncode, done.stdout, [])


@pytest.fixture(scope="module")
def visit(tmp_path_factory: pytest.TempPathFactory) -> Visit:
    folder, commands = tmp_path_factory.mktemp("tutorial"), []
    for exempt, language, code in BLOCK.findall(PAGE.read_text(encoding="utf-8")):
        if language == "python":
            (folder / code.splitlines()[0].removeprefix("# ")).write_text(code, encoding="utf-8")
        elif language == "sh" and not exempt:
            commands.append(run(code, folder))
        elif language == "text":
            commands[-1].shown.extend(line.removeprefix("... ") for line in code.splitlines() if line != "...")
    return Visit(folder, commands)


def test_only_the_killed_job_fails(visit: Visit) -> None:
    failed = [command for command in visit.commands if command.status != 0]
    assert [command.text.split()[0] for command in failed] == ["KILL_AT=13"], [each.printed for each in failed]
    assert "SIGKILL" in failed[0].printed


def test_each_command_prints_what_the_page_shows(visit: Visit) -> None:
    for command in visit.commands:
        assert command.shown
        for line in command.shown:
            assert line in command.printed, command.printed


@pytest.mark.filterwarnings("ignore:an update now has")
def test_the_weights_are_those_of_one_process_with_each_update_as_one_batch(visit: Visit) -> None:
    samples = [json.loads(line) for line in (visit.folder / "train.jsonl").read_text().splitlines()]
    lengths = [len(sample["input_ids"]) for sample in samples]
    settings = {"max_padded": 600, "accumulate": 2, "weights": [length - 1 for length in lengths], "rank": "all"}
    before, after = (snugbatch.BatchSampler(lengths, world_size=ranks, **settings) for ranks in (3, 2))
    saved_batches = 10 * 2 * 3
    first = list(before)[:saved_batches]
    after.load_state_dict(before.state_dict(consumed=saved_batches))
    rest = list(after)
    after.set_epoch(1)
    rest += list(after)
    updates = [
        (batches[start : start + 2 * ranks], ranks)
        for batches, ranks in ((first, 3), (rest, 2))
        for start in range(0, len(batches), 2 * ranks)
    ]

    torch.manual_seed(0)
    model = runpy.run_path(str(visit.folder / "model.py"))["Model"]()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
    for batches, ranks in updates:
        tensors = snugbatch.PaddingCollator()([samples[index] for batch in batches for index in batch])
        factor = sum(batch.loss_scale for batch in batches) / ranks
        (factor * model(tensors["input_ids"], tensors["labels"])).backward()
        optimizer.step()
        optimizer.zero_grad()

    saved = torch.load(visit.folder / "checkpoint.pt")
    assert saved["updates"] == len(updates)
    torch.testing.assert_close(saved["model"], model.state_dict(), rtol=0, atol=1e-4)


def test_the_script_of_release_0_2_still_trains_each_sample_once(visit: Visit, tmp_path: Path) -> None:
    page = (Path(__file__).parent / "frameworks" / "manual_0_2" / "tutorial.txt").read_text(encoding="utf-8")
    (tmp_path / "train.jsonl").symlink_to(visit.folder / "train.jsonl")

    def work() -> None:
        os.chdir(tmp_path)
        sys.path.insert(0, str(visit.folder))
        exec(BLOCK.findall(page)[0][2], {})

    launch(2, work)
    assert (torch.load(tmp_path / "checkpoint.pt")["seen"] == 1).all()
