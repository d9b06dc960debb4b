"""Every kind of parameter, and every refusal, on NumPy's arrays."""

import gc
import inspect
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import functions as f
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal


def same(found, expected):
    assert type(found) is np.ndarray
    assert_array_equal(found, np.asarray(expected), strict=True)


def test_arguments_go_by_position_or_name(rng):
    x, scale = rng.normal(size=(3, 4)), rng.normal(size=4)
    same(f.affine(x, scale), x * scale)
    same(f.affine(x, scale, None), x * scale)
    same(f.affine(shift=1, scale=scale, x=x), x * scale + 1)
    same(f.select(if_=np.array([True, False]), out=1, lambda_=2), np.int32([1, 2]))


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        ((1.0,), {}, "`scale` is required"),
        ((1.0, None), {}, "`scale` is required"),
        ((1.0, 2.0, 3.0, 4.0), {}, r"3 positional arguments \(x, scale, shift\), not 4"),
        ((1.0, 2.0), {"x": 1.0}, "`x` is given twice"),
        ((1.0, 2.0), {"bias": 1.0}, "`bias` is not a parameter"),
        ((1.0, [2.0]), {}, "`scale` takes a number or a DLPack array, not `list`"),
        ((1.0, 2j), {}, "`scale` takes `f32` or `f64`, not the number 0\\+2i"),
        ((np.ones(2, int), 1.0), {}, "`x` takes `f32` or `f64` or `f16` or `bf16`, not `i64`"),
        ((np.ones(2), np.ones(2, "f4")), {}, "`scale` takes `f64`, not `f32`, since `x` is `f64`"),
        ((np.ones(2, ">f8"), 1.0), {}, "`x` cannot be taken through DLPack"),
        ((np.array(["a"]), 1.0), {}, "`x` cannot be taken through DLPack"),
        ((1.0, 2.0), {"out": 3.0}, "`result` takes a DLPack array, not `float`"),
        ((1.0, 2.0), {"like": "numpy"}, "`like` takes a DLPack array, not `str`"),
    ],
)
def test_a_wrong_argument_is_named(args, keywords, message):
    with pytest.raises(TypeError, match=f"kernel `affine`: .*{message}"):
        f.affine(*args, **keywords)


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"`x` \[2\] and `scale` \[3\] do not broadcast"):
        f.affine(np.ones(2), np.ones(3))
    with pytest.raises(ValueError, match=r"`n` is 4 in `x` \[2, 4\] but 3 in `weight` \[3\]"):
        f.rms_norm(np.ones((2, 4)), np.ones(3), 0.0)
    with pytest.raises(ValueError, match=r"`table` has shape \[2, 2\], but must have rank 1"):
        f.take(np.ones((2, 2)), 0)
    with pytest.raises(ValueError, match=r"`result` has shape \[1\], but must have \[2\]"):
        f.affine(np.ones(2), 1.0, out=np.ones(1))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_arrays_choose_the_type(dtype):
    x = np.array([1.5, -2.25], dtype)
    same(f.affine(x, 2, np.float32(0.5)), np.array([3.5, -4.0], dtype))
    same(f.affine(2.0, x), x + x)


def test_a_number_is_not_rounded_to_narrow_storage():
    same(f.affine(np.float16([2**-10]), 2.0**20), np.float16([1024]))


def test_numbers_alone_take_the_first_type_that_holds_them():
    same(f.add(1, True), np.uint8(2))
    same(f.add(300, -1), np.int64(299))
    same(f.add(np.int8(1), 0.5), np.float32(1.5))
    same(f.add(2**200 // 2**100, 0), np.float32(2.0**100))
    with pytest.raises(TypeError, match="`b` takes `u8`, not the number 256, since `a` is `u8`"):
        f.add(np.uint8([1]), 256)
    with pytest.raises(TypeError, match="`if` takes `bool`, not the number 1"):
        f.select(1, 2, 3)


LAYOUTS = {
    "dense": lambda a: a,
    "transposed": lambda a: a.T,
    "reversed": lambda a: a[::-1, ::-1],
    "stepped": lambda a: a[1::2, ::3],
    "repeated": lambda a: np.broadcast_to(a[:1, :], a.shape),
    "constant": lambda a: np.broadcast_to(a[1, 1], a.shape),
    "no rows": lambda a: a[:0],
    "empty rows": lambda a: a[:, :0],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_strides(rng, layout):
    x = layout(rng.normal(size=(70, 37)))
    weight = rng.normal(size=2 * x.shape[1])[::-2]
    same(f.affine(x, weight), x * weight)
    scale = (np.sum(x * x, -1, keepdims=True) / max(x.shape[1], 1) + 0.1) ** -0.5
    assert_allclose(f.rms_norm(x, weight, 0.1), x * scale * weight, rtol=1e-13, strict=True)
    d_x, d_weight, _ = f.affine.vjp(x, weight, None, x)
    same(d_x, x * weight)
    assert_allclose(d_weight, np.sum(x * x, 0), rtol=1e-13, strict=True)


def test_an_array_of_no_axes():
    same(f.affine(np.array(2.0), np.array(3.0)), 6.0)


def test_values_that_rust_has_not_are_refused():
    misaligned = np.zeros(33, np.uint8)[1:].view(np.float64)
    with pytest.raises(ValueError, match="`scale` is not aligned to 8 bytes"):
        f.affine(1.0, misaligned)
    with pytest.raises(ValueError, match="`if` holds a `bool` whose byte is neither 0 nor 1"):
        f.select(np.uint8([0, 2]).view(bool), 1, 2)
    with pytest.raises(ValueError, match="`at` must not be negative"):
        f.take(np.ones(3), np.array([0, -1]))


def test_complex_numbers(rng):
    a, b = rng.integers(-9, 9, (2, 5, 2)) @ np.array([1, 1j])
    same(f.multiply_complex(a, b), a * b)
    same(f.multiply_complex(a[::-2], 2j), a[::-2] * 2j)
    same(f.multiply_complex.vjp(a, b, 1j)[0], 1j * b.conj())


def test_several_results_and_fixed_axes():
    points = np.array([[3.0, 4.0], [-1.0, 2.0]])
    square, is_right, slope = f.polar(points)
    same(square, [25.0, 5.0])
    same(is_right, np.int32([1, 0]))
    same(slope, [4 / 3, -2.0])
    same(f.polar.vjp(points, (1.0, 0.0)), 2 * points)
    same(f.twice(np.float32([1, 2])), np.float32([[1, 1], [2, 2]]))
    with pytest.raises(ValueError, match="`cotangent` takes 2 arrays, not 1"):
        f.polar.vjp(points, 1.0)


def test_out_is_written_and_returned():
    x, out = np.arange(3.0), np.zeros((2, 6))[:, ::-2]
    assert f.affine(x, 2.0, out=out) is out
    same(out, [2 * x, 2 * x])
    slope = np.zeros(1)
    results = f.polar(np.array([[1.0, 2.0]]), out=(None, None, slope))
    assert results[2] is slope
    same(np.concatenate(results), [5.0, 1.0, 2.0])
    same(f.powers(2.0, out=np.empty(3)), [0.0, 4.0, 8.0])
    with pytest.raises(ValueError, match="no input gives core dimension `n`"):
        f.powers(2.0)


def test_an_update_in_place():
    x = np.float32([[4, 8], [12, 16]])
    assert f.decay(x[:, 1], 0.25) is None
    same(x, np.float32([[4, 6], [12, 12]]))
    with pytest.raises(TypeError, match="`x` takes a DLPack array, not `float`"):
        f.decay(1.0, 0.5)


def test_a_read_only_array_is_read_but_never_written():
    x = np.ones(3, np.float32)
    x.flags.writeable = False
    same(f.affine(x, 2), x + x)
    with pytest.raises(ValueError, match="`x` is written, but it is read-only"):
        f.decay(x, 0.5)
    with pytest.raises(ValueError, match="`result` is written, but it is read-only"):
        f.affine(x, 2, out=x)
    same(x, np.ones(3, np.float32))


@pytest.mark.parametrize("step", [1, 3])
def test_an_element_may_be_written_over_its_own_input(step):
    x = np.linspace(0, 1, 300_000, dtype=np.float32)[::step]
    expected = x * x - (x * x) * (x * x)
    f.affine(x, x, out=x)
    f.decay(x, x)
    same(x, expected)


def test_other_overlaps_are_refused_before_anything_is_written():
    a = np.arange(8.0)
    calls = {
        "`result` is written, but may overlap `x`": lambda: f.affine(a[:-1], 2.0, out=a[1:]),
        "`result` is written, but may overlap `scale`": lambda: f.affine(a, a[:1], out=a),
        "`result` is written, but may overlap itself": lambda: f.affine(1.0, 2.0, out=as_strided(a, (4,), (0,))),
        "`y` is written, but may overlap `x`": lambda: f.rms_norm(a, np.ones(8), 0.0, out=a),
        "`sums` is written, but may overlap `x`": lambda: f.scatter_add(a, 0, a),
        "`result` is written, but may overlap `a`": lambda: f.differences(..., a, out=a),
        "`result_0` is written, but may overlap `result_2`": lambda: f.polar(np.ones((8, 2)), out=(a, None, a)),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
    same(a, np.arange(8.0))
    f.affine(a[::2], 2.0, out=a[1::2])
    same(a, [0.0, 0, 2, 4, 4, 8, 6, 12])


def test_whole_arrays_and_shared_outputs(rng):
    table, at, x = rng.normal(size=7), rng.integers(0, 7, (4, 9)), rng.integers(0, 9, (4, 9)).astype(float)
    same(f.take(table, at), table[at])
    same(f.take(table[::-1], at.astype(np.uint64)), table[::-1][at])
    same(f.take.vjp(table, at, x), np.bincount(at.ravel(), x.ravel(), 7))
    sums = np.ones(7)
    same(f.scatter_add(sums, at, x), 3 * x)
    same(sums, 1 + np.bincount(at.ravel(), (x * x).ravel(), 7))
    same(f.scatter_add.vjp(at, x, (table, 0.0)), 2 * x * table[at])


def test_an_index_is_a_shape_or_ranges():
    a = np.array([1.0, 4.0, 9.0, 16.0])
    same(f.differences(4, a), [0.0, 3.0, 5.0, 7.0])
    same(f.differences(a.shape, a), [0.0, 3.0, 5.0, 7.0])
    same(f.differences(range(2, 4), a), [5.0, 7.0])
    same(f.differences(..., a, out=np.empty(2)), [0.0, 3.0])
    same(f.grid((np.int32(2), 3)), [[0, 1, 2], [10, 11, 12]])
    same(f.grid(index=np.s_[1:3, :1]), [[10], [20]])
    for wrong in [(2, -1), (2, range(0, 4, 2)), (), (2, 2**64)]:
        with pytest.raises(ValueError, match="`index` takes a shape"):
            f.grid(wrong)
    with pytest.raises(TypeError, match="`index` takes a shape.*not `float`"):
        f.grid((2, 2.0))
    with pytest.raises(ValueError, match=r"`index` \[2\] must have rank 2"):
        f.grid(2)
    with pytest.raises(ValueError, match="past the limit"):
        f.grid((2**40, 2**40))


def test_a_seed_gives_the_numbers_that_it_does_in_rust():
    x = np.arange(1.0, 40.0)
    same(f.noisy(x, 7, 1.0), f.noisy_in_rust(x.tolist(), 7, 0))
    same(f.noisy(x, rng=(2**64 - 1, 3), scale=1.0), f.noisy_in_rust(x.tolist(), 2**64 - 1, 3))
    assert_allclose(f.noisy.vjp(x, 7, 1.0, x), f.noisy(x, 7, 1.0))
    for wrong in [-1, (1, 2, 3)]:
        with pytest.raises(ValueError, match="`rng` takes a seed"):
            f.noisy(x, wrong, 1.0)


def test_a_length_that_follows_from_another():
    same(f.pool(np.arange(10.0).reshape(2, 5)), [[0.0, 6.0], [30.0, 56.0]])


def test_a_struct_of_floats_is_a_last_axis():
    points = np.arange(12.0).reshape(6, 2)[::-2]
    same(f.rotate(points, 2.0), points[:, ::-1] * [-2, 2])
    same(f.rotate(points[:0], 2.0), points[:0])
    same(f.rotate.vjp(points, 2.0, np.array([1.0, 10.0]), only="p")[0], [[20.0, -2.0]] * 3)
    with pytest.raises(ValueError, match=r"`p` has shape \[3\], but must end in \[2\] for the fields of `Point`"):
        f.rotate(np.ones(3), 1.0)
    with pytest.raises(ValueError, match="`p` is not laid out as an array of `Point`"):
        f.rotate(np.ones((2, 2)).T, 1.0)
    with pytest.raises(TypeError, match="`p` takes an array of `f64`, not the number 1.0"):
        f.rotate(1.0, 1.0)
    with pytest.raises(TypeError, match="`by` has the type `Amplifier`.*export a kernel that takes the fields"):
        f.add_amplify()


def test_gradients_match_finite_differences(rng):
    x, weight, cotangent, step = (rng.normal(size=shape) for shape in [(3, 5), 5, (3, 5), (3, 5)])
    d_x, d_weight = f.rms_norm.vjp(x, weight, 0.1, cotangent=cotangent)
    high, low = (f.rms_norm(x + h * step, weight + h * step[0], 0.1) for h in (1e-6, -1e-6))
    assert_allclose(np.sum(d_x * step) + d_weight @ step[0], np.sum((high - low) * cotangent) / 2e-6, rtol=1e-7)


def test_only_the_wanted_gradients_are_made():
    x = np.float16([1, 2])
    d_x, d_scale, d_shift = f.affine.vjp(x, 3.0, None, 1.0, only=["scale"])
    assert d_x is None and d_shift is None
    same(d_scale, np.float16(3))
    with pytest.raises(ValueError, match="`eps` has no gradient"):
        f.rms_norm.vjp(np.ones(2), np.ones(2), 0.1, 1.0, only=["eps"])
    with pytest.raises(AttributeError, match="`add` has no gradient"):
        f.add.vjp(1, 2, 1)


def test_failures_are_pythons_exceptions():
    with pytest.raises(IndexError, match=r"kernel `take` failed at index 1: .*kernels.rs:\d+"):
        f.take(np.ones(3), np.array([0, 3, 4]))
    with pytest.raises(RuntimeError, match="kernel `meet` panicked: the patience is negative"):
        f.meet(-1)


def test_it_has_a_signature_and_a_docstring():
    assert str(inspect.signature(f.affine)) == "(x, scale, shift=None, *, out=None, like=None)"
    assert str(inspect.signature(f.noisy.vjp)) == "(x, rng, scale, cotangent, *, out=None, like=None, only=None)"
    assert str(inspect.signature(f.select)) == "(if_, out, lambda_, *, out_=None, like=None)"
    assert list(inspect.signature(f.scatter_add.vjp).parameters)[:3] == ["at", "x", "cotangent"]
    assert inspect.getdoc(f.affine).startswith("Scales and shifts.\n\n    x * scale + shift\n\nParameters\n")
    assert "\nshift : float32 or float64 or float16 or bfloat16 [...], optional\n" in f.affine.__doc__
    assert f.pool.__doc__.endswith("Returns\n-------\ny : float64 [..., n / 2]")
    assert "sums : float64 [sums.0], updated in place" in f.scatter_add.__doc__
    assert (f.twice.__name__, f.twice.__module__) == ("twice", "functions")
    assert repr(f.twice) == "<kernel twice(x, *, out=None, like=None)>"


def test_it_is_pickled_by_name():
    assert pickle.loads(pickle.dumps([f.affine, f.affine.vjp])) == [f.affine, f.affine.vjp]


def test_the_gil_is_released():
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(f.meet, [20, 20]))


def test_one_call_uses_several_threads():
    patience = np.zeros(10**6, np.int32)
    patience[[0, -1]] = 20
    assert f.meet(patience).all()


def test_no_reference_is_kept():
    x = np.ones(3)
    before = sys.getrefcount(x)
    y = f.affine(x, x)
    with pytest.raises(ValueError):
        f.affine(x, np.ones(2))
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(y)) == (before, before)


def test_no_library_is_imported_before_its_arrays_are_used():
    program = """
import sys

class Spy:
    def find_spec(self, name, *_):
        asked.add(name.partition(".")[0])

asked = set()
sys.meta_path.insert(0, Spy())
import functions
assert not asked & {"numpy", "torch", "jax"}, asked
assert functions.add(1, 2) == 3
assert "numpy" in asked and not asked & {"torch", "jax"}, asked
"""
    subprocess.run([sys.executable, "-c", program], check=True)
