"""Records a call in PyTorch's autograd graph, with the kernel's own gradient as its backward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .interface import Arguments, Function, Interface, Results, interface_of


def record_call(function: Function, arguments: Arguments, like: Any, only: Sequence[str] | None) -> Results:
    return record(interface_of(function), arguments, lambda: function._run(arguments, None, like, only))


def record(interface: Interface, arguments: Arguments, run: Callable[[], Results]) -> Results:
    """Gives the results of `run`, which makes the call where autograd does not see it."""
    updated = [at for at in interface.written if is_differentiable(arguments[at])]
    for at in updated:
        check_update(interface, at, arguments[at], is_alone=len(updated) + len(interface.results) == 1)
    return Recorded.apply((interface, updated, run), *arguments)[len(updated) :]


def is_differentiable(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def check_update(interface: Interface, at: int, tensor: torch.Tensor, *, is_alone: bool) -> None:
    """Refuses now what autograd would refuse once the tensor is written."""
    base = tensor if tensor._base is None else tensor._base
    if base.is_leaf and base.requires_grad:
        reason = "is written, but is a leaf that requires a gradient; use `torch.no_grad()`"
    elif base is not tensor and not is_alone:
        reason = "is a view, and autograd can follow a write to a view only if the call has no other output"
    else:
        return
    raise RuntimeError(interface.complaint(interface.parameters[at].name, reason))


class Recorded(torch.autograd.Function):
    """Its outputs are the float tensors that the kernel updates, and then the kernel's results."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Interface, list[int], Callable[[], Results]], *arguments: Any) -> Results:
        interface, updated, run = call
        results = run()
        ctx.interface, ctx.updated = interface, updated
        if interface.vjp:
            inputs = [arguments[at] for at in interface.read]
            ctx.save_for_backward(*[value if isinstance(value, torch.Tensor) else None for value in inputs])
            ctx.others = [None if isinstance(value, torch.Tensor) else value for value in inputs]
        written = [arguments[at] for at in updated]
        ctx.mark_dirty(*written)
        return (*written, *results)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Results:
        interface: Interface = ctx.interface
        parameters, vjp = interface.parameters, interface.vjp
        gradients: dict[int, torch.Tensor | None] = {}
        if vjp:
            # What a sum held before is one of its terms.
            gradients = {
                at: it for at, it in zip(ctx.updated, cotangents, strict=False) if parameters[at].kind == "sum"
            }
            gradients.update(input_gradients(ctx, interface, vjp, cotangents))
        for at, is_needed in enumerate(ctx.needs_input_grad[1:]):
            if is_needed and at not in gradients:
                remedy = "second derivatives are not supported" if interface.is_gradient else "see the `grad` option"
                reason = f"requires a gradient, but the kernel has none by it; {remedy}, or detach it"
                raise RuntimeError(interface.complaint(parameters[at].name, reason))
        return (None, *map(gradients.get, range(len(parameters))))


def input_gradients(
    ctx: Any, interface: Interface, vjp: Interface, cotangents: Sequence[torch.Tensor]
) -> dict[int, torch.Tensor | None]:
    """The gradient by each parameter that has one, or None where it is not needed."""
    inputs = [other if saved is None else saved for saved, other in zip(ctx.saved_tensors, ctx.others, strict=True)]
    outputs = [*(interface.parameters[at] for at in ctx.updated), *interface.results]
    by_output = {output.position: it for output, it in zip(outputs, cotangents, strict=True)}
    ordered = [by_output.get(position) for position in interface.differentiated_outputs]
    positions = [interface.read[result.gradient_of] for result in vjp.results if result.gradient_of is not None]
    only = [interface.parameters[at].name for at in positions if ctx.needs_input_grad[1 + at]]
    gradients = vjp.function._dispatch((*inputs, *ordered), only) if only else [None] * len(positions)
    return dict(zip(positions, gradients, strict=True))
