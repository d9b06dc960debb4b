//! Everything in the network but its matrix products. No backward pass is written here.

use fused_kernel::prelude::*;

/// A point on one of `arms` spirals, and that spiral's number, which is its label.
#[fused_kernel]
pub fn spiral(arms: f32, noise: f32, rng: &mut Rng) -> ([f32; 2], u32) {
    let (arm, radius) = (
        (arms * rng.uniform::<f32>()).floor(),
        rng.uniform::<f32>().sqrt(),
    );
    let angle = std::f32::consts::TAU * (arm / arms + radius) + noise * rng.normal::<f32>();
    (
        [2.0 * radius * angle.cos(), 2.0 * radius * angle.sin()],
        arm as u32,
    )
}

#[fused_kernel]
pub fn normal(deviation: f32, rng: &mut Rng) -> f32 {
    deviation * rng.normal::<f32>()
}

#[fused_kernel(grad)]
pub fn bias_gelu(x: f32, bias: f32) -> f32 {
    let x = x + bias;
    0.5 * x * (1.0 + erf(x * std::f32::consts::FRAC_1_SQRT_2))
}

#[fused_kernel(grad)]
pub fn layer_norm(x: &[f32], gain: &[f32], shift: &[f32], #[out] y: &mut [f32]) {
    let n = x.len() as f32;
    let mean = x.iter().sum::<f32>() / n;
    let variance = x.iter().map(|v| (v - mean).powi(2)).sum::<f32>() / n;
    let scale = rsqrt(variance + 1e-5);
    for i in 0..x.len() {
        y[i] = (x[i] - mean) * scale * gain[i] + shift[i];
    }
}

#[fused_kernel(grad, reduce)]
pub fn cross_entropy(logits: &[f32], label: u32) -> f32 {
    let top = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = logits.iter().map(|v| (v - top).exp()).sum();
    total.ln() + top - logits[label as usize]
}

/// One if no other class scores as high as the label.
#[fused_kernel(reduce)]
pub fn is_right(logits: &[f32], label: u32) -> f32 {
    let own = logits[label as usize];
    if logits.iter().filter(|v| **v >= own).count() == 1 {
        1.0
    } else {
        0.0
    }
}

/// One AdamW update of a weight and its two running means. `step` counts from one.
#[fused_kernel]
pub fn adamw(p: &mut f32, m: &mut f32, v: &mut f32, g: f32, rate: f32, step: i32) {
    *m = 0.9 * *m + 0.1 * g;
    *v = 0.999 * *v + 0.001 * g * g;
    let (mean, square) = (
        *m / (1.0 - 0.9_f32.powi(step)),
        *v / (1.0 - 0.999_f32.powi(step)),
    );
    *p -= rate * (mean / (square.sqrt() + 1e-8) + 0.01 * *p);
}
