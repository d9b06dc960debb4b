//! What the tests need beyond the example's own kernels.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use fused_kernel::fused;
use fused_kernel::ndarray::{ArrayView1, ArrayViewMut1};
use fused_kernel::numpy::Ufunc;
use fused_kernel::prelude::*;
use pyo3::prelude::*;

#[fused_kernel(types(T = [f64, f32, i64, isize, u8]), storage(f16))]
fn add(a: T, b: T) -> T {
    a + b
}

#[fused_kernel(types(T = [bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64]))]
fn same(x: T) -> T {
    x
}

#[fused_kernel]
fn subtract(a: f64, b: f64) -> f64 {
    a - b
}

#[fused_kernel]
fn ratio(n: f64, d: f64) -> f64 {
    if d == 0.0 { 0.0 } else { n / d }
}

#[fused_kernel]
fn remainder(n: i64, d: i64) -> i64 {
    assert!(n != 13, "unlucky");
    assert!(n != 14, "attempt to divide by zero");
    assert!(n != 15, "the price is out of bounds");
    n % d
}

#[fused_kernel]
fn differ(a: bool, b: bool) -> bool {
    a != b
}

#[fused_kernel]
fn count(flags: &[bool]) -> u32 {
    flags.iter().map(|&flag| flag as u32).sum()
}

#[fused_kernel(types(Real = [f32, f64]))]
fn multiply_complex(a: Complex<Real>, b: Complex<Real>) -> Complex<Real> {
    a * b
}

#[fused_kernel]
fn butterfly(a: f64, b: f64) -> (f64, f64) {
    (a + b, a - b)
}

#[fused_kernel]
fn flip(x: &[f64], #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[i] = x[x.len() - 1 - i];
    }
}

#[fused_kernel]
fn pick(x: &[f64], index: usize) -> f64 {
    x[index]
}

#[fused_kernel]
fn ramp(step: f64, #[out] y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] = step * i as f64;
    }
}

#[fused_kernel]
fn matvec(
    #[dim(m, n)] a: ArrayView2<f64>,
    x: &[f64],
    #[out]
    #[dim(m)]
    y: &mut [f64],
) {
    for i in 0..y.len() {
        y[i] = (0..x.len()).map(|j| a[[i, j]] * x[j]).sum();
    }
}

#[fused_kernel]
fn corners(points: &[[f64; 2]]) -> [[f64; 2]; 3] {
    [points[0], points[1], points[points.len() - 1]]
}

#[fused_kernel]
fn look_up(index: usize, table: ArrayView1<f64>) -> f64 {
    table[index]
}

#[fused_kernel]
fn differences(
    x: &[f64],
    #[out]
    #[dim(n - 1)]
    y: &mut [f64],
    #[out]
    #[dim(2)]
    ends: &mut [f64],
) {
    for i in 0..y.len() {
        y[i] = x[i + 1] - x[i];
    }
    (ends[0], ends[1]) = (x[0], x[y.len()]);
}

#[fused_kernel]
fn decay(level: &mut f64, x: f64, keep: Option<f64>) -> bool {
    *level = keep.unwrap_or(0.5) * *level + x;
    *level > 10.0
}

#[fused_fn(opaque)]
fn checked_half(n: i64) -> i64 {
    assert!(n % 2 == 0, "{n} is odd");
    n / 2
}

#[fused_kernel]
fn halve(n: i64) -> i64 {
    checked_half(n)
}

static ARRIVALS: AtomicU32 = AtomicU32::new(0);

/// If asked to, waits for a second thread that is. Gives whether it came.
#[fused_fn(opaque)]
fn wait_for_partner(waits: bool) -> bool {
    if !waits {
        return true;
    }
    let (pair, start) = (ARRIVALS.fetch_add(1, SeqCst) / 2, Instant::now());
    while ARRIVALS.load(SeqCst) / 2 == pair {
        if start.elapsed() > Duration::from_secs(30) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

#[fused_kernel]
fn meet(waits: bool) -> bool {
    wait_for_partner(waits)
}

#[fused_kernel]
fn meet_in_row(x: &[f64]) -> bool {
    wait_for_partner(x.iter().sum::<f64>() == 0.0)
}

#[fused_kernel]
fn jitter(x: f32, rng: &mut Rng) -> f32 {
    x + rng.uniform::<f32>()
}

#[fused_kernel]
fn widen(x: bf16) -> f32 {
    x.to_f32()
}

#[fused_kernel]
fn fill(x: Option<f32>) -> f32 {
    x.unwrap_or(1.0)
}

#[fused_kernel]
fn count_up(#[index] i: usize, start: u64) -> u64 {
    start + i as u64
}

#[fused_kernel]
fn tally(byte: u8, mut bins: ArrayViewMut1<u32>) {
    bins[byte as usize] += 1;
}

#[fused]
#[derive(Clone, Copy)]
struct Gain(f32);

#[fused_kernel]
fn amplify(x: f32, gain: Gain) -> f32 {
    x * gain.0
}

/// The error for each export that cannot be made.
#[pyfunction]
fn refusals(module: &Bound<'_, PyModule>) -> Vec<Option<PyErr>> {
    let ufuncs = [
        Ufunc::of::<jitter>(),
        Ufunc::of::<widen>(),
        Ufunc::of::<fill>().absent("x"),
        Ufunc::of::<decay>().absent("x"),
        Ufunc::of::<butterfly>().identity(0),
        Ufunc::of::<count_up>(),
        Ufunc::of::<tally>(),
        Ufunc::of::<amplify>(),
    ];
    ufuncs.map(|ufunc| ufunc.add_to(module).err()).into()
}

/// Calls a function while PyO3 believes that this thread has the GIL.
#[pyfunction]
fn call_from_rust<'py>(function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    function.call0()
}

pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let ufuncs = [
        Ufunc::of::<add>().identity(0),
        Ufunc::of::<same>(),
        Ufunc::of::<subtract>(),
        Ufunc::of::<ratio>(),
        Ufunc::of::<remainder>(),
        Ufunc::of::<differ>().identity(false),
        Ufunc::of::<count>(),
        Ufunc::of::<multiply_complex>().identity(1.0),
        Ufunc::of::<butterfly>(),
        Ufunc::of::<flip>(),
        Ufunc::of::<pick>(),
        Ufunc::of::<ramp>(),
        Ufunc::of::<matvec>(),
        Ufunc::of::<corners>(),
        Ufunc::of::<look_up>(),
        Ufunc::of::<differences>(),
        Ufunc::of::<decay>(),
        Ufunc::of::<decay>().name("decay_by_half").absent("keep"),
        Ufunc::of::<halve>(),
        Ufunc::of::<meet>(),
        Ufunc::of::<meet_in_row>(),
    ];
    for ufunc in ufuncs {
        ufunc.add_to(module)?;
    }
    module.add_function(wrap_pyfunction!(refusals, module)?)?;
    module.add_function(wrap_pyfunction!(call_from_rust, module)?)
}
