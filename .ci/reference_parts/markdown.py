"""Lays a page of the reference out as GitHub's Markdown."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from reference_parts.entry import Entry, Page

GLOSSARY = """\
A *sample* is one item of the data, with a length on each of up to four *axes*. A *rank* is one copy of the model,
usually one GPU. A *step* is one batch for each rank, an *update* is the steps after which the optimiser runs, and an
*epoch* is one pass over the data. A *limit* gives a batch a *cost*, which must stay within a *budget*.
[Options](../options.md) lists the limits and options of all three languages."""


def escaped(text: str) -> str:
    """Outside code, a star is a product and an angle bracket is itself."""
    parts = re.split(r"(``.+?``|`[^`]+`)", text, flags=re.DOTALL)
    return "".join(part if number % 2 else re.sub(r"([*<])", r"\\\1", part) for number, part in enumerate(parts))


def paragraph(text: str) -> str:
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    if text.startswith("Args:\n"):
        arguments = textwrap.dedent(text.removeprefix("Args:\n"))
        text = re.sub(r"^(\S[^:\n]*):", r"- `\1`:", arguments, flags=re.MULTILINE)
        text = "Arguments:\n\n" + re.sub(r"^ +", "  ", text, flags=re.MULTILINE)
    return escaped(text)


def prose(comment: str) -> str:
    return "\n\n".join(paragraph(each) for each in comment.split("\n\n"))


def runs(entries: list[Entry]) -> list[list[Entry]]:
    """Each entry, with those after it that share its comment."""
    found: list[list[Entry]] = []
    for entry in entries:
        if entry.shares_comment and found:
            found[-1].append(entry)
        else:
            found.append([entry])
    return found


def on_one_line(signature: str) -> str:
    return " ".join(signature.split()).replace("( ", "(").replace(", )", ")")


def member_list(members: list[Entry]) -> str:
    items = []
    for run in runs(members):
        lines = [f"`{on_one_line(each.signature)}`" for each in run]
        lines += [prose(run[0].comment)] if run[0].comment else []
        items.append("- " + textwrap.indent("<br>\n".join(lines), "  ").lstrip())
    return "\n".join(["Members:", "", *items]) if items else ""


def section(page: Page, name: str, entries: list[Entry]) -> Iterator[str]:
    yield f"### {escaped(name)}"
    sources = dict.fromkeys(entry.file for entry in entries)
    links = ", ".join(f"[{file.removeprefix(page.source_folder)}](../../{file})" for file in sources)
    yield f"`{entries[0].found_in}` (source: {links})"
    for run in runs(entries):
        yield "\n".join([f"```{page.language}", *(each.signature for each in run), "```"])
        yield prose(run[0].comment)
        yield member_list(run[0].members)


def sections_by_topic(page: Page) -> dict[str, dict[str, list[Entry]]]:
    """A name gets one section in a topic. One that shares a comment gets a copy of it."""
    topics: dict[str, dict[str, list[Entry]]] = {}
    for topic, entries in page.by_topic().items():
        named = topics[topic] = {}
        for run in runs(entries):
            for name in dict.fromkeys(entry.name for entry in run):
                first, *overloads = (entry for entry in run if entry.name == name)
                leader = replace(first, comment=run[0].comment, shares_comment=False)
                named.setdefault(name, []).extend([leader, *overloads])
    return topics


def render(page: Page) -> str:
    seen: Counter[str] = Counter()

    def link(text: str, heading: str) -> str:
        """To the next heading of this text, as GitHub numbers them."""
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        seen[anchor] += 1
        return f"[{text}](#{anchor}{f'-{seen[anchor] - 1}' if seen[anchor] > 1 else ''})"

    index, body = ["| Topic | Names |", "|---|---|"], []
    for topic, named in sections_by_topic(page).items():
        index.append(f"| {link(topic, topic)} | {', '.join(link(f'`{name}`', name) for name in named)} |")
        body.append(f"## {topic}")
        for name, entries in named.items():
            body += section(page, name, entries)
    notice = "<!-- Made by .ci/reference.py from the source's comments. Edit those, and run it again. -->"
    blocks = [notice, f"# {page.title}", page.introduction, GLOSSARY, "\n".join(index), *body]
    return "\n\n".join(block for block in blocks if block) + "\n"
