"""Times a call on arrays of eight numbers, which is all overhead, beside each library's own product."""

import timeit
from collections.abc import Callable

import fused_llama
import numpy as np
import torch

REPEATS, CALLS = 15, 2000


def microseconds(call: Callable[[], object]) -> str:
    call()
    return f"{1e6 * min(timeit.repeat(call, number=CALLS, repeat=REPEATS)) / CALLS:.1f}"


def main() -> None:
    swiglu, rms_norm = fused_llama.swiglu, fused_llama.rms_norm
    arrays = {
        "NumPy": np.ones(8, np.float32),
        "PyTorch": torch.ones(8),
        "PyTorch, recording the gradient": torch.ones(8, requires_grad=True),
    }
    print("| Microseconds | `swiglu(x, x)` | `rms_norm(x, x, 1e-5)` | The library's `x * x` |\n|---|--:|--:|--:|")
    for name, x in arrays.items():
        calls = [lambda x=x: swiglu(x, x), lambda x=x: rms_norm(x, x, 1e-5), lambda x=x: x * x]
        print(f"| {name} | {' | '.join(map(microseconds, calls))} |")
    x, swiglu, rms_norm = arrays["PyTorch"], swiglu.torch_op(), rms_norm.torch_op()
    print(f"| `torch_op()` | {microseconds(lambda: swiglu(x, x))} | {microseconds(lambda: rms_norm(x, x, 1e-5))} | |")


if __name__ == "__main__":
    main()
