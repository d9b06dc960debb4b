//! Clamped and wrapped neighbours along a row.

use fused_kernel::prelude::*;
use fused_kernel_tests::{like_plain, noise};

#[fused_kernel]
fn neighbours(x: &[f32], reach: i32, #[out] y: &mut [f32]) {
    let n = x.len();
    for i in 0..n {
        let clamped = x[(i as i32 + reach).clamp(0, n as i32 - 1) as usize];
        let mirrored = x[if i + 1 < n { i + 1 } else { n / 2 }];
        y[i] = x[i.saturating_sub(2)] + 2.0 * clamped + 4.0 * mirrored + 8.0 * x[(i + 3) % n];
    }
}

#[test]
fn clamped_and_wrapped_neighbours_along_a_row_meet_its_ends() {
    for len in [1, 16, 19, 64, 300] {
        let x = noise::<f32, _>(len, 5);
        for reach in [-400, -17, -1, 0, 3, 70] {
            like_plain(0, |on| neighbours::on(on).map(&x, reach)).unwrap();
        }
    }
}
