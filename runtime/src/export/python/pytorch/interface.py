"""The parameters and results of a function, as `interface.rs` describes them."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch

# The compiled object, which `callable.rs` defines.
Function = Any
# One argument for each parameter, with each cotangent by itself.
Arguments = tuple[Any, ...]
# A gradient that is not wanted, or whose input is absent, is None.
Results = tuple[torch.Tensor | None, ...]
# ("Literal", length), ("Dim", position), or the name of an operation and two expressions.
Expression = tuple[Any, ...]


class Operand(NamedTuple):
    name: str
    # A "sum" is a shared output that is added to, and an "update" any other parameter that is written.
    kind: Literal["input", "update", "sum", "index", "seed", "cotangent", "result"]
    # Its place among the kernel's operands, which is also the order of the cotangents.
    position: int = -1
    is_optional: bool = False
    is_whole: bool = False
    is_struct: bool = False
    # Its core axes, as positions in `Interface.dims`, and the lengths of the axes after those.
    core: Sequence[int] = ()
    fixed: Sequence[int] = ()
    # For a gradient, the position of its input among the parameters.
    gradient_of: int | None = None

    @property
    def is_written(self) -> bool:
        return self.kind in ("update", "sum")


class Interface:
    def __init__(self, function: Function) -> None:
        parameters, results, dims, differentiated_outputs = function._interface()
        self.function = function
        self.parameters = [Operand(*fields) for fields in parameters]
        self.results = [Operand(*fields) for fields in results]
        self.dims: list[tuple[str, Expression | None]] = dims
        # The `position` of each output that the gradient takes a cotangent for.
        self.differentiated_outputs: list[int] = differentiated_outputs
        # For a gradient, the position of the parameter that each result is by.
        self.differentiated_inputs = [it.gradient_of for it in self.results if it.gradient_of is not None]
        self.is_gradient = bool(self.differentiated_inputs)
        self.index = next((at for at, it in enumerate(self.parameters) if it.kind == "index"), None)
        self.vjp = interface_of(function.vjp) if hasattr(function, "vjp") else None
        # The positions of the parameters that it writes, and of the others, which its gradient takes too.
        self.written = tuple(at for at, parameter in enumerate(self.parameters) if parameter.is_written)
        self.read = [at for at, parameter in enumerate(self.parameters) if not parameter.is_written]
        # The core dimensions that only results have, whose lengths the caller must give.
        given = {dim for parameter in self.parameters for dim in parameter.core}
        of_results = {dim for result in self.results for dim in result.core}
        self.free_dims = [dim for dim in sorted(of_results - given) if self.dims[dim][1] is None]

    def made_gradients(self, arguments: Arguments, only: Sequence[str] | None) -> list[bool]:
        """Which of a gradient's results a call makes."""
        return [
            arguments[at] is not None and (only is None or self.parameters[at].name in only)
            for at in self.differentiated_inputs
        ]

    def complaint(self, name: str, text: str) -> str:
        return f"kernel `{self.function.__qualname__}`: `{name}` {text}"


@functools.cache
def interface_of(function: Function) -> Interface:
    return Interface(function)
