"""Elementwise kernels, beside NumPy's own ufuncs."""

import types

import fused_example as fx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def assert_same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def test_it_is_a_real_ufunc():
    assert type(fx.swiglu) is np.ufunc
    assert (fx.swiglu.__name__, fx.swiglu.nin, fx.swiglu.nout, fx.swiglu.signature) == ("swiglu", 2, 1, None)
    assert (fx.swiglu.identity, fx.length.identity) == (None, 0)


def test_the_doc_comment_is_the_docstring():
    assert fx.swiglu.__doc__.endswith(
        "\n\nA gated activation:\n\n    gate * sigmoid(gate) * up\n\nArguments: gate, up -> result"
    )


def test_loops_are_narrowest_first_without_repeats():
    assert fx.swiglu.types == ["ee->e", "ff->f"]
    assert fx.add.types == ["BB->B", "ll->l", "ee->e", "ff->f", "dd->d"]
    assert fx.multiply_complex.types == ["FF->F", "DD->D"]
    assert fx.rms_norm.types == ["eef->e", "fff->f"]


@pytest.mark.parametrize("dtype", "?bBhHiIlLefd")
def test_every_type_has_its_own_loop(dtype):
    x = np.arange(-70, 70).astype(dtype)
    assert_same(fx.same(x), x)
    assert_same(fx.same(x[::-3]), x[::-3])


@pytest.mark.parametrize("dtype", "Befd")
def test_a_python_number_does_not_widen_the_loop(dtype):
    x = np.arange(5, dtype=dtype)
    two = 2 if dtype == "B" else 2.0
    assert_same(fx.add(x, two), x + two)


def test_promotion_and_narrowing():
    single, double = np.ones(3, "f"), np.ones(3)
    assert_same(fx.add(single, double), single + double)
    with pytest.raises(TypeError, match="swiglu"):
        fx.swiglu(double, double)
    assert_same(fx.swiglu(double, double, dtype="f"), fx.swiglu(single, single))


def test_values(rng):
    gate, up = rng.normal(size=(2, 1000)).astype("f")
    assert_allclose(fx.swiglu(gate, up), gate / (1 + np.exp(-gate.astype("d"))) * up, rtol=1e-6)
    assert_allclose(fx.haversine(0.0, 0.0, [0.0, 90.0], [180.0, 0.0]), [6371 * np.pi, 6371 * np.pi / 2])


def test_float16_is_computed_wide_and_rounded_once(rng):
    gate, up = rng.normal(size=(2, 1000)).astype("e")
    assert_same(fx.swiglu(gate, up), fx.swiglu(gate, up, dtype="f").astype("e"))


@pytest.mark.parametrize("dtype", "FD")
def test_complex(rng, dtype):
    parts = rng.integers(-9, 9, size=(100, 5)).astype(dtype.lower())
    # Neither the address nor the step is a multiple of a complex number's size.
    a, b = parts[:, 1:].view(dtype).T
    assert_same(fx.multiply_complex(a, b), a * b)
    assert_same(fx.multiply_complex.accumulate(a[:5]), np.cumprod(a[:5]))


LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T.copy().T,
    "reversed": lambda x: x[::-1, ::-1],
    "strided": lambda x: np.repeat(x, 3, axis=1)[:, ::3],
    "row": lambda x: x[0],
    "column": lambda x: x[:, :1],
    "scalar": lambda x: x[0, 0],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
}


@pytest.mark.parametrize("dtype", "efd")
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(rng, layout, dtype):
    a, b = rng.normal(size=(2, 67, 259)).astype(dtype)
    for other in LAYOUTS.values():
        assert_same(fx.add(layout(a), other(b)), np.add(layout(a), other(b)))


def test_empty():
    assert_same(fx.add(np.ones((0, 3)), np.ones(3)), np.ones((0, 3)))


def test_out_and_where(rng):
    a, b = rng.normal(size=(2, 300))
    out = np.full(600, 7.0)[::2]
    assert fx.subtract(a, b, out=out, where=a > 0) is out
    assert_same(out, np.where(a > 0, a - b, 7.0))
    assert_same(fx.subtract(a, b, out=np.empty(300, "f")), (a - b).astype("f"))


def test_several_outputs(rng):
    a, b = rng.normal(size=(2, 300))
    expected = np.array([a + b, a - b])
    assert_same(np.array(fx.butterfly(a, b)), expected)
    fx.butterfly(a, b, out=(b, a))
    assert_same(np.array([b, a]), expected)


def test_a_mutable_parameter_is_an_input_and_an_output():
    level = np.array([2.0, 40.0])
    new, loud = fx.decay(level, 1.0, 0.25)
    assert (level.tolist(), new.tolist(), loud.tolist()) == ([2, 40], [1.5, 11], [False, True])
    fx.decay_by_half(level, 1.0, out=(level, None))
    assert level.tolist() == [2, 21]
    assert fx.decay_by_half(4.0, np.arange(3.0))[0].tolist() == [2, 3, 4]


def test_any_byte_but_zero_is_true():
    odd = np.tile(np.array([0, 1, 2, 255], "B"), 100)
    flags = odd.view(bool)
    assert_same(fx.differ(flags, True).view("B"), (odd == 0).view("B"))
    assert_same(fx.same(flags[::-1]).view("B"), (odd[::-1] != 0).view("B"))
    assert_same(fx.differ.accumulate(flags).view("B"), (np.cumsum(odd != 0) % 2).astype("B"))
    assert fx.count(flags) == 300
    assert odd.max() == 255


def test_overlap_with_a_transpose():
    a = np.array([[1.0, 2.0], [3.0, 4.0]])
    assert fx.add(a, a.T, out=a).tolist() == [[2, 5], [5, 8]]


@pytest.mark.parametrize("size", [10, 1000, 10**6])
@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x, x, x),
        lambda x: (x[1:], x[:-1], x[:-1]),
        lambda x: (x[:-1], x[1:], x[1:]),
        lambda x: (x[:0:-1], x[-2::-1], x[:0:-1]),
        lambda x: (x[::2], x[1::2], x[1::2]),
        lambda x: (x[::2], x[1::2], x[: x.size // 2]),
        lambda x: (x[::-1], x[3:4], x),
    ],
)
def test_overlap_gives_what_numpy_does(rng, views, size):
    ours = rng.normal(size=size)
    theirs = ours.copy()
    fx.subtract(*views(ours))
    np.subtract(*views(theirs))
    assert_same(ours, theirs)


def test_reduce_and_accumulate_do_not_race():
    ones = np.ones(10**7)
    assert fx.add.reduce(ones) == 10_000_000
    assert_same(fx.add.accumulate(ones), np.arange(1.0, 10**7 + 1))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_reduce_and_accumulate_keep_their_order(rng, axis):
    x = rng.normal(size=(5, 70, 33))
    running = np.subtract.accumulate(x, axis)
    assert_same(fx.subtract.accumulate(x, axis), running)
    assert_same(fx.subtract.reduce(x, axis), running.take(-1, axis))


@pytest.mark.parametrize(("ufunc", "dtype"), [(fx.swiglu, "e"), (fx.swiglu, "f"), (fx.length, "d")])
def test_a_scan_has_the_bits_of_a_map(rng, ufunc, dtype):
    x = rng.uniform(1, 1.5, size=(300, 6)).astype(dtype)
    running = ufunc.accumulate(x, axis=1)
    assert_same(running[:, 1:], ufunc(running[:, :-1], x[:, 1:]))


def test_identity():
    x = np.arange(24).reshape(2, 3, 4)
    assert_same(fx.add.reduce(x, axis=(0, 2), keepdims=True), x.sum(axis=(0, 2), keepdims=True))
    assert fx.add.reduce(x, axis=None, where=x > 20) == 66
    assert (fx.add.reduce([]), fx.multiply_complex.reduce([]), fx.length.reduce([-3.0])) == (0, 1, 3)
    assert fx.subtract.reduce([1.0, 2.0], initial=10) == 7
    with pytest.raises(ValueError, match="no identity"):
        fx.subtract.reduce([])
    with pytest.raises(ValueError, match="not reorderable"):
        fx.subtract.reduce(x, axis=None)


def test_other_methods():
    x = np.arange(8.0)
    assert_same(fx.subtract.outer(x, x[:3]), np.subtract.outer(x, x[:3]))
    assert_same(fx.subtract.reduceat(x, [0, 3, 4]), np.subtract.reduceat(x, [0, 3, 4]))
    fx.add.at(x, [0, 0, 7], 10.0)
    assert x.tolist() == [20, 1, 2, 3, 4, 5, 6, 17]


def test_subclasses_take_part():
    assert fx.length(np.ma.array([3.0, 1.0], mask=[False, True]), 4.0).tolist() == [5.0, None]


def test_idle_lanes_raise_no_flags():
    with np.errstate(all="raise"):
        assert fx.ratio([1.0, 3.0, 0.0], [1.0, 5.0, 0.0]).tolist() == [1, 0.6, 0]


def test_flags_from_numpys_casts_survive():
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        fx.add(np.array([1e300] + [1.0] * 10**5), 1.0, out=np.empty(10**5 + 1, "f"))


def test_kernels_that_cannot_be_ufuncs():
    module = types.ModuleType("empty")
    reasons = [
        ("jitter", "random numbers"),
        ("widen", "no `bf16`"),
        ("fill", "an input and an output"),
        ("decay", "no `Option` parameter named `x`"),
        ("butterfly", "an identity is for `reduce`"),
        ("count_up", "`i` is an index"),
        ("tally", "every element writes `bins`"),
        ("amplify", "`gain` has the type `Gain`"),
    ]
    for error, (kernel, reason) in zip(fx.refusals(module), reasons, strict=True):
        assert isinstance(error, TypeError)
        assert str(error).startswith(f"kernel `{kernel}` cannot be a ufunc: ")
        assert reason in str(error)
        assert not hasattr(module, kernel)
