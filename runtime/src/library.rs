//! The compiler's library as plain Rust, so that scalar calls give the bits that kernels give.

#![allow(
    missing_docs,
    clippy::approx_constant,
    clippy::manual_range_contains,
    clippy::needless_range_loop,
    reason = "this is written in the kernel language"
)]

use crate::simd::scalar::{
    exponent_f32, exponent_f64, mantissa_f32, mantissa_f64, mul_hi_u32, mul_hi_u64, scale_f32,
    scale_f64,
};

include!("../../compiler/library/arithmetic.rs");
include!("../../compiler/library/coefficients_f32.rs");
include!("../../compiler/library/coefficients_f64.rs");
include!("../../compiler/library/erf.rs");
include!("../../compiler/library/exp.rs");
include!("../../compiler/library/gamma.rs");
include!("../../compiler/library/hyperbolic.rs");
include!("../../compiler/library/inverse_trig.rs");
include!("../../compiler/library/log.rs");
include!("../../compiler/library/power.rs");
include!("../../compiler/library/random.rs");
include!("../../compiler/library/rounding.rs");
include!("../../compiler/library/trig.rs");
