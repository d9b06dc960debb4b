//! Rows that go through a body several at a time, in steps that follow their output's cache lines.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayViewMut2, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

/// Has three stages, a total that skips one, and an `exp` that is kept in a scratch row.
#[fused_kernel]
fn weighted_shares(x: &[f32], w: &[f32], #[out] y: &mut [f64]) -> f32 {
    let mean = x.iter().sum::<f32>() / x.len() as f32;
    let total = x.iter().map(|v| (v - mean).exp()).sum::<f32>();
    for i in 0..x.len() {
        y[i] = f64::from((x[i] - mean).exp() / total * w[i] + mean);
    }
    total
}

#[fused_kernel]
fn checked_shift(x: &[i32], w: &[u8], #[out] y: &mut [i32]) {
    let least = x.iter().copied().fold(i32::MAX, i32::min);
    assert!(least >= 0);
    let most = x.iter().map(|v| v - least).fold(0, i32::max);
    for i in 0..x.len() {
        y[i] = most / x[i] + i32::from(w[i]);
    }
}

#[test]
fn rows_are_right_wherever_they_start_in_a_cache_line() {
    for (rows, len) in [(7, 100), (67, 768), (5, 1001), (2, 4096 + 800)] {
        let (x, w): (Array2<f32>, Array1<f32>) = (noise((rows, len), 1), noise(len, 2));
        let expected = weighted_shares::on(On::Reference).map(&x, &w).unwrap();
        let first = weighted_shares::map(&x, &w).unwrap();
        assert_near(&first, &expected, 1e-4);
        for (on, start) in On::cpus()
            .into_iter()
            .flat_map(|on| [0, 1, 2, 4, 7].map(|start| (on, start)))
        {
            let (mut memory, mut totals) = (vec![7.0f64; rows * len + 32], Array1::zeros(rows));
            let start = memory.as_ptr().align_offset(64) + start;
            let mut y = ArrayViewMut2::from_shape((rows, len), &mut memory[start..]).unwrap();
            weighted_shares::on(on)
                .map_into(&x, &w, (&mut y, &mut totals))
                .unwrap();
            assert_same(&(y.to_owned().into_dyn(), totals.into_dyn()), &first);
            memory.drain(start..start + rows * len);
            assert_eq!(memory, [7.0; 32], "{on}");
        }
    }
}

#[test]
fn a_row_that_fails_in_any_stage_leaves_its_neighbours_right() {
    let (rows, len) = (9, 800);
    let good = Array2::from_shape_fn((rows, len), |(row, i)| 1 + (row * i % 97) as i32);
    let w = Array1::from_shape_fn(len, |i| i as u8);
    let expected = checked_shift::on(On::Reference).map(&good, &w).unwrap();
    for (early, late) in [(5, 4), (4, 5), (0, 8), (8, 3)] {
        let mut x = good.clone();
        (x[[early, 700]], x[[late, 2]]) = (-1, 0);
        for on in On::cpus() {
            let mut wide = Array2::zeros((rows, len + 3));
            let mut y = wide.slice_mut(s![.., 3..]);
            let error = checked_shift::on(on).map_into(&x, &w, &mut y).unwrap_err();
            assert!(
                matches!(error, Error::Failed { index, .. } if index == early.min(late)),
                "{on}: {error}"
            );
            assert_eq!(
                error.to_string().contains("zero"),
                late < early,
                "{on}: {error}"
            );
            for row in (0..rows).filter(|row| ![early, late].contains(row)) {
                assert_eq!(
                    y.row(row).into_dyn(),
                    expected.index_axis(Axis(0), row),
                    "{on}"
                );
            }
        }
    }
}
