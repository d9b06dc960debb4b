//! The workloads, as a user would write them.

use fused_kernel::ndarray::ArrayViewMut1;
use fused_kernel::prelude::*;

#[fused_kernel(storage(bf16))]
pub(crate) fn axpby(a: f32, x: f32, b: f32, y: f32) -> f32 {
    a * x + b * y
}

#[fused_kernel(storage(bf16))]
pub(crate) fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}

#[fused_kernel(grad, storage(bf16))]
pub(crate) fn bias_gelu(x: f32, bias: f32) -> f32 {
    let v = x + bias;
    0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044715 * v * v * v)).tanh())
}

#[fused_kernel(storage(bf16))]
pub(crate) fn softmax(x: &[f32], #[out] p: &mut [f32]) {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = x.iter().map(|v| (v - top).exp()).sum();
    for i in 0..x.len() {
        p[i] = (x[i] - top).exp() / total;
    }
}

#[fused_kernel(storage(bf16))]
pub(crate) fn rms_norm(x: &[f32], w: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * w[i];
    }
}

#[fused_kernel(grad(x, w, b), storage(bf16))]
pub(crate) fn layer_norm(x: &[f32], w: &[f32], b: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let n = x.len() as f32;
    let mean = x.iter().sum::<f32>() / n;
    let variance = x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n;
    let scale = 1.0 / (variance + eps).sqrt();
    for i in 0..x.len() {
        y[i] = (x[i] - mean) * scale * w[i] + b[i];
    }
}

#[fused_kernel(reduce, storage(bf16))]
pub(crate) fn total(x: f32) -> f32 {
    x
}

#[fused_kernel(storage(bf16))]
pub(crate) fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[fused_kernel(storage(bf16))]
pub(crate) fn blur(#[index] [y, x]: [usize; 2], image: ArrayView2<f32>) -> f32 {
    let (h, w) = image.dim();
    let mut sum = 0.0;
    for dy in -1..=1 {
        for dx in -1..=1 {
            let row = (y as i32 + dy).clamp(0, h as i32 - 1);
            let column = (x as i32 + dx).clamp(0, w as i32 - 1);
            sum += image[[row as usize, column as usize]];
        }
    }
    sum / 9.0
}

#[fused_kernel]
pub(crate) fn histogram(v: u8, mut bins: ArrayViewMut1<u32>) {
    bins[v as usize] += 1;
}

#[fused_kernel(grad, storage(bf16))]
pub(crate) fn embedding(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i]];
    }
}

/// With `fast_math` its gradient uses float atomics, as Triton's does.
#[fused_kernel(grad, fast_math, storage(bf16))]
pub(crate) fn fast_embedding(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i]];
    }
}
