"""The forms of the suite `structs`: Numba and NumPy.

Numba has no 16-bit float on the CPU, so both get a block's scale as a 32-bit one, in an array of its own.
"""

import math
from typing import Any

import numba
import numpy as np
from forms import Array, Workloads, numba_form
from formulas import Form, aligned
from loops import F32, parallel
from numba import prange

LIBRARIES = ["NumPy", "Numba"]
WORKLOADS = Workloads()
forms = WORKLOADS.forms
SOFTENING = F32(1e-3)
TIME_STEP = F32(0.01)
BLOCK = 32
PARTICLE = np.dtype(
    [*((name, F32) for name in ("x", "y", "z", "vx", "vy", "vz")), ("id", np.uint32), ("alive", np.bool_)], align=True
)


@parallel
def acceleration_loop(bodies: Any, masses: Any, out: Any) -> None:
    for i in prange(len(bodies)):
        ax, ay, az = F32(0), F32(0), F32(0)
        for j in range(len(bodies)):
            dx, dy, dz = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1], bodies[j, 2] - bodies[i, 2]
            square = dx * dx + dy * dy + dz * dz + SOFTENING
            pull = masses[j] / (square * F32(math.sqrt(square)))
            ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@WORKLOADS.add
def acceleration(bodies: Array, masses: Array) -> list[Form]:
    return [numba_form(acceleration_loop, (bodies, masses), np.empty_like(bodies))]


@parallel
def advance_loop(particles: Any, bounce: bool) -> None:
    for i in prange(particles.size):
        p = particles[i]
        p.vy -= F32(9.8) * TIME_STEP
        p.x += p.vx * TIME_STEP
        p.y += p.vy * TIME_STEP
        p.z += p.vz * TIME_STEP
        if p.y < 0:
            if bounce:
                p.vy = -p.vy
            else:
                p.alive = False


@WORKLOADS.add
def advance(states: Array) -> list[Form]:
    # A particle is eight words: the six of its state, its id and its flag.
    first, second = (aligned(np.pad(states, [(0, 0), (0, 2)])) for _ in range(2))
    particles = first.view(PARTICLE).ravel()

    def compiled() -> Array:
        advance_loop(particles, True)
        return first

    def vectorised() -> Array:
        second[:, 4] -= F32(9.8) * TIME_STEP
        for axis in range(3):
            second[:, axis] += second[:, axis + 3] * TIME_STEP
        np.negative(second[:, 4], out=second[:, 4], where=second[:, 1] < 0)
        return second

    return [("Numba", compiled), ("NumPy", vectorised)]


@parallel
def dequantise_loop(scales: Any, values: Any, out: Any) -> None:
    for i in prange(scales.size):
        scale = scales[i]
        for k in range(values.shape[1]):
            out[i, k] = F32(values[i, k]) * scale


@WORKLOADS.add
def dequantise(scales: Array, values: Array) -> list[Form]:
    out = aligned(np.empty(values.shape, F32))
    return [
        numba_form(dequantise_loop, (scales, values), out),
        ("NumPy", lambda: np.multiply(values, scales[:, None], out=out)),
    ]


@parallel
def quantised_dot_loop(w_scales: Any, w: Any, x_scales: Any, x: Any, out: Any) -> None:
    for row in prange(out.size):
        total = F32(0)
        for block in range(x_scales.size):
            dot = np.int32(0)
            for k in range(BLOCK):
                dot = np.int32(dot + np.int32(w[row, block, k]) * np.int32(x[block, k]))
            total += F32(dot) * w_scales[row, block] * x_scales[block]
        out[row] = total


@WORKLOADS.add
def quantised_dot(w_scales: Array, w: Array, x_scales: Array, x: Array) -> list[Form]:
    w_scales, w = w_scales.reshape(-1, x_scales.size), w.reshape(-1, *x.shape)
    return [
        numba_form(quantised_dot_loop, (w_scales, w, x_scales, x), np.empty(len(w), F32)),
        ("NumPy", lambda: (np.einsum("rbk,bk->rb", w, x, dtype=np.int32).astype(F32) * w_scales) @ x_scales),
    ]


@numba.njit(fastmath=True, cache=True)
def argmax_loop(x: Any) -> int:
    winner, best = 0, x[0]
    for i in range(x.size):
        if x[i] >= best:
            winner, best = i, x[i]
    return winner


@WORKLOADS.add
def argmax(x: Array) -> list[Form]:
    return [("Numba", lambda: argmax_loop(x)), ("NumPy", x.argmax)]


@parallel
def moments_loop(x: Any, out: Any) -> None:
    """Two passes, which vectorise, where the kernel's method divides at each step."""
    total = 0.0
    for i in prange(x.size):
        total += x[i]
    mean, squares = total / x.size, 0.0
    for i in prange(x.size):
        squares += (x[i] - mean) ** 2
    out[0], out[1], out[2] = x.size, mean, squares


@WORKLOADS.add
def moments(x: Array) -> list[Form]:
    out = np.empty(3)

    def compiled() -> tuple[float, ...]:
        moments_loop(x, out)
        return tuple(out)

    return [("Numba", compiled), ("NumPy", lambda: (x.size, x.mean(), x.var() * x.size))]


@WORKLOADS.add
def moments_from_memory(x: Array) -> list[Form]:
    return moments(x)
