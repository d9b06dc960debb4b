//! One kernel for each function. They are written out because the build script sees no macro's output.

#![allow(missing_docs, reason = "each kernel is the function in its name")]

use fused_kernel::prelude::*;

#[fused_kernel(types(Real = [f32, f64]))]
pub fn exp_of(x: Real) -> Real {
    x.exp()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn exp2_of(x: Real) -> Real {
    x.exp2()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn exp_m1_of(x: Real) -> Real {
    x.exp_m1()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn ln_of(x: Real) -> Real {
    x.ln()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn log2_of(x: Real) -> Real {
    x.log2()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn log10_of(x: Real) -> Real {
    x.log10()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn ln_1p_of(x: Real) -> Real {
    x.ln_1p()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn sin_of(x: Real) -> Real {
    x.sin()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn cos_of(x: Real) -> Real {
    x.cos()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn tan_of(x: Real) -> Real {
    x.tan()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn asin_of(x: Real) -> Real {
    x.asin()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn acos_of(x: Real) -> Real {
    x.acos()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn atan_of(x: Real) -> Real {
    x.atan()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn sinh_of(x: Real) -> Real {
    x.sinh()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn cosh_of(x: Real) -> Real {
    x.cosh()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn tanh_of(x: Real) -> Real {
    x.tanh()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn asinh_of(x: Real) -> Real {
    x.asinh()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn acosh_of(x: Real) -> Real {
    x.acosh()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn atanh_of(x: Real) -> Real {
    x.atanh()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn cbrt_of(x: Real) -> Real {
    x.cbrt()
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn sigmoid_of(x: Real) -> Real {
    sigmoid(x)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn rsqrt_of(x: Real) -> Real {
    rsqrt(x)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn erf_of(x: Real) -> Real {
    erf(x)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn erfc_of(x: Real) -> Real {
    erfc(x)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn lgamma_of(x: Real) -> Real {
    lgamma(x)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn log_of(x: Real, y: Real) -> Real {
    x.log(y)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn powf_of(x: Real, y: Real) -> Real {
    x.powf(y)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn atan2_of(x: Real, y: Real) -> Real {
    x.atan2(y)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn hypot_of(x: Real, y: Real) -> Real {
    x.hypot(y)
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn powi_of(x: Real, y: Real) -> Real {
    x.powi(y as i32)
}
