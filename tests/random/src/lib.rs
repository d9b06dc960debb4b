//! Random kernels, compared with what rustc makes of them.
//!
//! A [`Campaign`] writes [`Program`]s into a crate, builds it as a user's crate is built, and runs
//! it. That crate calls the package in `harness/`. [`Family::interpret`] needs no build: it checks
//! the passes and the gradients in the compiler's IR interpreter.

mod campaign;
mod differentiable;
mod generate;
#[cfg(feature = "interpreter")]
mod interpret;
mod scalar;

pub use campaign::{Campaign, Finding, Report};
pub use differentiable::{Differentiable, opaque_helper};
pub use generate::{Program, Role};
#[cfg(feature = "interpreter")]
pub use interpret::{Family, Inputs, Tally};
pub use scalar::{Bits, Scalar};
