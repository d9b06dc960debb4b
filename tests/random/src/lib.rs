//! Random kernels, compared with what rustc makes of them.
//!
//! A [`Campaign`] writes [`Program`]s into a crate, builds it as a user's crate is built, and runs
//! it. That crate calls the package in `harness/`.

mod campaign;
mod generate;

mod scalar;

pub use campaign::{Campaign, Finding, Report};
pub use generate::{Program, Role};
pub use scalar::{Bits, Scalar};
