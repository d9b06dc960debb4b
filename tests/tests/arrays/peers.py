"""For each line of stdin, a name and arrays, print what SciPy, NumPy or PyTorch makes of them in float64."""

import json
import sys
from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

Array = np.ndarray
Tensor = torch.Tensor


def borders(image: Array, taps: Array) -> list[Array]:
    return [ndimage.correlate(image, taps, mode=mode) for mode in ["nearest", "wrap", "reflect", "mirror", "constant"]]


def blur(image: Array) -> list[Array]:
    return [ndimage.uniform_filter(image, 3, mode="nearest")]


def sobel(image: Array) -> list[Array]:
    squares = sum(ndimage.sobel(image, axis, mode="nearest") ** 2 for axis in range(2))
    return [np.floor(np.sqrt(squares)).clip(0, 255)]


def advect(u: Array, courant: Array) -> list[Array]:
    return [ndimage.correlate1d(u, [courant / 2, 1, -courant / 2], mode="wrap")]


def histogram(pixels: Array, bins: Array) -> list[Array]:
    np.add.at(bins, pixels.astype(int), 1)
    return [bins]


def by_ring(value: Array, radius: Array, total: Array, count: Array, peak: Array) -> list[Array]:
    ring = np.minimum((radius * len(total)).astype(int), len(total) - 1)
    np.add.at(total, ring, value)
    np.add.at(count, ring, 1)
    np.maximum.at(peak, ring, value)
    return [total, count, peak]


def take(places: Array, table: Array, cotangent: Array) -> list[Array]:
    gradient = np.zeros_like(table)
    np.add.at(gradient, places.astype(int), cotangent)
    return [table[places.astype(int)], gradient]


def with_gradients(function: Callable[..., Tensor], inputs: list[Array], cotangent: Array) -> list[Array]:
    """The function's value, and its gradient by each input."""
    tensors = [torch.tensor(array, requires_grad=True) for array in inputs]
    value = function(*tensors)
    gradients = torch.autograd.grad(value, tensors, torch.tensor(cotangent))
    return [tensor.detach().numpy() for tensor in [value, *gradients]]


def warp(matrix: Array, image: Array, cotangent: Array) -> list[Array]:
    def sample(matrix: Tensor, image: Tensor) -> Tensor:
        y, x = torch.tensor(np.indices(cotangent.shape), dtype=torch.float64)
        places = torch.stack([x, y, torch.ones_like(x)], -1) @ matrix.T
        grid = 2 * places / (torch.tensor(image.shape[::-1]) - 1) - 1
        return functional.grid_sample(image[None, None], grid[None], padding_mode="border", align_corners=True)[0, 0]

    return with_gradients(sample, [matrix, image], cotangent)


def depthwise(x: Array, taps: Array, cotangent: Array) -> list[Array]:
    def convolve(x: Tensor, taps: Tensor) -> Tensor:
        return functional.conv2d(x, taps[:, None], padding=1, groups=len(x))

    return with_gradients(convolve, [x, taps], cotangent)


def max_pool(x: Array, cotangent: Array) -> list[Array]:
    return with_gradients(lambda x: functional.max_pool2d(x, 2), [x], cotangent)


def embedding(ids: Array, table: Array, cotangent: Array) -> list[Array]:
    return with_gradients(lambda table: functional.embedding(torch.tensor(ids).long(), table), [table], cotangent)


for line in sys.stdin.readlines():
    name, arrays = json.loads(line)
    results = globals()[name](*(np.array(values).reshape(shape) for shape, values in arrays))
    print(*np.concatenate([result.ravel() for result in results]).tolist())
