//! The benchmark's kernels and nothing else, for `benches/build-cost`.

#![allow(
    missing_docs,
    reason = "they are public only so that they are compiled"
)]

#[path = "../src/bin/compare/kernels.rs"]
pub mod kernels;
