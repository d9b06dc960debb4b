//! Row kernels of the kind that projects write by hand.

use fused_kernel::prelude::*;

#[fused_kernel(grad(x, w))]
pub(crate) fn rms_norm(x: &[f32], w: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * w[i];
    }
}

/// Residual add and layer norm (llm.c, text-embeddings-inference). The statistics stay f32.
#[fused_kernel(storage(f16, bf16), grad(x, skip, w, b))]
pub(crate) fn add_norm(
    x: &[f32],
    skip: &[f32],
    w: &[f32],
    b: &[f32],
    eps: f32,
    #[out] y: &mut [f32],
) -> (Full, Full) {
    let n = x.len() as f32;
    let mean = x.iter().zip(skip).map(|(x, s)| x + s).sum::<f32>() / n;
    let variance = (0..x.len())
        .map(|i| (x[i] + skip[i] - mean).powi(2))
        .sum::<f32>()
        / n;
    let scale = rsqrt(variance + eps);
    for i in 0..x.len() {
        y[i] = (x[i] + skip[i] - mean) * scale * w[i] + b[i];
    }
    (mean, scale)
}

#[fused_kernel(storage(f16, bf16), grad(x))]
pub(crate) fn causal_softmax(x: &[f32], row: usize, scale: f32, #[out] p: &mut [f32]) {
    let live = &x[..=row];
    let top = live.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = live.iter().map(|v| ((v - top) * scale).exp()).sum();
    for i in 0..x.len() {
        p[i] = if i <= row {
            ((x[i] - top) * scale).exp() / total
        } else {
            0.0
        };
    }
}

/// A scan whose order matters, and whose `&&` guards an index (numbagg).
#[fused_kernel(types(Real = [f32, f64]))]
pub(crate) fn moving_mean(a: &[Real], window: usize, #[out] y: &mut [Real]) {
    let (mut total, mut seen) = (0.0f64, 0usize);
    for i in 0..a.len() {
        if i >= window && !a[i - window].is_nan() {
            total -= a[i - window] as f64;
            seen -= 1;
        }
        if !a[i].is_nan() {
            total += a[i] as f64;
            seen += 1;
        }
        y[i] = if seen > 0 {
            (total / seen as f64) as Real
        } else {
            Real::NAN
        };
    }
}

/// Often called on one huge row, which must still use every core (numbagg).
#[fused_kernel]
pub(crate) fn nan_variance(a: &[f64], ddof: usize) -> f64 {
    let n = a.iter().filter(|v| !v.is_nan()).count();
    if n <= ddof {
        return f64::NAN;
    }
    let mean = a.iter().filter(|v| !v.is_nan()).sum::<f64>() / n as f64;
    a.iter()
        .filter(|v| !v.is_nan())
        .map(|v| (v - mean).powi(2))
        .sum::<f64>()
        / (n - ddof) as f64
}

/// `(n),(n),(m)->(m)`, with a search and a gather (xgcm).
#[fused_kernel]
pub(crate) fn regrid(
    f: &[f64],
    z: &[f64],
    #[dim(m)] levels: &[f64],
    #[out]
    #[dim(m)]
    y: &mut [f64],
) {
    for (out, &at) in y.iter_mut().zip(levels) {
        let high = z.partition_point(|&v| v <= at).clamp(1, z.len() - 1);
        let u = (at - z[high - 1]) / (z[high] - z[high - 1]);
        *out = f[high - 1] + u.clamp(0.0, 1.0) * (f[high] - f[high - 1]);
    }
}

/// A filter with state, one row a channel (nih-plug).
#[fused_kernel]
pub(crate) fn biquad(audio: &mut [f32], state: &mut [f32; 2], b: [f32; 3], a: [f32; 2]) {
    for s in audio {
        let y = b[0] * *s + state[0];
        *state = [b[1] * *s - a[0] * y + state[1], b[2] * *s - a[1] * y];
        *s = y;
    }
}

/// `(m,n),(n)->(m)`.
#[fused_kernel]
pub(crate) fn matvec(
    #[dim(m, n)] a: ArrayView2<f32>,
    x: &[f32],
    #[out]
    #[dim(m)]
    y: &mut [f32],
) {
    for i in 0..y.len() {
        y[i] = (0..x.len()).map(|j| a[[i, j]] * x[j]).sum();
    }
}
