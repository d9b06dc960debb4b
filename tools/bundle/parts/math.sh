# shellcheck shell=bash
# That the math functions have the CPU's bits. The tests that need mpmath or NumPy are left out.
executables math test --no-run -p fused-kernel-accuracy --features cuda --test accuracy
rm -f "$bundle/math/sweep"
check test-math "math/accuracy --quiet --skip bounds:: --skip validation:: --skip numpy_s_meanings"
