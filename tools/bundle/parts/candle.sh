# shellcheck shell=bash disable=SC2016
# The tests of fused-kernel-candle, on candle's CUDA tensors.
(
    source tests/candle-cuda/prepare.sh
    rust_tests --manifest-path tests/candle-cuda/Cargo.toml
)

# They link the driver as `libcuda.so`, but many machines have only `libcuda.so.1`. This empty library leads from one to the other.
mkdir "$bundle/driver"
cc -shared -Wl,-soname,libcuda.so.1 -o "$target/libcuda-name.so" -x c /dev/null
cc -shared -Wl,--no-as-needed -o "$bundle/driver/libcuda.so" "$target/libcuda-name.so"
check test-candle-candle 'LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}driver candle-tests/candle --quiet'
