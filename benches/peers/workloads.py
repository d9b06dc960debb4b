"""Each workload's forms (its implementations by the peers) on the CPU, given the Rust side's inputs."""

from types import SimpleNamespace
from typing import Any

import jax
import loops
import numba
import numexpr
import numpy as np
import scipy.special
import torch
from forms import Array, Workloads, jax_form, numba_form
from formulas import DROPPED, FORMULAS, WINDOW, Form, aligned, torch_forms

LIBRARIES = ["NumPy", "numexpr", "Numba", "torch", "JAX"]
F32 = np.float32

NUMPY = SimpleNamespace(
    xp=np,
    erf=scipy.special.erf,
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    row_max=lambda x: x.max(-1, keepdims=True),
    row_mean=lambda x: x.mean(-1, keepdims=True),
    row_sum=lambda x: x.sum(-1, keepdims=True),
    cast=lambda x, name: x.astype(name),
    dense=np.ascontiguousarray,
    chw=lambda x: x.transpose(2, 0, 1),
)
JAX = SimpleNamespace(
    **vars(NUMPY) | {"xp": jax.numpy, "erf": jax.scipy.special.erf, "sigmoid": jax.nn.sigmoid, "dense": lambda x: x}
)
# The forms that do not come from a workload's formula.
FURTHER = Workloads()


def forms(workload: str, *args: Array) -> list[Form]:
    found = torch_forms(workload, *args)
    if formula := FORMULAS.get(workload):
        updated = 3 if workload == "adamw" else 0
        found.append(("NumPy", lambda: formula(NUMPY, *args)))
        found.append(jax_form(lambda *arrays: formula(JAX, *arrays), *args, updated=updated))
    return found + (FURTHER[workload](*args) if workload in FURTHER else [])


def numexpr_form(expression: str, out: Array, **names: Any) -> Form:
    out = aligned(out)
    return "numexpr", lambda: numexpr.evaluate(expression, names, out=out, casting="same_kind")


@FURTHER.add
def axpby(x: Array, y: Array) -> list[Form]:
    return [
        numba_form(loops.axpby, (x, y), np.empty_like(x)),
        numexpr_form("a*x+b*y", np.empty_like(x), a=F32(2.5), b=F32(0.5), x=x, y=y),
    ]


@FURTHER.add
def bias_gelu(x: Array, b: Array) -> list[Form]:
    constants = {"h": F32(0.5), "k": F32(0.7978845608), "c": F32(0.044715)}
    return [
        numba_form(loops.bias_gelu, (x, b), np.empty_like(x)),
        numexpr_form("h*(x+b)*(1+tanh(k*((x+b)+c*(x+b)**3)))", np.empty_like(x), x=x, b=b, **constants),
    ]


@FURTHER.add
def swiglu(g: Array, u: Array) -> list[Form]:
    return [
        numba_form(loops.swiglu, (g, u), np.empty_like(g)),
        numexpr_form("g/(1+exp(-g))*u", np.empty_like(g), g=g, u=u),
    ]


@FURTHER.add
def adamw(p: Array, m1: Array, m2: Array, g: Array) -> list[Form]:
    # PyTorch's own fused optimiser, at a step so late that its bias correction has no effect.
    state = [torch.from_numpy(array).clone() for array in (p, m1, m2, g)]
    state[0].grad = state[3]
    optimiser = torch.optim.AdamW(state[:1], lr=1e-3, weight_decay=0.01, fused=True)
    optimiser.state[state[0]] = {"step": torch.tensor(1e6), "exp_avg": state[1], "exp_avg_sq": state[2]}

    def step() -> Any:
        optimiser.step()
        return tuple(state[:3])

    return [("PyTorch", step), numba_form(loops.adamw, (g,), p.copy(), m1.copy(), m2.copy())]


@FURTHER.add
def black_scholes(s: Array, k: Array, t: Array) -> list[Form]:
    return [numba_form(loops.black_scholes, (s, k, t), s.copy(), s.copy())]


@FURTHER.add
def haversine(p1: Array, l1: Array, p2: Array, l2: Array) -> list[Form]:
    expression = "12742*arcsin(sqrt(sin((p2-p1)*.5)**2+cos(p1)*cos(p2)*sin((l2-l1)*.5)**2))"
    return [numexpr_form(expression, p1 + p2, p1=p1, l1=l1, p2=p2, l2=l2)]


@FURTHER.add
def normalize_image(image: Array, mean: Array, scale: Array) -> list[Form]:
    flat_rows, out = image.reshape(len(image), -1), np.empty((3, *image.shape[:2]), F32)
    return [numba_form(loops.normalize_image, (flat_rows, mean, scale), out)]


@FURTHER.add
def add_transposed(a: Array, b: Array) -> list[Form]:
    return [numba_form(loops.add_transposed, (a, b), np.empty_like(a))]


@FURTHER.add
def softmax(x: Array) -> list[Form]:
    return [jax_form(jax.nn.softmax, x)]


@FURTHER.add
def layer_norm(x: Array, w: Array, b: Array) -> list[Form]:
    return [numba_form(loops.layer_norm, (x, w, b), np.empty_like(x))]


@FURTHER.add
def layer_norm_backward(x: Array, w: Array, b: Array, dy: Array) -> list[Form]:
    parts = np.empty((numba.get_num_threads(), 2, w.size), F32)
    return [numba_form(loops.layer_norm_backward, (x, w, dy, parts), np.empty_like(x), w.copy(), b.copy())]


@FURTHER.add
def moving_mean(a: Array) -> list[Form]:
    return [numba_form(loops.moving_mean, (a, WINDOW), np.empty_like(a))]


@FURTHER.add
def dropout(x: Array) -> list[Form]:
    generator = np.random.default_rng(0)

    def masked(x: Any, key: Any) -> Any:
        return jax.numpy.where(jax.random.uniform(key, x.shape, F32) < DROPPED, 0, x / (1 - DROPPED))

    return [
        ("NumPy", lambda: x * (generator.random(x.shape, F32) >= DROPPED) / F32(1 - DROPPED)),
        jax_form(masked, x, jax.random.PRNGKey(0)),
        numba_form(loops.dropout, (x, F32(DROPPED)), np.empty_like(x)),
    ]
