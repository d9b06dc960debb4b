//! The gradients of the real kernels, against differences of their plain functions.

use fused_kernel::ndarray::{Array, Array2, ArrayD};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::element_kernels::*;
use crate::row_kernels::*;

/// The derivative of `loss` by each element of `x`.
fn differences(x: &ArrayD<f32>, loss: impl Fn(&ArrayD<f32>) -> f32) -> ArrayD<f32> {
    let step = 1.0 / 128.0;
    Array::from_shape_fn(x.raw_dim(), |index| {
        let [above, below] = [step, -step].map(|change| {
            let mut moved = x.clone();
            moved[&index] += change;
            loss(&moved)
        });
        (above - below) / (2.0 * step)
    })
}

#[test]
fn swiglu_sums_over_a_broadcast_argument() {
    let ([gate, dy], up) = (
        [1, 2].map(|seed| noise::<f32, _>((3, 5), seed).into_dyn()),
        noise::<f32, _>(5, 3).into_dyn(),
    );
    let (d_gate, d_up) = same_on_cpus(1e-6, |on| swiglu::on(on).vjp(&gate, &up, &dy).unwrap());
    let loss = |gate: &ArrayD<f32>, up: &ArrayD<f32>| {
        (swiglu::on(Reference).map(gate, up).unwrap() * &dy).sum()
    };
    assert_near(&d_gate, &differences(&gate, |gate| loss(gate, &up)), 1e-3);
    assert_near(&d_up, &differences(&up, |up| loss(&gate, up)), 1e-3);
}

#[test]
fn add_norm_has_three_cotangents() {
    let [x, skip, dy] = [1, 2, 3].map(|seed| noise::<f32, _>((3, 21), seed).into_dyn());
    let [w, b] = [4, 5].map(|seed| noise::<f32, _>(21, seed).into_dyn());
    let (dx, d_skip, dw, db) = same_on_cpus(1e-5, |on| {
        add_norm::on(on)
            .vjp(&x, &skip, &w, &b, 1e-5, (&dy, 0.5, 2.0))
            .unwrap()
    });
    let loss = |x: &ArrayD<f32>, w: &ArrayD<f32>, b: &ArrayD<f32>| {
        let (y, mean, scale) = add_norm::on(Reference).map(x, &skip, w, b, 1e-5).unwrap();
        (y * &dy).sum() + 0.5 * mean.sum() + 2.0 * scale.sum()
    };
    assert_near(&dx, &differences(&x, |x| loss(x, &w, &b)), 2e-3);
    assert_same(&d_skip, &dx);
    assert_near(&dw, &differences(&w, |w| loss(&x, w, &b)), 2e-3);
    assert_near(&db, &differences(&b, |b| loss(&x, &w, b)), 2e-3);
}

#[test]
fn causal_softmax_gives_nothing_to_masked_elements() {
    let [x, dy]: [Array2<f32>; 2] = [1, 2].map(|seed| noise((3, 21), seed));
    let rows = [0_usize, 9, 20];
    let dx = same_on_cpus(1e-5, |on| {
        causal_softmax::on(on).vjp(&x, &rows, 2.0, &dy).unwrap()
    });
    let loss =
        |x: &ArrayD<f32>| (causal_softmax::on(Reference).map(x, &rows, 2.0).unwrap() * &dy).sum();
    assert_near(&dx, &differences(&x.into_dyn(), loss), 1e-3);
    assert!((10..21).all(|column| dx[[1, column]] == 0.0));
}
