//! The gradients of `min`, `max` and products, whose terms would round differently if each copy of
//! the loop were optimised on its own.

use fused_kernel::ndarray::{Array1, Array2, ArrayView1, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

/// A convolution with global max pooling.
#[fused_kernel(grad)]
fn best_match(x: &[f32], #[dim(m)] w: &[f32]) -> f32 {
    x.windows(w.len())
        .map(|window| window.iter().zip(w).map(|(x, w)| x * w).sum::<f32>())
        .fold(f32::NEG_INFINITY, f32::max)
}

#[fused_kernel(grad, fast_math)]
fn least_logit(x: &[f32], bias: &[f32], temperature: f32) -> f32 {
    let logits = x.iter().zip(bias).map(|(x, b)| x / temperature + b);
    logits.fold(f32::INFINITY, f32::min)
}

#[fused_kernel(grad(x), fast_math)]
fn product_of_residuals(x: &[f32], y: &[f32], k: f32) -> f32 {
    x.iter().zip(y).map(|(x, y)| x * k - y).product()
}

fn position_of_greatest(scores: impl Iterator<Item = f64>) -> usize {
    scores
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap()
        .0
}

#[test]
fn the_greatest_of_some_sums_gets_the_gradient() {
    let dot = |a: ArrayView1<f32>, b: &Array1<f32>| a.mapv(f64::from).dot(&b.mapv(f64::from));
    for (rows, taps) in [(40, 3), (40, 9), (3, 32)] {
        let (x, w): (Array2<f32>, Array1<f32>) = (noise((rows, 70), 1), noise(taps, 2));
        let mut expected = Array2::zeros(x.dim());
        for (x, mut slope) in x.rows().into_iter().zip(expected.rows_mut()) {
            let best =
                position_of_greatest(x.windows(taps).into_iter().map(|window| dot(window, &w)));
            slope.slice_mut(s![best..best + taps]).assign(&w);
        }
        let slope = same_everywhere(|on| best_match::on(on).vjp(&x, &w, 1.0).unwrap().0);
        assert_eq!(slope, expected.into_dyn());
    }
}

#[test]
fn sums_that_tie_share_the_gradient() {
    let (x, w): (_, Array1<f32>) = (Array1::from_elem(24, 0.3), noise(9, 2));
    let mut expected = Array1::zeros(24);
    (0..16).for_each(|start| expected.slice_mut(s![start..start + 9]).scaled_add(1.0, &w));
    let slope = same_everywhere(|on| best_match::on(on).vjp(&x, &w, 16.0).unwrap().0);
    assert_near(&slope, &expected.into_dyn(), 1e-5);
}

#[test]
fn fast_math_leaves_one_winner() {
    let (x, bias): (Array2<f32>, Array1<f32>) = (noise((60, 40), 3), noise(40, 4));
    let mut expected = Array2::zeros(x.dim());
    for (x, mut slope) in x.rows().into_iter().zip(expected.rows_mut()) {
        let logits = x
            .iter()
            .zip(&bias)
            .map(|(x, b)| f64::from(*x) / 0.7 + f64::from(*b));
        slope[position_of_greatest(logits.map(|logit| -logit))] = 1.0 / 0.7;
    }
    for on in On::compiled() {
        let slope = least_logit::on(on).vjp(&x, &bias, 0.7, 1.0).unwrap().0;
        assert_near(&slope, &expected.clone().into_dyn(), 1e-5);
    }
}

#[test]
fn a_factor_that_is_zero_only_if_unfused_keeps_its_gradient() {
    let (x, k) = ([0.1_f32, 1.0, 1.0], 0.3_f32);
    let y = [x[0] * k, k - 2.0, k - 3.0];
    assert_ne!(x[0].mul_add(k, -y[0]), 0.0);
    for on in On::compiled() {
        let slope = product_of_residuals::on(on).vjp(&x, &y, k, 1.0).unwrap();
        assert_near(
            &slope,
            &Array1::from_iter([6.0 * k, 0.0, 0.0]).into_dyn(),
            1e-5,
        );
    }
}
