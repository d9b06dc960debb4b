//! The four operations between a transformer's matrix products.
#![allow(
    clippy::needless_range_loop,
    reason = "one index names a position in several rows"
)]

use fused_kernel::prelude::*;

/// Scales a row to a root mean square of 1, then by `weight`.
#[fused_kernel(storage(f16, bf16), grad(x, weight))]
pub fn rms_norm(x: &[f32], weight: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * weight[i];
    }
}

/// Rotates each point `(x[i], x[half + i])` by an angle of its own.
#[fused_kernel(storage(f16, bf16), grad)]
pub fn rope(x: &[f32], #[dim(half)] cos: &[f32], #[dim(half)] sin: &[f32], #[out] y: &mut [f32]) {
    let half = cos.len();
    assert!(x.len() == 2 * half, "`x` must be twice as long as `cos`");
    for i in 0..half {
        y[i] = x[i] * cos[i] - x[half + i] * sin[i];
    }
    for i in 0..half {
        y[half + i] = x[half + i] * cos[i] + x[i] * sin[i];
    }
}

/// The softmax of `scale * x[..=last]`, followed by zeros.
#[fused_kernel(storage(f16, bf16), grad(x))]
pub fn causal_softmax(x: &[f32], last: usize, scale: f32, #[out] p: &mut [f32]) {
    let seen = &x[..=last];
    let top = seen
        .iter()
        .map(|v| v * scale)
        .fold(f32::NEG_INFINITY, f32::max);
    let share = 1.0 / seen.iter().map(|v| (v * scale - top).exp()).sum::<f32>();
    for i in 0..seen.len() {
        p[i] = (seen[i] * scale - top).exp() * share;
    }
}

/// The gated activation of the feed-forward block.
#[fused_kernel(storage(f16, bf16), grad)]
pub fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}
