//! The gradient of every real kernel that has one, against PyTorch's autograd in `f64`.

use fused_kernel::ndarray::{ArrayD, IxDyn};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::element_kernels::*;
use crate::row_kernels::*;

/// Adds the kernels of `f32`, with their arrays stored as `$ty`.
macro_rules! stored_as {
    ($cases:ident, $narrow:expr, $tolerance:expr) => {
        let array = |shape: &[usize], seed| noise::<f32, _>(IxDyn(shape), seed).mapv($narrow);
        let [x, y, dy, dz] = [1, 2, 3, 4].map(|seed| array(&[2, 5, 67], seed));
        let [w, b] = [5, 6].map(|seed| array(&[67], seed));
        $cases.add("swiglu", $tolerance, &[&x, &w, &dy], |on| {
            swiglu::on(on).vjp(&x, &w, &dy)
        });
        $cases.add("rope", $tolerance, &[&x, &y, &w, &b, &dy, &dz], |on| {
            rope::on(on).vjp(&x, &y, &w, &b, (&dy, &dz))
        });
        $cases.add("add_norm", $tolerance, &[&x, &y, &w, &b, &dy], |on| {
            add_norm::on(on).vjp(&x, &y, &w, &b, 1e-5, (&dy, 0.5, -2.0))
        });
        $cases.add("causal_softmax", $tolerance, &[&x, &dy], |on| {
            causal_softmax::on(on).vjp(&x, &[0_usize, 1, 30, 64, 66], 1.5, &dy)
        });
        // PyTorch has other draws, so it is given the plain function's mask.
        let seed = Seed::new(1, 2);
        let mask = dropout::on(Reference)
            .map(&ArrayD::<f32>::ones(x.shape()), 0.25, seed)
            .unwrap()
            .mapv($narrow);
        $cases.add("dropout", $tolerance, &[&x, &mask, &dy], |on| {
            dropout::on(on).vjp(&x, 0.25, seed, &dy)
        });
    };
}

/// A case's arguments are the inputs and then the cotangents.
fn cases() -> PeerCases {
    let mut cases = PeerCases::default();
    stored_as!(cases, std::convert::identity, 2e-6);
    stored_as!(cases, f16::from_f32, 5e-4);
    stored_as!(cases, bf16::from_f32, 4e-3);

    let [x, w, dy] = [(&[9, 67][..], 1), (&[67], 2), (&[9, 67], 3)]
        .map(|(shape, seed)| noise::<f32, _>(IxDyn(shape), seed));
    cases.add("rms_norm", 2e-6, &[&x, &w, &dy], |on| {
        rms_norm::on(on).vjp(&x, &w, 1e-5, &dy)
    });

    let around = |middle: f64, len: usize, seed| {
        (middle + 0.2 * middle * noise::<f64, _>(len, seed)).into_dyn()
    };
    let [s, k, t, r, vol] = [
        (100.0, 67, 1),
        (100.0, 67, 2),
        (1.0, 67, 3),
        (0.05, 1, 4),
        (0.3, 67, 5),
    ]
    .map(|(middle, len, seed)| around(middle, len, seed));
    let [call, put] = [6, 7].map(|seed| noise::<f64, _>(67, seed).into_dyn());
    cases.add(
        "option_price",
        1e-12,
        &[&s, &k, &t, &r, &vol, &call, &put],
        |on| option_price::on(on).vjp(&s, &k, &t, &r, &vol, (&call, &put)),
    );
    cases
}

#[test]
fn every_kernel_with_a_gradient_has_a_case() {
    let source = concat!(
        include_str!("element_kernels.rs"),
        include_str!("row_kernels.rs")
    );
    let kernels = source
        .split("#[fused_kernel(")
        .skip(1)
        .map(|rest| rest.split_once("fn ").unwrap());
    let with_grad = kernels.filter(|(options, _)| options.contains("grad"));
    let mut names: Vec<_> = with_grad
        .map(|(_, rest)| rest.split_once('(').unwrap().0)
        .collect();
    let mut covered = cases().names();
    names.sort_unstable();
    covered.sort_unstable();
    covered.dedup();
    assert_eq!(names, covered);
}

#[test]
#[ignore = "slow: runs PyTorch"]
fn gradients_are_pytorchs() {
    cases().assert_agree_with(include_str!("autograd.py"));
}
