"""Runs the benchmarks' workloads on their peers, such as NumPy, Numba, PyTorch, JAX and Halide.

Its arguments are `cpu` and the module that has the workloads; or a device such as `cuda`, which needs PyTorch alone.
Each request is a line of JSON on standard input, followed by the bytes of its arrays, and gets a line of JSON.
"""

import ctypes
import importlib
import json
import math
import os
import platform
import resource
import sys
import time
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from formulas import Call, Form, aligned, torch_forms

# How many calls a device has queued between waits, as for our own calls.
QUEUED = 10
MOST_RESTARTS = 50


def keep_freed_memory() -> None:
    """Stops glibc from unmapping big blocks, so that peers which allocate pay no page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL("libc.so.6")
        m_trim_threshold, m_mmap_max, m_arena_max = -1, -4, -8
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_arena_max, 1)
        libc.mallopt(m_trim_threshold, -1)


def read_array(dtype: str, shape: list[int]) -> np.ndarray:
    data = sys.stdin.buffer.read(math.prod(shape) * np.dtype(dtype).itemsize)
    return aligned(np.frombuffer(data, dtype).reshape(shape))


def samples(result: Any, steps: list[int]) -> list[list[float | None]]:
    """Every few values of each output, with NaN replaced, since JSON cannot hold it."""
    results = result if isinstance(result, tuple) else (result,)
    outputs = [np.asarray(output.cpu() if torch.is_tensor(output) else output) for output in results]
    if not all(output.flags.c_contiguous for output in outputs):
        raise ValueError("a peer left an output in another layout, and so skipped some of the work")
    picked = (output.ravel()[::step].tolist() for output, step in zip(outputs, steps, strict=True))
    return [[None if math.isnan(value) else value for value in values] for values in picked]


def most_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def best_seconds(call: Call, budget: float) -> float:
    """The shortest time of one call, trying for about `budget` seconds.

    The budget restarts after a call that grew the process, which can take thirty times as long as the next.
    """
    best, end, restarts = math.inf, time.perf_counter() + budget, 0
    while best == math.inf or time.perf_counter() < end:
        held, start = most_memory(), time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
        if most_memory() > held and restarts < MOST_RESTARTS:
            end, restarts = time.perf_counter() + budget, restarts + 1
    return best


def device_seconds(call: Call, budget: float, device: str) -> float:
    def batch() -> None:
        for _ in range(QUEUED):
            call()
        torch.get_device_module(device).synchronize()

    return best_seconds(batch, budget) / QUEUED


def main() -> None:
    device = sys.argv[1]
    # Whatever a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    keep_freed_memory()
    np.seterr(invalid="ignore")
    module = importlib.import_module(sys.argv[2]) if device == "cpu" else None
    forms: list[Form] = []
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        reply: object
        if request["do"] == "load":
            forms.clear()
            workload, arrays = request["workload"], [read_array(*array) for array in request["arrays"]]
            forms = module.forms(workload, *arrays) if module else torch_forms(workload, *arrays, device=device)
            del arrays
            reply = [(peer, samples(call(), request["steps"])) for peer, call in forms]
        elif request["do"] == "time":
            call, budget = forms[request["form"]][1], request["seconds"]
            reply = best_seconds(call, budget) if module else device_seconds(call, budget, device)
        else:
            names = module.LIBRARIES if module else ["torch"]
            reply = ", ".join(f"{name} {version(name)}" for name in names)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
