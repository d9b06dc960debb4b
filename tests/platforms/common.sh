# shellcheck shell=bash
# Sourced by the checks of other platforms. They run on an x86-64 Debian, and build in target/platforms.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
root=$PWD
export CARGO_TARGET_DIR=$root/target/platforms CARGO_INCREMENTAL=0
linux=x86_64-unknown-linux-gnu

fail() {
    echo "error: $*" >&2
    exit 1
}

# debian PACKAGE..: installs them, unless they are all there.
debian() {
    dpkg --status "$@" >/dev/null 2>&1 ||
        { apt-get -qq update && apt-get -qq install --no-install-recommends "$@" >/dev/null; } ||
        fail "as root, run: apt-get install $*"
}

# One Rust serves every target, so that the macro and its dependencies are built once.
rust=1.90.0
toolchain=$root/target/tools/rust-cross-$rust
if [[ ! -x $toolchain/bin/cargo ]]; then
    command -v micromamba >/dev/null || fail "micromamba is missing; it fetches Rust $rust from conda-forge"
    micromamba create --quiet --yes --prefix "$toolchain" --override-channels --channel conda-forge --no-deps \
        {rust,rust-src}=$rust \
        rust-std-{{x86_64,aarch64}-{unknown-linux-gnu,apple-darwin},x86_64-pc-windows-msvc,wasm32-unknown-unknown}=$rust
fi
export PATH=$toolchain/bin:$PATH RUSTC=$toolchain/bin/rustc

# The arguments of `cargo test`: the script's own, or else those that `select_suites` gives.
selection=("$@")

# select_suites SUITE..: by default, run the runtime's own tests and these suites of tests/tests.
select_suites() {
    [[ ${#selection[@]} != 0 ]] || selection=(-p fused-kernel -p fused-kernel-tests --lib "${@/#/--test=}")
}

# traced NAME TARGET: runs the selected tests, and keeps a hash of each result's bits in a trace of that name.
traced() {
    local trace=$CARGO_TARGET_DIR/traces/$1
    mkdir -p "${trace%/*}"
    : >"$trace"
    echo "== $1"
    FUSED_TEST_TRACE=$trace cargo test --quiet --locked --no-fail-fast --target "$2" "${selection[@]}"
    [[ -s $trace ]] || fail "these tests record no results to compare"
    sort --output "$trace" "$trace"
}

# like_linux NAME TARGET: the selected tests pass on that target, and their results have the bits that they have here.
like_linux() {
    traced "$@"
    diff "$CARGO_TARGET_DIR"/traces/{linux,"$1"} || fail "$1: those results differ from this machine's"
    echo "ok: $1: all $(wc -l <"$CARGO_TARGET_DIR/traces/$1") results have this machine's bits"
}

# compiles TARGET..: the runtime, with the features for CUDA and NumPy, and a suite of kernels pass `cargo check`.
# There is no nvcc for these targets, and a crate must build without one.
compiles() {
    NVCC=/no/nvcc PYO3_CROSS_PYTHON_VERSION=3.11 cargo check --quiet --locked "${@/#/--target=}" \
        -p fused-kernel -p fused-kernel-tests --features fused-kernel/cuda,fused-kernel/numpy --test portable
    echo "ok: compiles for $*"
}
