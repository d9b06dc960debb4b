//! What an elementwise kernel may hold, and still be differentiated.

use fused_kernel::ndarray::{ArrayD, Axis, IxDyn, stack};
use fused_kernel::prelude::*;
use fused_kernel::tape::{Tape, Var};
use fused_kernel_tests::*;

use crate::differences::{arrays, check};

#[fused_fn]
fn huber(miss: f64, knee: f64) -> f64 {
    if miss.abs() < knee {
        return 0.5 * miss * miss;
    }
    knee * (miss.abs() - 0.5 * knee)
}

#[fused_kernel(grad)]
fn branching(x: f64, y: f64, knee: f64) -> f64 {
    if x < -1.5 {
        return y * y;
    }
    let mut total = huber(x - y, knee.abs());
    match y {
        ..-1.0 => total *= x,
        ..0.0 if x > 0.0 && total > 0.1 => return total / (y - 1.0),
        _ => {
            let swap = |(a, b): (f64, f64)| if a > b { (b, a) } else { (a, b) };
            let (low, high) = swap((x, total));
            total = low + 3.0 * high * knee;
        }
    }
    total * total
}

#[test]
fn branches_early_returns_helpers_and_closures() {
    check(arrays([&[67]; 3]), |tape, [x, y, knee]| {
        Ok(vec![branching::on(tape).map(x, y, knee)?])
    });
}

#[test]
fn each_gradient_is_summed_to_its_own_shape() {
    let shapes: [[&[usize]; 3]; 5] = [
        [&[5, 1], &[7], &[]],
        [&[3, 1, 5], &[4, 1], &[3, 4, 5]],
        [&[70, 3], &[3], &[70, 1]],
        [&[], &[], &[1, 1]],
        [&[0, 3], &[3], &[]],
    ];
    for shapes in shapes {
        check(arrays(shapes), |tape, [x, y, knee]| {
            Ok(vec![branching::on(tape).map(x, y, knee)?])
        });
    }
}

#[fused_kernel(grad)]
fn several(x: f64, y: f64) -> (f64, bool, [f64; 2], f64) {
    let (sin, cos) = x.sin_cos();
    (x * y, x > y, [sin * y, cos], 7.0)
}

#[test]
fn several_outputs_of_which_some_are_not_floats_or_not_used() {
    check(arrays([&[3, 5], &[5]]), |tape, [x, y]| {
        let (product, _, pair, constant) = several::on(tape).map(x, y)?;
        Ok(vec![product, pair, constant])
    });
    check(arrays([&[3, 5], &[5]]), |tape, [x, y]| {
        Ok(vec![several::on(tape).map(x, y)?.0])
    });
    check(arrays([&[3, 5], &[5]]), |tape, [x, y]| {
        Ok(vec![several::on(tape).map(x, y)?.2])
    });
}

#[fused_kernel(grad)]
fn rotated(matrix: [[f64; 3]; 2], point: [f64; 3], pick: f64) -> [f64; 2] {
    let length = point.iter().map(|p| p * p).sum::<f64>().sqrt();
    let mut unit = point.map(|p| p / length);
    let chosen = (pick + 2.0) as usize % 3;
    unit[chosen] *= pick * point[(chosen + 1) % 3];
    matrix.map(|row| row.iter().zip(unit).map(|(m, u)| m * u).sum())
}

#[test]
fn small_arrays_with_indices_that_depend_on_data() {
    for shapes in [[&[9, 2, 3][..], &[9, 3], &[9]], [&[2, 3], &[9, 3], &[2, 1]]] {
        check(arrays(shapes), |tape, [matrix, point, pick]| {
            Ok(vec![rotated::on(tape).map(matrix, point, pick)?])
        });
    }
}

const COEFFICIENTS: [f64; 4] = [0.5, -1.0, 0.25, 2.0];

#[fused_kernel(grad)]
fn iterated(x: f64, rate: f64) -> f64 {
    let coefficients: [f64; 4] = COEFFICIENTS;
    let mut state = coefficients.iter().fold(0.0, |sum, c| sum * 0.3 * x + c);
    for step in 0..24 {
        if step % 5 == 4 {
            continue;
        }
        state += 0.02 * (rate - state * state.abs());
    }
    for _ in 0..4 {
        if state < 0.5 {
            break;
        }
        state *= 0.3 + 0.1 * x;
    }
    let mut total = 0.0;
    for term in 1..40 {
        total += state / (term as f64 + rate * rate);
    }
    total
}

#[test]
fn loops_of_constant_length() {
    check(arrays([&[17]; 2]), |tape, [x, rate]| {
        Ok(vec![iterated::on(tape).map(x, rate)?])
    });
}

#[fused_kernel(grad)]
fn optional(x: f64, bias: Option<f64>, gain: Option<f64>) -> f64 {
    let shifted = if let Some(bias) = bias {
        x + bias * bias
    } else {
        x
    };
    shifted * shifted * gain.unwrap_or(2.0)
}

#[test]
fn optional_inputs() {
    check(arrays([&[4, 5], &[5], &[4, 1]]), |tape, [x, bias, gain]| {
        Ok(vec![
            optional::on(tape).map(x, Some(bias), Some(gain))?,
            optional::on(tape).map(x, Absent, Some(gain))?,
            optional::on(tape).map(x, Some(bias), Some(0.5))?,
            optional::on(tape).map(x, Absent, None::<&Var<f64>>)?,
        ])
    });
    let found = same_everywhere(|on| {
        optional::on(on)
            .vjp(&[3.0], Absent, Some(&[4.0]), 1.0)
            .unwrap()
    });
    let one = |value: f64| ArrayD::from_elem(IxDyn(&[1]), value);
    assert_eq!(found, (one(24.0), None, Some(one(9.0))));
}

#[fused_kernel(grad)]
fn join(re: f64, im: f64) -> Complex<f64> {
    Complex::new(re, im)
}

#[fused_kernel(grad)]
fn split(z: Complex<f64>) -> (f64, f64) {
    (z.re, z.im)
}

#[fused_kernel(grad, reduce)]
fn spiral(z: Complex<f64>, w: Complex<f64>, x: f64) -> Complex<f64> {
    (z * w.conj() + x).exp() / (w + 3.0) + z.sqrt() * w.norm() + z.ln() * w.powi(2)
}

#[test]
fn complex_numbers() {
    check(
        arrays([&[3, 5], &[3, 5], &[5], &[5], &[3, 1]]),
        |tape, [a, b, c, d, x]| {
            let (z, w) = (join::on(tape).map(a, b)?, join::on(tape).map(c, d)?);
            let each = split::on(tape).map(spiral::on(tape).map(&z, &w, x)?)?;
            let mean =
                split::on(tape).map(spiral::on(tape).reduce(Mean, 0, z.t(), z.t(), 0.5)?)?;
            Ok(vec![each.0, each.1, mean.0, mean.1])
        },
    );
}

#[test]
fn a_complex_root_has_a_real_one_for_its_cotangent() {
    let parts = arrays([&[4]; 2]);
    let found = same_everywhere(|on| {
        let tape = Tape::new(on);
        let [re, im] = parts.clone().map(|part| tape.variable(part));
        let grads = tape
            .backward(join::on(&tape).map(&re, &im).unwrap(), ..)
            .unwrap();
        stack![
            Axis(0),
            grads.get(&re).unwrap().view(),
            grads.get(&im).unwrap().view()
        ]
    });
    assert_eq!(found.as_slice().unwrap(), [[1.0; 4], [0.0; 4]].concat());
}

#[fused_fn]
fn straight_through(_x: f64, step: f64, g: f64) -> (f64, f64) {
    (g, g * step)
}

#[fused_fn(vjp = straight_through)]
fn quantised(x: f64, step: f64) -> f64 {
    (x / step).round() * step
}

#[fused_kernel(grad)]
fn squared_quantised(x: f64, step: f64) -> f64 {
    if x > 0.0 {
        quantised(x, step).powi(2)
    } else {
        x
    }
}

#[test]
fn a_helpers_rule_replaces_its_derivative() {
    let (x, step) = ([1.1, 2.4, -1.0], [0.5, 1.0, f64::NAN]);
    gives(&[2.0, 4.0, 1.0], |on, l| {
        Ok(squared_quantised::on(on)
            .vjp(&l.array(&x), &l.array(&step), 1.0)?
            .0)
    });
    gives(&[1.0, 4.0, 0.0], |on, l| {
        Ok(squared_quantised::on(on)
            .vjp(&l.array(&x), &l.array(&step), 1.0)?
            .1)
    });
}

#[fused_fn]
fn newton_root(x: f64) -> f64 {
    let mut root = x.max(1.0);
    while (root * root - x).abs() > 1e-15 * x {
        root = 0.5 * (root + x / root);
    }
    root
}

#[fused_fn]
fn roots_rule(x: [f64; 2], times: u8, g: (f64, f64)) -> [f64; 2] {
    [0.5 * g.0 / newton_root(x[0]), g.1 * times as f64]
}

#[fused_fn(vjp = roots_rule)]
fn roots(x: [f64; 2], times: u8) -> (f64, f64) {
    (newton_root(x[0]), x[1] * times as f64)
}

#[fused_fn]
fn cube_rule(x: f64, g: f64) -> f64 {
    3.0 * g * x * x
}

#[fused_fn(opaque, cuda = "x * x * x", vjp = cube_rule)]
fn cube(x: f64) -> f64 {
    std::iter::repeat_n(x, 3).product()
}

#[fused_kernel(grad)]
fn ruled(x: f64, y: f64) -> f64 {
    let (root, scaled) = roots([x + 2.5, y], 3);
    root * scaled + cube(root) + roots([y + 2.5, x], 1).0
}

#[test]
fn rules_for_open_loops_arrays_tuples_and_opaque_helpers() {
    check(arrays([&[17]; 2]), |tape, [x, y]| {
        Ok(vec![ruled::on(tape).map(x, y)?])
    });
}

#[fused_kernel(grad(x, spread))]
fn jittered(x: f64, spread: f64, p: f64, rng: &mut Rng) -> f64 {
    let unused = rng.bits::<u32>();
    if rng.uniform::<f64>() < p || unused == 0 {
        return x * rng.uniform::<f64>();
    }
    (x + spread * rng.normal::<f64>()).powi(2)
}

#[test]
fn draws_are_replayed() {
    check(arrays([&[5, 1], &[13]]), |tape, [x, spread]| {
        let mut generator = Generator::new(7);
        let first = jittered::on(tape).map(x, spread, 0.3, &mut generator)?;
        Ok(vec![jittered::on(tape).map(
            first.t(),
            x.t(),
            0.6,
            &mut generator,
        )?])
    });
}
