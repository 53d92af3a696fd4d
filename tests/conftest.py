import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=50, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Each worker has one core, and BLAS threads that wait for work would spin on the others'.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """Thousands of tests and their imports live to the end, so the garbage collector need not walk them again."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def interruptible():
    """A test run in the background ignores Ctrl-C, and the commands that it starts would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def public_games():
    """A folder of public .nfg files with known answers. Their licence keeps them out of this repository."""
    folder = Path(__file__).parents[2] / "shared" / "nfg"
    if not folder.is_dir():
        pytest.skip("the public .nfg files are not beside this checkout")
    return folder
