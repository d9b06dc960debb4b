//! Every operation's derivative.

use fused_kernel::ndarray::{Array1, Axis, Ix2};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::differences::{arrays, check};

/// One case of each operation, on arguments between -2 and 2. Every other case is an untaken branch.
#[fused_kernel(types(Real = [f32, f64]), grad)]
fn operation(case: u8, a: Real, b: Real, c: Real) -> Real {
    match case {
        0 => a + b,
        1 => a - b,
        2 => a * b,
        3 => a / b,
        4 => (3.0 * a) % b,
        5 => -a,
        6 => a.abs(),
        7 => a.min(b),
        8 => a.max(b),
        9 => minimum(a, b),
        10 => maximum(a, b),
        11 => a.clamp(0.4 * b - 0.8, 0.4 * c + 0.8),
        12 => a.signum() * b,
        13 => sign(a) * b,
        14 => relu(a),
        15 => a.midpoint(b),
        16 => (3.0 * a).rem_euclid(b),
        17 => (3.0 * a).div_euclid(b) * c,
        18 => floor_mod(3.0 * a, b),
        19 => floor_div(3.0 * a, b) * c,
        20 => (a + 2.0).sqrt(),
        21 => a.mul_add(b, c),
        22 => a.floor() * b,
        23 => a.ceil() * b,
        24 => a.trunc() * b,
        25 => a.round_ties_even() * b,
        26 => a.round() * b,
        27 => a.fract(),
        28 => a.recip(),
        29 => a.copysign(b),
        30 => a.to_radians(),
        31 => a.to_degrees(),
        32 => a.next_up(),
        33 => a.next_down(),
        34 => a.exp(),
        35 => a.exp2(),
        36 => a.exp_m1(),
        37 => (a + 2.0).ln(),
        38 => (a + 2.0).log2(),
        39 => (a + 2.0).log10(),
        40 => (a + 2.0).log(b + 3.5),
        41 => (a + 1.0).ln_1p(),
        42 => (a + 2.0).powf(b),
        43 => a.powi((3.0 * b) as i32) + c.powi(3),
        44 => a.cbrt(),
        45 => a.hypot(b),
        46 => rsqrt(a + 2.0),
        47 => (3.0 * a).sin(),
        48 => (3.0 * a).cos(),
        49 => a.tan(),
        50 => (0.49 * a).asin(),
        51 => (0.49 * a).acos(),
        52 => a.atan(),
        53 => a.atan2(b),
        54 => a.sinh(),
        55 => a.cosh(),
        56 => a.tanh(),
        57 => a.asinh(),
        58 => (a + 3.0).acosh(),
        59 => (0.49 * a).atanh(),
        60 => sigmoid(3.0 * a),
        61 => erf(a),
        62 => erfc(a),
        _ => lgamma(6.0 * a + 4.0),
    }
}

const CASES: u8 = 64;

#[test]
fn every_rule_matches_finite_differences() {
    for case in 0..CASES {
        println!("case {case}");
        check(arrays([&[17]; 3]), |tape, [a, b, c]| {
            Ok(vec![operation::on(tape).map(case, a, b, c)?])
        });
    }
}

#[test]
fn single_precision_agrees_with_double_and_has_the_same_bits_everywhere() {
    let cases = Array1::from_iter(0..CASES).insert_axis(Axis(1));
    let wide =
        arrays([&[CASES.into(), 33]; 3]).map(|array| array.into_dimensionality::<Ix2>().unwrap());
    let [a, b, c] = wide
        .each_ref()
        .map(|array| array.mapv(|value| value as f32));
    let found = same_everywhere(|on| operation::on(on).vjp(&cases, &a, &b, &c, 1.0_f32).unwrap());
    let [a, b, c] = &wide;
    assert_near(
        &found,
        &operation::vjp(&cases, a, b, c, 1.0_f64).unwrap(),
        1e-3,
    );
}

#[test]
fn every_operation_on_floats_has_a_case() {
    let cases = include_str!("rules.rs")
        .split_once("match case {")
        .unwrap()
        .1;
    let cases: Vec<_> = cases.split_once('}').unwrap().0.trim().lines().collect();
    assert_eq!(cases.len(), usize::from(CASES));

    let rows = include_str!("../../../compiler/src/builtins/operations.rs").lines();
    let rows = rows.filter_map(|row| {
        row.trim()
            .strip_prefix("float(\"")
            .or(row.trim().strip_prefix("number(\""))
    });
    let mut checked = 0;
    for row in
        rows.filter(|row| !row.contains(".gives(&[BOOL])") && !row.contains(".gives(&[Unsigned])"))
    {
        let name = row.split_once('"').unwrap().0;
        let spellings = match name {
            "add" => vec!["=> a + b,".to_owned()],
            "sub" => vec!["=> a - b,".to_owned()],
            "mul" => vec!["=> a * b,".to_owned()],
            "div" => vec!["=> a / b,".to_owned()],
            "rem" => vec![" % b,".to_owned()],
            "neg" => vec!["=> -a,".to_owned()],
            // No kernel can write the others of these.
            _ if row.contains(".internal()") => continue,
            _ => vec![format!(".{name}("), format!(" {name}(")],
        };
        let found = cases
            .iter()
            .any(|case| spellings.iter().any(|spelling| case.contains(spelling)));
        assert!(found, "`{name}` needs a case in `operation`");
        checked += 1;
    }
    assert_eq!(checked, CASES, "each case is for one row of the table");
}
