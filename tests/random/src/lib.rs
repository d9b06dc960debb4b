//! Random kernels, compared with what rustc makes of them, or checked in an IR interpreter.
//!
//! A [`Campaign`] writes [`Program`]s into a crate, builds it as a user's crate is built, and runs
//! it. That crate calls the package in `harness/`. [`Family::interpret`] needs no build.

#[cfg(feature = "compiler")]
mod campaign;
mod differences;
mod differentiable;
mod generate;
mod glue;
#[cfg(feature = "compiler")]
mod interpret;
mod operand;
mod phrases;
mod program;
mod scalar;

#[cfg(feature = "compiler")]
pub use campaign::{Campaign, Finding, Report};
pub use differences::{Precision, Verdict, is_close, weighted_sum};
#[cfg(feature = "compiler")]
pub use interpret::{Inputs, Tally, kernels_in};
pub use operand::{Addressing, Extent, Role};
pub use program::{Family, Program, Reduction};
pub use scalar::{Bits, Scalar};
