# shellcheck shell=bash
# Sourced, in the repository's root, before cargo builds this package.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

# candle links the driver, where we only load it. The test driver will do for the linker, even for a real GPU.
REAL_GPU=0 tests/with-cuda true
export LIBRARY_PATH=$CARGO_TARGET_DIR/driver

# The workspace's versions, so that their builds are shared.
cp Cargo.lock tests/candle-cuda
