"""Wrote states.json, with release 0.1.0 installed. A later release must never write it again.

Usage: PYTHONPATH=python/tests/frameworks python python/tests/release_1/record.py
"""

import json

from pinned_cases import CASES, STATES, digest
from pinned_trainers import TRAINER_CASES

import snugbatch


def pin(case):
    state = json.loads(json.dumps(case.saved()))
    return {"rest": digest(case.rest(state)), "state": state}


if __name__ == "__main__":
    if snugbatch.__version__ != "0.1.0" or STATES.exists():
        raise SystemExit(f"{STATES.name} is written once, by snugbatch 0.1.0")
    # Trainers first: they fork, which is safest before any loader has started a thread.
    lines = [f"{json.dumps(name)}: {json.dumps(pin(case))}" for name, case in (TRAINER_CASES | CASES).items()]
    STATES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
