//! Runs calls on the CPU. Nothing here is generic over kernels.
//!
//! [`plan`] decides how a call runs, with no `unsafe`. [`exec`] runs the plan, and [`transfer`] has
//! the strided copies that it needs.

mod backends;
mod exec;
mod plan;
#[cfg(test)]
mod tests;
mod transfer;

pub use self::backends::{Cpu, Parallel, Reference, Serial};
pub use self::exec::Threads;
pub(crate) use self::exec::{FirstFailure, Line, invoke};
pub use self::plan::Strategy;
pub(crate) use self::transfer::{Axis, CopyLoops, copy_strided};
