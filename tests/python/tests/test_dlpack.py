"""The arrays of a library that we know only through DLPack."""

import functions as f
import minilib
import numpy as np
import pytest
from minilib import Array, FastArray, OldArray
from numpy.testing import assert_array_equal

X = np.arange(6.0, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def every_loan_is_returned():
    yield
    assert not minilib.loans


@pytest.mark.parametrize(
    ("kind", "result"), [(Array, minilib.Taken), (OldArray, minilib.Taken), (FastArray, FastArray)]
)
def test_results_are_of_the_first_arrays_library(kind, result):
    y = f.affine(2.0, kind.of(X), X[0])
    assert type(y) is result
    assert_array_equal(y.numpy(), 2 * X + X[0], strict=True)
    assert type(f.affine(X, kind.of(X))) is np.ndarray
    assert type(f.affine(X, 1.0, like=kind.of(X))) is result
    assert_array_equal(f.grid((1, 2), like=kind.of(X)).numpy(), [[0, 1]])


@pytest.mark.parametrize("kind", [Array, FastArray])
def test_an_offset_and_strides(kind):
    x = kind.of(X)
    x.shape, x.strides, x.byte_offset = (2,), (-3,), 16
    f.decay(x, 0.5)
    assert_array_equal(x.host, [[0, 0.5, 2], [3, 2, 5]])


@pytest.mark.parametrize(
    ("kind", "flags", "reason"),
    [
        (Array, 1, "it is read-only"),
        (FastArray, 1, "it is read-only"),
        (Array, 2, "its library lends only a copy"),
        (OldArray, 0, "its library has no DLPack 1.0"),
    ],
)
def test_it_is_written_only_if_its_library_says_that_it_may_be(kind, flags, reason):
    x = kind.of(X)
    x.flags = flags
    with pytest.raises(ValueError, match=f"`x` is written, but {reason}"):
        f.decay(x, 0.5)
    assert_array_equal(x.host, X)


@pytest.mark.parametrize(
    ("attribute", "value", "error", "message"),
    [
        ("version", 2, TypeError, "cannot be taken through DLPack: its version 2 is unknown"),
        ("device", (8, 0), ValueError, "is on a device of DLPack's type 8"),
        ("dtype", np.dtype("c32"), TypeError, "has a type that no kernel takes"),
        ("address", 0, ValueError, "has no memory"),
    ],
)
def test_a_tensor_that_cannot_be_used_is_named(attribute, value, error, message):
    scale = FastArray.of(X)
    setattr(scale, attribute, value)
    with pytest.raises(error, match=f"`scale` {message}"):
        f.affine(X, scale)


def test_an_empty_array_needs_no_memory():
    assert f.affine(Array((0, 3), "f4", address=0), 1.0).shape == (0, 3)


def test_the_allocators_error_is_raised():
    with pytest.raises(MemoryError, match="that is too large"):
        f.grid((10**4, 10**4), like=FastArray.of(X))


def test_a_library_that_cannot_take_results_still_takes_out():
    class Bare:
        def __dlpack__(self, **keywords):
            return X.__dlpack__(**keywords)

    with pytest.raises(TypeError, match="`result` cannot be allocated.*pass `out`"):
        f.affine(Bare(), 2.0)
    assert_array_equal(f.affine(Bare(), 2.0, out=np.empty_like(X)), 2 * X)
