//! Rows that stay in the registers of several blocks, each of which has 4,096 scalars.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, assert_same, like_plain, noise, same_on_cpus};

use crate::kernels::{rms_norm, softmax};

#[fused_kernel]
pub fn moments(x: &[f32]) -> (f32, f32) {
    let n = x.len() as f32;
    let mean = x.iter().sum::<f32>() / n;
    (
        mean,
        x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n,
    )
}

#[fused_kernel]
pub fn log_sum_exp(x: &[f32]) -> f32 {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    top + x.iter().map(|v| (v - top).exp()).sum::<f32>().ln()
}

/// Rows whose parts differ widely, and rows with each kind of special value in one part or in all.
fn awkward_rows(len: usize) -> Array2<f32> {
    let mut x: Array2<f32> = noise((8, len), 1);
    x.slice_mut(s![0, 5000..]).mapv_inplace(|v| v + 3.0);
    x.slice_mut(s![1, ..4096]).mapv_inplace(|v| v - 200.0);
    x.slice_mut(s![2, 4000..]).fill(f32::NEG_INFINITY);
    x.row_mut(3).fill(f32::NEG_INFINITY);
    (x[[4, 4097]], x[[5, len - 1]]) = (f32::INFINITY, f32::NAN);
    x.slice_mut(s![6, 4096..8192]).fill(f32::NAN);
    x.row_mut(7).fill(f32::MIN);
    x
}

#[test]
fn centred_sums_agree_with_two_passes() {
    for len in [8193, 12_288] {
        let x = awkward_rows(len);
        same_on_cpus(1e-6, |on| log_sum_exp::on(on).map(&x)).unwrap();
        same_on_cpus(1e-5, |on| moments::on(on).map(&x)).unwrap();
        same_on_cpus(1e-5, |on| softmax::on(on).map(&x).map(|p| p * 1e4)).unwrap();
    }
}

#[test]
fn a_variance_survives_a_large_mean() {
    let mut x: Array1<f32> = noise(20_001, 2);
    x.indexed_iter_mut()
        .for_each(|(i, v)| *v += 1e5 + i as f32 / 4096.0);
    let (mean, variance) = moments::on(On::gpus()[0]).map(&x).unwrap();
    let square = |&v: &f32| (f64::from(v) - f64::from(mean[[]])).powi(2);
    let expected = x.iter().map(square).sum::<f64>() / x.len() as f64;
    assert_near(&variance[[]], &(expected as f32), 1e-6);
}

#[test]
fn the_totals_of_a_huge_row_are_gathered() {
    let mut x: Array1<f32> = noise(257 * 4096 + 4, 3);
    x[257 * 4096] = 12.0;
    let expected = x.iter().map(|&v| f64::from(v).exp()).sum::<f64>().ln();
    let found = log_sum_exp::on(On::gpus()[0]).map(&x).unwrap();
    assert_near(&found[[]], &(expected as f32), 3e-7);
}

#[test]
fn gradients_are_summed_over_split_rows() {
    for len in [8200, 8195] {
        let (x, w): (Array2<f32>, Array1<f32>) = (noise((9, len), 4), noise(len, 5));
        same_on_cpus(1e-4, |on| {
            rms_norm::on(on).vjp(&x, &w, 1e-5, x.slice(s![..;-1, ..]))
        })
        .unwrap();
    }
}

#[fused_kernel]
fn centre(x: &mut [i32], by_least: bool) -> i32 {
    let mut level = x.iter().copied().fold(i32::MIN, i32::max);
    if by_least {
        level = x
            .iter()
            .map(|v| v.wrapping_sub(level))
            .fold(i32::MAX, i32::min);
    }
    for v in x.iter_mut() {
        *v = v.wrapping_sub(level);
    }
    x.iter().filter(|v| **v % 3 == 0).count() as i32
}

#[test]
fn rows_update_in_place_and_take_their_own_branches() {
    for len in [100, 9001] {
        like_plain(0, |on| {
            let mut x = Array2::from_shape_fn((2, len), |(i, j)| ((i + j * j) % 10_007) as i32);
            (centre::on(on).map(&mut x, &[true, false]).unwrap(), x)
        });
    }
}

#[fused_kernel]
fn relative(x: &[f32], #[out] y: &mut [f32]) {
    let top = x.iter().copied().fold(0.0, f32::max);
    assert!(top != 13.0, "unlucky");
    for i in 0..x.len() {
        y[i] = x[i] / top;
    }
}

#[test]
fn a_shared_divisor_gives_the_bits_of_a_division() {
    // Each row has one magnitude of divisor, and dividends of every magnitude below it and of some above.
    let mut x: Array2<f32> = noise((64, 600), 6);
    for ((row, column), v) in x.indexed_iter_mut() {
        let exponent = row as i32 * 4 - 127 - (column % 280) as i32 * i32::from(column >= 40);
        *v = match column % 50 {
            48 => 0.0_f32.copysign(*v),
            49 => -v.abs() * 2f32.powi(column as i32 / 5),
            _ => (f64::from(*v) * 2f64.powi(exponent)) as f32,
        };
    }
    (x[[0, 0]], x[[30, 1]], x[[31, 2]]) = (f32::INFINITY, f32::NAN, f32::NEG_INFINITY);
    x.row_mut(1).fill(0.0);
    for on in On::gpus() {
        assert_same(
            &relative::on(on).map(&x).unwrap(),
            &relative::map(&x).unwrap(),
        );
    }
}

#[test]
fn a_split_row_reports_its_failure() {
    for on in On::gpus() {
        let mut x = Array2::from_elem((2, 9000), 2.0);
        x[[1, 8999]] = 13.0;
        let error = relative::on(on).map(&x).unwrap_err();
        assert!(matches!(error, Error::Failed { index: 1, .. }), "{error}");
    }
}
