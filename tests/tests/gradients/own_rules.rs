//! Rules that take rows, that call their own helper, and that serve forward mode.

use fused_kernel::fused;
use fused_kernel::ndarray::array;
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::differences::{arrays, check};

/// The `t` at which the sum of `exp(x[i] - t)` is `level`, by bisection. Its steps have no slope of their own.
#[fused]
mod threshold {
    use fused_kernel::prelude::*;

    #[fused_fn(vjp = backwards, jvp = forwards)]
    pub(crate) fn find(x: &[f64], level: f64) -> f64 {
        let (mut low, mut high) = (-16.0, 16.0);
        for _ in 0..56 {
            let middle: f64 = 0.5 * (low + high);
            match x.iter().map(|v| (v - middle).exp()).sum::<f64>() > level {
                true => low = middle,
                false => high = middle,
            }
        }
        low
    }

    fn backwards(x: &[f64], level: f64, g: f64, dx: &mut [f64]) -> f64 {
        let t = find(x, level);
        for i in 0..x.len() {
            dx[i] = g * (x[i] - t).exp() / level;
        }
        -g / level
    }

    fn forwards(x: &[f64], level: f64, dx: &[f64], d_level: f64) -> f64 {
        let t = find(x, level);
        let change: f64 = x.iter().zip(dx).map(|(v, d)| (v - t).exp() * d).sum();
        (change - d_level) / level
    }
}

#[fused_kernel(grad, jvp)]
fn margin(x: &[f64], root: f64) -> f64 {
    x[1] * threshold::find(&x[1..], 1.0 + root * root)
}

#[test]
fn a_rule_takes_a_row_and_calls_its_helper() {
    let inputs = arrays([&[2, 4], &[2]]);
    let [x, root] = &inputs;
    check(inputs.clone(), |tape, [x, root]| {
        Ok(vec![margin::on(tape).map(x, root)?])
    });
    let (by_x, by_root) = margin::vjp(x, root, 1.0).unwrap();
    let along = array![1.0, 2.0, -1.0, 0.5];
    let expected = (by_x * &along).sum_axis(fused_kernel::ndarray::Axis(1)) + 3.0 * by_root;
    let (_, tangent) = same_on_cpus(1e-12, |on| {
        margin::on(on).jvp(x, root, (&along, 3.0)).unwrap()
    });
    assert_near(&tangent, &expected, 1e-12);
}

#[fused_fn]
fn twice_the_cotangent(_x: f32, g: f32) -> f32 {
    2.0 * g
}

#[fused_fn(vjp = twice_the_cotangent)]
fn floored(x: f32) -> f32 {
    x.floor()
}

#[fused_fn]
fn crossed(_a: f32, _b: f32, da: f32, db: f32) -> (f32, f32) {
    (3.0 * db, da + 5.0 * db)
}

#[fused_fn(jvp = crossed)]
fn ceilings(a: f32, b: f32) -> (f32, f32) {
    (a.ceil(), b.ceil())
}

#[fused_kernel(grad, jacobian(x, y))]
fn stepped(x: f32, y: f32) -> f32 {
    let (a, b) = ceilings(floored(x), y);
    a + 10.0 * b
}

#[test]
fn a_rule_on_numbers_serves_both_modes() {
    let expected = (array![20.0].into_dyn(), array![53.0].into_dyn());
    let (x, y) = ([0.5], [1.5]);
    assert_eq!(
        same_everywhere(|on| stepped::on(on).vjp(&x, &y, 1.0).unwrap()),
        expected
    );
    let (_, by_x, by_y) = same_everywhere(|on| stepped::on(on).jacobian(&x, &y).unwrap());
    assert_eq!((by_x, by_y), expected);
}
