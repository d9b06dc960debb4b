# shellcheck shell=bash
# The tests of fused-kernel-candle, on candle's CUDA tensors. They link the driver, by the name `libcuda.so`.
(
    source tests/candle-cuda/prepare.sh
    rust_tests --manifest-path tests/candle-cuda/Cargo.toml
)
