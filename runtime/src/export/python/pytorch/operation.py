"""A function as a `torch.library` operation, which compilers and tensor subclasses can see.

A kernel takes a number wherever it takes an array of single elements, but a schema has no type for both:
`Any` refuses symbolic numbers, and hides its tensors from the dispatcher. So each choice of numbers is an
overload, as `aten.add.Scalar` is. It is defined when it is first needed, and the default overload forwards to it.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .interface import Arguments, Function, Interface, Results, interface_of
from .overload import Keywords, Overload, identifier, unpack
from .shapes import Length

NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat, torch.SymBool)
# An overload can be defined only once.
DEFINING = threading.RLock()


def operation_of(function: Function) -> torch._ops.OpOverload:
    with DEFINING:
        return defined(function).overload(()).operation


def trace_call(function: Function, arguments: Arguments, like: Any, only: Sequence[str] | None) -> Results:
    """Makes a direct call of the function through its operation."""
    with DEFINING:
        operation = defined(function)
    keywords = {} if like is None else {operation.keywords.device: like.device}
    if only is not None:
        keywords[operation.keywords.only] = only = as_list(only)
    return unpack(operation.interface, operation.forward(*arguments, **keywords), arguments, only)


@functools.cache
def defined(function: Function) -> "Operation":
    return Operation(interface_of(function))


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list) else [value]


class Operation:
    def __init__(self, interface: Interface) -> None:
        self.interface, self.keywords = interface, Keywords(interface)
        # The overloads last as long as this object does.
        self.library = torch.library.Library(identifier(interface.function.__module__), "FRAGMENT")
        self.overloads: dict[tuple[int, ...], Overload] = {}
        self.overload(()).operation._op = self.forward

    def overload(self, numbers: tuple[int, ...]) -> Overload:
        with DEFINING:
            if numbers not in self.overloads:
                self.overloads[numbers] = Overload(self.library, self.interface, numbers)
            return self.overloads[numbers]

    def forward(self, *args: Any, **keywords: Any) -> Any:
        """Takes the function's arguments, or those of the default overload's schema, and calls the overload for them."""
        parameters, numbers = self.interface.parameters, []
        arguments = [*args, *(keywords.pop(it.name, None) for it in parameters[len(args) :])]
        for at, (parameter, value) in enumerate(zip(parameters, arguments, strict=False)):
            if parameter.kind == "index":
                arguments[at] = self.lengths(parameter.name, value, keywords)
            elif parameter.kind == "seed":
                arguments[at] = as_list(value)
            elif isinstance(value, NUMBERS) and not parameter.is_written:
                numbers.append(at)
        return self.overload(tuple(numbers)).dispatch(*arguments, **keywords)

    def lengths(self, name: str, index: Any, keywords: dict[str, Any]) -> list[Length] | None:
        """The lengths of an index. If it has ranges, their starts are added to the keywords."""
        if index is None or index is ...:
            return None
        axes = as_list(index)
        if not any(isinstance(axis, range | slice) for axis in axes):
            return axes
        ranges = [axis if isinstance(axis, range | slice) else slice(axis) for axis in axes]
        if any(axis.step not in (None, 1) for axis in ranges):
            raise ValueError(self.interface.complaint(name, "takes ranges with a step of 1"))
        keywords[self.keywords.start] = starts = [0 if axis.start is None else axis.start for axis in ranges]
        return [torch.sym_max(axis.stop - start, 0) for axis, start in zip(ranges, starts, strict=True)]
