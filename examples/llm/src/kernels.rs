//! The operations around a transformer's matrix products.
#![allow(
    clippy::needless_range_loop,
    reason = "one index names a position in several rows"
)]

use fused_kernel::prelude::*;

/// A token's row of the table.
#[fused_kernel(grad)]
pub fn embed(
    token: u32,
    #[dim(tokens, n)] table: ArrayView2<f32>,
    #[out]
    #[dim(n)]
    row: &mut [f32],
) {
    for i in 0..row.len() {
        row[i] = table[[token as usize, i]];
    }
}

/// With a matrix for `weights`, its product with the vector `x`.
#[fused_kernel]
pub fn dot(weights: &[f32], x: &[f32]) -> f32 {
    weights.iter().zip(x).map(|(weight, x)| weight * x).sum()
}

/// Scales a row to a root mean square of 1, then by `weight`.
#[fused_kernel(storage(f16, bf16), grad(x, weight))]
pub fn rms_norm(x: &[f32], weight: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * weight[i];
    }
}

/// The cosine and sine of the angle by which each pair of a head's elements turns at a position.
#[fused_kernel]
pub fn rotation(
    #[index] position: usize,
    frequencies: &[f32],
    #[out] cos: &mut [f32],
    #[out] sin: &mut [f32],
) {
    for i in 0..frequencies.len() {
        (sin[i], cos[i]) = (position as f32 * frequencies[i]).sin_cos();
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

/// With `map_into`, writes a view where it lies.
#[fused_kernel]
pub fn copy(x: f32) -> f32 {
    x
}

/// One query's attention: the mean of the values, weighted by the softmax of its scaled products with the keys.
#[fused_kernel]
pub fn attend(
    #[dim(width)] query: &[f32],
    #[dim(seen, width)] keys: ArrayView2<f32>,
    #[dim(seen, width)] values: ArrayView2<f32>,
    scale: f32,
    #[out]
    #[dim(width)]
    mixed: &mut [f32],
) {
    let mut shares = vec![0.0; keys.nrows()];
    for t in 0..shares.len() {
        shares[t] = scale
            * (0..query.len())
                .map(|i| query[i] * keys[[t, i]])
                .sum::<f32>();
    }
    let top = shares.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for share in shares.iter_mut() {
        *share = (*share - top).exp();
    }
    let total = shares.iter().sum::<f32>();
    for t in 0..shares.len() {
        let share = shares[t] / total;
        for i in 0..mixed.len() {
            mixed[i] += share * values[[t, i]];
        }
    }
}

/// The softmax of `scale * x[..=last]`, followed by zeros.
#[fused_kernel(storage(f16, bf16), grad(x))]
pub fn causal_softmax(x: &[f32], #[index] last: usize, scale: f32, #[out] p: &mut [f32]) {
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

/// The score and token with the higher score, or else with the lower token.
#[fused_fn]
fn better(a: (f32, u32), b: (f32, u32)) -> (f32, u32) {
    if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) {
        a
    } else {
        b
    }
}

/// With `combine`, draws a token from the softmax of `logit / temperature`; at 0, the likeliest.
///
/// The token with the highest logit plus Gumbel noise has that distribution, so one pass suffices.
#[fused_kernel(combine = better)]
pub fn sample(logit: f32, #[index] token: usize, temperature: f32, rng: &mut Rng) -> (f32, u32) {
    assert!(
        logit.is_finite(),
        "the model's logits are not finite: its weights may be damaged"
    );
    let mut score = logit;
    if temperature > 0.0 {
        score -= temperature * (-rng.uniform::<f32>().ln()).ln();
    }
    (score, token as u32)
}
