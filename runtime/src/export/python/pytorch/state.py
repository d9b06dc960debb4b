"""What a call must know of PyTorch's state."""

import ctypes
from pathlib import Path

import torch
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack, is_grad_enabled
from torch.autograd import forward_ad

# What PyTorch must do about a call. `mod.rs` has the same numbers.
NOTHING, RECORD_IF_REQUIRED, RECORD, TRACE = range(4)

# What `torch.compile` allocates with. It takes a shape, strides and a type, and costs a fifth of `torch.empty`.
empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu


def current_mode() -> int:
    if _len_torch_dispatch_stack() or _are_functorch_transforms_active() or _is_tracing():
        return TRACE
    if has_tangents():
        return RECORD
    return RECORD_IF_REQUIRED if is_grad_enabled() else NOTHING


def has_tangents() -> bool:
    """Whether forward-mode autograd is on. A call is then recorded, so that a tangent is refused and not lost."""
    return forward_ad._current_level >= 0


def thread_functions() -> tuple[int | None, ...]:
    """The addresses of the two functions that `threads.rs` calls."""
    folder = Path(torch.__file__).parent / "lib"
    path = next(path for path in folder.glob("*torch_cpu.*") if path.suffix in (".so", ".dylib", ".dll"))
    library = ctypes.CDLL(str(path))
    functions = library.torch_parallel_for, library.torch_get_num_threads
    return tuple(ctypes.cast(function, ctypes.c_void_p).value for function in functions)
