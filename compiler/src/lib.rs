//! The compiler behind `fused-kernel`: a Rust function becomes typed IR, then SIMD Rust and CUDA C.
//!
//! It does no I/O and reads no environment. Its interface serves `fused-kernel-macros` and
//! `fused-kernel-build`, and changes without notice.

mod analysis;
mod candidates;
mod compile;
mod cpu;
mod dump;
mod emit;
mod error;
mod expand;
mod gradient;
mod hash;
mod ir;
mod library;
mod limits;
mod lower;
mod ops;
mod passes;
mod program;
mod signature;
mod source;
#[cfg(feature = "testing")]
pub mod testing;

pub use candidates::cuda_sources;
pub use dump::DUMP_VARIABLE;
pub use emit::cuda::CudaSource;
pub use expand::{Environment, expand, resume};
pub use hash::content_hash;
pub use library::library_source;
pub use limits::{check_depth, with_large_stack};
pub use source::{Marked, Marker};
