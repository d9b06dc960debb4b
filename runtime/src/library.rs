//! The compiler's library as plain Rust, so that scalar calls give the bits that kernels give.

#![allow(
    missing_docs,
    clippy::approx_constant,
    clippy::manual_range_contains,
    clippy::needless_range_loop,
    reason = "this is written in the kernel language"
)]

use crate::simd::scalar::{
    div_f32 as moderate_div_f32, div_f64 as moderate_div_f64, exponent_f32, exponent_f64,
    mantissa_f32, mantissa_f64, mul_hi_u32, mul_hi_u64, scale_f32, scale_f64,
};

fused_kernel_macros::library!();
