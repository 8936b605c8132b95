"""Other libraries' private names are used only under snugbatch/_private, where one that is gone is an error."""

import ast
import re
import types
from pathlib import Path

import pytest

import snugbatch
from snugbatch._private import Library

PACKAGE = Path(snugbatch.__file__).parent
PRIVATE = re.compile(r"_[A-Za-z]\w*")
#: Python documents these, despite the underscore.
DOCUMENTED = {"_getframe", "_replace", "_asdict", "_fields", "_make", "_exit"}
#: The extension sets the first on its errors, and the Lhotse sampler the second on cuts.
SET_ELSEWHERE = {"_reason", "_snugbatch_place"}


def names_defined(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                yield name
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def names_used(tree):
    ends_of_names = {
        part
        for node in ast.walk(tree)
        if isinstance(node, ast.JoinedStr) or getattr(getattr(node, "func", None), "attr", None) == "endswith"
        for part in ast.walk(node)
    }
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name):
                yield node.lineno, name
            case ast.Constant(str(name)) if node not in ends_of_names:
                yield node.lineno, name
            case ast.Import(names) | ast.ImportFrom(names=names):
                paths = [f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in names]
                foreign = [path for path in paths if not path.startswith("snugbatch")]
                yield from ((node.lineno, part) for path in foreign for part in path.split("."))


def foreign_names(sources):
    trees = {path: ast.parse(text) for path, text in sources.items()}
    own = DOCUMENTED | SET_ELSEWHERE | {part for path in trees for part in Path(path).with_suffix("").parts}
    own |= {name for tree in trees.values() for name in names_defined(tree)}
    return sorted(
        f"{path}:{line}: {name}"
        for path, tree in trees.items()
        for line, name in names_used(tree)
        if PRIVATE.fullmatch(name) and name not in own
    )


def test_the_scan_tells_other_libraries_names_from_the_packages_own():
    source = "from torch._dynamo import x\nself._mine = loader._num_yielded\ngetattr(a, '_orig_mod', b._mine)"
    assert foreign_names({"a.py": source}) == ["a.py:1: _dynamo", "a.py:2: _num_yielded", "a.py:3: _orig_mod"]


def test_no_other_module_uses_a_private_name_of_another_library():
    paths = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py*") if path.suffix in (".py", ".pyi")]
    sources = {str(path): (PACKAGE / path).read_text("utf-8") for path in paths if path.parts[0] != "_private"}
    assert foreign_names(sources) == []


def test_a_name_that_is_gone_is_an_error_that_no_default_swallows():
    numpy, owner = Library("numpy"), types.SimpleNamespace(_count=3)
    numpy.set(owner, "_count", numpy.get(owner, "_count") + numpy.entry(vars(owner), "_count"))
    assert owner._count == 6
    for use in (
        lambda: numpy.get(owner, "_sent"),
        lambda: numpy.set(owner, "_sent", 1),
        lambda: numpy.entry({}, "_sent"),
    ):
        with pytest.raises(RuntimeError, match=r"relies on `\S*_sent`, which numpy \d"):
            use()
