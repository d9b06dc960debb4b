import os

import numpy as np
import pytest

# The tests of threads need several, even on one core.
os.environ["RAYON_NUM_THREADS"] = "4"
os.environ["FUSED_TEST_DRIVER_DEVICES"] = "2"


@pytest.fixture
def rng():
    return np.random.default_rng(0)
