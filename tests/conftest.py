import gc
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sktime.datasets import load_basic_motions

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # Started last, these would leave the other worker idle for minutes.
    items.sort(key=lambda item: item.get_closest_marker("long") is None)
    # Each collection of garbage would otherwise walk through all imported libraries.
    gc.freeze()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def motions():
    """BasicMotions as X_train, y_train, X_test, y_test."""
    splits = [load_basic_motions(s, return_type="numpy3D") for s in ("train", "test")]
    return (*splits[0], *splits[1])


@pytest.fixture
def python():
    """Run a script in a new interpreter and return what it prints."""

    def run(script, **environment):
        done = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
