"""Each state that release 3 stored gives the very batches that it gave then, for the rest of its epoch."""

import json

import pytest
from pinned_cases import digest
from release_3_cases import CASES, STATES

PINS = json.loads(STATES.read_text())


def test_every_case_has_a_pin():
    assert set(PINS) == set(CASES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PINS)
def test_a_stored_state_gives_the_same_rest_of_its_epoch(name):
    assert digest(CASES[name].rest(PINS[name]["state"])) == PINS[name]["rest"]
