"""What a page of the reference holds, in either language."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Entry:
    """One declaration. Overloads are entries of the same name."""

    name: str
    signature: str
    comment: str
    file: str
    line: int
    #: It has no comment of its own, but that of the entry before it speaks for both.
    shares_comment: bool = False
    #: The language, or the comment of its class, already says what it is.
    needs_comment: bool = True
    members: list[Entry] = field(default_factory=list)
    #: What to include or import.
    found_in: str = ""

    @property
    def lacks_comment(self) -> bool:
        return self.needs_comment and not self.comment and not self.shares_comment


@dataclass
class Page:
    file: str
    title: str
    language: str
    #: Each topic's heading, and how the paths of its source files start. The longest match decides.
    topics: dict[str, list[str]]
    source_folder: str
    introduction: str
    entries: list[Entry]

    def entry(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)

    def by_topic(self) -> dict[str, list[Entry]]:
        """In the order of `topics` and their paths, and then of the source."""
        paths = [(topic, self.source_folder + path) for topic, paths in self.topics.items() for path in paths]
        paths.append(("Other names", ""))

        def place(entry: Entry) -> int:
            matches = (number for number, (_, path) in enumerate(paths) if entry.file.startswith(path))
            return max(matches, key=lambda number: len(paths[number][1]))

        found: dict[str, list[Entry]] = {}
        for entry in sorted(self.entries, key=lambda entry: (place(entry), entry.file, entry.line)):
            found.setdefault(paths[place(entry)][0], []).append(entry)
        return found


def mentions(comment: str, name: str) -> bool:
    """Whether the comment has the name as code, as in `name` or `name()`."""
    return re.search(rf"`{re.escape(name)}(\([^`]*\))?`", comment) is not None
