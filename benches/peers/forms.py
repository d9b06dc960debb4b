"""Turns a function of one of the peers into a form: a call that is ready to be timed."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from formulas import Form, Formula, aligned

jax.config.update("jax_enable_x64", True)

Array = np.ndarray
Forms = Callable[..., list[Form]]


class Workloads(dict[str, Forms]):
    """Functions from a workload's inputs to its forms, by the workload's name."""

    def add(self, function: Forms) -> Forms:
        self[function.__name__] = function
        return function

    def forms(self, workload: str, *args: Array) -> list[Form]:
        return self[workload](*args)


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


def numba_form(loop: Formula, inputs: tuple[Any, ...], *outputs: Array) -> Form:
    """`loop` takes the inputs, and then the outputs, which it writes."""
    outputs = tuple(map(aligned, outputs))

    def call() -> tuple[Array, ...]:
        loop(*inputs, *outputs)
        return outputs

    return "Numba", call
