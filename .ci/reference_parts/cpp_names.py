"""Finds the public C++ names with Doxygen.

Public are the macros, and all in namespace snugbatch outside `detail`, with public members and enumerators. Each needs
a `///` comment above it or a `///<` after it. A declaration directly below another shares that one's comment if it is
an overload, or if the comment names it in backticks. Defaulted members and destructors need none.

Left out, as the library's own, are friends other than operators, constructors that take a `detail` type, and whatever
has a comment that starts with "For the library's own use".
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import layers

from reference_parts import cpp_source
from reference_parts.entry import ROOT, Entry, Page, mentions

FOLDER = "include/snugbatch/"
TOPICS = {
    "Samplers and their options": ["samplers/sampler.hpp", "planning/", "buckets/"],
    "Limits and costs": ["constraints/limits.hpp", "constraints/"],
    "Epochs, steps and batches": ["samplers/epoch_view.hpp", "core/plan", "core/batch", "samplers/"],
    "Lengths and labels": ["core/lengths.hpp", "core/"],
    "Saving and resuming": ["checkpoint/"],
    "Streams of samples": ["samplers/streaming_sampler.hpp", "streams/"],
    "Ranks and devices": ["dispatch/for_rank.hpp", "dispatch/dispatcher.hpp", "dispatch/"],
    "Figures and tests": ["analysis/", "constraints/check.hpp"],
    "Finding limits": ["tuning/fit.hpp", "tuning/probe.hpp", "tuning/"],
    "Safe sums": ["numerics/"],
    "Reading manifests": ["io/read_lengths.hpp", "io/"],
    "The cluster model": ["cluster/"],
    "libtorch and Google Benchmark": ["adapters/"],
    "The version": ["version.hpp"],
}
#: Users hold or call these through a public alias, function or using-declaration, without naming them.
REACHED_DETAIL = {"detail::sampler_of_kind", "detail::run_view", "detail::run_step", "detail::operator&&"}
#: A name is said to be in the first of these that includes it, or else in its own header.
USUAL_HEADERS = ["snugbatch.hpp", "io/read_lengths.hpp", "io/length_reader.hpp"]
INTRODUCTION = """\
Every public name of the headers, all in namespace `snugbatch`. Do not spell a name in `detail` yourself, as it may
change; use `auto` where a function returns one. Bad settings throw `std::invalid_argument`.
[The Python reference](python.md) is a page of its own."""

DOXYFILE = f"""
INPUT = {FOLDER}
FILE_PATTERNS = *.hpp
RECURSIVE = YES
EXCLUDE_PATTERNS = *_impl.hpp
EXTRACT_ALL = YES
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
HAVE_DOT = NO
QUIET = YES
"""


def run_doxygen() -> dict[str, Element]:
    """Every class, concept, namespace and file, by its id."""
    if not shutil.which("doxygen"):
        sys.exit("the C++ reference needs Doxygen; on Debian: apt-get install doxygen")
    with tempfile.TemporaryDirectory() as folder:
        settings = f'{DOXYFILE}OUTPUT_DIRECTORY = "{folder}"\n'
        ran = subprocess.run(["doxygen", "-"], input=settings, cwd=ROOT, text=True, capture_output=True)
        if ran.returncode != 0:
            sys.exit(f"Doxygen failed:\n{ran.stderr}")
        trees = map(ElementTree.parse, sorted(Path(folder, "xml").glob("*.xml")))
        return {each.attrib["id"]: each for tree in trees for each in tree.iterfind("compounddef")}


def entry_of(node: Element, name: str) -> tuple[Entry, bool]:
    """The entry, and whether it stands directly below another."""
    place = next(node.iterfind("location")).attrib
    # Doxygen loses the place of `operator<<`, but not that of its body.
    line = int(place["bodystart" if place["line"] == "1" else "line"])
    file, kind = place["file"], node.attrib["kind"]
    found = cpp_source.declaration(file, line, kind)
    is_implied = found.signature.endswith(("= default", "= delete")) or name.startswith("~")
    entry = Entry(name, found.signature, found.comment, file, line, needs_comment=not is_implied)
    for value in node.iterfind("enumvalue"):
        enumerator = value.findtext("name", "")
        at, comment = cpp_source.enumerator(file, line, enumerator)
        entry.members.append(Entry(enumerator, enumerator, comment, file, at))
    return entry, found.follows_another


def is_internal(node: Element, entry: Entry) -> bool:
    if entry.comment.startswith("For the library's own use"):
        return True
    if node.get("kind") == "friend":
        return not entry.name.startswith("operator")
    has_no_type = node.get("kind") == "function" and not "".join(next(node.iterfind("type")).itertext()).strip()
    takes_detail = any("detail::" in "".join(each.itertext()) for each in node.iterfind("param/type"))
    is_deduction_guide = re.search(r"\)\s*->", entry.signature) is not None
    return has_no_type and (takes_detail or is_deduction_guide)


def members_of(scope: Element, prefix: str = "") -> list[Entry]:
    """The public functions, variables, aliases and enums of a class or namespace, in the order of the source."""
    nodes = scope.iterfind("sectiondef/memberdef[@prot='public']")
    found = [(node, *entry_of(node, prefix + node.findtext("name", ""))) for node in nodes]
    members: list[Entry] = []
    leader = None
    for node, entry, follows_another in sorted(found, key=lambda each: (each[1].file, each[1].line)):
        if is_internal(node, entry):
            leader = None
            continue
        if leader and follows_another and not entry.comment:
            is_overload = entry.name == members[-1].name
            entry.shares_comment = is_overload or mentions(leader.comment, entry.name.removeprefix(prefix))
        if not entry.shares_comment:
            leader = entry if entry.comment else None
        members.append(entry)
    return members


def class_entry(node: Element, name: str, compounds: dict[str, Element]) -> Entry:
    """It lists what it has from a `detail` base as its own, since that base has no entry."""
    entry, _ = entry_of(node, name)
    entry.members = members_of(node)
    for reference in node.iterfind("basecompoundref[@prot='public'][@refid]"):
        base = compounds[reference.attrib["refid"]]
        scope, _, constructor = base.findtext("compoundname", "").rpartition("::")
        if scope.endswith("detail"):
            entry.members += [each for each in members_of(base) if each.name != constructor]
    return entry


def is_public(name: str) -> bool:
    return "detail" not in name.split("::") or name in REACHED_DETAIL


def entries_in(compounds: dict[str, Element]) -> Iterator[Entry]:
    for node in compounds.values():
        kind, qualified = node.attrib["kind"], node.findtext("compoundname", "")
        name = qualified.removeprefix("snugbatch").removeprefix("::")
        if kind == "file":
            file = next(node.iterfind("location")).attrib["file"]
            is_in_detail = "/detail/" in file or file.endswith("core/linkage.hpp")
            if not is_in_detail and node.find("sectiondef[@kind='define']") is not None:
                yield from (each for each in members_of(node) if each.signature.startswith("#define"))
        elif qualified.partition("::")[0] != "snugbatch":
            continue
        elif kind == "namespace":
            yield from (each for each in members_of(node, name and f"{name}::") if is_public(each.name))
        elif kind != "dir" and is_public(name) and node.get("prot", "public") == "public":
            yield class_entry(node, name, compounds)


def page() -> Page:
    entries = list(entries_in(run_doxygen()))
    reached = {header: layers.reached_from(header, set()) for header in USUAL_HEADERS}
    for entry in entries:
        own = entry.file.removeprefix(FOLDER)
        header = next((header for header in USUAL_HEADERS if own in reached[header]), own)
        entry.found_in = f"#include <snugbatch/{header}>"
    return Page("docs/reference/cpp.md", "C++ reference", "cpp", TOPICS, FOLDER, INTRODUCTION, entries)
