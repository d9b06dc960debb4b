"""The forms of the suite `derivatives`: JAX, torch.compile, and PyTorch's own operations where it has them.

torch.compile unrolls a Python loop, so it is given a few steps at a time, and autograd joins them.
"""

from typing import Any

import jax
import jax.numpy as jnp
import torch
from forms import Array, Workloads, jax_form
from formulas import Call, Form, Formula
from torch.nn import functional

LIBRARIES = ["torch", "JAX"]
WORKLOADS = Workloads()
forms = WORKLOADS.forms
ALPHA = 0.1
# The number of steps in each compiled piece of a loop.
STEPS = 8


def jax_vjp(function: Formula, *arrays: Any) -> Form:
    """The gradients by all the arrays but the last, which is the cotangent."""
    return jax_form(lambda *args: jax.vjp(function, *args[:-1])[1](args[-1]), *arrays)


def torch_vjp(function: Formula, *arrays: Any) -> Call:
    """The same in PyTorch."""
    *inputs, cotangent = (torch.as_tensor(array) for array in arrays)
    inputs = [tensor.requires_grad_() for tensor in inputs]

    def call() -> Any:
        with torch.enable_grad():
            gradients = torch.autograd.grad(function(*inputs), inputs, cotangent)
        return tuple(gradient.contiguous() for gradient in gradients)

    return call


def compiled(function: Formula) -> Formula:
    torch.compiler.reset()
    return torch.compile(function, dynamic=False, fullgraph=True)


@WORKLOADS.add
def selective_scan(*arrays: Array) -> list[Form]:
    def scanned(u: Any, dt: Any, a: Any, b: Any, c: Any) -> Any:
        def step(h: Any, now: Any) -> Any:
            u, size, b, c = now
            h = h * jnp.exp(size[:, None] * a) + (size * u)[:, None] * b
            return h, h @ c

        return jax.lax.scan(step, jnp.zeros_like(a), (u.T, jnp.log1p(jnp.exp(dt)).T, b, c))[1].T

    @compiled
    def piece(h: Any, u: Any, dt: Any, a: Any, b: Any, c: Any) -> Any:
        size, outputs = dt.exp().log1p(), []
        for t in range(STEPS):
            h = h * (size[:, t, None] * a).exp() + (size[:, t] * u[:, t])[:, None] * b[t]
            outputs.append((h * c[t]).sum(-1))
        return h, torch.stack(outputs, -1)

    def joined(u: Any, dt: Any, a: Any, b: Any, c: Any) -> Any:
        h, outputs = torch.zeros_like(a, requires_grad=True), []
        for now in zip(u.split(STEPS, 1), dt.split(STEPS, 1), b.split(STEPS), c.split(STEPS), strict=True):
            h, y = piece(h, *now[:2], a, *now[2:])
            outputs.append(y)
        return torch.cat(outputs, 1)

    return [jax_vjp(scanned, *arrays), ("torch.compile", torch_vjp(joined, *arrays))]


@WORKLOADS.add
def ewma(x: Array, cotangent: Array) -> list[Form]:
    def scanned(x: Any, alpha: Any) -> Any:
        return jax.lax.scan(lambda level, v: (level + alpha * (v - level),) * 2, x[:, 0], x.T)[1].T

    @compiled
    def piece(level: Any, x: Any, alpha: Any) -> Any:
        levels = [level := level + alpha * (x[:, t] - level) for t in range(STEPS)]
        return level, torch.stack(levels, -1)

    def joined(x: Any, alpha: Any) -> Any:
        level, outputs = x[:, 0].contiguous(), []
        for part in x.split(STEPS, 1):
            level, y = piece(level, part, alpha)
            outputs.append(y)
        return torch.cat(outputs, 1)

    alpha = torch.tensor(ALPHA, dtype=torch.float64)
    return [jax_vjp(scanned, x, ALPHA, cotangent), ("torch.compile", torch_vjp(joined, x, alpha, cotangent))]


@WORKLOADS.add
def asian(settings: Array, counts: Array) -> list[Form]:
    (spot, strike, sigma, dt), (paths, steps) = settings.tolist(), counts.tolist()

    def scanned(spot: Any, sigma: Any, key: Any) -> Any:
        def step(state: Any, key: Any) -> Any:
            noise = jax.random.normal(key, (paths,), jnp.float32)
            s = state[0] * jnp.exp(-0.5 * sigma * sigma * dt + sigma * dt**0.5 * noise)
            return (s, state[1] + s), None

        start = jnp.full(paths, spot), jnp.zeros(paths, jnp.float32)
        (_, total), _ = jax.lax.scan(step, start, jax.random.split(key, steps))
        return jnp.maximum(total / steps - strike, 0).sum()

    # All steps at once, as a running sum of logarithms.
    @compiled
    def summed(spot: Any, sigma: Any) -> Any:
        logs = (-0.5 * sigma * sigma * dt + sigma * dt**0.5 * torch.randn(paths, steps)).cumsum(1)
        return (spot * logs.exp().mean(1) - strike).clamp(min=0).sum()

    arguments = jnp.float32(spot), jnp.float32(sigma), jax.random.PRNGKey(0)
    return [
        jax_form(jax.grad(scanned, (0, 1)), *arguments),
        jax_form(jax.jacfwd(scanned, (0, 1)), *arguments),
        ("torch.compile", torch_vjp(summed, spot, sigma, 1.0)),
    ]


@WORKLOADS.add
def residual(x: Array, y: Array, p: Array) -> list[Form]:
    def with_jacobian(jacfwd: Formula, exp: Formula) -> Formula:
        def twice(x: Any, y: Any, p: Any) -> Any:
            return (p[0] * exp(-0.5 * ((x - p[1]) / p[2]) ** 2) + p[3] - y,) * 2

        return lambda *arrays: jacfwd(twice, argnums=2, has_aux=True)(*arrays)[::-1]

    in_torch, tensors = with_jacobian(torch.func.jacfwd, torch.exp), [torch.from_numpy(array) for array in (x, y, p)]
    dense = compiled(lambda *tensors: tuple(result.contiguous() for result in in_torch(*tensors)))
    return [jax_form(with_jacobian(jax.jacfwd, jnp.exp), x, y, p), ("torch.compile", lambda: dense(*tensors))]


@WORKLOADS.add
def group_norm(*arrays: Array) -> list[Form]:
    def own(x: Any, gamma: Any, beta: Any) -> Any:
        return functional.silu(functional.group_norm(x.flatten(1, 2), len(gamma), gamma.flatten(), beta.flatten()))

    def formula(x: Any, gamma: Any, beta: Any) -> Any:
        return jax.nn.silu(jax.nn.standardize(x, (2, 3), epsilon=1e-5) * gamma[..., None] + beta[..., None])

    *inputs, cotangent = arrays
    merged = cotangent.reshape(len(cotangent), -1, cotangent.shape[-1])
    return [
        jax_vjp(formula, *arrays),
        ("PyTorch", torch_vjp(own, *inputs, merged)),
        ("torch.compile", torch_vjp(compiled(own), *inputs, merged)),
    ]
