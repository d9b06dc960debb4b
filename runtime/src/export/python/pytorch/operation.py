"""A function as a `torch.library` operation, which compilers and tensor subclasses can see."""

import functools
import re
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .interface import Arguments, Function, Interface, Operand, Results, interface_of
from .recording import record
from .shapes import Length, empty_results
from .state import has_tangents

# An operation can be defined only once.
DEFINING = threading.Lock()


def operation_of(function: Function) -> torch._ops.OpOverload:
    with DEFINING:
        return defined(function).overload


def trace_call(function: Function, arguments: Arguments, like: Any, only: Sequence[str] | None) -> Results:
    with DEFINING:
        operation = defined(function)
    return operation.call(arguments, like, only)


@functools.cache
def defined(function: Function) -> "Operation":
    return Operation(interface_of(function))


def identifier(name: str) -> str:
    """A schema takes only ASCII names."""
    return re.sub(r"[^A-Za-z0-9_]", lambda found: "__" if found[0] == "." else f"u{ord(found[0]):x}", name)


class Operation:
    """Takes the function's parameters, and by keyword whatever else decides its results.

    An index is a list of lengths, or None for `...`. A gradient gives a list of the gradients that exist.
    """

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        parameters = interface.parameters
        self.index = next((at for at, it in enumerate(parameters) if it.kind == "index"), None)
        self.tensors = tensor_parameters(parameters)
        self.lengths = {dim: self.keyword(interface.dims[dim][0]) for dim in interface.free_dims}
        self.start, self.device, self.only = map(self.keyword, ["start", "device", "only"])
        self.takes_device = all(parameters[at].is_optional for at in self.tensors)

        namespace, name = identifier(interface.function.__module__), identifier(interface.function.__qualname__)
        # The operation lasts as long as its library object does.
        self.library = torch.library.Library(namespace, "FRAGMENT")
        self.library.define(name + self.schema(), tags=[torch.Tag.pt2_compliant_tag])
        self.library.impl(name, self.run, "CompositeExplicitAutograd")
        self.library.impl(name, self.run_with_autograd, "Autograd")
        torch.library.register_fake(f"{namespace}::{name}", self.run_without_data, lib=self.library)
        self.overload = getattr(getattr(torch.ops, namespace), name).default

    def keyword(self, name: str) -> str:
        """A name that no parameter has."""
        is_taken = any(parameter.name == name for parameter in self.interface.parameters)
        return self.keyword(name + "_") if is_taken else identifier(name)

    def schema(self) -> str:
        interface = self.interface
        required = max((at for at, it in enumerate(interface.parameters) if not it.is_optional), default=-1)
        positional = [
            f"{self.type_of(at, it)} {identifier(it.name)}{'=None' if at > required else ''}"
            for at, it in enumerate(interface.parameters)
        ]
        keywords = [f"SymInt {name}" for name in self.lengths.values()]
        keywords += [f"SymInt[1]? {self.start}=None"] if self.index is not None else []
        keywords += [f"Device? {self.device}=None"] if self.takes_device else []
        keywords += [f"str[]? {self.only}=None"] if interface.is_gradient else []
        results = "Tensor[]" if interface.is_gradient else f"({', '.join(['Tensor'] * len(interface.results))})"
        return f"({', '.join(positional + (['*', *keywords] if keywords else []))}) -> {results}"

    def type_of(self, at: int, parameter: Operand) -> str:
        # A list of declared length 1 may have any length, and one integer also stands for it.
        if parameter.kind in ("index", "seed"):
            return "SymInt[1]?" if parameter.kind == "index" else "SymInt[1]"
        if at not in self.tensors:
            return "Any?" if parameter.is_optional else "Any"
        return "Tensor" + (f"(a{at}!)" if parameter.is_written else "") + ("?" if parameter.is_optional else "")

    def call(self, arguments: Arguments, like: Any, only: Sequence[str] | None) -> Results:
        """Calls it with the function's own arguments."""
        args, keywords = list(arguments), dict[str, Any]()
        if self.index is not None:
            index = args[self.index]
            axes = index if isinstance(index, tuple | list) else [index]
            ranges = [self.bounds(axis) for axis in axes if axis is not ...]
            args[self.index] = [torch.sym_max(stop - start, 0) for start, stop in ranges] or None
            keywords[self.start] = [start for start, _ in ranges] or None
        if self.takes_device and like is not None:
            keywords[self.device] = like.device
        if only is not None:
            keywords[self.only] = only = [only] if isinstance(only, str) else list(only)
        return self.unpack(self.overload(*args, **keywords), arguments, only)

    def bounds(self, axis: Any) -> tuple[Length, Length]:
        if not isinstance(axis, range | slice):
            return 0, axis
        if axis.step not in (None, 1):
            name = self.interface.parameters[self.index or 0].name
            raise ValueError(self.interface.complaint(name, "takes ranges with a step of 1"))
        return 0 if axis.start is None else axis.start, axis.stop

    def arguments(self, args: Sequence[Any], keywords: dict[str, Any]) -> Arguments:
        """The function's own arguments. The dispatcher leaves out those that have their defaults."""
        arguments = [*args, *[None] * (len(self.interface.parameters) - len(args))]
        if self.index is not None:
            lengths, starts = arguments[self.index], keywords.get(self.start)
            if lengths is None:
                arguments[self.index] = ...
            elif starts is not None:
                arguments[self.index] = [slice(at, at + length) for at, length in zip(starts, lengths, strict=True)]
        return tuple(arguments)

    def pack(self, results: Results) -> Any:
        """The results as the schema has them."""
        if self.interface.is_gradient:
            return [result for result in results if result is not None]
        return results if len(results) > 1 else next(iter(results), None)

    def unpack(self, packed: Any, arguments: Arguments, only: Sequence[str] | None) -> Results:
        interface = self.interface
        if not interface.is_gradient:
            return (packed,) if len(interface.results) == 1 else tuple(packed or ())
        inputs, gradients = [result.gradient_of or 0 for result in interface.results], iter(packed)
        wanted = [
            arguments[at] is not None and (only is None or interface.parameters[at].name in only) for at in inputs
        ]
        return tuple(next(gradients) if is_wanted else None for is_wanted in wanted)

    def empty(self, arguments: Arguments, keywords: dict[str, Any]) -> Results:
        lengths = {dim: keywords[name] for dim, name in self.lengths.items()}
        return empty_results(self.interface, arguments, lengths, keywords.get(self.device), keywords.get(self.only))

    def run(self, *args: Any, **keywords: Any) -> Any:
        arguments = self.arguments(args, keywords)
        out = self.empty(arguments, keywords) if self.lengths or self.takes_device else None
        return self.pack(self.interface.function._run(arguments, out, None, keywords.get(self.only)))

    def run_without_data(self, *args: Any, **keywords: Any) -> Any:
        return self.pack(self.empty(self.arguments(args, keywords), keywords))

    def run_with_autograd(self, *args: Any, **keywords: Any) -> Any:
        def run() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return self.overload(*args, **keywords)

        if not (torch.is_grad_enabled() and torch._C._any_requires_grad(*args)) and not has_tangents():
            return run()
        arguments, only = self.arguments(args, keywords), keywords.get(self.only)
        return self.pack(record(self.interface, arguments, lambda: self.unpack(run(), arguments, only)))


def tensor_parameters(parameters: Sequence[Operand]) -> set[int]:
    """The positions of those that the schema calls tensors. The others may be numbers too.

    The dispatcher sees only these, and needs one to find the device and to reach autograd.
    """
    arrays = {at: it for at, it in enumerate(parameters) if it.kind not in ("index", "seed")}
    tensors = {at for at, it in arrays.items() if it.core or it.fixed or it.is_written or it.kind == "cotangent"}
    required = [at for at, it in arrays.items() if not it.is_optional]
    if not required:
        return set(arrays)
    return tensors if tensors.intersection(required) else tensors | {required[0]}
