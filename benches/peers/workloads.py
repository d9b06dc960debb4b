"""Each workload's forms, given the inputs that the Rust side of the benchmark made."""

from collections.abc import Callable
from typing import Any

import jax
import numba
import numpy as np
import torch
from torch.nn import functional

import loops
from forms import JAX, NUMPY, TORCH, Form, array_forms, jax_form, numba_form, numexpr_form, torch_forms

Array = np.ndarray
F32 = np.float32
WORKLOADS: dict[str, Callable[..., list[Form]]] = {}


def workload(forms: Callable[..., list[Form]]) -> Callable[..., list[Form]]:
    WORKLOADS[forms.__name__] = forms
    return forms


@workload
def axpby(x: Array, y: Array) -> list[Form]:
    return [
        *array_forms(lambda _, x, y: 2.5 * x + 0.5 * y, x, y),
        numba_form(loops.axpby, (x, y), np.empty_like(x)),
        numexpr_form("a*x+b*y", np.empty_like(x), a=F32(2.5), b=F32(0.5), x=x, y=y),
    ]


@workload
def bias_gelu(x: Array, b: Array) -> list[Form]:
    def formula(m: Any, x: Any, b: Any) -> Any:
        v = x + b
        return 0.5 * v * (1 + m.xp.tanh(0.7978845608 * (v + 0.044715 * v * v * v)))

    constants = {"h": F32(0.5), "k": F32(0.7978845608), "c": F32(0.044715)}
    return [
        *array_forms(formula, x, b, native=lambda x, b: functional.gelu(x + b, approximate="tanh")),
        numba_form(loops.bias_gelu, (x, b), np.empty_like(x)),
        numexpr_form("h*(x+b)*(1+tanh(k*((x+b)+c*(x+b)**3)))", np.empty_like(x), x=x, b=b, **constants),
    ]


@workload
def swiglu(g: Array, u: Array) -> list[Form]:
    return [
        *array_forms(lambda m, g, u: g * m.sigmoid(g) * u, g, u, native=lambda g, u: functional.silu(g).mul_(u)),
        numba_form(loops.swiglu, (g, u), np.empty_like(g)),
        numexpr_form("g/(1+exp(-g))*u", np.empty_like(g), g=g, u=u),
    ]


@workload
def lstm_cell(gates: Array, cell: Array) -> list[Form]:
    def formula(m: Any, gates: Any, cell: Any) -> Any:
        width = cell.shape[1]
        i, f, g, o = (gates[:, k * width : (k + 1) * width] for k in range(4))
        cell = m.sigmoid(f) * cell + m.sigmoid(i) * m.xp.tanh(g)
        return m.sigmoid(o) * m.xp.tanh(cell), cell

    return array_forms(formula, gates, cell)


@workload
def adamw(p: Array, m1: Array, m2: Array, g: Array) -> list[Form]:
    def formula(m: Any, p: Any, m1: Any, m2: Any, g: Any) -> Any:
        m1 = 0.9 * m1 + 0.1 * g
        m2 = 0.999 * m2 + 0.001 * g * g
        return p - 1e-3 * (m1 / (m.xp.sqrt(m2) + 1e-8) + 0.01 * p), m1, m2

    def in_place(*tensors: torch.Tensor) -> Any:
        return tuple(old.copy_(new) for old, new in zip(tensors[:3], formula(TORCH, *tensors), strict=True))

    # PyTorch's own fused optimiser, so late in training that it corrects no bias.
    state = [torch.from_numpy(array).clone() for array in (p, m1, m2, g)]
    state[0].grad = state[3]
    optimiser = torch.optim.AdamW(state[:1], lr=1e-3, weight_decay=0.01, fused=True)
    optimiser.state[state[0]] = {"step": torch.tensor(1e6), "exp_avg": state[1], "exp_avg_sq": state[2]}

    def step() -> Any:
        optimiser.step()
        return tuple(state[:3])

    return [
        ("NumPy", lambda: formula(NUMPY, p, m1, m2, g)),
        ("PyTorch", step),
        *torch_forms(in_place, p, m1, m2, g),
        jax_form(lambda *arrays: formula(JAX, *arrays), p, m1, m2, g, updated=3),
        numba_form(loops.adamw, (g,), p.copy(), m1.copy(), m2.copy()),
    ]


@workload
def black_scholes(s: Array, k: Array, t: Array) -> list[Form]:
    def formula(m: Any, s: Any, k: Any, t: Any) -> Any:
        spread = 0.3 * m.xp.sqrt(t)
        d1 = (m.xp.log(s / k) + 0.065 * t) / spread
        n1, n2 = (0.5 + 0.5 * m.erf(d * 0.7071067811865476) for d in (d1, d1 - spread))
        discounted = k * m.xp.exp(-0.02 * t)
        call = s * n1 - discounted * n2
        return call, call - s + discounted

    return [*array_forms(formula, s, k, t), numba_form(loops.black_scholes, (s, k, t), s.copy(), s.copy())]


@workload
def haversine(p1: Array, l1: Array, p2: Array, l2: Array) -> list[Form]:
    def formula(m: Any, p1: Any, l1: Any, p2: Any, l2: Any) -> Any:
        xp = m.xp
        h = xp.sin((p2 - p1) * 0.5) ** 2 + xp.cos(p1) * xp.cos(p2) * xp.sin((l2 - l1) * 0.5) ** 2
        return 12742.0 * xp.arcsin(xp.sqrt(h))

    expression = "12742*arcsin(sqrt(sin((p2-p1)*.5)**2+cos(p1)*cos(p2)*sin((l2-l1)*.5)**2))"
    return [*array_forms(formula, p1, l1, p2, l2), numexpr_form(expression, p1 + p2, p1=p1, l1=l1, p2=p2, l2=l2)]


@workload
def normalize_image(image: Array, mean: Array, scale: Array) -> list[Form]:
    flat_rows, out = image.reshape(len(image), -1), np.empty((3, *image.shape[:2]), F32)
    return [
        *array_forms(lambda m, image, mean, scale: m.dense(m.chw((image - mean) * scale)), image, mean, scale),
        numba_form(loops.normalize_image, (flat_rows, mean, scale), out),
    ]


@workload
def add_transposed(a: Array, b: Array) -> list[Form]:
    return [
        *array_forms(lambda m, a, b: m.dense(a + b.T), a, b),
        numba_form(loops.add_transposed, (a, b), np.empty_like(a)),
    ]


@workload
def softmax(x: Array) -> list[Form]:
    def formula(m: Any, x: Any) -> Any:
        e = m.xp.exp(x - m.row_max(x))
        return e / m.row_sum(e)

    return [*array_forms(formula, x, native=lambda x: torch.softmax(x, -1)), jax_form(jax.nn.softmax, x)]


def normalised(m: Any, x: Any) -> tuple[Any, Any]:
    """The rows with mean 0 and variance 1, and the factor that gave that variance."""
    centred = x - m.row_mean(x)
    scale = 1 / m.xp.sqrt(m.row_mean(centred * centred) + 1e-5)
    return centred * scale, scale


@workload
def layer_norm(x: Array, w: Array, b: Array) -> list[Form]:
    def native(x: Any, w: Any, b: Any) -> Any:
        return functional.layer_norm(x, w.shape, w, b)

    return [
        *array_forms(lambda m, x, w, b: normalised(m, x)[0] * w + b, x, w, b, native=native),
        numba_form(loops.layer_norm, (x, w, b), np.empty_like(x)),
    ]


@workload
def logistic_loss(z: Array, y: Array) -> list[Form]:
    return array_forms(lambda m, z, y: m.xp.log1p(m.xp.exp(-y * z)).sum(), z, y)


@workload
def bias_gelu_backward(x: Array, b: Array, dy: Array) -> list[Form]:
    def formula(m: Any, x: Any, b: Any, dy: Any) -> Any:
        v = x + b
        t = m.xp.tanh(0.7978845608 * (v + 0.044715 * v * v * v))
        dx = dy * (0.5 * (1 + t) + 0.5 * v * (1 - t * t) * 0.7978845608 * (1 + 0.134145 * v * v))
        return dx, dx.sum(0)

    def native(x: Any, b: Any, dy: Any) -> Any:
        dx = torch.ops.aten.gelu_backward(dy, x + b, approximate="tanh")
        return dx, dx.sum(0)

    return array_forms(formula, x, b, dy, native=native)


@workload
def layer_norm_backward(x: Array, w: Array, b: Array, dy: Array) -> list[Form]:
    def formula(m: Any, x: Any, w: Any, _: Any, dy: Any) -> Any:
        normal, scale = normalised(m, x)
        d = dy * w
        return scale * (d - m.row_mean(d) - normal * m.row_mean(d * normal)), (dy * normal).sum(0), dy.sum(0)

    # PyTorch alone is given the statistics that its forward pass would have saved.
    mean, scale = torch.from_numpy(NUMPY.row_mean(x)), torch.from_numpy(normalised(NUMPY, x)[1])

    def native(x: Any, w: Any, b: Any, dy: Any) -> Any:
        return torch.ops.aten.native_layer_norm_backward(dy, x, w.shape, mean, scale, w, b, [True] * 3)

    parts = np.empty((numba.get_num_threads(), 2, w.size), F32)
    return [
        *array_forms(formula, x, w, b, dy, native=native),
        numba_form(loops.layer_norm_backward, (x, w, dy, parts), np.empty_like(x), w.copy(), b.copy()),
    ]


@workload
def moving_mean(a: Array) -> list[Form]:
    window = 20

    def formula(m: Any, a: Any) -> Any:
        def moving_sum(values: Any) -> Any:
            sums = m.cast(values, "float64").cumsum(-1)
            return m.xp.hstack([sums[:, :window], sums[:, window:] - sums[:, :-window]])

        present = ~m.xp.isnan(a)
        return m.cast(moving_sum(m.xp.where(present, a, 0)) / moving_sum(present), "float32")

    return [*array_forms(formula, a), numba_form(loops.moving_mean, (a, window), np.empty_like(a))]


@workload
def dropout(x: Array) -> list[Form]:
    p, generator = 0.1, np.random.default_rng(0)

    def masked(x: Any, key: Any) -> Any:
        return jax.numpy.where(jax.random.uniform(key, x.shape, F32) < p, 0, x / (1 - p))

    return [
        ("NumPy", lambda: x * (generator.random(x.shape, F32) >= p) / F32(1 - p)),
        *torch_forms(lambda x: functional.dropout(x, p), x),
        jax_form(masked, x, jax.random.PRNGKey(0)),
        numba_form(loops.dropout, (x, F32(p)), np.empty_like(x)),
    ]
