"""For each line of stdin, a kernel's name and arrays, print PyTorch's derivatives in double precision.

The last array is the cotangent. The line printed has the gradient by each of the others.
"""

import json
import sys

import torch
from torch import Tensor
from torch.nn import functional


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def ewma(x: Tensor, alpha: Tensor) -> Tensor:
    levels = [x[:, 0]]
    for value in x.T:
        levels.append(torch.lerp(levels[-1], value, alpha))
    return torch.stack(levels[1:], -1)


def horner(x: Tensor, coefficients: Tensor) -> Tensor:
    return torch.linalg.vander(x, N=len(coefficients)) @ coefficients


def selective_scan(u: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    state, outputs = torch.zeros_like(a), []
    for t in range(u.shape[1]):
        step = functional.softplus(dt[:, t, None])
        state = state * torch.exp(step * a) + step * b[t] * u[:, t, None]
        outputs.append(state @ c[t])
    return torch.stack(outputs, -1)


def best_gain(x: Tensor, gains: Tensor) -> Tensor:
    return torch.outer(x, gains).amax(-1)


def kepler(m: Tensor, e: Tensor) -> Tensor:
    x = m
    for _ in range(30):
        x = x - (x - e * x.sin() - m) / (1 - e * x.cos())
    return x


def asian(spot: Tensor, sigma: Tensor, draws: Tensor) -> Tensor:
    dt = 0.05
    prices = spot * torch.exp((-0.5 * sigma**2 * dt + sigma * dt**0.5 * draws.detach()).cumsum(-1))
    return (prices.mean(-1) - 9.5).relu()


def residual(x: Tensor, y: Tensor, p: Tensor) -> Tensor:
    height, centre, width, floor = p.T
    return height * torch.exp(-0.5 * ((x.detach() - centre) / width) ** 2) + floor - y.detach()


def group_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return functional.silu(functional.group_norm(x, 1, gamma, beta))


for line in sys.stdin.readlines():
    name, arrays = json.loads(line)
    *inputs, cotangent = [torch.tensor(values, dtype=torch.float64).reshape(shape) for shape, values in arrays]
    output = globals()[name](*[each.requires_grad_() for each in inputs])
    gradients = torch.autograd.grad(output, inputs, cotangent, allow_unused=True)
    print(*torch.cat([each.flatten() for each in gradients if each is not None]).tolist())
