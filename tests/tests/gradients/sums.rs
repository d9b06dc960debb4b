//! The many terms that one element of a row's gradient collects are not rounded one by one.

use fused_kernel::ndarray::{Array1, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel(grad)]
fn gathered(table: &[bf16], #[dim(m)] at: &[u32]) -> f32 {
    at.iter().map(|i| table[*i as usize].to_f32()).sum()
}

#[fused_kernel(grad)]
fn neighbours(x: &[f16], #[out] y: &mut [f32]) {
    for i in 2..x.len() {
        y[i] = x[i - 2].to_f32() + x[i - 1].to_f32() + x[i].to_f32();
    }
}

/// Its output's cotangent collects terms too.
#[fused_kernel(grad)]
fn gathered_from_output(x: &[bf16], #[dim(m)] at: &[u32], #[out] y: &mut [bf16]) -> f32 {
    y.copy_from_slice(x);
    at.iter().map(|i| y[*i as usize].to_f32()).sum()
}

#[test]
fn a_half_precision_row_does_not_stall() {
    let (table, at) = ([bf16::ONE; 2], [0_u32; 1000]);
    let expected = array![1000.0, 0.0].mapv(bf16::from_f32).into_dyn();
    assert_eq!(
        same_everywhere(|on| gathered::on(on).vjp(&table, &at, 1.0).unwrap()),
        expected
    );
    let slope = same_everywhere(|on| {
        gathered_from_output::on(on)
            .vjp(&table, &at, (&[bf16::ZERO; 2], 1.0))
            .unwrap()
    });
    assert_eq!(slope, expected);

    let slope = same_everywhere(|on| {
        neighbours::on(on)
            .vjp(&[f16::ONE; 5], &[0.0, 0.0, 2048.0, 1.0, 1.0])
            .unwrap()
    });
    assert_eq!(slope[2].to_f32(), 2050.0);
}

#[fused_kernel(grad)]
fn two_totals(x: &[bf16]) -> (f32, f32) {
    let total = || x.iter().map(|v| v.to_f32()).sum::<f32>();
    (total(), total())
}

#[test]
fn terms_that_cancel_are_not_rounded_first() {
    for cotangents in [(257.0, -256.0), (-256.0, 257.0)] {
        let slope =
            same_everywhere(|on| two_totals::on(on).vjp(&[bf16::ONE; 3], cotangents).unwrap());
        assert_eq!(slope, Array1::from_elem(3, bf16::ONE).into_dyn());
    }
}

#[fused_kernel(grad(weights))]
fn weighted(#[dim(m)] weights: &[f32], x: &[f32]) -> f32 {
    x.iter().map(|v| v * weights[1]).sum()
}

#[fused_kernel(grad(weights), storage(bf16))]
fn weighted_by_sign(#[dim(m)] weights: &[f32], x: &[f32]) -> f32 {
    x.iter().map(|v| v * weights[usize::from(*v > 0.0)]).sum()
}

#[test]
fn a_long_sum_in_single_precision_does_not_stall() {
    // Added one by one, each 1 would vanish beside the first term.
    let x = Array1::from_shape_fn(1001, |i| if i == 0 { 16_777_216.0 } else { 1.0 });
    let expected = array![0.0, 16_778_216.0].into_dyn();
    assert_eq!(
        same_everywhere(|on| weighted::on(on).vjp(&[0.0, 1.0], &x, 1.0).unwrap()),
        expected
    );
    assert_eq!(
        same_everywhere(|on| weighted_by_sign::on(on)
            .vjp(&[0.0_f32, 1.0], &x, 1.0)
            .unwrap()),
        expected
    );
}
