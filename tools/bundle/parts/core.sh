# shellcheck shell=bash
# The suites that run kernels on a GPU, less the tests that need cargo, cuobjdump or NumPy.
suites=(arrays calls complex cuda gradients language meaning real regressions shortcuts tape types)
rust_tests -p fused-kernel-tests --features cuda "${suites[@]/#/--test=}" -- --skip crates:: --skip sass:: --skip numpy_s_meanings
