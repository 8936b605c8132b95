#!/usr/bin/env python3
"""Checks that the manual's relative links and anchors resolve, and that the manual stays short."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parent.parent
MOST_WORDS = 14_000
FENCED_OR_COMMENT = re.compile(r"^[ \t]*```.*?^[ \t]*```|<!--.*?-->", re.DOTALL | re.MULTILINE)
INLINE_CODE = re.compile(r"(`+).+?\1")
LINK = re.compile(r"""\]\(([^()\s]+)(?:\s+"[^"]*")?\)|\b(?:href|src)="([^"]+)"|^\[[^\]]+\]:\s+(\S+)""")


def all_pages() -> list[Path]:
    return [
        ROOT / "README.md",
        ROOT / "CHANGELOG.md",
        *sorted(ROOT.glob("docs/*.md")),
        *sorted(ROOT.glob("docs/reference/*.md")),
    ]


def is_reference(page: Path) -> bool:
    return page.name == "CHANGELOG.md" or page.resolve().is_relative_to(ROOT / "docs" / "reference")


def prose_of(page: Path) -> str:
    """The page with its code blocks and comments blanked, so that line numbers still hold."""
    return FENCED_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), page.read_text(encoding="utf-8"))


@cache
def anchors_of(page: Path) -> set[str]:
    """The explicit anchors, and those that GitHub gives to headings."""
    prose = prose_of(page)
    anchors = set(re.findall(r'<a\s+(?:id|name)="([^"]+)"', prose))
    seen: Counter[str] = Counter()
    for heading in re.findall(r"^#{1,6} +(.*?) *$", prose, re.MULTILINE):
        text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", heading)
        anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
        anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return anchors


def broken_links(page: Path) -> Iterator[str]:
    for number, line in enumerate(prose_of(page).splitlines(), 1):
        for found in LINK.finditer(INLINE_CODE.sub("", line)):
            link = found[1] or found[2] or found[3]
            if re.match(r"[a-z][a-z+]*:", link):
                continue
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists():
                yield f"{page.relative_to(ROOT)}:{number}: {link}: there is no such file"
            elif anchor and target.suffix == ".md" and anchor not in anchors_of(target):
                yield f"{page.relative_to(ROOT)}:{number}: {link}: that page has no such heading"


def check() -> bool:
    faults = [fault for page in all_pages() for fault in broken_links(page)]
    words = sum(len(prose_of(page).split()) for page in all_pages() if not is_reference(page))
    if words > MOST_WORDS:
        faults.append(f"the manual may have {MOST_WORDS:,} words, apart from code and the reference; cut some")
    print(f"the manual has {words:,} words", *faults, sep="\n", flush=True)
    return not faults


if __name__ == "__main__":
    sys.exit(0 if check() else 1)
