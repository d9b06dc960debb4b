//! Loops with two stores, which only the run can tell apart.

use fused_kernel::prelude::*;

use crate::differences::{arrays, check};

#[fused_kernel(grad)]
fn two_stores(x: &[f64], k: f64, count: usize, shift: usize, #[out] y: &mut [f64]) {
    for i in 0..count {
        y[i] = x[i] * k - x[shift + i].sin();
        y[shift + i] = x[shift + i] * x[i] * k;
    }
}

#[test]
fn the_last_store_counts_whether_or_not_they_overlap() {
    for (count, shift) in [(20, 20), (20, 19), (20, 1), (20, 0), (7, 33), (0, 5)] {
        check(arrays([&[2, 41], &[2]]), |tape, [x, k]| {
            Ok(vec![two_stores::on(tape).map(x, k, count, shift)?])
        });
    }
}
