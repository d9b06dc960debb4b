//! Elementwise kernels of the kind that projects write by hand.

use fused_kernel::prelude::*;

#[fused_kernel(grad, storage(f16, bf16))]
pub(crate) fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}

/// Rotary embedding (candle has three hand-written variants). Called on `chunk`s of a head, or on stride-2 views.
#[fused_kernel(storage(f16, bf16), grad(a, b))]
pub(crate) fn rope(a: f32, b: f32, cos: f32, sin: f32) -> (f32, f32) {
    (a * cos - b * sin, b * cos + a * sin)
}

/// Mixed-precision optimiser step (llm.c).
#[fused_kernel]
pub(crate) fn adamw(
    p: &mut bf16,
    master: Option<&mut f32>,
    m: &mut f32,
    v: &mut f32,
    g: bf16,
    rate: f32,
) {
    let g = g.to_f32();
    *m = 0.9 * *m + 0.1 * g;
    *v = 0.999 * *v + 0.001 * g * g;
    let old = if let Some(w) = &master {
        **w
    } else {
        p.to_f32()
    };
    let new = old - rate * (*m / (v.sqrt() + 1e-8) + 0.01 * old);
    *p = bf16::from_f32(new);
    if let Some(w) = master {
        *w = new;
    }
}

#[fused_kernel(storage(f16, bf16), grad(x))]
pub(crate) fn dropout(x: f32, p: f32, rng: &mut Rng) -> f32 {
    if rng.uniform::<f32>() < p {
        0.0
    } else {
        x / (1.0 - p)
    }
}

/// 4-bit dequantising (candle, llama.cpp).
#[fused_kernel]
pub(crate) fn dequantise(nibbles: [u8; 16], scale: f16) -> [f32; 32] {
    std::array::from_fn(|i| {
        let q = (nibbles[i % 16] >> (4 * (i / 16))) & 15;
        (q as i32 - 8) as f32 * scale.to_f32()
    })
}

const DAYLIGHT: [[f64; 4]; 3] = [[11.5, 7.9, 6.8, 10.0], [9.0; 4], [6.5, 12.8, 12.4, 8.0]];

#[fused_fn]
pub(crate) fn daylight(latitude: f64, quarter: u8) -> f64 {
    assert!(latitude.abs() <= 90.0, "latitude out of range");
    let band = match latitude {
        ..-15.0 => 0,
        ..15.0 => 1,
        _ => 2,
    };
    let table: [[f64; 4]; 3] = DAYLIGHT;
    table[band][quarter as usize - 1]
}

/// A climate index with a table, and NaN as data (xclim).
#[fused_kernel]
pub(crate) fn drying(t: f64, humidity: f64, quarter: u8, latitude: f64, previous: f64) -> f64 {
    if previous.is_nan() {
        return f64::NAN;
    }
    previous
        + if t < -1.1 {
            0.0
        } else {
            1.894e-4 * (t + 1.1) * (100.0 - humidity) * daylight(latitude, quarter)
        }
}

#[fused_kernel(grad)]
pub(crate) fn option_price(s: f64, k: f64, t: f64, r: f64, vol: f64) -> (f64, f64) {
    let cdf = |x: f64| 0.5 * erfc(-x * std::f64::consts::FRAC_1_SQRT_2);
    let (w, present) = (vol * t.sqrt(), k * (-r * t).exp());
    let d = (s / present).ln() / w + 0.5 * w;
    let call = s * cdf(d) - present * cdf(d - w);
    (call, call - s + present)
}

/// One kernel calls another, in a loop whose exit depends on the data.
#[fused_kernel]
pub(crate) fn implied_vol(quote: f64, s: f64, k: f64, t: f64, r: f64) -> (f64, bool) {
    let (mut low, mut high) = (1e-4, 4.0);
    for _ in 0..60 {
        let vol = 0.5 * (low + high);
        let miss = option_price(s, k, t, r, vol).0 - quote;
        if miss.abs() < 1e-10 {
            return (vol, true);
        }
        if miss > 0.0 { high = vol } else { low = vol }
    }
    (f64::NAN, false)
}

#[fused_kernel]
pub(crate) fn quaternion_product([a, b, c, d]: [f64; 4], [w, x, y, z]: [f64; 4]) -> [f64; 4] {
    [
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    ]
}

#[fused_kernel]
pub(crate) fn mandelbrot(re: f32, im: f32, limit: u8) -> u8 {
    let c = Complex::new(re, im);
    let (mut z, mut n) = (Complex::new(0.0f32, 0.0), 0);
    while n < limit && z.norm_sqr() < 4.0 {
        z = z * z + c;
        n += 1;
    }
    n
}

/// A Polars plugin's distance.
#[fused_kernel(types(Real = [f32, f64]))]
pub(crate) fn haversine(lat0: Real, lon0: Real, lat1: Real, lon1: Real) -> Real {
    let hav = |degrees: Real| (0.5 * degrees.to_radians()).sin().powi(2);
    let h = hav(lat1 - lat0) + lat0.to_radians().cos() * lat1.to_radians().cos() * hav(lon1 - lon0);
    12_742.0 * h.sqrt().min(1.0).asin()
}

const Q: u32 = 20;

#[fused_fn]
pub(crate) fn rgb(y: u8, u: i32, v: i32) -> [u8; 3] {
    let base = (y as i32 - 16).max(0) * 1_220_542 + (1 << (Q - 1));
    [1_673_527 * v, -409_993 * u - 852_492 * v, 2_116_026 * u]
        .map(|c| ((base + c) >> Q).clamp(0, 255) as u8)
}

/// Camera frames in fixed point (kornia-rs keeps scalar, NEON, AVX2 and CUDA copies).
#[fused_kernel]
pub(crate) fn yuyv([y0, u, y1, v]: [u8; 4]) -> [[u8; 3]; 2] {
    let (u, v) = (u as i32 - 128, v as i32 - 128);
    [rgb(y0, u, v), rgb(y1, u, v)]
}

/// In an audio callback, on `Serial`: at most 481 bins a call (DeepFilterNet).
#[fused_kernel]
pub(crate) fn unit_norm(bin: &mut Complex<f32>, level: &mut f32, keep: f32) {
    *level = keep * *level + (1.0 - keep) * bin.norm();
    *bin /= level.sqrt();
}
