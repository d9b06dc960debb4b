"""For each line of stdin, a kernel's name and arrays, print the gradients from autograd.

Each function gives its outputs, their cotangents, and the inputs to differentiate by.
"""

import json
import sys

import torch
from torch.nn import functional


def swiglu(gate, up, dy):
    return [functional.silu(gate) * up], [dy], [gate, up]


def rope(a, b, cos, sin, dy, dz):
    turned = torch.complex(a, b) * torch.complex(cos, sin)
    return [turned.real, turned.imag], [dy, dz], [a, b]


def dropout(x, mask, dy):
    return [x * (mask != 0) / 0.75], [dy], [x]


def option_price(s, k, t, r, vol, d_call, d_put):
    cdf = torch.special.ndtr
    d1 = (torch.log(s / k) + (r + vol**2 / 2) * t) / (vol * t.sqrt())
    d2 = d1 - vol * t.sqrt()
    present = k * torch.exp(-r * t)
    call = s * cdf(d1) - present * cdf(d2)
    put = present * cdf(-d2) - s * cdf(-d1)
    return [call, put], [d_call, d_put], [s, k, t, r, vol]


def rms_norm(x, w, dy):
    return [functional.rms_norm(x, w.shape, w, 1e-5)], [dy], [x, w]


def add_norm(x, skip, w, b, dy):
    total = x + skip
    variance, mean = torch.var_mean(total, -1, correction=0)
    y = functional.layer_norm(total, w.shape, w, b, 1e-5)
    cotangents = [dy, torch.full_like(mean, 0.5), torch.full_like(mean, -2)]
    return [y, mean, torch.rsqrt(variance + 1e-5)], cotangents, [x, skip, w, b]


def causal_softmax(x, dy):
    masked = torch.arange(x.shape[-1]) > torch.tensor([0, 1, 30, 64, 66])[:, None]
    return [(1.5 * x).masked_fill(masked, -torch.inf).softmax(-1)], [dy], [x]


for line in sys.stdin.readlines():
    name, arrays = json.loads(line)
    tensors = [torch.tensor(values, dtype=torch.float64).reshape(shape).requires_grad_() for shape, values in arrays]
    outputs, cotangents, inputs = globals()[name](*tensors)
    gradients = torch.autograd.grad(outputs, inputs, cotangents)
    print(*torch.cat([gradient.flatten() for gradient in gradients]).tolist())
