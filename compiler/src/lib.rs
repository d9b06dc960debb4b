//! The compiler behind `fused-kernel`: a Rust function becomes typed IR, then SIMD Rust and CUDA C.
//!
//! It does no I/O and reads no environment. Its interface serves `fused-kernel-macros` and
//! `fused-kernel-build`, and changes without notice.
#![allow(dead_code, reason = "the front end is not connected yet")]

mod emit;
mod expand;
mod hash;
mod ir;
mod program;
mod signature;

pub use emit::cuda::CudaSource;
pub use hash::content_hash;
