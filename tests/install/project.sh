# shellcheck shell=bash
# Sourced by the checks that use fused-kernel from a new project, outside the checkout.
set -euo pipefail
[[ -n ${WITH_CUDA:-} ]] || WITH_CUDA=1 exec tests/with-cuda "$0"
unset FUSED_KERNEL_CACHE

root=$PWD
export CARGO_TARGET_DIR=$root/target/install CARGO_PROFILE_DEV_DEBUG=false
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
published=(fused-kernel-compiler fused-kernel-macros fused-kernel-build fused-kernel fused-kernel-candle)

fail() {
    echo "error: $*" >&2
    exit 1
}

# new_project NAME SOURCE: enters a new project. SOURCE says where the crates are, as in `git = ".."`.
new_project() {
    cargo new --quiet --vcs none "$scratch/$1"
    cd "$scratch/$1"
    cp "$root/tests/install/build.rs" .
    cp "$root/tests/install/main.rs" src
    cat >>Cargo.toml <<TOML
fused-kernel = { $2, features = ["cuda"] }

[build-dependencies]
fused-kernel-build = { $2 }
TOML
}

# new_candle_project NAME SOURCE: the same, for a program on candle's tensors.
new_candle_project() {
    cargo new --quiet --vcs none "$scratch/$1"
    cd "$scratch/$1"
    cp "$root/tests/install/candle.rs" src/main.rs
    printf '%s = { %s }\n' fused-kernel "$2" fused-kernel-candle "$2" >>Cargo.toml
}

# Makes a repository of the working tree, uncommitted changes included, and prints its URL.
git_url() {
    local repository=$CARGO_TARGET_DIR/repository
    git init --quiet --bare "$repository"
    local git=(git -C "$root" --git-dir "$repository" --work-tree . -c user.name=test -c user.email=)
    "${git[@]}" add --all
    "${git[@]}" diff --cached --quiet || "${git[@]}" commit --quiet --no-gpg-sign --message Snapshot
    echo "file://$repository"
}

# expect TEXT COMMAND..: the command succeeds, and prints exactly that.
expect() {
    local said
    said=$("${@:2}")
    [[ $said == "$1" ]] || fail "\`${*:2}\` printed '$said', not '$1'"
    echo "ok: ${PWD##*/}: $said"
}
