# shellcheck shell=bash
# The suites that run kernels on a GPU, less the tests that need cargo or cuobjdump.
suites=(arrays calls complex cuda gradients language meaning portable real regressions shortcuts tape types)
rust_tests -p fused-kernel-tests --features cuda "${suites[@]/#/--test=}"
check test-core-cuda 'core-tests/cuda --quiet --skip crates:: --skip sass::'
