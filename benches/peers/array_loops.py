"""The suite `arrays` as Numba loops. Borders are peeled by hand, so that the interior is vectorised.

Both ends of a row are written before its interior: Numba drops a store to a view that ends a parallel loop's body.
"""

import math

import numba
import numpy as np
from loops import F32, Array, parallel
from numba import prange

inline = numba.njit(inline="always", fastmath=True, error_model="numpy")
U = np.uintp


@inline
def box(above: Array, row: Array, below: Array, left: int, x: int, right: int) -> float:
    total = above[left] + above[x] + above[right] + row[left] + row[x] + row[right]
    return (total + below[left] + below[x] + below[right]) / F32(9)


@parallel
def blur(image: Array, out: Array) -> None:
    h, w = image.shape
    for y in prange(h):
        above, row, below, to = image[max(y - 1, 0)], image[y], image[min(y + 1, h - 1)], out[y]
        to[0] = box(above, row, below, 0, 0, 1)
        to[w - 1] = box(above, row, below, w - 2, w - 1, w - 1)
        for x in range(w - 2):
            to[x + 1] = box(above, row, below, x, x + 1, x + 2)


@inline
def edge(above: Array, row: Array, below: Array, left: int, x: int, right: int) -> np.uint8:
    a, b, c, d = F32(above[left]), F32(above[right]), F32(below[left]), F32(below[right])
    gx = b - a + F32(2) * (F32(row[right]) - F32(row[left])) + d - c
    gy = c - a + F32(2) * (F32(below[x]) - F32(above[x])) + d - b
    return np.uint8(min(F32(math.sqrt(gx * gx + gy * gy)), F32(255)))


@parallel
def sobel(image: Array, out: Array) -> None:
    h, w = image.shape
    for y in prange(h):
        above, row, below, to = image[max(y - 1, 0)], image[y], image[min(y + 1, h - 1)], out[y]
        to[0] = edge(above, row, below, 0, 0, 1)
        to[w - 1] = edge(above, row, below, w - 2, w - 1, w - 1)
        for x in range(w - 2):
            to[x + 1] = edge(above, row, below, x, x + 1, x + 2)


@parallel
def jacobi(a: Array, b: Array) -> None:
    for i in prange(a.shape[0] - 2):
        above, row, below, to = a[i], a[i + 1], a[i + 2], b[i + 1]
        for j in range(a.shape[1] - 2):
            to[j + 1] = 0.2 * (row[j + 1] + row[j] + row[j + 2] + below[j + 1] + above[j + 1])


@parallel
def heat(a: Array, b: Array) -> None:
    for i in prange(a.shape[0] - 2):
        for j in range(a.shape[1] - 2):
            row, to = a[i + 1, j + 1], b[i + 1, j + 1]
            front, back, above, below = a[i, j + 1], a[i + 2, j + 1], a[i + 1, j], a[i + 1, j + 2]
            for k in range(a.shape[2] - 2):
                around = front[k + 1] + back[k + 1] + above[k + 1] + below[k + 1] + row[k] + row[k + 2]
                to[k + 1] = row[k + 1] + 0.125 * (around - 6.0 * row[k + 1])


@inline
def moved(line: Array, x: int, y: int, length: int) -> tuple[np.uintp, np.uintp, np.float32]:
    """The two pixels that a coordinate falls between, and the weight of the second."""
    to = min(max(line[0] * F32(x) + line[1] * F32(y) + line[2], F32(0)), F32(length - 1))
    low = np.int32(to)
    return U(low), U(low + (low < length - 1)), to - F32(low)


@parallel
def warp(m: Array, image: Array, out: Array) -> None:
    h, w = image.shape
    for y in prange(h):
        across, down = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2])
        for x in range(w):
            (x0, x1, s), (y0, y1, t) = moved(across, x, y, w), moved(down, x, y, h)
            top = image[y0, x0] + (image[y0, x1] - image[y0, x0]) * s
            bottom = image[y1, x0] + (image[y1, x1] - image[y1, x0]) * s
            out[y, x] = top + (bottom - top) * t


@inline
def warp_scatter(m: Array, cotangent: Array, first: int, end: int, gradient: Array) -> None:
    h, w = cotangent.shape
    across, down = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2])
    gradient[:] = 0
    for y in range(first, end):
        for x in range(w):
            (x0, x1, s), (y0, y1, t) = moved(across, x, y, w), moved(down, x, y, h)
            bottom = cotangent[y, x] * t
            top = cotangent[y, x] - bottom
            gradient[y0, x0] += top - top * s
            gradient[y0, x1] += top * s
            gradient[y1, x0] += bottom - bottom * s
            gradient[y1, x1] += bottom * s


@parallel
def warp_backward(m: Array, cotangent: Array, parts: Array, gradient: Array) -> None:
    """Each thread scatters into an image of its own in `parts`."""
    count, h, w = parts.shape
    for part in prange(count):
        warp_scatter(m, cotangent, part * h // count, (part + 1) * h // count, parts[part])
    for y in prange(h):
        for x in range(w):
            gradient[y, x] = parts[0, y, x]
        for other in range(1, count):
            for x in range(w):
                gradient[y, x] += parts[other, y, x]


@parallel
def depthwise(x: Array, taps: Array, out: Array) -> None:
    channels, h, w = x.shape
    zeros = np.zeros(w, F32)
    for c in prange(channels):
        t0, t1, t2 = taps[c, 0, 0], taps[c, 0, 1], taps[c, 0, 2]
        t3, t4, t5 = taps[c, 1, 0], taps[c, 1, 1], taps[c, 1, 2]
        t6, t7, t8 = taps[c, 2, 0], taps[c, 2, 1], taps[c, 2, 2]
        for i in range(h):
            a, r, b, to = x[c, i - 1] if i else zeros, x[c, i], x[c, i + 1] if i + 1 < h else zeros, out[c, i]
            to[0] = t1 * a[0] + t2 * a[1] + t4 * r[0] + t5 * r[1] + t7 * b[0] + t8 * b[1]
            to[w - 1] = t0 * a[w - 2] + t1 * a[w - 1] + t3 * r[w - 2] + t4 * r[w - 1] + t6 * b[w - 2] + t7 * b[w - 1]
            for j in range(w - 2):
                total = t0 * a[j] + t1 * a[j + 1] + t2 * a[j + 2] + t3 * r[j] + t4 * r[j + 1] + t5 * r[j + 2]
                to[j + 1] = total + t6 * b[j] + t7 * b[j + 1] + t8 * b[j + 2]


@parallel
def histogram(pixels: Array, parts: Array, bins: Array) -> None:
    """Each thread counts into a row of its own in `parts`."""
    count = parts.shape[0]
    for part in prange(count):
        own = parts[part]
        own[:] = 0
        for v in pixels[part * pixels.size // count : (part + 1) * pixels.size // count]:
            own[v] += 1
    for k in range(bins.size):
        bins[k] = 0
        for other in range(count):
            bins[k] += parts[other, k]


@parallel
def embedding(ids: Array, table: Array, out: Array) -> None:
    for i in prange(ids.size):
        row, to = table[ids[i]], out[i]
        for k in range(row.size):
            to[k] = row[k]


@parallel
def embedding_backward(ids: Array, cotangent: Array, threads: int, gradient: Array) -> None:
    """Each thread adds to its own range of the table's rows."""
    for thread in prange(threads):
        first, end = thread * len(gradient) // threads, (thread + 1) * len(gradient) // threads
        for i in range(ids.size):
            if first <= ids[i] < end:
                row, to = cotangent[i], gradient[ids[i]]
                for k in range(row.size):
                    to[k] += row[k]


@parallel
def sparse_dot(starts: Array, columns: Array, values: Array, x: Array, out: Array) -> None:
    for row in prange(out.size):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total
