"""Wrote states.json, with release 0.2.0 installed. A later release must never write it again.

Usage: PYTHONPATH=python/tests/frameworks:python/tests/release_1 python python/tests/release_2/record.py
"""

import json

from pinned_cases import digest
from release_2_cases import CASES, STATES

import snugbatch

if __name__ == "__main__":
    if snugbatch.__version__ != "0.2.0" or STATES.exists():
        raise SystemExit(f"{STATES.name} is written once, by snugbatch 0.2.0")
    lines = []
    for name, case in CASES.items():
        state = json.loads(json.dumps(case.saved()))
        lines.append(f"{json.dumps(name)}: {json.dumps({'rest': digest(case.rest(state)), 'state': state})}")
    STATES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
