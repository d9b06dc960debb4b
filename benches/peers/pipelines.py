"""The suite `arrays` in Halide, vectorised and parallel. Halide lists an array's axes from the last to the first."""

import os
from typing import Any

import halide as hl
import numpy as np
from forms import Array
from formulas import Form, aligned

x, y, z = hl.Var("x"), hl.Var("y"), hl.Var("z")
TYPES = {"uint8": hl.UInt(8), "uint32": hl.UInt(32), "float32": hl.Float(32), "float64": hl.Float(64)}
# The number of rows in each parallel task.
STRIP = 16


def target() -> Any:
    """The host, without AVX-512 if the other peers are kept from it."""
    host = hl.get_host_target()
    if os.environ.get("ATEN_CPU_CAPABILITY") == "avx2":
        return hl.Target("-".join(part for part in str(host).split("-") if "avx512" not in part))
    return host


def parameters(*arrays: Array) -> list[Any]:
    found = [hl.ImageParam(TYPES[array.dtype.name], array.ndim) for array in arrays]
    for parameter, array in zip(found, arrays, strict=True):
        for axis, length in enumerate(reversed(array.shape)):
            parameter.dim(axis).set_bounds(0, length)
    return found


def form(func: Any, params: list[Any], inputs: list[Array], out: Array, interior: bool = False) -> Form:
    """With `interior`, the outermost cells of `out` are left alone."""
    out, compiled = aligned(out), func.compile_to_callable(params, target())
    written = hl.Buffer(out[(slice(1, -1),) * out.ndim] if interior else out)
    written.set_min([int(interior)] * out.ndim)
    buffers = [hl.Buffer(array) for array in inputs]

    def call() -> Array:
        compiled(*buffers, written)
        return out

    return "Halide", call


def by_strips(func: Any, lanes: int) -> Any:
    return func.parallel(y, STRIP, hl.TailStrategy.GuardWithIf).vectorize(x, lanes)


def blur(image: Array) -> Form:
    (source,), out = parameters(image), hl.Func()
    at = hl.BoundaryConditions.repeat_edge(source)
    out[x, y] = sum(at[x + dx, y + dy] for dy in (-1, 0, 1) for dx in (-1, 0, 1)) / 9.0
    return form(by_strips(out, 16), [source], [image], np.empty_like(image))


def sobel(image: Array) -> Form:
    (source,), at, out = parameters(image), hl.Func(), hl.Func()
    at[x, y] = hl.f32(hl.BoundaryConditions.repeat_edge(source)[x, y])
    gx = sum(weight * (at[x + 1, y + d] - at[x - 1, y + d]) for d, weight in ((-1, 1), (0, 2), (1, 1)))
    gy = sum(weight * (at[x + d, y + 1] - at[x + d, y - 1]) for d, weight in ((-1, 1), (0, 2), (1, 1)))
    out[x, y] = hl.u8(hl.min(hl.sqrt(gx * gx + gy * gy), 255.0))
    return form(by_strips(out, 32), [source], [image], np.empty_like(image))


def jacobi(grid: Array) -> Form:
    (a,), out = parameters(grid), hl.Func()
    out[x, y] = hl.f64(0.2) * (a[x, y] + a[x - 1, y] + a[x + 1, y] + a[x, y + 1] + a[x, y - 1])
    return form(by_strips(out, 8), [a], [grid], np.zeros_like(grid), interior=True)


def heat(grid: Array) -> Form:
    (a,), out = parameters(grid), hl.Func()
    around = sum(a[x + d, y, z] + a[x, y + d, z] + a[x, y, z + d] for d in (-1, 1))
    out[x, y, z] = a[x, y, z] + hl.f64(0.125) * (around - hl.f64(6.0) * a[x, y, z])
    return form(out.parallel(z).vectorize(x, 8), [a], [grid], np.zeros_like(grid), interior=True)


def warp(matrix: Array, image: Array) -> Form:
    (m, source), out, (h, w) = parameters(matrix, image), hl.Func(), image.shape

    def moved(row: int, length: int) -> tuple[Any, Any, Any]:
        to = hl.clamp(m[0, row] * x + m[1, row] * y + m[2, row], 0.0, length - 1.0)
        low = hl.unsafe_promise_clamped(hl.i32(to), 0, length - 1)
        return low, hl.min(low + 1, length - 1), to - low

    (x0, x1, s), (y0, y1, t) = moved(0, w), moved(1, h)
    out[x, y] = hl.lerp(hl.lerp(source[x0, y0], source[x1, y0], s), hl.lerp(source[x0, y1], source[x1, y1], s), t)
    return form(by_strips(out, 16), [m, source], [matrix, image], np.empty_like(image))


def depthwise(planes: Array, taps: Array) -> Form:
    (source, weights), out = parameters(planes, taps), hl.Func()
    at = hl.BoundaryConditions.constant_exterior(source, 0.0)
    out[x, y, z] = sum(weights[j, i, z] * at[x + j - 1, y + i - 1, z] for i in range(3) for j in range(3))
    return form(out.parallel(z).vectorize(x, 8), [source, weights], [planes, taps], np.empty_like(planes))


def histogram(pixels: Array) -> Form:
    rows = pixels.reshape(16, -1)
    (source,), parts, out = parameters(rows), hl.Func(), hl.Func()
    pixel, part = hl.RDom([(0, rows.shape[1])]), hl.RDom([(0, len(rows))])
    parts[x, y] = hl.u32(0)
    parts[hl.i32(source[pixel.x, y]), y] += hl.u32(1)
    out[x] = hl.sum(parts[x, part.x])
    parts.compute_root().vectorize(x, 8).update().parallel(y)
    return form(out.vectorize(x, 8), [source], [rows], np.empty(256, np.uint32))


def embedding(ids: Array, table: Array) -> Form:
    (rows, source), out = parameters(ids, table), hl.Func()
    out[x, y] = source[x, hl.clamp(hl.i32(rows[y]), 0, len(table) - 1)]
    return form(by_strips(out, 16), [rows, source], [ids, table], np.empty((ids.size, table.shape[1]), table.dtype))
