"""Each state that release 1 stored gives the very batches that it gave then, for the rest of its epoch."""

import json

import pytest
from pinned_cases import CASES, STATES, digest
from pinned_trainers import TRAINER_CASES

PINS = json.loads(STATES.read_text())


def test_every_case_has_a_pin():
    assert set(PINS) == set(CASES | TRAINER_CASES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PINS)
def test_a_stored_state_gives_the_same_rest_of_its_epoch(name):
    case, pin = (CASES | TRAINER_CASES)[name], PINS[name]
    assert digest(case.rest(pin["state"])) == pin["rest"]
