"""JAX's arrays, on the CPU."""

import functions as f
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float32, jnp.float64])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_results_are_jax_arrays(dtype, shape):
    x = jnp.arange(np.prod(shape, dtype=int), dtype=dtype).reshape(shape)
    y = f.affine(x, 2.0, x)
    assert isinstance(y, jax.Array) and (y.dtype, y.shape) == (x.dtype, shape)
    assert (y == 3 * x).all()


def test_a_result_is_not_copied(monkeypatch):
    real = jnp.from_dlpack
    addresses = []

    def spy(result):
        addresses.append(np.from_dlpack(result).ctypes.data)
        return real(result)

    monkeypatch.setattr(jnp, "from_dlpack", spy)
    assert [f.affine(jnp.ones(1000), 2.0).unsafe_buffer_pointer()] == addresses


def test_gradients_equal_those_of_jax(rng):
    x, weight, cotangent = (jnp.asarray(rng.normal(size=shape)) for shape in [(3, 5), 5, (3, 5)])
    y, pull = jax.vjp(lambda x, w: x * w / jnp.sqrt(jnp.mean(x * x, -1, keepdims=True) + 0.1), x, weight)
    assert_allclose(f.rms_norm(x, weight, 0.1), y)
    for found, expected in zip(f.rms_norm.vjp(x, weight, 0.1, cotangent), pull(cotangent), strict=True):
        assert_allclose(found, expected)


def test_an_array_is_never_written():
    x = jnp.ones(3, jnp.float32)
    with pytest.raises(ValueError, match="`x` is written, but JAX's arrays are immutable"):
        f.decay(x, 0.5)
    with pytest.raises(ValueError, match="`result` is written, but JAX's arrays are immutable"):
        f.affine(x, 0.5, out=x)
    with pytest.raises(ValueError, match="`x` is written, but it is read-only"):
        f.decay(np.asarray(x), 0.5)
    assert_array_equal(x, 1)


@pytest.mark.parametrize("transform", [jax.jit, jax.grad])
def test_a_tracer_is_refused(transform):
    with pytest.raises(TypeError, match="kernel `affine`: `x`"):
        transform(lambda x: f.affine(x, 2.0))(jnp.ones(()))


def test_custom_vjp_takes_it_into_grad():
    pool = jax.custom_vjp(lambda x: f.pool(x))
    pool.defvjp(lambda x: (f.pool(x), x), lambda x, cotangent: (f.pool.vjp(x, cotangent),))
    assert_array_equal(jax.grad(lambda x: pool(x).sum())(jnp.arange(4.0)), [1, 0, 3, 2])


def test_a_callback_takes_it_into_jit():
    doubled = jax.jit(lambda x: jax.pure_callback(lambda x: f.affine(x, 2.0), x, x))
    assert_array_equal(doubled(jnp.arange(3.0)), [0, 2, 4])
