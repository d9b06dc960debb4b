"""Times each operation at the shapes of a fine-tuning step, forward and backward, and checks its results."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from operations import IGNORED, Operations, operations
from torch import Tensor

BATCH, LENGTH = 2, 128
# SmolLM2-135M's sizes.
HIDDEN, HEADS, HEAD, INTERMEDIATE, VOCABULARY = 576, 9, 64, 1536, 49152


def arguments() -> dict[str, tuple[Any, ...]]:
    def variable(*shape: int) -> Tensor:
        return torch.randn(shape, requires_grad=True)

    angles = torch.randn(1, 1, LENGTH, HEAD // 2).repeat(1, 1, 1, 2)
    queries = torch.randn(BATCH, LENGTH, HEADS, HEAD).transpose(1, 2).requires_grad_()
    labels = torch.randint(VOCABULARY, (BATCH, LENGTH))
    labels[:, -1] = IGNORED
    return {
        "rms_norm": (variable(BATCH, LENGTH, HIDDEN), variable(HIDDEN), 1e-5),
        "rope": (queries, angles.cos(), angles.sin()),
        "swiglu": (variable(BATCH, LENGTH, INTERMEDIATE), variable(BATCH, LENGTH, INTERMEDIATE)),
        "cross_entropy": (variable(BATCH * LENGTH, VOCABULARY), labels.flatten()),
    }


def both_passes(
    function: Callable[..., Tensor], args: Sequence[Any], cotangent: Tensor
) -> tuple[tuple[Tensor, ...], tuple[float, float]]:
    """The result and the gradients, and the seconds that each pass took."""
    variables = [it for it in args if isinstance(it, Tensor) and it.requires_grad]
    start = time.perf_counter()
    result = function(*args)
    middle = time.perf_counter()
    gradients = torch.autograd.grad(result, variables, cotangent)
    return (result, *gradients), (middle - start, time.perf_counter() - middle)


def compare(name: str, args: Sequence[Any], ways: dict[str, Operations], seconds: float) -> None:
    """Prints a row of median times. The ways take turns, so that a busy machine slows them alike."""
    eager = getattr(operations("eager"), name)
    cotangent = torch.randn_like(eager(*args))
    expected, _ = both_passes(eager, args, cotangent)
    functions = [getattr(way, name) for way in ways.values()]
    for function in functions:
        torch.testing.assert_close(both_passes(function, args, cotangent)[0], expected, rtol=1e-4, atol=1e-4)
    times: list[list[tuple[float, float]]] = [[] for _ in functions]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for function, own in zip(functions, times, strict=True):
            own.extend(both_passes(function, args, cotangent)[1] for _ in range(3))
    cells = [f"{1e6 * statistics.median(it[part] for it in own):,.0f}" for part in (0, 1) for own in times]
    print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ways", nargs="+", default=["fused", "eager", "compiled"])
    parser.add_argument("--seconds", type=float, default=2, help="for each operation")
    options = parser.parse_args()
    torch.manual_seed(0)
    ways = {name: operations(name) for name in options.ways}
    columns = [f"{part}: {name}" for part in ("Forward", "Backward") for name in ways]
    print(f"| Microseconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, args in arguments().items():
        compare(name, args, ways, options.seconds)


if __name__ == "__main__":
    main()
