"""The workloads in Triton, with IEEE division and libdevice's functions, as PyTorch computes them.

A parameter's name says which of the benchmark's arrays or sizes it gets. Sums leave partial results in `part`.
"""

import triton
import triton.language as tl
from triton.language import tensor
from triton.language.extra import libdevice


@triton.jit
def wide(at: tensor, mask: tensor) -> tensor:
    return tl.load(at, mask, other=0.0).to(tl.float32)


@triton.jit
def block(axis: tl.constexpr, SIZE: tl.constexpr) -> tensor:
    return tl.program_id(axis) * SIZE + tl.arange(0, SIZE)


@triton.jit
def axpby(x: tensor, y: tensor, out: tensor, n: tensor, BLOCK: tl.constexpr) -> None:
    i = block(0, BLOCK)
    tl.store(out + i, 2.0 * wide(x + i, i < n) + 3.0 * wide(y + i, i < n), i < n)


@triton.jit
def swiglu(x: tensor, y: tensor, out: tensor, n: tensor, BLOCK: tl.constexpr) -> None:
    i = block(0, BLOCK)
    gate, up = wide(x + i, i < n), wide(y + i, i < n)
    tl.store(out + i, tl.div_rn(gate, 1.0 + libdevice.exp(-gate)) * up, i < n)


@triton.jit
def gelu_tanh(v: tensor) -> tensor:
    return libdevice.tanh(0.7978846 * (v + 0.044715 * v * v * v))


@triton.jit
def bias_gelu(x: tensor, b: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    j = block(1, BLOCK)
    i = tl.program_id(0) * cols + j
    v = wide(x + i, j < cols) + wide(b + j, j < cols)
    tl.store(out + i, 0.5 * v * (1.0 + gelu_tanh(v)), j < cols)


@triton.jit
def bias_gelu_grad(
    x: tensor, b: tensor, y: tensor, out: tensor, part: tensor, cols: tensor, BLOCK: tl.constexpr, ROWS: tl.constexpr
) -> None:
    j = block(1, BLOCK)
    bias, total = wide(b + j, j < cols), tl.zeros([BLOCK], tl.float32)
    for row in range(ROWS):
        i = (tl.program_id(0) * ROWS + row) * cols + j
        v = wide(x + i, j < cols) + bias
        t = gelu_tanh(v)
        slope = 0.5 * (1.0 + t) + 0.5 * v * (1.0 - t * t) * 0.7978846 * (1.0 + 0.134145 * v * v)
        dx = wide(y + i, j < cols) * slope
        tl.store(out + i, dx, j < cols)
        total += dx
    tl.store(part + tl.program_id(0) * cols + j, total, j < cols)


@triton.jit
def softmax(x: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    j = tl.arange(0, BLOCK)
    i = tl.program_id(0) * cols + j
    v = tl.load(x + i, j < cols, other=float("-inf")).to(tl.float32)
    e = libdevice.exp(v - tl.max(v, 0))
    tl.store(out + i, tl.div_rn(e, tl.sum(e, 0)), j < cols)


@triton.jit
def rms_norm(x: tensor, w: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    j = tl.arange(0, BLOCK)
    i = tl.program_id(0) * cols + j
    v = wide(x + i, j < cols)
    tl.store(out + i, v * tl.rsqrt(tl.sum(v * v, 0) / cols + 1e-5) * wide(w + j, j < cols), j < cols)


@triton.jit
def normalised(v: tensor, inside: tensor, cols: tensor) -> tuple[tensor, tensor]:
    centred = tl.where(inside, v - tl.sum(v, 0) / cols, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / cols + 1e-5)
    return centred * scale, scale


@triton.jit
def layer_norm(x: tensor, w: tensor, b: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    j = tl.arange(0, BLOCK)
    i = tl.program_id(0) * cols + j
    unit, _ = normalised(wide(x + i, j < cols), j < cols, cols)
    tl.store(out + i, unit * wide(w + j, j < cols) + wide(b + j, j < cols), j < cols)


@triton.jit
def layer_norm_grad(
    x: tensor, w: tensor, y: tensor, out: tensor, part: tensor, cols: tensor, BLOCK: tl.constexpr, ROWS: tl.constexpr
) -> None:
    j = tl.arange(0, BLOCK)
    gain = wide(w + j, j < cols)
    dw, db = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for row in range(ROWS):
        i = (tl.program_id(0) * ROWS + row) * cols + j
        v, dy = wide(x + i, j < cols), wide(y + i, j < cols)
        unit, scale = normalised(v, j < cols, cols)
        du = dy * gain
        tl.store(out + i, (du - (tl.sum(du, 0) + unit * tl.sum(unit * du, 0)) / cols) * scale, j < cols)
        dw += dy * unit
        db += dy
    tl.store(part + 2 * tl.program_id(0) * cols + j, dw, j < cols)
    tl.store(part + (2 * tl.program_id(0) + 1) * cols + j, db, j < cols)


@triton.jit
def long_softmax(x: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    """The `long_` kernels read a row twice. This one rescales its sum whenever the maximum rises."""
    first, top, sums = tl.program_id(0) * cols, float("-inf"), tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        v = tl.load(x + first + j, j < cols, other=float("-inf")).to(tl.float32)
        higher = tl.maximum(top, tl.max(v, 0))
        sums, top = sums * libdevice.exp(top - higher) + libdevice.exp(v - higher), higher
    whole = tl.sum(sums, 0)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        tl.store(out + first + j, tl.div_rn(libdevice.exp(wide(x + first + j, j < cols) - top), whole), j < cols)


@triton.jit
def long_rms_norm(x: tensor, w: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    first, squares = tl.program_id(0) * cols, tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        v = wide(x + first + j, j < cols)
        squares += v * v
    scale = tl.rsqrt(tl.sum(squares, 0) / cols + 1e-5)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        tl.store(out + first + j, wide(x + first + j, j < cols) * scale * wide(w + j, j < cols), j < cols)


@triton.jit
def long_layer_norm(x: tensor, w: tensor, b: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    """The variance is the mean square less the squared mean, which cancels where the mean is large."""
    first, sums, squares = tl.program_id(0) * cols, tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        v = wide(x + first + j, j < cols)
        sums, squares = sums + v, squares + v * v
    mean = tl.sum(sums, 0) / cols
    scale = tl.rsqrt(tl.sum(squares, 0) / cols - mean * mean + 1e-5)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        unit = (wide(x + first + j, j < cols) - mean) * scale
        tl.store(out + first + j, unit * wide(w + j, j < cols) + wide(b + j, j < cols), j < cols)


@triton.jit
def total(x: tensor, part: tensor, n: tensor, BLOCK: tl.constexpr, ROWS: tl.constexpr) -> None:
    sums = tl.zeros([BLOCK], tl.float32)
    for step in range(ROWS):
        i = (tl.program_id(0) * ROWS + step) * BLOCK + tl.arange(0, BLOCK)
        sums += wide(x + i, i < n)
    tl.store(part + tl.program_id(0), tl.sum(sums, 0))


@triton.jit
def add_transposed(x: tensor, y: tensor, out: tensor, rows: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    i, j = block(0, BLOCK)[:, None], block(1, BLOCK)[None, :]
    inside = (i < rows) & (j < cols)
    tl.store(out + i * cols + j, wide(x + i * cols + j, inside) + wide(y + j * rows + i, inside), inside)


@triton.jit
def blur(x: tensor, out: tensor, rows: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    i, j = tl.program_id(0), block(1, BLOCK)
    sums = tl.zeros([BLOCK], tl.float32)
    for di in tl.static_range(-1, 2):
        for dj in tl.static_range(-1, 2):
            row, col = tl.minimum(tl.maximum(i + di, 0), rows - 1), tl.minimum(tl.maximum(j + dj, 0), cols - 1)
            sums += tl.load(x + row * cols + col).to(tl.float32)
    tl.store(out + i * cols + j, tl.div_rn(sums, 9.0), j < cols)


@triton.jit
def histogram(pixels: tensor, bins: tensor, n: tensor, BLOCK: tl.constexpr) -> None:
    i = block(0, BLOCK)
    tl.atomic_add(bins + tl.load(pixels + i, i < n, other=0).to(tl.int32), 1, i < n, sem="relaxed")


@triton.jit
def embedding(ids: tensor, x: tensor, out: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    i, j = tl.program_id(0), block(1, BLOCK)
    tl.store(out + i * cols + j, tl.load(x + tl.load(ids + i) * cols + j, j < cols), j < cols)


@triton.jit
def embedding_grad(ids: tensor, y: tensor, part: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    """Its float atomics give other bits in each run, which ours may not."""
    i, j = tl.program_id(0), block(1, BLOCK)
    tl.atomic_add(part + tl.load(ids + i) * cols + j, wide(y + i * cols + j, j < cols), j < cols, sem="relaxed")


@triton.jit
def one_token_grad(zeros: tensor, y: tensor, part: tensor, cols: tensor, BLOCK: tl.constexpr) -> None:
    embedding_grad(zeros, y, part, cols, BLOCK)
