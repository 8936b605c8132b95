"""Follows the C++ tutorial from its own text. Usage: follow.py PAGE BUILD_FOLDER

A listing is added to the file that its first line names. In a ```console block each `$` line is run, and the lines
below it must come in its output, in order. `...` stands for any text, and runs of spaces count as one.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SHOWS_FAILURE = re.compile(r"^Killed|\b[1-9]\d* failed", re.MULTILINE)


def pattern_of(line: str) -> str:
    return ".*".join(r"\s+".join(map(re.escape, part.split(" "))) for part in " ".join(line.split()).split("..."))


def run(command: str, shown: str, folder: Path) -> None:
    # With a further command, bash outlives a program that is killed, and says so.
    done = subprocess.run(
        ["bash", "-c", f"{command}\nexit $?"],
        cwd=folder,
        env={**os.environ, "HOME": str(folder.parent)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(f"$ {command}\n{done.stdout}", flush=True)
    if (done.returncode != 0) != bool(SHOWS_FAILURE.search(shown)):
        sys.exit(f"'{command}' ended with status {done.returncode}, which is not what the page shows")
    if "warning:" in done.stdout:
        sys.exit(f"'{command}' gave a warning, which the page does not show")
    rest = done.stdout
    for line in shown.splitlines():
        found = re.search(pattern_of(line) + r"(?!\d)", rest)
        if not found:
            sys.exit(f"'{command}' did not print: {line}")
        rest = rest[found.end() :]


def follow(page: str, folder: Path) -> None:
    for language, text in BLOCK.findall(page):
        if language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                run(command, shown, folder)
        elif named := re.match(r"(?://|#) ([\w.]+)\n", text):
            with (folder / named[1]).open("a", encoding="utf-8") as file:
                file.write(text)
        else:
            sys.exit(f"this block is neither a file nor commands:\n{text}")


def main(page: str, build: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(
            ["cmake", "--install", build, "--prefix", f"{home}/.local"], stdout=subprocess.DEVNULL, check=True
        )
        folder = Path(home, "tutorial")
        folder.mkdir()
        follow(Path(page).read_text(encoding="utf-8"), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
