"""The forms of the suite `arrays`: Halide, Numba, and PyTorch's own operations."""

from typing import Any

import array_loops
import numba
import numpy as np
import pipelines
import torch
from forms import Array, Workloads, numba_form
from formulas import Form, aligned
from torch.nn import functional

LIBRARIES = ["Halide", "Numba", "torch"]
WORKLOADS = Workloads()
forms = WORKLOADS.forms
tensor = torch.from_numpy
# PyTorch's codes for bilinear interpolation, and for a border that repeats the edge.
BILINEAR, BORDER = 0, 1


@WORKLOADS.add
def blur(image: Array) -> list[Form]:
    batch = tensor(image)[None, None]
    return [
        pipelines.blur(image),
        numba_form(array_loops.blur, (image,), np.empty_like(image)),
        ("PyTorch", lambda: functional.avg_pool2d(functional.pad(batch, [1] * 4, "replicate"), 3, 1)),
    ]


@WORKLOADS.add
def sobel(image: Array) -> list[Form]:
    batch, across = tensor(image)[None, None], torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    taps = torch.stack([across, across.T])[:, None]

    def convolved() -> Any:
        gx, gy = functional.conv2d(functional.pad(batch.float(), [1] * 4, "replicate"), taps)[0]
        return torch.hypot(gx, gy).clamp_(max=255).byte()

    return [
        pipelines.sobel(image),
        numba_form(array_loops.sobel, (image,), np.empty_like(image)),
        ("PyTorch", convolved),
    ]


@WORKLOADS.add
def jacobi(grid: Array) -> list[Form]:
    a, b = tensor(grid), tensor(aligned(np.zeros_like(grid)))

    def shifted() -> Any:
        inner = torch.add(a[1:-1, 1:-1], a[1:-1, :-2], out=b[1:-1, 1:-1])
        inner.add_(a[1:-1, 2:]).add_(a[2:, 1:-1]).add_(a[:-2, 1:-1]).mul_(0.2)
        return b

    return [pipelines.jacobi(grid), numba_form(array_loops.jacobi, (grid,), np.zeros_like(grid)), ("PyTorch", shifted)]


@WORKLOADS.add
def heat(grid: Array) -> list[Form]:
    a, b, inside = tensor(grid), tensor(aligned(np.zeros_like(grid))), (slice(1, -1),) * 3

    def shifted() -> Any:
        inner = torch.mul(a[inside], 0.25, out=b[inside])
        for axis in range(3):
            for shift in (slice(2, None), slice(-2)):
                inner.add_(a[(*inside[:axis], shift, *inside[axis + 1 :])], alpha=0.125)
        return b

    return [pipelines.heat(grid), numba_form(array_loops.heat, (grid,), np.zeros_like(grid)), ("PyTorch", shifted)]


def sampling_grid(matrix: Array, image: Array) -> Any:
    """Where each pixel is sampled, from -1 to 1. PyTorch is not timed making this."""
    y, x = np.indices(image.shape)
    places = np.stack([x, y, np.ones_like(x)], -1) @ matrix.T.astype(np.float64)
    return tensor((2 * places / (np.array(image.shape[::-1]) - 1) - 1).astype(np.float32))[None]


@WORKLOADS.add
def warp(matrix: Array, image: Array) -> list[Form]:
    batch, grid = tensor(image)[None, None], sampling_grid(matrix, image)
    return [
        pipelines.warp(matrix, image),
        numba_form(array_loops.warp, (matrix, image), np.empty_like(image)),
        ("PyTorch", lambda: functional.grid_sample(batch, grid, padding_mode="border", align_corners=True)),
    ]


@WORKLOADS.add
def warp_backward(matrix: Array, image: Array, cotangent: Array) -> list[Form]:
    arguments = tensor(cotangent)[None, None], tensor(image)[None, None], sampling_grid(matrix, image)
    parts = np.empty((numba.get_num_threads(), *image.shape), image.dtype)
    backward = torch.ops.aten.grid_sampler_2d_backward
    return [
        numba_form(array_loops.warp_backward, (matrix, cotangent, parts), np.empty_like(image)),
        ("PyTorch", lambda: backward(*arguments, BILINEAR, BORDER, True, [True, False])[0]),
    ]


@WORKLOADS.add
def depthwise(planes: Array, taps: Array) -> list[Form]:
    batch, weights = tensor(planes)[None], tensor(taps)[:, None]
    return [
        pipelines.depthwise(planes, taps),
        numba_form(array_loops.depthwise, (planes, taps), np.empty_like(planes)),
        ("PyTorch", lambda: functional.conv2d(batch, weights, padding=1, groups=len(taps))),
    ]


@WORKLOADS.add
def histogram(pixels: Array) -> list[Form]:
    parts, values = np.empty((numba.get_num_threads(), 256), np.uint32), tensor(pixels)
    return [
        pipelines.histogram(pixels),
        numba_form(array_loops.histogram, (pixels, aligned(parts)), np.empty(256, np.uint32)),
        ("PyTorch", lambda: torch.bincount(values, minlength=256)),
    ]


@WORKLOADS.add
def embedding(ids: Array, table: Array) -> list[Form]:
    blank = np.empty((ids.size, table.shape[1]), table.dtype)
    rows, source, out = tensor(ids.astype(np.int64)), tensor(table), tensor(aligned(blank))
    return [
        pipelines.embedding(ids, table),
        numba_form(array_loops.embedding, (ids, table), blank),
        ("PyTorch", lambda: torch.index_select(source, 0, rows, out=out)),
    ]


@WORKLOADS.add
def embedding_backward(ids: Array, table: Array, cotangent: Array) -> list[Form]:
    rows, terms, gradient = tensor(ids.astype(np.int64)), tensor(cotangent), tensor(aligned(np.zeros_like(table)))
    return [
        numba_form(array_loops.embedding_backward, (ids, cotangent, numba.get_num_threads()), np.zeros_like(table)),
        ("PyTorch", lambda: gradient.index_add_(0, rows, terms)),
    ]


@WORKLOADS.add
def sparse_dot(starts: Array, columns: Array, values: Array, x: Array) -> list[Form]:
    structure = tensor(starts.astype(np.int32)), tensor(columns.astype(np.int32))
    matrix = torch.sparse_csr_tensor(*structure, tensor(values), (x.size, x.size), check_invariants=False)
    vector, out = tensor(x), tensor(aligned(x))
    return [
        numba_form(array_loops.sparse_dot, (starts, columns, values, x), np.empty_like(x)),
        ("PyTorch", lambda: torch.mv(matrix, vector, out=out)),
    ]
