//! Kernels against their plain functions where `usize` has 32 bits, and there is no operating system.
//! `tests/slow/wasm32` runs this, in a crate that depends on `fused-kernel` under the name `renamed`.

use renamed::ndarray::{Array, array};
use renamed::prelude::*;

const STRIDE: usize = 3;
const OFFSETS: [isize; 3] = [-1, 0, 1];

#[fused_fn(crate = renamed)]
fn hash(i: usize) -> usize {
    i * 2_654_435_761 % 1000
}

#[fused_kernel(crate = renamed, reduce)]
fn next(i: usize) -> usize {
    i + 1
}

#[fused_kernel(crate = renamed)]
fn arithmetic(n: i32, x: f32) -> [u64; 12] {
    let (i, offsets): (usize, [isize; 3]) = (n as usize, OFFSETS);
    [
        i as u64,
        hash(i) as u64,
        (x as usize) as u64,
        (!i) as u64,
        (i << (n & 63)) as u64,
        i.saturating_mul(STRIDE) as u64,
        u64::from(i.leading_zeros() + usize::BITS),
        (usize::MAX - i) as u64,
        (-(i as isize) + offsets[i % 3]) as u64,
        (0..3).map(|_| i).sum::<usize>() as u64,
        isize::from_be_bytes(i.to_le_bytes()) as u64,
        i.checked_add(1).map_or(0, |sum| sum as u64 + 1),
    ]
}

#[fused_kernel(crate = renamed)]
fn differences(x: &[f32], #[out] y: &mut [f32]) -> f32 {
    for i in 1..x.len() {
        y[i] = x[i] - x[i - 1];
    }
    x.iter().sum::<f32>() / x.len() as f32
}

#[fused_kernel(crate = renamed)]
fn fused(x: f32) -> f32 {
    x.mul_add(x, -1.0).sqrt()
}

// This target has no C library, so the module must import nothing for an export either.
renamed::export_c! {
    library checks;
    checks_fused = fused;
}

/// A bit for each check that fails.
#[unsafe(no_mangle)]
pub extern "C" fn failures() -> u32 {
    let mut guarded = [9; 6];
    next::map_into(&[1, 2, 3, usize::MAX], &mut guarded[..4]).unwrap();
    let (n, x) = (
        [0, 1, 7, -1, i32::MIN, i32::MAX],
        [0.0, 1.5, -2.0, 1e10, 3e9, 1e30],
    );
    let (rows, means) = differences::map(&array![[1.0, 3.0, 8.0], [2.0, 2.0, 5.0]]).unwrap();
    // Enough work for threads and for a clock, neither of which this target has.
    let many = Array::linspace(1.0, 2.0, 1 << 20);
    let checks = [
        usize::BITS == 32,
        guarded == [2, 3, 4, 0, 9, 9],
        next::map(5).unwrap()[[]] == 6,
        next::reduce(Sum, .., &[1, 2, 3]).unwrap() == 9,
        arithmetic::map(&n, &x).unwrap() == arithmetic::on(Reference).map(&n, &x).unwrap(),
        rows == array![[0.0, 2.0, 5.0], [0.0, 0.0, 3.0]].into_dyn() && means[1] == 3.0,
        fused::map(&many).unwrap() == many.mapv(fused).into_dyn(),
    ];
    checks
        .iter()
        .rev()
        .fold(0, |bits, holds| bits << 1 | u32::from(!holds))
}
