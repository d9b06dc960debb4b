"""Print the first 20 losses of the same network in PyTorch, given the data and initial weights on stdin."""

import json
import sys

import torch
from torch.nn import functional

start = json.load(sys.stdin)


def tensor(array: list[list[int]], dtype: torch.dtype) -> torch.Tensor:
    shape, values = array
    return torch.tensor(values, dtype=dtype).reshape(shape)


weights = [tensor(each, torch.float64).requires_grad_() for each in start["weights"]]
w1, b1, gain, shift, w2, b2, w3 = weights
places = tensor(start["places"], torch.float64).split(start["batch"])
labels = tensor(start["labels"], torch.int64).split(start["batch"])
optimiser = torch.optim.AdamW(weights, weight_decay=0.01)

for step in range(20):
    batch = step % len(places)
    hidden = functional.gelu(places[batch] @ w1 + b1)
    hidden = functional.layer_norm(hidden, gain.shape, gain, shift)
    logits = functional.gelu(hidden @ w2 + b2) @ w3
    loss = functional.cross_entropy(logits, labels[batch])
    print(loss.item())
    optimiser.zero_grad()
    loss.backward()
    optimiser.param_groups[0]["lr"] = start["rate"] * (1 - step / start["steps"])
    optimiser.step()
