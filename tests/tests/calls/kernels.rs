//! Kernels that several modules use. On small integers their results are exact in any order.

use fused_kernel::prelude::*;

#[fused_kernel(reduce, grad, storage(f16, bf16))]
pub fn blend(x: f32, y: f32) -> f32 {
    x * y + 2.0 * x
}

#[fused_kernel(reduce, types(T = [u8, i16, i32, u64, f32, f64]))]
pub fn add(a: T, b: T) -> T {
    a + b
}

#[fused_kernel(reduce)]
pub fn divide(a: i32, b: i32) -> i32 {
    a / b
}

#[fused_kernel(reduce, grad, storage(f16))]
pub fn weigh(x: &[f32], w: &[f32], shift: f32, #[out] y: &mut [f32]) -> Full {
    for i in 0..x.len() {
        y[i] = x[i] * w[i] + shift;
    }
    x.iter().sum::<f32>()
}

#[fused_kernel]
pub fn running_sum(x: &[f32], #[out] y: &mut [f32]) {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += x[i];
        y[i] = total;
    }
}

#[fused_kernel]
pub fn pick(
    x: &[f32],
    #[dim(m)] at: &[usize],
    #[out]
    #[dim(m)]
    y: &mut [f32],
) {
    for i in 0..at.len() {
        y[i] = x[at[i]];
    }
}
