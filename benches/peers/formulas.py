"""Each workload as a formula over an array library `m`, and in PyTorch's own operations where it has them."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

torch.set_grad_enabled(False)

Call = Callable[[], Any]
Formula = Callable[..., Any]
# A peer's name, and one way to do the job with it.
Form = tuple[str, Call]

WINDOW = 20
DROPPED = 0.1
PAGE = 4096

# The few spellings in which the array libraries differ.
TORCH = SimpleNamespace(
    xp=torch,
    erf=torch.erf,
    sigmoid=torch.sigmoid,
    row_max=lambda x: x.amax(-1, keepdim=True),
    row_mean=lambda x: x.mean(-1, keepdim=True),
    row_sum=lambda x: x.sum(-1, keepdim=True),
    cast=lambda x, name: x.to(getattr(torch, name)),
    dense=lambda x: x.contiguous(),
    chw=lambda x: x.permute(2, 0, 1),
)
FORMULAS: dict[str, Formula] = {}


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts at a page boundary, as those on the Rust side do."""
    room = np.empty(array.nbytes + PAGE, np.uint8)
    copy = room[-room.ctypes.data % PAGE :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def formula(function: Formula) -> Formula:
    FORMULAS[function.__name__] = function
    return function


@formula
def axpby(_: Any, x: Any, y: Any) -> Any:
    return 2.5 * x + 0.5 * y


@formula
def bias_gelu(m: Any, x: Any, b: Any) -> Any:
    v = x + b
    return 0.5 * v * (1 + m.xp.tanh(0.7978845608 * (v + 0.044715 * v * v * v)))


@formula
def swiglu(m: Any, g: Any, u: Any) -> Any:
    return g * m.sigmoid(g) * u


@formula
def lstm_cell(m: Any, gates: Any, cell: Any) -> Any:
    width = cell.shape[1]
    i, f, g, o = (gates[:, k * width : (k + 1) * width] for k in range(4))
    cell = m.sigmoid(f) * cell + m.sigmoid(i) * m.xp.tanh(g)
    return m.sigmoid(o) * m.xp.tanh(cell), cell


@formula
def adamw(m: Any, p: Any, m1: Any, m2: Any, g: Any) -> Any:
    m1 = 0.9 * m1 + 0.1 * g
    m2 = 0.999 * m2 + 0.001 * g * g
    return p - 1e-3 * (m1 / (m.xp.sqrt(m2) + 1e-8) + 0.01 * p), m1, m2


@formula
def black_scholes(m: Any, s: Any, k: Any, t: Any) -> Any:
    spread = 0.3 * m.xp.sqrt(t)
    d1 = (m.xp.log(s / k) + 0.065 * t) / spread
    n1, n2 = (0.5 + 0.5 * m.erf(d * 0.7071067811865476) for d in (d1, d1 - spread))
    discounted = k * m.xp.exp(-0.02 * t)
    call = s * n1 - discounted * n2
    return call, call - s + discounted


@formula
def haversine(m: Any, p1: Any, l1: Any, p2: Any, l2: Any) -> Any:
    xp = m.xp
    h = xp.sin((p2 - p1) * 0.5) ** 2 + xp.cos(p1) * xp.cos(p2) * xp.sin((l2 - l1) * 0.5) ** 2
    return 12742.0 * xp.arcsin(xp.sqrt(h))


@formula
def normalize_image(m: Any, image: Any, mean: Any, scale: Any) -> Any:
    return m.dense(m.chw((image - mean) * scale))


@formula
def add_transposed(m: Any, a: Any, b: Any) -> Any:
    return m.dense(a + b.T)


@formula
def softmax(m: Any, x: Any) -> Any:
    e = m.xp.exp(x - m.row_max(x))
    return e / m.row_sum(e)


def normalised(m: Any, x: Any) -> tuple[Any, Any]:
    """The rows with mean 0 and variance 1, and the factor that gave that variance."""
    centred = x - m.row_mean(x)
    scale = 1 / m.xp.sqrt(m.row_mean(centred * centred) + 1e-5)
    return centred * scale, scale


@formula
def layer_norm(m: Any, x: Any, w: Any, b: Any) -> Any:
    return normalised(m, x)[0] * w + b


@formula
def logistic_loss(m: Any, z: Any, y: Any) -> Any:
    return m.xp.log1p(m.xp.exp(-y * z)).sum()


@formula
def bias_gelu_backward(m: Any, x: Any, b: Any, dy: Any) -> Any:
    v = x + b
    t = m.xp.tanh(0.7978845608 * (v + 0.044715 * v * v * v))
    dx = dy * (0.5 * (1 + t) + 0.5 * v * (1 - t * t) * 0.7978845608 * (1 + 0.134145 * v * v))
    return dx, dx.sum(0)


@formula
def layer_norm_backward(m: Any, x: Any, w: Any, _: Any, dy: Any) -> Any:
    normal, scale = normalised(m, x)
    d = dy * w
    return scale * (d - m.row_mean(d) - normal * m.row_mean(d * normal)), (dy * normal).sum(0), dy.sum(0)


@formula
def moving_mean(m: Any, a: Any) -> Any:
    def moving_sum(values: Any) -> Any:
        sums = m.cast(values, "float64").cumsum(-1)
        return m.xp.hstack([sums[:, :WINDOW], sums[:, WINDOW:] - sums[:, :-WINDOW]])

    present = ~m.xp.isnan(a)
    return m.cast(moving_sum(m.xp.where(present, a, 0)) / moving_sum(present), "float32")


def adamw_in_place(*tensors: Any) -> Any:
    return tuple(old.copy_(new) for old, new in zip(tensors[:3], adamw(TORCH, *tensors), strict=True))


def own_gelu_backward(x: Any, b: Any, dy: Any) -> Any:
    dx = torch.ops.aten.gelu_backward(dy, x + b, approximate="tanh")
    return dx, dx.sum(0)


OWN: dict[str, Formula] = {
    "bias_gelu": lambda x, b: functional.gelu(x + b, approximate="tanh"),
    "swiglu": lambda g, u: functional.silu(g).mul_(u),
    "adamw": adamw_in_place,
    "softmax": lambda x: torch.softmax(x, -1),
    "layer_norm": lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
    "bias_gelu_backward": own_gelu_backward,
    "dropout": lambda x: functional.dropout(x, DROPPED),
}


def torch_forms(workload: str, *args: Any, device: str = "cpu") -> list[Form]:
    """PyTorch's eager and compiled forms, each on aligned tensors of its own."""
    torch.compiler.reset()
    eager, traced = ([torch.from_numpy(arg).to(device, copy=True) for arg in args] for _ in range(2))
    function: Formula = OWN.get(workload) or (lambda *tensors: FORMULAS[workload](TORCH, *tensors))
    if workload == "layer_norm_backward":
        # PyTorch alone is given the statistics that its forward pass would have saved.
        mean, scale = TORCH.row_mean(eager[0]), normalised(TORCH, eager[0])[1]

        def function(x: Any, w: Any, b: Any, dy: Any) -> Any:
            return torch.ops.aten.native_layer_norm_backward(dy, x, w.shape, mean, scale, w, b, [True] * 3)

    compiled = torch.compile(function, dynamic=False, fullgraph=True)
    return [("PyTorch", lambda: function(*eager)), ("torch.compile", lambda: compiled(*traced))]
