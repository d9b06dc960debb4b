"""Turns formulas into calls that can be timed."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import numexpr
import numpy as np
import scipy.special
import torch

jax.config.update("jax_enable_x64", True)
torch.set_grad_enabled(False)

Call = Callable[[], Any]
Formula = Callable[..., Any]
# A peer's name, and one way to do the job with it.
Form = tuple[str, Call]

# The few spellings in which the array libraries differ.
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
TORCH = SimpleNamespace(
    xp=torch,
    erf=torch.erf,
    sigmoid=torch.sigmoid,
    row_max=lambda x: x.amax(-1, keepdim=True),
    row_mean=lambda x: x.mean(-1, keepdim=True),
    row_sum=lambda x: x.sum(-1, keepdim=True),
    cast=lambda x, name: x.to(getattr(torch, name)),
    dense=lambda x: x.contiguous(),
    chw=lambda x: x.permute(2, 0, 1),
)
JAX = SimpleNamespace(
    **vars(NUMPY) | {"xp": jax.numpy, "erf": jax.scipy.special.erf, "sigmoid": jax.nn.sigmoid, "dense": lambda x: x}
)


def torch_forms(function: Formula, *args: np.ndarray) -> list[Form]:
    """Eager and compiled, each on aligned tensors of its own."""
    eager, traced = ([torch.from_numpy(arg).clone() for arg in args] for _ in range(2))
    compiled = torch.compile(function, dynamic=False, fullgraph=True)
    return [("PyTorch", lambda: function(*eager)), ("torch.compile", lambda: compiled(*traced))]


def jax_form(function: Formula, *args: Any, updated: int = 0) -> Form:
    """The results replace the first `updated` arguments, whose memory JAX may then reuse."""
    arrays = [jax.numpy.array(arg) for arg in args]
    jitted = jax.jit(function, donate_argnums=range(updated))

    def call() -> Any:
        result = jax.block_until_ready(jitted(*arrays))
        if updated:
            arrays[:updated] = result
        return result

    return "JAX", call


def array_forms(formula: Formula, *args: np.ndarray, native: Formula | None = None) -> list[Form]:
    """A formula on every array library. `native` is PyTorch's own operation for the job."""
    torch.compiler.reset()
    return [
        ("NumPy", lambda: formula(NUMPY, *args)),
        *torch_forms(native or (lambda *tensors: formula(TORCH, *tensors)), *args),
        jax_form(lambda *arrays: formula(JAX, *arrays), *args),
    ]


def numexpr_form(expression: str, out: np.ndarray, **names: Any) -> Form:
    return "numexpr", lambda: numexpr.evaluate(expression, names, out=out, casting="same_kind")


def numba_form(loop: Formula, inputs: tuple[Any, ...], *outputs: np.ndarray) -> Form:
    """`loop` takes the inputs, and then the outputs, which it writes."""

    def call() -> tuple[np.ndarray, ...]:
        loop(*inputs, *outputs)
        return outputs

    return "Numba", call
