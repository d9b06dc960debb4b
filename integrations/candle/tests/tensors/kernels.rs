//! The kernels under test, and the same from candle's operations.

use fused_kernel::fused;
use fused_kernel::ndarray::ArrayViewMut1;
use fused_kernel::prelude::*;
use fused_kernel_candle::candle_core::{D, Result, Tensor};

#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16), grad, reduce)]
pub fn lever(x: Real, y: Real, offset: Real) -> Real {
    x * x * y + offset
}

pub fn composed_lever(x: &Tensor, y: &Tensor, offset: f64) -> Result<Tensor> {
    x.sqr()?.broadcast_mul(y)? + offset
}

#[fused_kernel(storage(bf16), grad(x, weight))]
pub fn rms_norm(x: &[f32], weight: &[f32], eps: Full, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * weight[i];
    }
}

pub fn composed_rms_norm(x: &Tensor, weight: &Tensor, eps: f64) -> Result<Tensor> {
    let root = (x.sqr()?.mean_keepdim(D::Minus1)? + eps)?.sqrt()?;
    x.broadcast_div(&root)?.broadcast_mul(weight)
}

#[fused_kernel(grad)]
pub fn many(a: f64, b: f64, c: f64, d: f64, e: f64, f: f64) -> (f64, u32, f64) {
    (a * b + c * d + e * f, u32::from(a > 0.0), a * f - c)
}

/// The two float results of `many`.
pub fn composed_many(x: &[Tensor]) -> Result<[Tensor; 2]> {
    let product = |i: usize, j: usize| x[i].broadcast_mul(&x[j]);
    let first = product(0, 1)?.broadcast_add(&product(2, 3)?)?;
    let first = first.broadcast_add(&product(4, 5)?)?;
    let second = product(0, 5)?.broadcast_sub(&x[2])?;
    Ok([first.clone(), second.broadcast_as(first.shape())?])
}

#[fused_kernel(types(Int = [u8, u32, i16, i32, i64]))]
pub fn capped(x: Int, cap: Int) -> Int {
    x.min(cap)
}

#[fused_kernel]
pub fn masked(keep: bool, x: f32, otherwise: Option<f32>) -> (f32, bool, usize) {
    let y = if keep { x } else { otherwise.unwrap_or(0.0) };
    (y, keep == (x > 1.0), usize::from(keep))
}

#[fused_kernel(grad)]
pub fn look_up(row: usize, #[index] column: usize, table: ArrayView2<f32>) -> f32 {
    table[[row, column]]
}

#[fused_kernel(grad)]
pub fn segment_sums(segment: u32, x: f32, mut sums: ArrayViewMut1<f32>) -> f32 {
    sums[segment as usize] += x * x;
    3.0 * x
}

#[fused_kernel(grad)]
pub fn dropout(x: f32, rng: &mut Rng) -> f32 {
    if rng.uniform::<f32>() < 0.5 {
        0.0
    } else {
        2.0 * x
    }
}

#[fused_kernel]
pub fn descend(weight: &mut f32, momentum: &mut f32, gradient: f32) {
    *momentum = 0.5 * *momentum + gradient;
    *weight -= 0.25 * *momentum;
}

#[fused_kernel(types(Real = [f32, f64]))]
pub fn ramp(#[index] i: usize, step: Real) -> Real {
    i as Real * step
}

#[fused]
#[derive(Clone, Copy)]
pub struct Line {
    pub slope: f32,
    pub offset: f32,
}

#[fused_kernel(grad(x), jvp(x), jacobian(x))]
pub fn squared_height(x: f32, line: Line) -> f32 {
    (line.slope * x + line.offset).powi(2)
}

#[fused_fn]
fn higher(a: (f32, u32), b: (f32, u32)) -> (f32, u32) {
    if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) {
        a
    } else {
        b
    }
}

#[fused_kernel(combine = higher)]
pub fn peak(x: f32, #[index] i: usize) -> (f32, u32) {
    (x, i as u32)
}

#[fused_kernel]
pub fn quantised(x: f32) -> i8 {
    x as i8
}
