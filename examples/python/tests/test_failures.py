"""Failures are exceptions, however NumPy calls the loop."""

import fused_example as fx
import numpy as np
import pytest


@pytest.mark.parametrize("size", [10, 10**6])
def test_division_by_zero(size):
    with pytest.raises(ZeroDivisionError, match=r"kernel `remainder` failed: .* zero \(.*edge_cases.rs:\d+\)"):
        fx.remainder(np.ones(size, int), 0)
    assert fx.remainder(np.full(size, 7), 4).sum() == 3 * size


def test_each_cause_has_its_class():
    with pytest.raises(OverflowError):
        fx.remainder(np.iinfo(np.int64).min, -1)
    with pytest.raises(ValueError, match="unlucky"):
        fx.remainder(13, 2)
    with pytest.raises(IndexError, match="kernel `pick`"):
        fx.pick(np.ones(3), 3)


@pytest.mark.parametrize("n", [14, 15])
def test_the_wording_of_an_assertion_does_not_choose_the_class(n):
    with pytest.raises(ValueError, match="divide by zero|out of bounds"):
        fx.remainder(n, 2)


def test_an_index_is_numpys_signed_type_but_may_not_be_negative():
    assert fx.pick([5.0, 6.0, 7.0], np.array([2, 0])).tolist() == [7.0, 5.0]
    with pytest.raises(ValueError, match="kernel `pick`: `index` must not be negative"):
        fx.pick(np.ones(3), np.array([0, -1, 1]))


def test_the_other_elements_are_computed():
    out = np.full(4, -1)
    with pytest.raises(ZeroDivisionError):
        fx.remainder(7, [2, 0, 4, 0], out=out)
    assert out.tolist() == [1, -1, 3, -1]


def test_masked_elements_do_not_fail():
    d = np.array([2, 0, 4])
    assert fx.remainder(7, d, out=np.zeros(3, int), where=d != 0).tolist() == [1, 0, 3]


@pytest.mark.parametrize("dtype", ["l", "i"], ids=["whole", "buffered"])
@pytest.mark.parametrize("masked", [False, True])
def test_the_first_failure_is_kept(dtype, masked):
    n, d = np.ones((2, 10**5), dtype)
    n[0], d[-1] = 13, 0
    with pytest.raises(ValueError, match="unlucky"):
        fx.remainder(n, d, out=np.empty(10**5, int), where=np.arange(10**5) % 100 != 50 if masked else True)


@pytest.mark.parametrize("size", [4, 10**4])
@pytest.mark.parametrize("dtype", ["l", "i"])
@pytest.mark.parametrize(
    "method",
    [
        lambda x: fx.remainder.reduce(x),
        lambda x: fx.remainder.reduce(x.reshape(2, -1), out=np.empty(x.size // 2, "d"), dtype="l"),
        lambda x: fx.remainder.accumulate(x),
        lambda x: fx.remainder.reduceat(x, [0, 2]),
        lambda x: fx.remainder.outer(x[:2], x),
        lambda x: fx.remainder.at(x, np.arange(x.size), 0),
    ],
    ids=["reduce", "reduce-cast", "accumulate", "reduceat", "outer", "at"],
)
def test_every_method_raises(method, dtype, size):
    with pytest.raises(ZeroDivisionError):
        method(np.zeros(size, dtype))


@pytest.mark.parametrize("size", [10, 10**6])
def test_a_panic_is_an_exception(size):
    n = np.full(size, 4)
    assert fx.halve(n).sum() == 2 * size
    n[-1] = 5
    with pytest.raises(RuntimeError, match="kernel `halve` panicked: 5 is odd"):
        fx.halve(n)


def test_a_failure_under_another_pyo3_function():
    with pytest.raises(ZeroDivisionError):
        fx.call_from_rust(lambda: fx.remainder(np.ones(10**4, int), 0))
