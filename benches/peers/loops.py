"""The workloads as Numba loops: threaded, with fast math, and writing into existing arrays."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange

Array = Any
F32 = np.float32
BLOCK = 32


def parallel(loop: Callable[..., None]) -> Any:
    return numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)(loop)


@parallel
def axpby(x: Array, y: Array, out: Array) -> None:
    for i in prange(x.size):
        out[i] = F32(2.5) * x[i] + F32(0.5) * y[i]


@parallel
def bias_gelu(x: Array, b: Array, out: Array) -> None:
    for r in prange(x.shape[0]):
        for c in range(x.shape[1]):
            v = x[r, c] + b[c]
            out[r, c] = F32(0.5) * v * (F32(1) + math.tanh(F32(0.7978845608) * (v + F32(0.044715) * v * v * v)))


@parallel
def swiglu(gate: Array, up: Array, out: Array) -> None:
    for i in prange(gate.size):
        out[i] = gate[i] / (F32(1) + math.exp(-gate[i])) * up[i]


@parallel
def adamw(g: Array, p: Array, m: Array, v: Array) -> None:
    for i in prange(g.size):
        m[i] = F32(0.9) * m[i] + F32(0.1) * g[i]
        v[i] = F32(0.999) * v[i] + F32(0.001) * g[i] * g[i]
        p[i] -= F32(1e-3) * (m[i] / (math.sqrt(v[i]) + F32(1e-8)) + F32(0.01) * p[i])


@parallel
def black_scholes(s: Array, k: Array, t: Array, call: Array, put: Array) -> None:
    for i in prange(s.size):
        spread = 0.3 * math.sqrt(t[i])
        d1 = (math.log(s[i] / k[i]) + 0.065 * t[i]) / spread
        n1 = 0.5 + 0.5 * math.erf(d1 * 0.7071067811865476)
        n2 = 0.5 + 0.5 * math.erf((d1 - spread) * 0.7071067811865476)
        discounted = k[i] * math.exp(-0.02 * t[i])
        call[i] = s[i] * n1 - discounted * n2
        put[i] = call[i] - s[i] + discounted


@parallel
def normalize_image(image: Array, mean: Array, scale: Array, out: Array) -> None:
    """Takes each row flat, so that the stride of 3 is a constant, which LLVM turns into shuffles."""
    for r in prange(image.shape[0]):
        row, red, green, blue = image[r], out[0, r], out[1, r], out[2, r]
        m0, m1, m2, s0, s1, s2 = mean[0], mean[1], mean[2], scale[0], scale[1], scale[2]
        for c in range(red.size):
            red[c] = (F32(row[3 * c]) - m0) * s0
            green[c] = (F32(row[3 * c + 1]) - m1) * s1
            blue[c] = (F32(row[3 * c + 2]) - m2) * s2


@parallel
def add_transposed(a: Array, b: Array, out: Array) -> None:
    """Works in square blocks, whose size must divide the matrix's side."""
    for block in prange(a.shape[0] // BLOCK):
        tile = np.empty((BLOCK, BLOCK), F32)
        top = block * BLOCK
        for left in range(0, a.shape[1], BLOCK):
            for c in range(BLOCK):
                column = b[left + c, top:]
                for r in range(BLOCK):
                    tile[r, c] = column[r]
            for r in range(BLOCK):
                row, total = a[top + r, left:], out[top + r, left:]
                for c in range(BLOCK):
                    total[c] = row[c] + tile[r, c]


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def mean_and_scale(row: Array) -> tuple[Any, Any]:
    total, squares = F32(0), F32(0)
    for c in range(row.size):
        total += row[c]
    mean = total / F32(row.size)
    for c in range(row.size):
        squares += (row[c] - mean) * (row[c] - mean)
    return mean, F32(1) / math.sqrt(squares / F32(row.size) + F32(1e-5))


@parallel
def layer_norm(x: Array, w: Array, b: Array, out: Array) -> None:
    for r in prange(x.shape[0]):
        mean, scale = mean_and_scale(x[r])
        for c in range(x.shape[1]):
            out[r, c] = (x[r, c] - mean) * scale * w[c] + b[c]


@parallel
def layer_norm_backward(x: Array, w: Array, dy: Array, parts: Array, dx: Array, dw: Array, db: Array) -> None:
    """`parts` holds one pair of partial sums for each thread."""
    rows, n, threads = x.shape[0], x.shape[1], parts.shape[0]
    for part in prange(threads):
        dw_part, db_part = parts[part, 0], parts[part, 1]
        for c in range(n):
            dw_part[c], db_part[c] = 0, 0
        for r in range(part * rows // threads, (part + 1) * rows // threads):
            row, d_out, d_in = x[r], dy[r], dx[r]
            mean, scale = mean_and_scale(row)
            shift, slope = F32(0), F32(0)
            for c in range(n):
                shift += d_out[c] * w[c]
                slope += d_out[c] * w[c] * (row[c] - mean) * scale
            for c in range(n):
                normal = (row[c] - mean) * scale
                d_in[c] = scale * (d_out[c] * w[c] - (shift + normal * slope) / F32(n))
                dw_part[c] += d_out[c] * normal
                db_part[c] += d_out[c]
    for c in range(n):
        dw[c], db[c] = 0, 0
        for part in range(threads):
            dw[c] += parts[part, 0, c]
            db[c] += parts[part, 1, c]


# Fast math would assume that there are no NaNs.
@numba.njit(parallel=True, error_model="numpy", cache=True)
def moving_mean(a: Array, window: int, out: Array) -> None:
    for r in prange(a.shape[0]):
        total, seen = 0.0, 0
        for c in range(a.shape[1]):
            if c >= window and not math.isnan(a[r, c - window]):
                total -= a[r, c - window]
                seen -= 1
            if not math.isnan(a[r, c]):
                total += a[r, c]
                seen += 1
            out[r, c] = total / seen if seen > 0 else math.nan


@parallel
def dropout(x: Array, p: Any, out: Array) -> None:
    for i in prange(x.size):
        out[i] = F32(0) if np.random.random() < p else x[i] / (F32(1) - p)
