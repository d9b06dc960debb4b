//! One kernel for each kind of argument.

use fused_kernel::ndarray::{ArrayView1, ArrayViewMut1};
use fused_kernel::prelude::*;

/// Scales each row to a root mean square of 1, and then by `w`.
#[fused_kernel]
pub(crate) fn rms_norm(x: &[f32], w: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * w[i];
    }
}

/// `a * x + y`.
#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16))]
pub(crate) fn axpy(a: Real, x: Real, y: Real) -> Real {
    a * x + y
}

/// As C's `div`: `/* quot */` and `/* rem */`.
#[fused_kernel]
pub(crate) fn div_rem(n: i32, d: i32) -> (i32, i32) {
    (n / d, n % d)
}

/// Each row, backwards.
#[fused_kernel]
pub(crate) fn reverse(x: &[u16], #[out] y: &mut [u16]) {
    for i in 0..x.len() {
        y[i] = x[x.len() - 1 - i];
    }
}

/// A matrix times a point.
#[fused_kernel]
pub(crate) fn transform(matrix: [[f64; 3]; 2], point: [f64; 3]) -> [f64; 2] {
    matrix.map(|row| row[0] * point[0] + row[1] * point[1] + row[2] * point[2])
}

/// Multiplies `z` in place, by `i` unless there is a factor.
#[fused_kernel]
pub(crate) fn rotate(z: &mut Complex<f32>, factor: Option<Complex<f32>>) {
    *z *= factor.unwrap_or(Complex::new(0.0, 1.0));
}

/// `x` times a mask.
#[fused_kernel(storage(f16))]
pub(crate) fn keep(mask: bool, x: f32) -> f32 {
    mask as u8 as f32 * x
}

/// `x` with its bits flipped at random.
#[fused_kernel]
pub(crate) fn noise(x: u32, rng: &mut Rng) -> u32 {
    x ^ rng.bits::<u32>()
}

/// The difference between each pixel and the one to its left, times `gain`.
#[fused_kernel]
pub(crate) fn edges(#[index] [y, x]: [usize; 2], image: ArrayView2<i32>, gain: i32) -> i32 {
    gain * (image[[y, x]] - image[[y, x - 1]])
}

/// Adds the weight of each byte to its bin.
#[fused_kernel]
pub(crate) fn tally(byte: u8, weights: ArrayView1<u32>, mut bins: ArrayViewMut1<u32>) {
    bins[byte as usize] += weights[byte as usize];
}

#[fused_fn(opaque)]
fn parse_digit(byte: u8) -> u32 {
    char::from(byte).to_digit(10).expect("not a digit")
}

/// The value of a decimal digit, from a helper that panics for anything else.
#[fused_kernel]
pub(crate) fn digit(byte: u8) -> u32 {
    parse_digit(byte)
}
