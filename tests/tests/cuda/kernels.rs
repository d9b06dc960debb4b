//! The kernels that several modules use.

use fused_kernel::prelude::*;

#[fused_kernel]
pub fn axpby(a: f32, x: f32, b: f32, y: f32) -> f32 {
    a * x + b * y
}

#[fused_kernel(storage(f16, bf16))]
pub fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}

#[fused_kernel(grad, storage(bf16))]
pub fn bias_gelu(x: f32, bias: f32) -> f32 {
    let v = x + bias;
    0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044715 * v * v * v)).tanh())
}

#[fused_kernel]
pub fn blend(a: u8, b: u8) -> u8 {
    ((a as u32 + b as u32 * 3) / 4) as u8
}

#[fused_kernel]
pub fn cross([a, b, c]: [f32; 3], [x, y, z]: [f32; 3]) -> [f32; 3] {
    [b * z - c * y, c * x - a * z, a * y - b * x]
}

#[fused_kernel(reduce, grad, storage(f16))]
pub fn product(x: f32, y: f32) -> f32 {
    x * y
}

#[fused_kernel]
pub fn quotient(n: i32, d: i32) -> i32 {
    assert!(n != 13, "unlucky");
    n / d
}

#[fused_kernel(storage(bf16))]
pub fn softmax(x: &[f32], #[out] p: &mut [f32]) {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = x.iter().map(|v| (v - top).exp()).sum();
    for i in 0..x.len() {
        p[i] = (x[i] - top).exp() / total;
    }
}

#[fused_kernel(grad(x, w), storage(bf16))]
pub fn rms_norm(x: &[f32], w: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let mean_square = x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32;
    let scale = 1.0 / (mean_square + eps).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * scale * w[i];
    }
}

const SQUARES: [u16; 8] = [0, 1, 4, 9, 16, 25, 36, 49];
const SIGNS: [i8; 4] = [1, -1, -2, 2];
const GAIN: f64 = 0.1;

#[fused_kernel]
pub fn tabled(n: u8) -> f64 {
    let (squares, signs): ([u16; 8], [i8; 4]) = (SQUARES, SIGNS);
    squares[n as usize & 7] as f64 * signs[n as usize & 3] as f64 * GAIN
}

#[fused_fn(opaque, cuda = "reverse_bits(word) // from helpers.cuh")]
fn reversed(word: u32) -> u32 {
    word.reverse_bits()
}

#[fused_fn(
    opaque,
    cuda = "const float wide = __half2float(x); return {__float2half(-wide), wide < 0};"
)]
fn negated(x: f16) -> (f16, bool) {
    (-x, x < f16::ZERO)
}

#[fused_kernel]
pub fn escapes(word: u32, x: f16) -> (u32, f16, bool) {
    let (minus, negative) = negated(x);
    (reversed(word), minus, negative)
}

#[fused_kernel(grad, storage(bf16))]
pub fn embedding(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i]];
    }
}

#[fused_kernel]
pub fn cache_write(key: &[f32], slot: i64, mut cache: ArrayViewMut2<f16>) {
    if slot >= 0 {
        for i in 0..key.len() {
            cache[[slot as usize, i]] = f16::from_f32(key[i]);
        }
    }
}

#[fused_kernel]
pub fn histogram(v: u8, mut bins: fused_kernel::ndarray::ArrayViewMut1<u32>) {
    bins[v as usize] += 1;
}
