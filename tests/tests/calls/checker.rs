//! The checker finds real differences, and describes them.

use fused_kernel::ndarray::{Array1, array};
use fused_kernel::prelude::*;
use fused_kernel::{Checker, Error};
use fused_kernel_tests::{On, noise};

use crate::kernels::{add, divide, weigh};

#[fused_kernel]
fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
}

/// A kernel sums in a tree, and so keeps small terms that the plain function's running sum loses.
#[fused_kernel]
fn total(x: &[f32], scale: f32) -> f32 {
    x.iter().sum::<f32>() * scale
}

#[fused_kernel]
fn exact_total(x: &[f32]) -> u8 {
    assert!(x.iter().sum::<f32>() > 16_777_216.0, "lost");
    0
}

/// 2^24, and then 256 ones, among zeros so that no way of summing in lanes adds a one to it alone.
fn lopsided() -> Array1<f32> {
    Array1::from_shape_fn(1024, |i| match (i, i % 64) {
        (0, _) => 16_777_216.0,
        (_, 32..48) => 1.0,
        _ => 0.0,
    })
}

#[test]
fn a_faithful_kernel_passes_and_gives_its_results() {
    let x = noise::<f32, _>(500, 1) * 3.0;
    for on in On::compiled() {
        let checker = Checker::new(on);
        assert_eq!(gelu::on(&checker).map(&x), gelu::map(&x));
        let worst = checker.worst().unwrap();
        assert_eq!(worst.inputs, [("x", vec![x[worst.index[0]].into()])]);
        assert_eq!(worst.expected, f64::from(gelu(x[worst.index[0]])));

        let exact = Checker::new(on).ulps(0);
        let mut y = array![[1, 2], [3, 4]].reversed_axes();
        add::on(&exact).update(&mut y, &[10, 20]).unwrap();
        assert_eq!(y, array![[11, 23], [12, 24]]);
        assert_eq!(add::on(&exact).reduce(Sum, .., &y, 0), Ok(70));
        assert_eq!(
            weigh::on(&exact)
                .map(&[1.0f32, 2.0], &[3.0, 4.0], 1.0)
                .unwrap()
                .0,
            array![4.0, 9.0].into_dyn()
        );
    }
}

#[test]
fn a_mismatch_describes_the_worst_element() {
    let checker = Checker::new(Serial);
    let error = total::on(&checker)
        .map(&lopsided(), &[0.0, 1.0])
        .unwrap_err();
    assert!(matches!(error, Error::Mismatch(_)));
    assert_eq!(
        error.to_string(),
        "kernel `total`: `result` at [1] is 16777472.0, and the plain function gives 16777216.0 (128 ULP apart), \
         for x = [16777216.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, and 1016 more], scale = 1.0"
    );
    let worst = checker.worst().unwrap();
    assert_eq!(
        (worst.index, worst.found, worst.expected, worst.ulps),
        (vec![1], 16_777_472.0, 16_777_216.0, 128)
    );
}

#[test]
fn the_tolerance_is_the_users() {
    let passes = |checker: Checker<Serial>| total::on(&checker).map(&lopsided(), 1.0).is_ok();
    assert!(passes(Checker::new(Serial).ulps(128)));
    assert!(!passes(Checker::new(Serial).ulps(127)));
    assert!(passes(
        Checker::new(Serial).compare(|kernel, plain| kernel > plain)
    ));
    assert!(!passes(
        Checker::new(Serial).compare(|kernel, plain| kernel < plain)
    ));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn failures_must_agree() {
    let checker = Checker::new(Serial);
    let mut out = [7; 3];
    let result = divide::on(&checker).map_into(&[6, 6, 6], &[2, 0, 3], &mut out);
    assert!(matches!(result, Err(Error::Failed { index: 1, .. })));
    assert_eq!(out, [3, 7, 2]);
    assert_eq!(
        exact_total::on(&checker)
            .map(&lopsided())
            .unwrap_err()
            .to_string(),
        "kernel `exact_total` does not fail, but the plain function fails at index 0 (lost)"
    );
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn an_overflow_is_not_a_mismatch() {
    let result = add::on(&Checker::new(Serial)).map(&[1u8, 255], 1);
    let checked = std::panic::catch_unwind(|| add(std::hint::black_box(255u8), 1)).is_err();
    match result {
        Err(Error::Overflow(message)) => {
            assert!(checked && message.starts_with("kernel `add` overflows at index 1"))
        }
        other => assert!(!checked && other == Ok(array![2, 0].into_dyn())),
    }
}
