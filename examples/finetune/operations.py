"""Four of a Llama model's operations, three ways, and how to swap them into transformers' model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import fused_llama
import torch
from torch import Tensor
from torch.nn import functional

# The label of a position that has no part in the loss.
IGNORED = -100


class Operations(NamedTuple):
    rms_norm: Callable[[Tensor, Tensor, float], Tensor]
    rope: Callable[[Tensor, Tensor, Tensor], Tensor]
    swiglu: Callable[[Tensor, Tensor], Tensor]
    # The loss of each token.
    cross_entropy: Callable[[Tensor, Tensor], Tensor]


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps))


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), dim=-1) * sin


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, ignore_index=IGNORED, reduction="none")


def operations(name: str) -> Operations:
    """Our kernels, PyTorch's operations as transformers uses them, or those compiled one by one."""
    eager = Operations(rms_norm, rope, swiglu, cross_entropy)
    if name == "fused":
        return Operations(fused_llama.rms_norm, fused_llama.rope, fused_llama.swiglu, fused_llama.cross_entropy)
    if name == "compiled":
        return Operations(*(torch.compile(function, fullgraph=True, dynamic=False) for function in eager))
    return eager


def swap_in(model: Any, ops: Operations) -> None:
    """Makes the model use these operations. The first three then serve every Llama model in the process."""
    from transformers.models.llama import modeling_llama as llama

    def norm(self: Any, x: Tensor) -> Tensor:
        return ops.rms_norm(x, self.weight, self.variance_epsilon)

    def rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        cos, sin = cos[:, None], sin[:, None]
        return ops.rope(q, cos, sin), ops.rope(k, cos, sin)

    def feed_forward(self: Any, x: Tensor) -> Tensor:
        return self.down_proj(ops.swiglu(self.gate_proj(x), self.up_proj(x)))

    def loss(logits: Tensor, labels: Tensor, **_: Any) -> Tensor:
        following = functional.pad(labels[:, 1:], (0, 1), value=IGNORED).flatten()
        return ops.cross_entropy(logits.flatten(0, 1), following).sum() / (following != IGNORED).sum()

    llama.LlamaRMSNorm.forward = norm
    llama.apply_rotary_pos_emb = rotate
    llama.LlamaMLP.forward = feed_forward
    model.loss_function = loss
