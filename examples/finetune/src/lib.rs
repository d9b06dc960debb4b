//! The operations between a transformer's matrix products, as Python functions with gradients.

#![cfg(feature = "python")]

use fused_kernel::prelude::*;
use fused_kernel::python::Function;
use pyo3::prelude::*;

/// Scales a row to a root mean square of 1, and then by `weight`.
#[fused_kernel(grad(x, weight))]
fn rms_norm(x: &[f32], weight: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let scale = rsqrt(x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32 + eps);
    for i in 0..x.len() {
        y[i] = x[i] * scale * weight[i];
    }
}

/// Rotates each point `(x[i], x[half + i])`, given the cosine and sine of its angle at both places.
#[fused_kernel(grad(x))]
fn rope(x: &[f32], cos: &[f32], sin: &[f32], #[out] y: &mut [f32]) {
    let half = x.len() / 2;
    for i in 0..half {
        y[i] = x[i] * cos[i] - x[half + i] * sin[i];
    }
    for i in 0..half {
        y[half + i] = x[half + i] * cos[half + i] + x[i] * sin[half + i];
    }
}

/// The gated activation of the feed-forward block.
#[fused_kernel(grad)]
fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}

/// The negative log-probability of the token `label`, or 0 if that is negative.
#[fused_kernel(grad)]
fn cross_entropy(logits: &[f32], label: i64) -> f32 {
    if label < 0 {
        return 0.0;
    }
    let top = logits.iter().fold(f32::NEG_INFINITY, |top, &v| top.max(v));
    let total = logits.iter().map(|v| (v - top).exp()).sum::<f32>();
    total.ln() + top - logits[label as usize]
}

#[pymodule]
fn fused_llama(module: &Bound<'_, PyModule>) -> PyResult<()> {
    Function::of::<rms_norm>().add_to(module)?;
    Function::of::<rope>().add_to(module)?;
    Function::of::<swiglu>().add_to(module)?;
    Function::of::<cross_entropy>().add_to(module)
}
