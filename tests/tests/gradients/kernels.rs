//! Kernels with loops, as people write them.

use fused_kernel::prelude::*;

#[fused_kernel(grad)]
pub(crate) fn cumsum(x: &[f32], #[out] y: &mut [f32]) {
    let mut total = 0.0;
    for (y, v) in y.iter_mut().zip(x) {
        total += v;
        *y = total;
    }
}

#[fused_kernel(grad, jvp)]
pub(crate) fn ewma(x: &[f64], alpha: f64, #[out] y: &mut [f64]) {
    let mut level = x[0];
    for t in 0..x.len() {
        level += alpha * (x[t] - level);
        y[t] = level;
    }
}

#[fused_kernel(grad)]
pub(crate) fn horner(x: f64, coefficients: &[f64]) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, c| sum * x + c)
}

/// A state-space model's scan, with `b` and `c` shared by the channels.
#[fused_kernel(grad)]
pub(crate) fn selective_scan(
    u: &[f32],
    dt: &[f32],
    a: [f32; 16],
    #[dim(n, s)] b: ArrayView2<f32>,
    #[dim(n, s)] c: ArrayView2<f32>,
    #[out] y: &mut [f32],
) {
    let mut h = [0.0f32; 16];
    for t in 0..u.len() {
        let step = dt[t].exp().ln_1p();
        for s in 0..16 {
            h[s] = h[s] * (step * a[s]).exp() + step * b[[t, s]] * u[t];
            y[t] += h[s] * c[[t, s]];
        }
    }
}

#[fused_kernel(grad)]
pub(crate) fn best_gain(x: f32, gains: &[f32]) -> f32 {
    let mut best = f32::MIN;
    for &gain in gains {
        if gain == 0.0 {
            continue;
        }
        if x * gain > best {
            best = x * gain;
        }
    }
    best
}

/// Solves Kepler's equation by Newton's method.
#[fused_kernel(grad, jvp)]
pub(crate) fn kepler(m: f64, e: f64) -> f64 {
    let mut x = m + e * m.sin();
    loop {
        let step = (x - e * x.sin() - m) / (1.0 - e * x.cos());
        x -= step;
        if step.abs() < 1e-12 {
            return x;
        }
    }
}

/// An Asian option's sensitivities, path by path.
#[fused_kernel(grad(spot, sigma), jacobian(spot, sigma))]
pub(crate) fn asian(
    #[index] _path: usize,
    spot: f32,
    strike: f32,
    sigma: f32,
    dt: f32,
    steps: u32,
    rng: &mut Rng,
) -> f32 {
    let (mut s, mut total) = (spot, 0.0);
    for _ in 0..steps {
        s *= (-0.5 * sigma * sigma * dt + sigma * dt.sqrt() * rng.normal::<f32>()).exp();
        total += s;
    }
    (total / steps as f32 - strike).max(0.0)
}

/// `let (r, j) = residual::jacobian(&x, &y, &p)?` gives shapes `[n]` and `[n, 4]`, for least squares.
#[fused_kernel(jacobian(p))]
pub(crate) fn residual(x: f64, y: f64, p: [f64; 4]) -> f64 {
    let [height, centre, width, floor] = p;
    height * (-0.5 * ((x - centre) / width).powi(2)).exp() + floor - y
}

/// Group normalisation, followed by SiLU.
#[fused_kernel(grad(x, gamma, beta))]
pub(crate) fn group_norm(
    #[dim(c, s)] x: ArrayView2<f32>,
    #[dim(c)] gamma: &[f32],
    #[dim(c)] beta: &[f32],
    #[out]
    #[dim(c, s)]
    mut y: ArrayViewMut2<f32>,
) {
    let n = x.len() as f32;
    let mean = x.sum() / n;
    let scale = rsqrt(x.iter().map(|v| (v - mean).powi(2)).sum::<f32>() / n + 1e-5);
    for c in 0..x.nrows() {
        for s in 0..x.ncols() {
            let z = (x[[c, s]] - mean) * scale * gamma[c] + beta[c];
            y[[c, s]] = z * sigmoid(z);
        }
    }
}
