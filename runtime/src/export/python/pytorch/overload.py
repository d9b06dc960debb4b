"""One overload of a function's `torch.library` operation: its schema, and its code for the dispatcher."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from .interface import Arguments, Interface, Operand, Results
from .recording import record
from .shapes import empty_results
from .state import has_tangents


def identifier(name: str) -> str:
    """A schema takes only ASCII names."""
    return re.sub(r"[^A-Za-z0-9_]", lambda found: "__" if found[0] == "." else f"u{ord(found[0]):x}", name)


class Keywords:
    """The names of the arguments that decide the results besides the function's own."""

    def __init__(self, interface: Interface) -> None:
        def unused(name: str) -> str:
            return unused(name + "_") if name in taken else identifier(name)

        taken = {parameter.name for parameter in interface.parameters}
        # The length of each core dimension that no argument gives.
        self.lengths = {dim: unused(interface.dims[dim][0]) for dim in interface.free_dims}
        taken.update(self.lengths.values())
        # The index's first coordinates, the device where no tensor gives it, and the gradients that are wanted.
        self.start, self.device, self.only = map(unused, ["start", "device", "only"])


class Overload:
    """Takes numbers for the parameters at the positions `numbers`, and tensors for the other arrays.

    An index is a list of lengths, or None for `...`. A gradient gives a list of the gradients that exist.
    """

    def __init__(self, library: torch.library.Library, interface: Interface, numbers: Sequence[int]) -> None:
        self.interface, self.numbers, self.keywords = interface, numbers, Keywords(interface)
        packet = identifier(interface.function.__qualname__)
        suffix = identifier("__".join(interface.parameters[at].name for at in numbers))
        suffix = suffix and f"Scalar_{suffix}"
        name = f"{packet}.{suffix}" if suffix else packet
        library.define(name + self.schema(), tags=[torch.Tag.pt2_compliant_tag])
        library.impl(name, self.run, "CompositeExplicitAutograd")
        library.impl(name, self.run_with_autograd, "Autograd")
        torch.library.register_fake(f"{library.ns}::{name}", self.run_without_data, lib=library)
        self.operation = getattr(getattr(getattr(torch.ops, library.ns), packet), suffix or "default")
        # What a call of the operation does, unless `operation.py` has taken its place.
        self.dispatch = self.operation._op

    def schema(self) -> str:
        interface, keywords = self.interface, self.keywords
        required = max((at for at, it in enumerate(interface.parameters) if not it.is_optional), default=-1)
        parameters = [
            f"{self.type_of(at, it)} {identifier(it.name)}{'=None' if at > required else ''}"
            for at, it in enumerate(interface.parameters)
        ]
        parameters += ["*", *(f"SymInt {name}" for name in keywords.lengths.values())]
        parameters += [f"SymInt[]? {keywords.start}=None"] if interface.index is not None else []
        parameters += [f"str[]? {keywords.only}=None"] if interface.is_gradient else []
        results = "Tensor[]" if interface.is_gradient else f"({', '.join(['Tensor'] * len(interface.results))})"
        return f"({', '.join(parameters)}, Device? {keywords.device}=None) -> {results}"

    def type_of(self, at: int, parameter: Operand) -> str:
        if parameter.kind in ("index", "seed"):
            return "SymInt[]?" if parameter.kind == "index" else "SymInt[]"
        ty = "Scalar" if at in self.numbers else f"Tensor(a{at}!)" if parameter.is_written else "Tensor"
        return f"{ty}?" if parameter.is_optional else ty

    def arguments(self, args: Sequence[Any], keywords: dict[str, Any]) -> Arguments:
        """The function's own arguments. The dispatcher leaves out those that have their defaults."""
        arguments, index = [*args, *[None] * (len(self.interface.parameters) - len(args))], self.interface.index
        if index is not None:
            lengths, starts = arguments[index], keywords.get(self.keywords.start)
            if lengths is None:
                arguments[index] = ...
            elif starts is not None:
                arguments[index] = [slice(at, at + length) for at, length in zip(starts, lengths, strict=True)]
        return tuple(arguments)

    def empty(self, arguments: Arguments, keywords: dict[str, Any]) -> Results:
        names = self.keywords
        lengths = {dim: keywords[name] for dim, name in names.lengths.items()}
        return empty_results(self.interface, arguments, lengths, keywords.get(names.device), keywords.get(names.only))

    def run(self, *args: Any, **keywords: Any) -> Any:
        arguments, names = self.arguments(args, keywords), self.keywords
        has_tensor = any(isinstance(value, torch.Tensor) for value in args)
        out = self.empty(arguments, keywords) if names.lengths or names.device in keywords or not has_tensor else None
        return pack(self.interface, self.interface.function._run(arguments, out, None, keywords.get(names.only)))

    def run_without_data(self, *args: Any, **keywords: Any) -> Any:
        return pack(self.interface, self.empty(self.arguments(args, keywords), keywords))

    def run_with_autograd(self, *args: Any, **keywords: Any) -> Any:
        def run() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return self.dispatch(*args, **keywords)

        if not (torch.is_grad_enabled() and torch._C._any_requires_grad(*args)) and not has_tangents():
            return run()
        interface, arguments, only = self.interface, self.arguments(args, keywords), keywords.get(self.keywords.only)
        return pack(interface, record(interface, arguments, lambda: unpack(interface, run(), arguments, only)))


def pack(interface: Interface, results: Results) -> Any:
    """The results as the schema has them."""
    if interface.is_gradient:
        return [result for result in results if result is not None]
    return results if len(results) > 1 else next(iter(results), None)


def unpack(interface: Interface, packed: Any, arguments: Arguments, only: Sequence[str] | None) -> Results:
    if not interface.is_gradient:
        return (packed,) if len(interface.results) == 1 else tuple(packed or ())
    gradients = iter(packed)
    return tuple(next(gradients) if is_made else None for is_made in interface.made_gradients(arguments, only))
