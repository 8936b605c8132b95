"""Tries an installed wheel with nothing but NumPy beside it. scripts/wheels runs this under each Python."""

import gzip
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

import snugbatch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python" / "tests" / "release_1"))
from pinned_cases import CASES, STATES, digest


def check_pinned_plans() -> int:
    """Returns how many of release 1's states were resumed. Those that need a framework are left out."""
    pins = json.loads(STATES.read_text())
    resumed = 0
    for name, case in CASES.items():
        try:
            rest = case.rest(pins[name]["state"])
        except ImportError:
            continue
        assert digest(rest) == pins[name]["rest"], f"the plan of {name} differs from its pin"
        resumed += 1
    assert resumed > 0
    return resumed


def check_readers(folder: Path) -> None:
    """These reach zlib and simdjson, and throw through the wheel's own C++ library."""
    manifest = folder / "cuts.jsonl.gz"
    manifest.write_bytes(gzip.compress(b'{"duration": 1.5}\n{"duration": 2}\n'))
    assert list(snugbatch.read_lengths(manifest)) == [1.5, 2.0]
    manifest.write_bytes(gzip.compress(b'{"duration": 1.5}\n{"duration": \n{"duration": 2}\n'))
    try:
        snugbatch.read_lengths(manifest)
    except ValueError:
        return
    raise AssertionError("a cut line was read without an error")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check_readers(Path(scratch))
    glibc = os.confstr("CS_GNU_LIBC_VERSION")
    print(f"Python {platform.python_version()} on {glibc}: {check_pinned_plans()} pinned plans agree")
