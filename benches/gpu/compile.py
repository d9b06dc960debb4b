"""Compiles the peers, which needs no GPU. usage: compile.py ROWS COLUMNS FOLDER [ARCHITECTURE]

Each NAME-TYPE.json in the folder has a kernel's PTX and says how to launch it, and NAME-TYPE.cubin has its machine code.
ROWS is a multiple of 64. The default architecture is 80, whose PTX runs on later GPUs too.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import peers
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# The longest row that a program holds in registers.
MAX_BLOCK = 16384
TYPES = {"part": "*fp32", "ids": "*i32", "zeros": "*i32", "pixels": "*u8", "bins": "*i32"}


class Launch(NamedTuple):
    kernel: triton.JITFunction
    constants: dict[str, int]
    warps: int
    grid: tuple[int, int]


def launches(rows: int, cols: int) -> Iterator[Launch]:
    n, row = rows * cols, triton.next_power_of_2(cols)
    row_warps, pieces = min(max(row // 512, 1), 16), triton.cdiv(cols, 1024)
    for kernel in (peers.axpby, peers.swiglu, peers.histogram):
        yield Launch(kernel, {"BLOCK": 1024}, 4, (triton.cdiv(n, 1024), 1))
    for kernel in (peers.bias_gelu, peers.blur, peers.embedding, peers.embedding_grad, peers.one_token_grad):
        yield Launch(kernel, {"BLOCK": 1024}, 4, (rows, pieces))
    if row > MAX_BLOCK:
        for kernel in (peers.long_softmax, peers.long_rms_norm, peers.long_layer_norm):
            yield Launch(kernel, {"BLOCK": 4096}, 16, (rows, 1))
    else:
        for kernel in (peers.softmax, peers.rms_norm, peers.layer_norm):
            yield Launch(kernel, {"BLOCK": row}, row_warps, (rows, 1))
        yield Launch(peers.layer_norm_grad, {"BLOCK": row, "ROWS": 64}, min(2 * row_warps, 16), (rows // 64, 1))
    yield Launch(peers.bias_gelu_grad, {"BLOCK": 1024, "ROWS": 32}, 4, (rows // 32, pieces))
    yield Launch(peers.total, {"BLOCK": 4096, "ROWS": 8}, 8, (triton.cdiv(n, 8 * 4096), 1))
    yield Launch(peers.add_transposed, {"BLOCK": 64}, 8, (rows // 64, triton.cdiv(cols, 64)))


def build(launch: Launch, element: str, sizes: dict[str, int], target: GPUTarget, stem: Path) -> None:
    names = launch.kernel.arg_names
    types = TYPES | dict.fromkeys(sizes, "i32") | dict.fromkeys(launch.constants, "constexpr")
    signature = {name: types.get(name, f"*{element}") for name in names}
    passed = [name for name in names if name not in launch.constants]
    # Triton's launcher tells the compiler which arguments are multiples of 16.
    aligned = {(names.index(name),): [["tt.divisibility", 16]] for name in passed if sizes.get(name, 0) % 16 == 0}
    source = ASTSource(launch.kernel, signature, launch.constants, aligned)
    compiled = triton.compile(source, target=target, options={"num_warps": launch.warps})
    ptx = compiled.asm["ptx"]
    description = {
        "ptx": ptx,
        "entry": compiled.name,
        "arguments": passed,
        "parameters": len(re.findall(r"^\s*\.param .*_param_\d+", ptx, re.MULTILINE)),
        "grid": launch.grid,
        "threads": 32 * launch.warps,
        "shared": compiled.metadata.shared,
    }
    stem.with_suffix(".json").write_text(json.dumps(description))
    stem.with_suffix(".cubin").write_bytes(compiled.asm["cubin"])


def main() -> None:
    os.environ.update(TRITON_DISABLE_LINE_INFO="1", TRITON_DEFAULT_FP_FUSION="1")
    rows, cols, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    target = GPUTarget("cuda", int(sys.argv[4]) if sys.argv[4:] else 80, 32)
    sizes = {"rows": rows, "cols": cols, "n": rows * cols}
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.json"):
        stale.unlink()
    for launch in launches(rows, cols):
        workload = launch.kernel.__name__.removeprefix("long_")
        for name, element in (("f32", "fp32"), ("bf16", "bf16")):
            build(launch, element, sizes, target, folder / f"{workload}-{name}")


if __name__ == "__main__":
    main()
