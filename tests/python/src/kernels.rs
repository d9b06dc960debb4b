//! The kernels are short, since the tests are of how their arguments are passed.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fused_kernel::fused;
use fused_kernel::ndarray::{ArrayView1, ArrayViewMut1};
use fused_kernel::prelude::*;

/// Scales and shifts.
///
///     x * scale + shift
#[fused_kernel(grad, types(Real = [f32, f64]), storage(f16, bf16))]
pub(crate) fn affine(x: Real, scale: Real, shift: Option<Real>) -> Real {
    x * scale + shift.unwrap_or(0.0)
}

#[fused_kernel(grad(x, weight))]
pub(crate) fn rms_norm(x: &[f64], weight: &[f64], eps: f64, #[out] y: &mut [f64]) {
    let scale = rsqrt(x.iter().map(|v| v * v).sum::<f64>() / x.len() as f64 + eps);
    for i in 0..x.len() {
        y[i] = x[i] * scale * weight[i];
    }
}

#[fused_kernel(types(T = [u8, i64, f32]))]
pub(crate) fn add(a: T, b: T) -> T {
    a + b
}

/// Its parameters have the names of a Python keyword and of an option.
#[fused_kernel]
pub(crate) fn select(r#if: bool, out: i32, lambda: i32) -> i32 {
    if r#if { out } else { lambda }
}

#[fused_kernel(grad)]
pub(crate) fn multiply_complex(a: Complex<f64>, b: Complex<f64>) -> Complex<f64> {
    a * b
}

#[fused_kernel(grad)]
pub(crate) fn polar([x, y]: [f64; 2]) -> (f64, i32, f64) {
    (x * x + y * y, (x > 0.0) as i32, y / x)
}

#[fused_kernel]
pub(crate) fn decay(x: &mut f32, rate: f32) {
    *x -= rate * *x;
}

#[fused_kernel(grad)]
pub(crate) fn take(table: ArrayView1<f64>, at: usize) -> f64 {
    table[at]
}

#[fused_kernel(grad)]
pub(crate) fn scatter_add(mut sums: ArrayViewMut1<f64>, at: usize, x: f64) -> f64 {
    sums[at] += x * x;
    3.0 * x
}

#[fused_kernel(grad)]
pub(crate) fn differences(#[index] i: usize, a: ArrayView1<f64>) -> f64 {
    a[i] - a[i.saturating_sub(1)]
}

#[fused_kernel]
pub(crate) fn grid(#[index] [y, x]: [usize; 2]) -> usize {
    10 * y + x
}

#[fused_kernel(grad(x))]
pub(crate) fn noisy(x: f64, rng: &mut Rng, scale: f64) -> f64 {
    x * scale * rng.uniform::<f64>()
}

#[fused_kernel(grad)]
pub(crate) fn pool(
    x: &[f64],
    #[out]
    #[dim(n / 2)]
    y: &mut [f64],
) {
    for i in 0..y.len() {
        y[i] = x[2 * i] * x[2 * i + 1];
    }
}

/// No input gives the length of its result.
#[fused_kernel(grad)]
pub(crate) fn powers(x: f64, #[out] y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] = x * x * i as f64;
    }
}

#[fused]
#[derive(Clone, Copy)]
pub(crate) struct Point {
    x: f64,
    y: f64,
}

#[fused_kernel(grad)]
pub(crate) fn rotate(p: Point, scale: f64) -> Point {
    Point {
        x: -p.y * scale,
        y: p.x * scale,
    }
}

#[fused]
#[derive(Clone, Copy)]
pub(crate) struct Amplifier {
    gain: f32,
    is_on: bool,
}

#[fused_kernel]
pub(crate) fn amplify(x: f32, by: Amplifier) -> f32 {
    if by.is_on { x * by.gain } else { x }
}

#[fused_kernel(consts(K = [2]))]
pub(crate) fn repeat<const K: usize>(x: f32) -> [f32; K] {
    [x; K]
}

/// Waits for another thread to call it too, and tells whether one did.
#[fused_fn(opaque, cuda = "false")]
fn wait_for_other(patience: i32) -> bool {
    static ARRIVALS: AtomicU32 = AtomicU32::new(0);
    let seconds = u64::try_from(patience).expect("the patience is negative");
    let (pair, start) = (ARRIVALS.fetch_add(1, SeqCst) / 2, Instant::now());
    while ARRIVALS.load(SeqCst) / 2 == pair {
        if start.elapsed() > Duration::from_secs(seconds) {
            ARRIVALS.fetch_add(1, SeqCst);
            return false;
        }
        std::thread::yield_now();
    }
    true
}

#[fused_kernel]
pub(crate) fn meet(patience: i32) -> bool {
    patience == 0 || wait_for_other(patience)
}
