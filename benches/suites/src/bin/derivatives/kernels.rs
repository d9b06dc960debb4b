//! The kernels that are differentiated.

use fused_kernel::prelude::*;

#[fused_kernel(grad)]
pub(super) fn selective_scan(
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
pub(super) fn ewma(x: &[f64], alpha: f64, #[out] y: &mut [f64]) {
    let mut level = x[0];
    for t in 0..x.len() {
        level += alpha * (x[t] - level);
        y[t] = level;
    }
}

#[fused_kernel(grad(spot, sigma))]
pub(super) fn asian(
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

#[fused_kernel(jacobian(p))]
pub(super) fn residual(x: f64, y: f64, p: [f64; 4]) -> f64 {
    let [height, centre, width, floor] = p;
    height * (-0.5 * ((x - centre) / width).powi(2)).exp() + floor - y
}

#[fused_kernel(grad(x, gamma, beta))]
pub(super) fn group_norm(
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
