"""Records a call in PyTorch's autograd graph, with the kernel's own gradient as its backward pass."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .interface import Arguments, Function, Interface, Results, interface_of


def record_call(function: Function, arguments: Arguments, like: Any, only: Sequence[str] | None) -> Results:
    return record(interface_of(function), arguments, lambda: function._run(arguments, None, like, only))


def record(interface: Interface, arguments: Arguments, run: Callable[[], Results]) -> Results:
    """Gives the results of `run`, which makes the call where autograd does not see it."""
    updated = interface.written and tuple(at for at in interface.written if is_differentiable(arguments[at]))
    for at in updated:
        check_update(interface, at, arguments[at], is_alone=len(updated) + len(interface.results) == 1)
    return Recorded.apply((interface, updated, run), *arguments)[len(updated) :]


def is_differentiable(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def check_update(interface: Interface, at: int, tensor: Tensor, *, is_alone: bool) -> None:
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
    def forward(ctx: Any, call: tuple[Interface, tuple[int, ...], Callable[[], Results]], *arguments: Any) -> Results:
        interface, updated, run = call
        results, saved, others = run(), [], []
        for at in interface.read if interface.vjp else ():
            is_tensor = isinstance(arguments[at], Tensor)
            saved.append(arguments[at] if is_tensor else None)
            others.append(None if is_tensor else arguments[at])
        ctx.save_for_backward(*saved)
        ctx.call = interface, updated, others
        if not updated:
            return results
        written = [arguments[at] for at in updated]
        ctx.mark_dirty(*written)
        return (*written, *results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> Results:
        interface, updated, others = ctx.call
        plan = backward_plan(interface, updated, ctx.needs_input_grad[1:])
        gradients: list[Tensor | None] = [None] * len(interface.parameters)
        for at, output in plan.sums:
            gradients[at] = cotangents[output]
        if plan.only:
            arguments = [other if it is None else it for it, other in zip(ctx.saved_tensors, others, strict=True)]
            for source, is_struct in plan.cotangents:
                cotangent = None if source is None else cotangents[source]
                # Autograd may give any strides, but a struct's fields must be adjacent.
                arguments.append(cotangent.contiguous() if is_struct and cotangent is not None else cotangent)
            results = interface.vjp.function._dispatch(tuple(arguments), plan.only)
            for at, gradient in zip(plan.inputs, results, strict=True):
                gradients[at] = gradient
        return (None, *gradients)


class BackwardPlan:
    """Where each gradient comes from, given which parameters are updated and which need a gradient."""

    def __init__(self, interface: Interface, updated: Sequence[int], needs: Sequence[bool]) -> None:
        parameters, vjp = interface.parameters, interface.vjp
        # The parameter that each of the gradient's results is by, and the names of those that are needed.
        self.inputs = [interface.read[at] for at in vjp.differentiated_inputs] if vjp else []
        self.only = [parameters[at].name for at in self.inputs if needs[at]]
        # Each parameter that is added to, and its output. What it held is a term, so it gets that cotangent.
        self.sums = [(at, output) for output, at in enumerate(updated) if parameters[at].kind == "sum"]
        # For each of the gradient's cotangents, its output unless that is absent, and whether it holds structs.
        outputs = [*(parameters[at] for at in updated), *interface.results]
        places = {it.position: (output, it.is_struct) for output, it in enumerate(outputs)}
        self.cotangents = [places.get(position, (None, False)) for position in interface.differentiated_outputs]

        for at, parameter in enumerate(parameters):
            if needs[at] and at not in self.inputs and parameter.kind != "sum":
                remedy = "second derivatives are not supported" if interface.is_gradient else "see the `grad` option"
                reason = f"requires a gradient, but the kernel has none by it; {remedy}, or detach it"
                raise RuntimeError(interface.complaint(parameter.name, reason))


backward_plan = functools.cache(BackwardPlan)
