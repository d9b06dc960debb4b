"""Functions as `torch.library` operations."""

import functions as f
import pytest
import torch
from torch.autograd import gradcheck
from torch.library import opcheck
from torch.testing import assert_close
from torch_cases import CASES, DEVICE, float_results, normal, tensor


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_opcheck_and_gradcheck(case):
    function, *args = case()
    operation = function.torch_op()
    assert operation is function.torch_op()
    assert_close(operation(*args), function(*args), rtol=0, atol=0)
    opcheck(operation, args)
    assert gradcheck(float_results(operation), args)


def test_operations_that_write_their_arguments():
    opcheck(f.decay.torch_op(), (tensor([4.0, 8.0]), 0.5))
    opcheck(f.scatter_add.torch_op(), (normal(3, requires_grad=False), tensor([2, 0]), normal(2, requires_grad=False)))
    x = tensor([4.0, 8.0])
    f.decay.torch_op()(x, 0.5)
    assert x.tolist() == [2, 4] and x._version > 0


def test_keywords_give_what_no_tensor_does():
    grid, powers = f.grid.torch_op(), f.powers.torch_op()
    assert_close(grid((range(3, 4), range(4, 6)), device=DEVICE), tensor([[34, 35]]))
    opcheck(grid, ((2, 3),), {"device": DEVICE})
    assert_close(powers(tensor(2.0, torch.float64), n=3), tensor([0.0, 4.0, 8.0], torch.float64))
    opcheck(powers, (normal(2),), {"n": 3})
    assert gradcheck(lambda x: powers(x=x, n=3), normal(2))
    opcheck(f.add.torch_op(), (1, 2.5), {"device": DEVICE})


def test_the_gradient_is_an_operation_too():
    x, cotangent = normal(3, 2, requires_grad=False), normal(3, requires_grad=False)
    opcheck(f.polar.vjp.torch_op(), (x, cotangent, 1.0))
    opcheck(f.affine.vjp.torch_op(), (x, 2.0, None, x), {"only": ["scale"]})


def test_narrow_storage_and_integers():
    opcheck(f.affine.torch_op(), (normal(3, dtype=torch.bfloat16), 2.0))
    opcheck(f.select.torch_op(), (tensor([True, False]), 1, tensor(2, torch.int32)))


def test_mistakes_are_named_without_data_too():
    x = torch.empty(2, 4, dtype=torch.float64, device="meta")
    with pytest.raises(ValueError, match=r"`weight` has shape \[3\], which does not fit \[n\]"):
        f.rms_norm.torch_op()(x, x[0, :3], 0.1)
    with pytest.raises(ValueError, match="`scale` does not broadcast"):
        f.affine.torch_op()(x, x.T)
    with pytest.raises(TypeError, match="`weight` takes `f64`, not `f32`"):
        f.rms_norm.torch_op()(x, x[0].float(), 0.1)


rms_norm, pool, differences, scatter_add, noisy = [
    it.torch_op() for it in (f.rms_norm, f.pool, f.differences, f.scatter_add, f.noisy)
]


def model(x, weight, at, eps, seed):
    y = pool(rms_norm(x, weight, eps)).flatten()
    sums = torch.zeros_like(weight)
    tripled = scatter_add(sums, at, differences(slice(1, len(y)), y)[: len(at)])
    return noisy(sums, seed, len(x)).sum() + tripled.sum()


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@torch._dynamo.config.patch(error_on_recompile=True)
def test_one_graph_serves_every_shape(backend):
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    for rows, columns, seed in [(5, 8, 11), (7, 13, 12)]:
        args = normal(rows, columns), normal(columns), tensor([1, 4, 1]), 0.1, seed
        ours, eager = compiled(*args), model(*args)
        assert_close(ours, eager)
        assert_close(*(torch.autograd.grad(loss, args[:2]) for loss in (ours, eager)))


def test_a_number_that_changes_is_not_kept():
    compiled = torch.compile(lambda x, eps: rms_norm(x, x, eps), fullgraph=True, backend="aot_eager")
    x = normal(3)
    for eps in (0.1, 0.2, 0.3):
        assert_close(compiled(x, eps), f.rms_norm(x, x, eps))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_update_reaches_its_argument(backend):
    decay, x = f.decay.torch_op(), tensor([4.0, 8.0])
    torch.compile(lambda x: decay(x[1:], 0.5), fullgraph=True, backend=backend)(x)
    assert x.tolist() == [4, 4]


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_a_direct_call_only_breaks_the_graph():
    x = normal(2, 4)
    torch.compile(lambda x: f.pool(x + 1).sum(), backend="aot_eager")(x).backward()
    assert_close(x.grad, f.pool.vjp(x.detach() + 1, 1.0))


def test_export():
    class Pooling(torch.nn.Module):
        def forward(self, x):
            return pool(x)

    x = normal(2, 6, requires_grad=False)
    assert_close(torch.export.export(Pooling(), (x,)).module()(x), f.pool(x))
