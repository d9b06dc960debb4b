import os

import numpy as np
import pytest

# The tests of threads need several, even on one core.
os.environ["RAYON_NUM_THREADS"] = "4"


@pytest.fixture
def rng():
    return np.random.default_rng(0)
