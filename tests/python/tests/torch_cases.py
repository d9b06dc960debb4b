"""A differentiable call of each kind. `TEST_DEVICE=cuda` runs PyTorch's tests on a GPU."""

import os

import functions as f
import torch

DEVICE = torch.device(os.environ.get("TEST_DEVICE", "cpu"))


def tensor(values, dtype=None, **keywords):
    return torch.tensor(values, dtype=dtype, device=DEVICE, **keywords)


def normal(*shape, dtype=torch.float64, requires_grad=True):
    return torch.randn(shape, dtype=dtype, device=DEVICE, requires_grad=requires_grad)


def float_results(function):
    """`gradcheck` loses count of the results if an integer comes before a float."""

    def call(*args):
        results = function(*args)
        return tuple(it for it in results if it.is_floating_point()) if isinstance(results, tuple) else results

    return call


CASES = {
    "broadcast": lambda: (f.affine, normal(3, 4), normal(4), normal(3, 1)),
    "number and absent": lambda: (f.affine, normal(3, 4), 2.5),
    "gradient by a later one": lambda: (f.affine, normal(4, requires_grad=False), 2, normal()),
    "number first": lambda: (f.affine, 2.5, normal(4)),
    "rows": lambda: (f.rms_norm, normal(5, 3).detach().T.requires_grad_(), normal(5), 0.1),
    "complex": lambda: (f.multiply_complex, normal(3, dtype=torch.cdouble), normal(3, dtype=torch.cdouble)),
    "several results": lambda: (f.polar, normal(3, 2)),
    "whole array": lambda: (f.take, normal(4), tensor([[0, 3], [3, 1]])),
    "index": lambda: (f.differences, 4, normal(5)),
    "ranges": lambda: (f.differences, range(2, 4), normal(5)),
    "seed": lambda: (f.noisy, normal(6), (1, 2), 2.0),
    "computed length": lambda: (f.pool, normal(3, 7)),
    "struct": lambda: (f.rotate, normal(3, 2), normal(3)),
}
