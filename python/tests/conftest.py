import os

import pytest

# The models here are tiny: a pool of threads would only fight the loaders' workers for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def cache_of_lengths(tmp_path_factory):
    """Keeps the tests out of the user's."""
    os.environ["SNUGBATCH_CACHE"] = str(tmp_path_factory.mktemp("lengths"))
