//! The compiler behind `fused-kernel`: a Rust function becomes typed IR, then SIMD Rust and CUDA C.
//!
//! It does no I/O and reads no environment. Its interface serves `fused-kernel-macros` and
//! `fused-kernel-build`, and changes without notice.

#![forbid(unsafe_code)]

mod analysis;
mod autodiff;
mod builtins;
mod cpu;
mod cuda;
mod driver;
mod expand;
mod hash;
mod ir;
mod lower;
mod passes;
mod rewrite;
mod syntax;
#[cfg(feature = "testing")]
pub mod testing;

pub use builtins::library::{library_source, tape_source};
pub use cuda::{CUDA_LAYOUT, CudaSource};
pub use driver::build_scan::{ScannedItem, cuda_sources, needs_other_crates};
pub use driver::dump::DUMP_VARIABLE;
pub use expand::{Environment, expand, resume, unfetched};
pub use hash::content_hash;
pub use syntax::limits::{check_depth, with_large_stack};
pub use syntax::{AnnotatedItem, Marker};
