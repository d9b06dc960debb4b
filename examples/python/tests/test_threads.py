"""Threads, the GIL and fork. `meet` is true only if two threads are inside the kernel at once."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import fused_example as fx
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def test_one_call_uses_several_threads():
    waits = np.zeros(10**7, bool)
    waits[[0, -1]] = True
    assert fx.meet(waits).all()


@pytest.mark.parametrize(
    ("ufunc", "argument"),
    [(fx.meet, np.arange(1000) == 0), (fx.meet_in_row, np.zeros(10**7))],
    ids=["elements", "one long row"],
)
def test_the_gil_is_released(ufunc, argument):
    with ThreadPoolExecutor(2) as pool:
        assert all(result.all() for result in pool.map(ufunc, [argument] * 2))


def test_each_thread_gets_its_own_failure():
    def call(divisor):
        try:
            return fx.remainder(np.full(10**5, 7), divisor).max()
        except ZeroDivisionError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, [4, 0, 5] * 30)) == [3, None, 2] * 30


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_finishes(rng):
    places = tuple(rng.uniform(-90, 90, (4, 10**6)))
    expected = fx.haversine(*places)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(fx.haversine, places).get(timeout=120), expected)
