//! The vocabulary that generated code is written in: one function per operation and type.
//!
//! [`scalar`] defines what each name means. Each level implements the names on one register, and
//! `widths` lifts those to the modules `x1`, `x2` and `x4`, whose vectors are that many registers.
//!
//! A name ends in its type, as in `add_f32`. A vector of any type has `LANES` lanes, so one of `f64` takes
//! twice the registers of one of `f32`. `m32` and `m64` are masks: the results of comparing 32-bit and
//! 64-bit lanes.

#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "families of functions are documented once, on the macro that writes them"
)]

#[macro_use]
mod dispatch;
#[macro_use]
mod operations;
#[macro_use]
mod widths;
#[macro_use]
mod memory;
#[macro_use]
mod strided;
#[macro_use]
mod fields;
#[macro_use]
mod quads;
#[macro_use]
mod derived;
#[macro_use]
mod portable;

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
pub mod baseline;
mod level;
pub mod scalar;
#[cfg(target_arch = "x86_64")]
pub mod scalar_f16c;
#[cfg(test)]
mod tests;

pub use crate::{__fused_kernel_per_level as per_level, __fused_kernel_target as target};
pub(crate) use level::Detected;
pub use level::{Level, UnknownLevel};

/// The two registers of 64-bit lanes that go with one register of 32-bit lanes, low lanes first.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pair<T>(T, T);

/// Tells the optimiser that the branch which calls it is seldom taken.
#[cold]
#[inline(always)]
fn rarely() {}
