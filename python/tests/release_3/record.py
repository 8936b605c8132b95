"""Wrote states.json, with release 0.3.0 installed. A later release must never write it again.

Usage: cd python/tests && PYTHONPATH=frameworks:release_1:release_2 python release_3/record.py
"""

import json

from pinned_cases import digest
from release_3_cases import CASES, STATES

import snugbatch

if __name__ == "__main__":
    if snugbatch.__version__ != "0.3.0" or STATES.exists():
        raise SystemExit(f"{STATES.name} is written once, by snugbatch 0.3.0")
    lines = []
    for name, case in CASES.items():
        state = json.loads(json.dumps(case.saved()))
        lines.append(f"{json.dumps(name)}: {json.dumps({'rest': digest(case.rest(state)), 'state': state})}")
    STATES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
