//! The sums of a split row that share an earlier loop's launch, and are corrected afterwards.

use fused_kernel::ndarray::{Array1, Array2, ArrayView1, Axis, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{On, assert_near, assert_same, noise, same_on_cpus};

use crate::kernels::softmax;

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

#[fused_kernel(grad(x, w, b), storage(bf16))]
pub fn layer_norm(x: &[f32], w: &[f32], b: &[f32], #[out] y: &mut [f32]) {
    let n = x.len() as f32;
    let mean = x.iter().sum::<f32>() / n;
    let variance = x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n;
    let scale = 1.0 / (variance + 1e-5).sqrt();
    for i in 0..x.len() {
        y[i] = (x[i] - mean) * scale * w[i] + b[i];
    }
}

#[fused_kernel(grad(x))]
pub fn cross_entropy(x: &[f32], label: u32) -> f32 {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = x.iter().map(|v| (v - top).exp()).sum();
    top + total.ln() - x[label as usize]
}

/// It also returns the maximum, whose cotangent is shared among its ties.
#[fused_kernel(grad)]
pub fn probabilities(x: &[f32], #[out] p: &mut [f32]) -> f32 {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = x.iter().map(|v| (v - top).exp()).sum();
    for i in 0..x.len() {
        p[i] = (x[i] - top).exp() / total;
    }
    top
}

/// Two centres in one term, a negated difference, an exponential times a difference, and a check before them.
#[fused_kernel]
pub fn statistics(x: &[f32], y: &[f32]) -> (f32, f32, f32) {
    let n = x.len() as f32;
    let (mean_x, mean_y) = (x.iter().sum::<f32>() / n, y.iter().sum::<f32>() / n);
    let top = y.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    assert!(top > -1.0, "every score is low");
    let covariance: f32 = (0..x.len())
        .map(|i| (mean_x - x[i]) * (y[i] - mean_y))
        .sum();
    let weighted: f32 = y.iter().map(|v| (v - top).exp() * (v - top)).sum();
    let least = x.iter().copied().fold(f32::INFINITY, f32::min);
    (covariance / n, weighted / n, least)
}

#[fused_kernel]
pub fn standardise(x: &mut [f32]) {
    let n = x.len() as f32;
    let mean = x.iter().sum::<f32>() / n;
    let variance = x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n;
    for v in x.iter_mut() {
        *v = (*v - mean) / variance.sqrt();
    }
}

/// A branch may skip a loop after the centred sum.
#[fused_kernel]
fn spread(x: &[f32], limit: f32) -> f32 {
    let mean = x.iter().sum::<f32>() / x.len() as f32;
    let squares: f32 = x.iter().map(|v| (v - mean) * (v - mean)).sum();
    if squares > limit {
        x.iter().map(|v| v.abs()).sum()
    } else {
        squares
    }
}

/// Its divisor keeps the squares from overflowing, so no part may leave that out.
#[fused_kernel]
fn scaled_norm(x: &[f32]) -> f32 {
    let top = x.iter().map(|v| v.abs()).fold(0.0, f32::max);
    top * x.iter().map(|v| (v / top) * (v / top)).sum::<f32>().sqrt()
}

/// Noise on a slope, so that the parts' means and maxima differ.
fn sloping(rows: usize, len: usize, seed: u64) -> Array2<f32> {
    noise::<f32, _>((rows, len), seed) + Array1::linspace(-3.0, 3.0, len)
}

fn wide(row: ArrayView1<f32>) -> Array1<f64> {
    row.mapv(f64::from)
}

fn narrow(row: Array1<f64>) -> Array1<f32> {
    row.mapv(|v| v as f32)
}

#[test]
fn a_layer_norms_gradient_matches_f64() {
    for len in [1000, 4095, 8200, 12_291] {
        let (x, dy) = (sloping(5, len, 1) + 20.0, sloping(5, len, 2));
        let w: Array1<f32> = noise(len, 3);
        let (dx, dw, db) = layer_norm::on(On::gpus()[0]).vjp(&x, &w, &w, &dy).unwrap();
        let mut expected_dw = Array1::zeros(len);
        for row in 0..5 {
            let (x, dy) = (wide(x.row(row)), wide(dy.row(row)));
            let (mean, scale) = (x.mean().unwrap(), (x.var(0.0) + 1e-5).sqrt().recip());
            let (unit, du) = ((x - mean) * scale, &dy * wide(w.view()));
            let expected = &du - du.mean().unwrap() - &unit * (&unit * &du).mean().unwrap();
            assert_near(
                &dx.index_axis(Axis(0), row),
                &narrow(expected * scale),
                3e-6,
            );
            expected_dw += &(dy * unit);
        }
        assert_near(&dw, &narrow(expected_dw), 3e-5);
        assert_near(&db, &dy.sum_axis(Axis(0)), 2e-6);
    }
}

#[test]
fn a_cotangent_of_zero_hides_infinities_in_every_part() {
    let (x, w) = (awkward_rows(8200), noise::<f32, _>(8200, 4));
    let dy = Array2::<f32>::zeros(x.dim());
    let (dx, ..) = same_on_cpus(0.0, |on| layer_norm::on(on).vjp(&x, &w, &w, &dy)).unwrap();
    assert!(dx.iter().all(|&v| v == 0.0));
}

#[test]
fn a_gradient_has_the_same_bits_in_every_layout() {
    for len in [77, 1023, 1024, 8195] {
        let (x, dy) = [5, 6]
            .map(|seed| sloping(6, len, seed).mapv(bf16::from_f32))
            .into();
        let w = noise::<f32, _>(len, 7).mapv(bf16::from_f32);
        let expected = layer_norm::on(On::gpus()[0]).vjp(&x, &w, &w, &dy).unwrap();
        assert_near(&expected, &layer_norm::vjp(&x, &w, &w, &dy).unwrap(), 2e-2);
        let columns = x.t().as_standard_layout().into_owned();
        let found = layer_norm::on(On::gpus()[1]).vjp(columns.t(), &w, &w, &dy);
        assert_same(&found.unwrap(), &expected);
    }
}

/// The gradient by `x` is not expected to be summed, so its sum goes through memory.
#[test]
fn any_row_may_be_the_one_that_is_broadcast() {
    assert!(layer_norm::CUDA_SOURCE.contains("Streamed, Plain, Plain"));
    for len in [64, 1023, 8200] {
        let (x, w) = (noise::<f32, _>(len, 8), sloping(9, len, 9));
        same_on_cpus(1e-4, |on| layer_norm::on(on).vjp(&x, &w, &w, &w)).unwrap();
    }
}

#[test]
fn the_gradients_of_exponentials_match_f64() {
    for len in [500, 4095, 12_291] {
        let (mut x, dp) = (sloping(2, len, 10), sloping(2, len, 11));
        // The first row's maximum is in two parts.
        (x[[0, 1]], x[[0, len - 2]]) = (6.0, 6.0);
        let (gpu, labels) = (On::gpus()[0], [3, len as u32 - 1]);
        let by_loss = cross_entropy::on(gpu).vjp(&x, &labels, 1.0).unwrap();
        let by_each = probabilities::on(gpu).vjp(&x, (&dp, 0.25)).unwrap();
        for row in 0..2 {
            let (x, dp) = (wide(x.row(row)), wide(dp.row(row)));
            let (p, top) = (x.exp() / x.exp().sum(), x.fold(f64::MIN, |a, &b| a.max(b)));
            let ties = x.mapv(|v| f64::from(v == top));
            let expected = &p * (&dp - (&p * &dp).sum()) + &ties * 0.25 / ties.sum();
            assert_near(&by_each.index_axis(Axis(0), row), &narrow(expected), 1e-6);
            let mut expected = p;
            expected[labels[row] as usize] -= 1.0;
            assert_near(&by_loss.index_axis(Axis(0), row), &narrow(expected), 3e-7);
        }
    }
}

#[test]
fn products_of_differences_are_corrected() {
    let (x, mut y) = (sloping(2, 9001, 12), sloping(2, 9001, 13));
    // The first part alone would fail the check.
    y.slice_mut(s![1, ..4096]).mapv_inplace(|v| v - 30.0);
    same_on_cpus(2e-6, |on| statistics::on(on).map(&x, &y)).unwrap();
    same_on_cpus(0.0, |on| statistics::on(on).map(&x, &(&y - 100.0))).unwrap_err();
    same_on_cpus(1e-6, |on| spread::on(on).map(&x, &[0.0, 1e9])).unwrap();
    same_on_cpus(1e-6, |on| scaled_norm::on(on).map(&(&x * 1e30))).unwrap();
    same_on_cpus(2e-6, |on| {
        let mut x = x.clone();
        standardise::on(on).map(&mut x).unwrap();
        x
    });
}

/// The exponential of a term less the maximum takes a shorter way.
#[fused_kernel]
fn below_maximum(x: &[f32], #[out] y: &mut [f32]) {
    let top = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for i in 0..x.len() {
        y[i] = (x[i] - top).exp();
    }
}

#[test]
fn an_exponential_below_the_maximum_has_the_cpus_bits() {
    assert!(below_maximum::CUDA_SOURCE.contains("= scale_down("));
    let mut x = awkward_rows(9000);
    // Its results go down through the denormals to zero.
    x.row_mut(0).assign(&Array1::linspace(-110.0, 1.0, 9000));
    for on in On::gpus() {
        let found = below_maximum::on(on).map(&x).unwrap();
        assert_same(&found, &below_maximum::map(&x).unwrap());
    }
}
