"""Kernels with rows or fixed axes."""

import fused_example as fx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_signatures():
    assert fx.rms_norm.signature == "(n),(n),()->(n)"
    assert fx.regrid.signature == "(n),(n),(m)->(m)"
    assert fx.matvec.signature == "(m,n),(n)->(m)"
    assert fx.quaternion_product.signature == "(4),(4)->(4)"
    assert fx.corners.signature == "(n,2)->(3,2)"


@pytest.mark.parametrize("length", [1, 5, 300])
@pytest.mark.parametrize(("dtype", "tolerance"), [("e", 1e-3), ("f", 1e-6)])
def test_rows_broadcast(rng, dtype, tolerance, length):
    x, weight = rng.uniform(1, 2, (3, 40, length)).astype(dtype), rng.uniform(1, 2, length).astype(dtype)
    y = fx.rms_norm(x, weight, 0.5)
    assert y.dtype == dtype
    assert_allclose(y, x / np.sqrt(np.mean(x.astype("d") ** 2, -1, keepdims=True) + 0.5) * weight, rtol=tolerance)


def test_a_full_scalar_is_not_rounded_to_float16():
    assert fx.rms_norm(np.zeros(3, "e"), np.ones(3, "e"), 1e-12).tolist() == [0, 0, 0]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_axis(rng, axis):
    x = rng.normal(size=(6, 30, 9))
    assert_array_equal(fx.flip(x, axis=axis), np.flip(x, axis))
    assert_array_equal(fx.pick(x, 2, axis=axis), x.take(2, axis))
    assert_array_equal(fx.count(x > 0, axis=axis, keepdims=True), np.sum(x > 0, axis, keepdims=True))


def test_a_scan():
    assert_array_equal(fx.moving_mean([np.nan, 2, 4, np.nan, np.nan, 1], 2), [np.nan, 2, 3, 4, np.nan, 1])


def test_two_core_dimensions(rng):
    f, z, levels = rng.normal(size=(20, 7)), np.arange(7.0) ** 2, rng.uniform(-1, 40, 11)
    assert_allclose(fx.regrid(f, z, levels), [np.interp(levels, z, row) for row in f], atol=1e-14)


def test_matrices(rng):
    a, x = rng.integers(-9, 9, (10, 4, 50)).astype("d"), rng.integers(-9, 9, (10, 50)).astype("d")
    assert_array_equal(fx.matvec(a, x), np.einsum("bmn,bn->bm", a, x))
    assert_array_equal(fx.matvec(a[0, ::-1].T, x[:, :4]), x[:, :4] @ a[0, ::-1])


def test_fixed_axes(rng):
    one, i, j, k = np.eye(4)
    assert_array_equal(fx.quaternion_product(np.asfortranarray([i, j, k]), j), [k, -one, -i])
    points = rng.normal(size=(2, 9, 20)).T
    assert_array_equal(fx.corners(points), points[:, [0, 1, -1]])
    with pytest.raises(ValueError, match="core dimension"):
        fx.quaternion_product(np.ones(3), one)


def test_a_dimension_that_only_the_output_has():
    assert fx.ramp([1.0, 2.0], out=np.empty((2, 3))).tolist() == [[0, 1, 2], [0, 2, 4]]
    with pytest.raises(ValueError, match="core dimension"):
        fx.ramp(1.0)


def test_empty_rows():
    assert fx.flip(np.ones((3, 0))).shape == (3, 0)
    assert fx.flip(np.ones((0, 3))).shape == (0, 3)
    assert fx.count(np.ones((2, 0), bool)).tolist() == [0, 0]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(1, 9), (40, 5), (900, 700)])
def test_out_may_be_the_input(rng, shape, axis):
    x = rng.normal(size=shape)
    expected = np.flip(x, axis).copy()
    fx.flip(x, out=x, axis=axis)
    assert_array_equal(x, expected)


def test_fixed_axes_in_place(rng):
    q = rng.normal(size=(100, 4))
    expected = fx.quaternion_product(q, q)
    assert_array_equal(fx.quaternion_product(q, q, out=q), expected)


def test_a_whole_array_has_core_dimensions(rng: np.random.Generator) -> None:
    assert fx.look_up.signature == "(),(table_0)->()"
    tables, indices = rng.normal(size=(3, 50)), rng.integers(0, 50, (40, 3))
    assert_array_equal(fx.look_up(indices, tables[0, ::-1]), tables[0, ::-1][indices])
    assert_array_equal(fx.look_up(indices, tables), tables[np.arange(3), indices])
    with pytest.raises(IndexError):
        fx.look_up([1, 50], tables[0])


def test_dimensions_that_follow_from_others(rng: np.random.Generator) -> None:
    assert fx.differences.signature == "(n)->(d1),(2)"
    assert "The core dimension d1 is n - 1." in fx.differences.__doc__
    x = rng.normal(size=(4, 9))
    steps, ends = fx.differences(x, out=(np.empty((4, 8)), None))
    assert_array_equal(steps, np.diff(x))
    assert_array_equal(ends, x[:, [0, -1]])
    with pytest.raises(ValueError, match="`n - 1` is 8"):
        fx.differences(x, out=(np.empty((4, 7)), None))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs NumPy 2.1")
def test_numpy_allocates_dimensions_that_follow_from_others(rng: np.random.Generator) -> None:
    x = rng.normal(size=(4, 9))
    steps, ends = fx.differences(x)
    assert_array_equal(steps, np.diff(x))
    assert_array_equal(ends, x[:, [0, -1]])
    with pytest.raises(ValueError, match="`n - 1` is negative"):
        fx.differences(np.empty((4, 0)))
