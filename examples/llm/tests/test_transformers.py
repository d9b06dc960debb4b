"""Checks the logits, greedy tokens and text of the `llm` command against Python's transformers.

usage: test_transformers.py LLM
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer, GenerationConfig, LlamaConfig, LlamaForCausalLM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful assistant."
TOLERANCE = 1e-3


def compare(llm: str, name: str, prompt: str, *, tokens: int, chat: bool) -> None:
    """Exits with the first difference between the two implementations."""
    with tempfile.NamedTemporaryFile() as file:
        options = ["--model", name, "--tokens", str(tokens), "--trace", file.name]
        options += ["--system", SYSTEM] if chat else ["--raw"]
        run = subprocess.run([llm, *options, prompt], stdout=subprocess.PIPE, check=True)
        trace = load_file(file.name)

    tokenizer = AutoTokenizer.from_pretrained(name)
    if chat:
        turns = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    else:
        inputs = tokenizer(prompt, return_tensors="pt")
    greedy = GenerationConfig(max_new_tokens=tokens, do_sample=False, output_logits=True, return_dict_in_generate=True)
    model = LlamaForCausalLM.from_pretrained(name, dtype=torch.float32)
    expected = model.generate(**inputs, generation_config=greedy)
    read = inputs["input_ids"][0].tolist()
    answer = expected.sequences[0, len(read) :].tolist()
    text = tokenizer.decode(answer, skip_special_tokens=True)

    for what, ours, theirs in [
        ("prompt's tokens", trace["prompt"].tolist(), read),
        ("greedy tokens", trace["answer"].tolist(), answer),
        ("texts", run.stdout.decode(), text + "\n"),
    ]:
        if ours != theirs:
            sys.exit(f"{name}: the {what} differ:\n{ours!r}\n{theirs!r}")
    logits = torch.cat(expected.logits)
    error = (trace["logits"] - logits).abs().max().item()
    summary = f"logits up to {logits.abs().max():.0f} differ by {error:.1e}"
    if not error <= TOLERANCE:
        sys.exit(f"{name}: {summary}")
    print(f"{len(read)} + {len(answer)} tokens agree; {summary}: {text!r}")


def save_random_model(folder: Path) -> None:
    """Differs from SmolLM2 wherever it can: an untied head, wide heads, one key head, f16 weights."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=40,
        intermediate_size=72,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=1,
        head_dim=18,
        rope_parameters={"rope_type": "default", "rope_theta": 300.0},
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main(llm: str) -> None:
    compare(llm, MODEL, "What is the capital of France?", tokens=32, chat=True)
    compare(llm, MODEL, "Explain how a rainbow forms.", tokens=64, chat=True)
    # The answer crosses position 256, where the key cache grows.
    counting = ", ".join(map(str, range(1, 64)))
    compare(llm, MODEL, f"Zählen: {counting},", tokens=24, chat=False)
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(Path(folder))
        compare(llm, folder, "Once upon a time", tokens=16, chat=False)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
