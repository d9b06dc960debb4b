"""Fine-tunes SmolLM2-135M-Instruct on the CPU for a few steps, with four of its operations replaced.

Prints each step's loss, and then a line of JSON with the losses, times and memory.
"""

import argparse
import json
import resource
import sys
import time

import torch
from operations import IGNORED, operations, swap_in
from transformers import AutoTokenizer, LlamaForCausalLM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH, LENGTH = 2, 128


def conversation(first: int) -> list[dict[str, str]]:
    """A few turns of a made-up task: to give squares in a fixed wording."""
    turns = []
    for number in range(first, first + 3):
        turns.append({"role": "user", "content": f"Square {number}."})
        turns.append({"role": "assistant", "content": f"{number} times itself makes {number**2}."})
    return turns


def batches(steps: int) -> list[dict[str, torch.Tensor]]:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer.apply_chat_template(
        [conversation(3 * row + 2) for row in range(steps * BATCH)],
        padding="max_length",
        truncation=True,
        max_length=LENGTH,
        return_tensors="pt",
    )
    tokens["labels"] = tokens["input_ids"].masked_fill(tokens["attention_mask"] == 0, IGNORED)
    return [{key: value[step * BATCH :][:BATCH] for key, value in tokens.items()} for step in range(steps)]


def peak_bytes() -> int:
    """The most memory that the process has had resident."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def saved_bytes(model: torch.nn.Module, batch: dict[str, torch.Tensor]) -> int:
    """The memory that a forward pass keeps for the backward one, besides the weights."""
    storages = {}

    def count(tensor: torch.Tensor) -> torch.Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        model(**batch, use_cache=False)
    weights = {weight.untyped_storage().data_ptr() for weight in model.parameters()}
    return sum(storage.nbytes() for address, storage in storages.items() if address not in weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", nargs="?", default="fused", choices=["fused", "eager", "compiled"])
    parser.add_argument("--steps", type=int, default=4)
    options = parser.parse_args()

    data = batches(options.steps)
    model = LlamaForCausalLM.from_pretrained(MODEL, dtype=torch.float32).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    losses: list[float] = []
    seconds: list[float] = []
    start = time.perf_counter()
    if options.way != "eager":
        swap_in(model, operations(options.way))
    for step, batch in enumerate(data):
        loss = model(**batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start - sum(seconds))
        print(f"step {step}: loss {losses[-1]:.6f}, {seconds[-1]:.2f} s", flush=True)
    memory = {"peak_bytes": peak_bytes(), "saved_bytes": saved_bytes(model, data[0])}
    print(json.dumps({"losses": losses, "seconds": seconds, **memory}))


if __name__ == "__main__":
    main()
