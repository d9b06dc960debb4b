//! Rows that stay in the registers of several blocks, each of which has 4,096 scalars.

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_same, like_plain, noise, same_on_cpus};

use crate::kernels::rms_norm;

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

/// One scalar is updated and another stored between two loops, at places that the data chooses.
#[fused_kernel]
fn marked(x: &[i32], place: usize, #[out] y: &mut [i32]) -> i32 {
    let top = x.iter().copied().fold(i32::MIN, i32::max);
    for i in 0..x.len() {
        y[i] = x[i] - top;
    }
    y[place] = y[place] * 3 + 1;
    y[top as usize % x.len()] = 7;
    y.iter().sum()
}

#[test]
fn one_scalar_of_a_row_is_updated_in_registers() {
    assert!(!marked::CUDA_SOURCE.contains("run_rows<"));
    for len in [1, 19, 128, 1021, 4096, 8200, 9001] {
        let x = Array2::from_shape_fn((4, len), |(i, j)| ((i * 977 + j * j) % 9973) as i32);
        let places = [0, len / 3, len.min(4097) - 1, len - 1];
        like_plain(0, |on| marked::on(on).map(&x, &places)).unwrap();
        like_plain(0, |on| marked::on(on).map(x.row(0), len)).unwrap_err();
    }
}
