"""Functions called directly on PyTorch's tensors."""

import functions as f
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_cases import CASES, DEVICE, float_results, normal, tensor

on_cpu = pytest.mark.skipif(DEVICE.type != "cpu", reason="is about the CPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(), (0, 3), (4, 3)])
def test_results_and_gradients_are_tensors_of_the_same_type(dtype, shape):
    x = torch.nn.Parameter(torch.randint(-9, 9, shape, device=DEVICE).to(dtype))
    y = f.affine(x, x, 1)
    assert type(y) is torch.Tensor
    assert_close(y, x * x + 1, rtol=0, atol=0)
    y.sum().backward()
    assert_close(x.grad, 2 * x, rtol=0, atol=0)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_gradcheck(case):
    function, *args = case()
    assert gradcheck(float_results(function), args)


def test_a_row_kernel_equals_pytorchs_own():
    x, weight, cotangent = normal(300, 257), normal(257), normal(300, 257)
    ours, theirs = f.rms_norm(x, weight, 1e-5), torch.rms_norm(x, [257], weight, 1e-5)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y, (x, weight), cotangent) for y in (ours, theirs)))


def test_the_gradient_passes_through_a_shared_output():
    def scatter(start, x):
        sums = start.clone()
        return f.scatter_add(sums, tensor([2, 0, 2]), x), sums

    assert gradcheck(scatter, (normal(4), normal(3)))


def test_a_cotangent_of_structs_may_have_any_strides():
    assert gradcheck(lambda p: f.rotate(p, 2.0).sum(), normal(3, 2))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(use_reentrant):
    x = normal(2, 4)
    checkpoint(lambda x: f.pool(x + 1), x, use_reentrant=use_reentrant).sum().backward()
    assert_close(x.grad, f.pool.vjp(x.detach() + 1, 1.0))


def test_nothing_is_recorded_where_autograd_is_off():
    x = normal(3)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not f.affine(x, 2.0).requires_grad


def test_no_gradient_is_cut_silently():
    x = normal(3, dtype=torch.float32)
    with pytest.raises(RuntimeError, match="`b` requires a gradient, but the kernel has none"):
        f.add(1.0, x).sum().backward()
    with pytest.raises(RuntimeError, match="`eps` requires a gradient"):
        f.rms_norm(normal(3), normal(3), normal()).sum().backward()
    with pytest.raises(RuntimeError, match="second derivatives are not supported"):
        (slope,) = torch.autograd.grad(f.affine(x, x).sum(), x, create_graph=True)
        slope.sum().backward()
    with pytest.raises(RuntimeError, match="`out` cannot be given where PyTorch records"):
        f.affine(x, 2.0, out=torch.empty_like(x))
    with pytest.raises(TypeError, match="the first array must be a tensor"):
        f.affine(np.ones(3, np.float32), x)
    with pytest.raises(RuntimeError, match="`x` requires a gradient"):
        y = x.clone()
        f.decay(y, 0.5)
        y.sum().backward()
    with pytest.raises(RuntimeError, match="functorch"):
        torch.func.grad(lambda x: f.affine(x, x).sum())(x)
    with pytest.raises(NotImplementedError, match="jvp"), forward_ad.dual_level():
        f.affine(forward_ad.make_dual(x.detach(), x.detach()), 2.0)


def test_an_update_bumps_the_version_counter():
    x, w = tensor([4.0, 8.0]), tensor([1.0, 1.0], requires_grad=True)
    y = (x * w).sum()
    f.decay(x[1:], 0.5)
    assert (x.tolist(), x._version) == ([4, 4], 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()
    f.affine(x, 2.0, out=x)
    assert x._version == 2
    with pytest.raises(ValueError):
        f.decay(x, tensor([1.0, 2.0, 3.0]))
    assert x._version == 2
    sums = tensor([0.0], torch.float64)
    with pytest.raises(IndexError):
        f.scatter_add(sums, tensor([0, 1]), 1.0)
    assert sums._version == 1


def test_a_saved_input_that_changes_is_noticed():
    x = normal(3).clone()
    y = f.affine(x, x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_leaf_is_updated_only_where_autograd_is_off():
    x = tensor([4.0, 8.0], requires_grad=True)
    for written in (x, x[:1]):
        with pytest.raises(RuntimeError, match="`x` is written, but is a leaf"):
            f.decay(written, 0.5)
    assert x.tolist() == [4, 8]
    with torch.no_grad():
        f.decay(x, 0.5)
    assert x.tolist() == [2, 4]


def test_the_conjugate_and_negative_bits_count():
    z = normal(4, dtype=torch.cdouble, requires_grad=False)
    negated = z.conj().imag
    assert negated.is_neg()
    assert_close(f.multiply_complex(z.conj(), z), z.conj() * z)
    assert_close(f.affine(negated, 2.0), -2 * z.imag)
    with pytest.raises(ValueError, match="`result` is written, but has its negative or conjugate bit set"):
        f.affine(1.0, 2.0, out=negated)
    assert gradcheck(lambda a: f.multiply_complex(a.conj(), 2j).conj(), z.requires_grad_())


def test_tensors_that_cannot_be_used_are_named():
    x = tensor([1.0, 2.0])
    with pytest.raises(TypeError, match="`scale` cannot be taken through DLPack"):
        f.affine(x, x.to_sparse())
    with pytest.raises(TypeError, match="`x` has a type that no kernel takes"):
        f.affine(x.to(torch.float8_e4m3fn), 1.0)
    with pytest.raises(ValueError, match="`x` is written, but may overlap itself"):
        f.decay(x[:1].expand(2), 0.5)
    with pytest.raises(ValueError, match="`scale` is on meta, but the call on"):
        f.affine(x, x.to("meta"))
    with pytest.raises((TypeError, ValueError), match="`x`"):
        freed = x.clone()
        freed.untyped_storage().resize_(0)
        f.affine(freed, 1.0)


@pytest.mark.parametrize("left", [0, 4, 31])
@pytest.mark.parametrize(
    "view",
    [lambda t: t, lambda t: t[2:], lambda t: t[1::3], lambda t: t.view(2, 4).T, lambda t: t[-1], torch._neg_view],
)
def test_a_view_past_the_end_of_its_storage_is_refused(view, left):
    whole = torch.ones(8, device=DEVICE)
    x = view(whole)
    whole.untyped_storage().resize_(left)
    complaint = f"needs 32 bytes of its storage, which has been resized to {left}"
    calls = [
        ("x", lambda: f.affine(x, 1.0)),
        ("x", lambda: f.decay(x, 0.5)),
        ("scale", lambda: f.affine.vjp(1.0, x, 1.0, like=tensor(0.0))),
        ("result", lambda: f.affine(1.0, 1.0, out=x)),
    ]
    # PyTorch itself copies a negated view before it calls an operation.
    if not x.is_neg():
        calls.append(("x", lambda: f.affine.torch_op()(x, 1.0)))
    for name, call in calls:
        with pytest.raises(ValueError, match=f"`{name}` {complaint}"):
            call()


def test_what_a_resized_storage_still_holds_is_used():
    whole = torch.arange(8.0, device=DEVICE)
    kept, empty, gone = whole[1:3], whole[6:6], whole[4:]
    whole.untyped_storage().resize_(12)
    assert_close(f.affine(kept, 2.0), tensor([2.0, 4.0]))
    assert f.affine(empty, 2.0).shape == (0,)
    assert_close(f.grid((1, 2), like=gone), tensor([[0, 1]]))


def test_backward_needs_the_storage_of_a_saved_view():
    flat, scale = torch.ones(8, device=DEVICE), tensor(2.0).requires_grad_()
    loss = f.affine(flat[4:], scale).sum()
    flat.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="`x` needs 32 bytes of its storage"):
        loss.backward(retain_graph=True)
    flat.untyped_storage().resize_(32)
    flat.data.fill_(1.0)
    loss.backward()
    assert_close(scale.grad, tensor(4.0))


def test_like_gives_a_library_to_a_call_with_no_array():
    assert_close(f.grid((1, 2), like=tensor(0)), tensor([[0, 1]]))


def test_tracers_and_subclasses_see_the_operation():
    x = normal(2, 6, requires_grad=False)
    graph = torch.fx.experimental.proxy_tensor.make_fx(lambda x: f.differences(range(1, 3), f.pool(x)[0]))(x)
    assert "functions.pool" in graph.code
    assert_close(graph(2 * x), 4 * f.pool(x)[0].diff())
    meta = f.pool(x.to("meta"))
    assert (meta.shape, meta.is_meta) == ((2, 3), True)
    assert_close(torch.vmap(f.pool)(x), f.pool(x))

    class Tagged(torch.Tensor):
        pass

    assert type(f.pool(x.as_subclass(Tagged))) is Tagged


@on_cpu
def test_it_runs_on_pytorchs_threads():
    patience, before = torch.zeros(10**6, dtype=torch.int32), torch.get_num_threads()
    patience[[0, -1]] = 1
    torch.set_num_threads(1)
    assert not f.meet(patience).all()
    torch.set_num_threads(2)
    assert f.meet(20 * patience).all()
    with pytest.raises(RuntimeError, match="panicked"):
        f.meet(-patience)
    torch.set_num_threads(before)


@pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")
def test_it_runs_on_the_current_stream():
    x = tensor([8.0])
    f.decay(x, 0.5)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = f.affine(x, 3.0)
    x += 1
    graph.replay()
    assert y.tolist() == [15]
