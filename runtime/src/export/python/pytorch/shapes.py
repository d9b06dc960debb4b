"""The types and shapes of a call's results, by the runtime's rules, for lengths that may be symbolic."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from .interface import Arguments, Expression, Interface, Operand, Results

Length: TypeAlias = int | torch.SymInt

OPERATIONS: dict[str, Callable[[Any, Any], Length]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.floordiv,
    "Rem": operator.mod,
    "Min": torch.sym_min,
    "Max": torch.sym_max,
}


def empty_results(
    interface: Interface,
    arguments: Arguments,
    lengths: Mapping[int, Length],
    device: torch.device | None,
    only: Sequence[str] | None,
) -> Results:
    """Uninitialised results. `lengths` has those of the core dimensions that no argument gives."""
    pairs = list(zip(interface.parameters, arguments, strict=True))
    tensors = [(parameter, value) for parameter, value in pairs if isinstance(value, torch.Tensor)]
    for parameter, tensor in tensors:
        device = device or tensor.device
        if tensor.device != device:
            raise ValueError(interface.complaint(parameter.name, f"is on {tensor.device}, but the call on {device}"))
    names = interface.function._result_types(tuple(stand_in(parameter, value) for parameter, value in pairs))
    if interface.is_gradient:
        inputs = zip(interface.differentiated_inputs, interface.made_gradients(arguments, only), strict=True)
        shapes = [getattr(arguments[at], "shape", ()) if is_made else None for at, is_made in inputs]
    else:
        outer, dims = broadcast_shape(interface, pairs), core_lengths(interface, tensors, lengths)
        shapes = [[*outer, *(dims[dim] for dim in result.core), *result.fixed] for result in interface.results]
    return tuple(
        None if shape is None else torch.empty(shape, dtype=getattr(torch, name), device=device)
        for shape, name in zip(shapes, names, strict=True)
    )


def stand_in(parameter: Operand, value: Any) -> Any:
    """What chooses the same types as the value does, and needs no guard on a symbol."""
    if parameter.kind in ("index", "seed"):
        return None
    if isinstance(value, torch.Tensor):
        return str(value.dtype).removeprefix("torch.")
    return {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}.get(type(value), value)


def broadcast_shape(interface: Interface, pairs: Sequence[tuple[Operand, Any]]) -> Sequence[Length]:
    shape: Sequence[Length] = ()
    for parameter, value in pairs:
        if parameter.kind == "index" and value is not ...:
            own = [torch.sym_max(axis.stop - axis.start, 0) if isinstance(axis, slice) else axis for axis in value]
        elif isinstance(value, torch.Tensor) and not parameter.is_whole:
            own = value.shape[: max(value.ndim - len(parameter.core) - len(parameter.fixed), 0)]
        else:
            continue
        try:
            shape = torch.broadcast_shapes(shape, own)
        except RuntimeError as error:
            reason = f"does not broadcast to the earlier arguments: {list(own)} and {list(shape)}"
            raise ValueError(interface.complaint(parameter.name, reason)) from error
    return shape


def core_lengths(
    interface: Interface, tensors: Sequence[tuple[Operand, torch.Tensor]], lengths: Mapping[int, Length]
) -> list[Length]:
    given = dict(lengths)
    for parameter, tensor in tensors:
        rank = len(parameter.core) + len(parameter.fixed)
        require(interface, parameter, tensor, tensor.ndim == rank if parameter.is_whole else tensor.ndim >= rank)
        own = tensor.shape[tensor.ndim - rank :]
        wanted = [*(given.setdefault(dim, own[axis]) for axis, dim in enumerate(parameter.core)), *parameter.fixed]
        for length, expected in zip(own, wanted, strict=True):
            require(interface, parameter, tensor, length == expected)
    return [evaluate(expression or ("Dim", dim), given) for dim, (_, expression) in enumerate(interface.dims)]


def require(interface: Interface, parameter: Operand, tensor: torch.Tensor, condition: bool | torch.SymBool) -> None:
    def message() -> str:
        axes = ", ".join([*(interface.dims[dim][0] for dim in parameter.core), *map(str, parameter.fixed)])
        return interface.complaint(parameter.name, f"has shape {list(tensor.shape)}, which does not fit [{axes}]")

    torch._check_value(condition, message)


def evaluate(expression: Expression, given: Mapping[int, Length]) -> Length:
    kind, *operands = expression
    if kind == "Literal":
        return operands[0]
    if kind == "Dim":
        return given.get(operands[0], 0)
    return OPERATIONS[kind](*(evaluate(operand, given) for operand in operands))
