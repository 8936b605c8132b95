"""Finds the public Python names with griffe, which reads the source and imports nothing.

Public is what the `__all__` of each module without an underscore lists, with the members of those classes, inherited
ones too. Each needs a docstring. An attribute needs a `#:` comment above it, or its ``name`` in its class's docstring;
one that only keeps an argument of the constructor needs neither. A class in `MIRRORS` may leave that to its C++ struct.
"""

import re
from collections.abc import Iterator

import griffe

from reference_parts.entry import ROOT, Entry, Page, mentions

FOLDER = "python/snugbatch/"
TOPICS = {
    "Samplers of known lengths": ["_batches/sampler.py", "_batches/split_batch.py", "_core/samplers.pyi"],
    "Batches and collators": ["_batches/", "_collators/", "_ranks/"],
    "Streams of samples": ["_streams/sampler.py", "_streams/"],
    "Reading manifests": ["_manifest/read.py", "_manifest/"],
    "Judging a plan": ["_batches/score.py"],
    "Finding limits": ["_tuning/probe_torch.py", "_tuning/", "_core/tuning.pyi"],
    "Safe sums": ["_sums.py"],
    "Training frameworks": ["frameworks/", "lhotse/"],
    "The cluster model": ["cluster.py", "_cluster_data.py"],
    "The version": ["_core/__init__.pyi"],
}
#: In no `__all__`, because it needs PyTorch.
IMPORTED_ON_FIRST_USE = {"snugbatch": ["StreamingDataset"]}
#: Users hold one of these, without naming it. Each has the public function that returns it.
RETURNED = {"_streams.interleave.Interleaved": "interleave"}
#: The files whose classes mirror C++ structs, and the namespace of those.
MIRRORS = {"_cluster_data.py": "cluster::", "_batches/score.py": ""}
INTRODUCTION = """\
Every public name of the package `snugbatch`. Modules whose names start with an underscore are private. A bad argument
raises `ValueError` or `TypeError`, and the message names the keyword. `Keywords` stands for the limits and options that
all samplers share. [The C++ reference](cpp.md) is a page of its own."""


def load() -> griffe.Module:
    package = griffe.load("snugbatch", search_paths=[ROOT / "python"], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    return package


def parameters_of(function: griffe.Function) -> list[str]:
    kinds = griffe.ParameterKind
    found, by_keyword = [], False
    for each in function.parameters:
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind or kinds.positional_only, "")
        if each.kind == kinds.keyword_only and not by_keyword:
            found.append("*")
        by_keyword = by_keyword or each.kind in (kinds.keyword_only, kinds.var_positional)
        annotation = f": {each.annotation}" if each.annotation else ""
        default = f" = {each.default}" if each.default is not None and not stars else ""
        if each.name not in ("self", "cls") or not (function.parent and function.parent.is_class):
            found.append(stars + each.name + annotation + default)
    return found


def call(head: str, parameters: list[str], result: str = "") -> str:
    line = f"{head}({', '.join(parameters)}){result}"
    return line if len(line) <= 100 else "\n".join([f"{head}(", *(f"    {each}," for each in parameters), f"){result}"])


def constructor_of(owner: griffe.Class) -> griffe.Function | None:
    found = owner.all_members.get("__init__")
    target = found and target_of(found)
    return target if isinstance(target, griffe.Function) else None


def signature_of(thing: griffe.Object) -> str:
    if isinstance(thing, griffe.Function):
        return call(f"def {thing.name}", parameters_of(thing), f" -> {thing.returns}" if thing.returns else "")
    if isinstance(thing, griffe.Class):
        constructor = constructor_of(thing)
        # A dataclass's constructor, which stands on no line, would only repeat its fields.
        if constructor and constructor.lineno:
            return call(f"class {thing.name}", parameters_of(constructor))
        bases = ", ".join(map(str, thing.bases))
        return f"class {thing.name}({bases})" if bases else f"class {thing.name}"
    assert isinstance(thing, griffe.Attribute)
    has_default = thing.value is not None and thing.annotation and not is_set_in_method(thing)
    default = f" = {thing.value}" if has_default and not str(thing.value).startswith("field(") else ""
    return thing.name + (f": {thing.annotation}" if thing.annotation else "") + default


def is_set_in_method(attribute: griffe.Object) -> bool:
    return attribute.source.lstrip().startswith("self.")


def comment_of(thing: griffe.Object) -> str:
    if thing.docstring:
        return thing.docstring.value
    above = thing.module.lines[: (thing.lineno or 1) - 1] if thing.is_attribute else []
    found: list[str] = []
    while above and above[-1].lstrip().startswith("#:"):
        found.insert(0, above.pop().strip()[3:])
    return "\n".join(found)


def target_of(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if isinstance(member, griffe.Alias) else member


def entry_of(thing: griffe.Object, name: str) -> Entry:
    signature = re.sub(r"\b_[a-z]+\.(?=[A-Z])|\b_(?=[A-Z][a-z])", "", signature_of(thing))  # Private qualifiers.
    file = str(thing.filepath).removeprefix(f"{ROOT}/")
    return Entry(name, signature, comment_of(thing), file, thing.lineno or 1)


def members_of(owner: griffe.Class) -> Iterator[Entry]:
    """Special methods are listed only if they have a docstring, as the language says what they do."""
    constructor = constructor_of(owner)
    arguments = {each.name for each in constructor.parameters} if constructor else set()
    descriptions = "\n".join(each.docstring.value for each in [owner, *owner.mro()] if each.docstring)
    for name, member in {**owner.members, **owner.all_members}.items():
        thing = target_of(member)
        if name.startswith("_") and not (name.endswith("__") and thing.docstring):
            continue
        entry = entry_of(thing, name)
        if thing.is_attribute and "property" not in thing.labels and not entry.comment:
            if name in arguments and is_set_in_method(thing):
                continue
            entry.needs_comment = not mentions(descriptions, name)
        yield entry


def with_members(thing: griffe.Object, name: str, found_in: str) -> Entry:
    entry = entry_of(thing, name)
    entry.found_in = found_in
    entry.members = list(members_of(thing)) if isinstance(thing, griffe.Class) else []
    return entry


def public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    yield module
    for name, inner in sorted(module.members.items()):
        if isinstance(inner, griffe.Module) and not name.startswith("_"):
            yield from public_modules(inner)


def exports_of(module: griffe.Module) -> list[str]:
    if module.exports is None:
        return [name for name, each in module.members.items() if not name.startswith("_") and not each.is_alias]
    return [*map(str, module.exports), *IMPORTED_ON_FIRST_USE.get(module.path, [])]


def borrow_comments(entry: Entry, cpp: Page) -> None:
    struct = MIRRORS[entry.file.removeprefix(FOLDER)] + re.sub(r"\B(?=[A-Z])", "_", entry.name.split(".")[-1]).lower()
    comments = {member.name: member.comment for member in cpp.entry(struct).members}
    for member in entry.members:
        member.comment = member.comment or comments.get(member.name, "")


def page(cpp: Page) -> Page:
    package = load()
    entries: dict[str, Entry] = {}  # By where it is defined, so that a name in two modules is listed once.
    for module in public_modules(package):
        for name in exports_of(module):
            thing = target_of(module.members[name])
            if not thing.is_module and thing.path not in entries:
                heading = f"{module.path}.{name}".removeprefix("snugbatch.")
                entries[thing.path] = with_members(thing, heading, f"from {module.path} import {name}")
    for path, function in RETURNED.items():
        entry = entries[path] = with_members(package[path], package[path].name, f"snugbatch.{function}(...)")
        entry.signature = f"class {entry.name}"
    for entry in entries.values():
        if entry.members and entry.file.removeprefix(FOLDER) in MIRRORS:
            borrow_comments(entry, cpp)
    title = "Python reference"
    return Page("docs/reference/python.md", title, "python", TOPICS, FOLDER, INTRODUCTION, list(entries.values()))
