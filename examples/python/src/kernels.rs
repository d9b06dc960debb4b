//! Nothing here knows of Python.

use fused_kernel::prelude::*;

/// A gated activation:
///
///     gate * sigmoid(gate) * up
#[fused_kernel(storage(f16, bf16))]
pub(crate) fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}

/// The distance over the Earth between two places, in kilometres from degrees.
#[fused_kernel(types(Real = [f32, f64]))]
pub(crate) fn haversine(lat0: Real, lon0: Real, lat1: Real, lon1: Real) -> Real {
    let hav = |degrees: Real| (0.5 * degrees.to_radians()).sin().powi(2);
    let h = hav(lat1 - lat0) + lat0.to_radians().cos() * lat1.to_radians().cos() * hav(lon1 - lon0);
    12_742.0 * h.sqrt().min(1.0).asin()
}

/// The length of a vector, which `reduce` extends to any number of components.
#[fused_kernel(types(Real = [f32, f64]))]
pub(crate) fn length(x: Real, y: Real) -> Real {
    (x * x + y * y).sqrt()
}

/// Divides each row by its root mean square, and weights it.
#[fused_kernel(storage(f16))]
pub(crate) fn rms_norm(x: &[f32], weight: &[f32], eps: Full, #[out] y: &mut [f32]) {
    let scale = rsqrt(x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32 + eps);
    for i in 0..x.len() {
        y[i] = x[i] * scale * weight[i];
    }
}

/// The mean of the last `window` values that are not NaN.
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

/// Interpolates `f`, which is known at the rising heights `z`, to other levels.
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

/// The Hamilton product, with the real parts first.
#[fused_kernel]
pub(crate) fn quaternion_product([a, b, c, d]: [f64; 4], [w, x, y, z]: [f64; 4]) -> [f64; 4] {
    [
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    ]
}
