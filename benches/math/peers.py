"""Times one function of NumPy and of PyTorch for each request of main.rs, on one thread.

A request is the line `NAME TYPE COUNT SECONDS`, then x, y and our results as raw doubles.
The reply is each library's seconds for one element, or `nan` if it lacks the function.
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

RENAMED = {"exp_m1": "expm1", "ln": "log", "ln_1p": "log1p", "powf": "pow"}


def best_seconds(call: Callable[[], object], budget: float) -> float:
    best, end = math.inf, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best


def measure(
    function: Callable[..., object],
    wrap: Callable[[np.ndarray], object],
    inputs: list[np.ndarray],
    ours: np.ndarray,
    budget: float,
) -> float:
    """Leaves out the cost of a call from Python, by timing an almost empty one too."""
    out = np.empty_like(ours)
    full, empty = (
        partial(function, *(wrap(x[:count]) for x in inputs), out=wrap(out[:count])) for count in (ours.size, 1)
    )
    seconds = best_seconds(full, budget) - best_seconds(empty, budget / 10)
    tolerance = 16 * np.finfo(ours.dtype).eps
    np.testing.assert_allclose(out, ours, rtol=tolerance, atol=tolerance)
    return seconds / ours.size


def main() -> None:
    torch.set_num_threads(1)
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}", flush=True)
    while line := sys.stdin.buffer.readline():
        name, dtype, count, budget = line.decode().split()
        data = np.frombuffer(sys.stdin.buffer.read(24 * int(count)))
        x, y, ours = data.astype(dtype).reshape(3, -1)
        inputs = [x, y] if name in ("powf", "atan2", "hypot") else [x]
        times = []
        for library, wrap in ((np, np.asarray), (torch, torch.from_numpy)):
            function = getattr(library, RENAMED.get(name, name), None)
            times.append(measure(function, wrap, inputs, ours, float(budget)) if function else "nan")
        print(*times, flush=True)


if __name__ == "__main__":
    main()
