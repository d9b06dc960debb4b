"""Arrays on a GPU. The test driver runs a stream's work as late as it may, so a missing wait gives wrong values."""

import ctypes

import functions as f
import minilib
import numpy as np
import pytest
from minilib import CUDA, Array, FastArray, State, cu, cu_new
from numpy.testing import assert_allclose, assert_array_equal

GPU = (CUDA, 0)
KINDS = pytest.mark.parametrize("kind", [Array, FastArray])


@pytest.fixture(autouse=True)
def own_stream():
    minilib.use_device(0)
    State.stream = minilib.new_stream()
    yield
    cu("cuCtxSynchronize")
    assert not minilib.loans


@KINDS
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_calls_are_ordered_with_the_librarys_stream(rng, kind, dtype):
    x, scale = rng.integers(-9, 9, (5, 33)).astype(dtype), rng.integers(-3, 3, 33).astype(dtype)
    y = f.affine(f.affine(kind.of(x, GPU), kind.of(scale, GPU), 1), 2.0)
    assert y.device == GPU
    assert_array_equal(y.numpy(), 2 * (x * scale + 1), strict=True)


@KINDS
def test_each_kind_of_parameter_gives_what_it_does_on_the_cpu(rng, kind):
    x, at = rng.normal(size=(6, 2)), rng.integers(0, 6, 20)
    calls = [
        (f.rms_norm, x, x[0], 0.1),
        (f.rms_norm.vjp, x, x[0], 0.1, x + 1),
        (f.take.vjp, x[:, 0], at, 1.0),
        (f.differences, range(1, 5), x[:, 0]),
        (f.noisy, x, (3, 4), 2.0),
        (f.polar, x),
        (f.rotate, x, 2.0),
        (f.multiply_complex, x @ [1, 1j], 2j),
        (f.affine, x[:0], 2.0),
    ]
    for function, *args in calls:
        results = function(*[kind.of(it, GPU) if isinstance(it, np.ndarray) else it for it in args])
        expected = function(*args)
        pairs = zip(results, expected, strict=True) if isinstance(expected, tuple) else [(results, expected)]
        for found, wanted in pairs:
            assert_allclose(found.numpy(), wanted, rtol=1e-12, strict=True)


@KINDS
def test_updates_in_place_reach_the_librarys_stream(kind):
    x = kind.of(np.float32([4, 8, 12, 16]), GPU)
    odd_ones = kind((2,), "f4", GPU, x.address)
    odd_ones.strides, odd_ones.byte_offset = (-2,), 12
    f.decay(odd_ones, kind.of(np.float32([0.5, 0.25]), GPU))
    assert_array_equal(x.numpy(), [4, 6, 12, 8])
    sums = kind.of(np.ones(2), GPU)
    f.scatter_add(sums, kind.of(np.array([1, 1, 0]), GPU), 3.0)
    assert_array_equal(sums.numpy(), [10, 19])


def test_libraries_may_be_mixed():
    x = np.arange(4.0)
    for first, second in [(Array, FastArray), (FastArray, Array)]:
        assert_array_equal(f.affine(first.of(x, GPU), second.of(x, GPU)).numpy(), x * x)


def test_a_call_on_the_current_stream_does_not_wait_and_can_be_captured():
    x = FastArray.of(np.float32([8, 16]), GPU)
    f.decay(x, 0.5)
    cu("cuStreamBeginCapture_v2", State.stream, 0)
    f.decay(x, 0.5)
    graph = ctypes.c_uint64()
    cu("cuStreamEndCapture", State.stream, ctypes.byref(graph))
    assert_array_equal(x.numpy(), [4, 8])
    replay = cu_new("cuGraphInstantiateWithFlags", graph.value, 0)
    for _ in range(2):
        cu("cuGraphLaunch", replay, State.stream)
    assert_array_equal(x.numpy(), [1, 2])


@KINDS
def test_a_failure_is_raised(kind):
    with pytest.raises(IndexError, match="kernel `take` failed at index 1"):
        f.take(kind.of(np.ones(3), GPU), kind.of(np.array([2, -1, 3]), GPU))


def test_arrays_on_different_devices_are_refused():
    x = np.ones(2)
    with pytest.raises(ValueError, match="`scale` is on the CPU, but `x` on CUDA device 0"):
        f.affine(FastArray.of(x, GPU), x)
    with pytest.raises(ValueError, match="`result` is on CUDA device 1, but `x` on CUDA device 0"):
        f.affine(FastArray.of(x, GPU), 1.0, out=FastArray((2,), "f8", (CUDA, 1), address=256))
    with pytest.raises(RuntimeError, match="there is no GPU 99"):
        f.decay(FastArray((2,), "f4", (CUDA, 99), address=256), 1.0)


def test_the_threads_current_device_is_kept():
    count = ctypes.c_int()
    cu("cuDeviceGetCount", ctypes.byref(count))
    if count.value < 2:
        pytest.skip("needs two devices")
    minilib.use_device(1)
    State.stream = minilib.new_stream()
    x = FastArray.of(np.float32([8]), (CUDA, 1))
    minilib.use_device(0)
    before = cu_new("cuCtxGetCurrent")
    f.decay(x, 0.5)
    assert cu_new("cuCtxGetCurrent") == before
    minilib.use_device(1)
    assert_array_equal(x.numpy(), [4])
