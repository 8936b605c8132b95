"""Marks for a test's parameters."""

from functools import partial

import pytest

#: A variant that the default run leaves out.
slow = partial(pytest.param, marks=pytest.mark.slow)
