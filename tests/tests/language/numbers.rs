//! Inputs that other kernel compilers got wrong, with the right values.

use fused_kernel::Error;
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

const NAN: f32 = f32::NAN;

#[fused_kernel]
fn bounded(x: f32, which: u8) -> f32 {
    match which {
        0 => x.clamp(0.0, 1.0),
        1 => x.max(0.0),
        2 => maximum(x, 0.0),
        3 => x.min(-0.0),
        _ => x * 0.0,
    }
}

#[test]
fn nan_in_comparisons_and_products() {
    gives(&[NAN, 0.0, NAN, -0.0, NAN], |on, l| {
        bounded::on(on).map(&l.array(&[NAN; 5]), &l.array(&[0, 1, 2, 3, 4]))
    });
    gives(&[NAN, -0.0], |on, l| {
        bounded::on(on).map(&l.array(&[f32::INFINITY, -1.0]), 4)
    });
}

#[fused_kernel]
fn extremes(a: f32, b: f32) -> [f32; 4] {
    [a.min(b), a.max(b), a.max(0.0), a + 0.0]
}

#[test]
fn minus_zero_is_below_zero() {
    let found = same_everywhere(|on| extremes::on(on).map(&[-0.0, 0.0], &[0.0, -0.0]).unwrap());
    assert_same(
        &found,
        &fused_kernel::ndarray::arr2(&[[-0.0_f32, 0.0, 0.0, 0.0]; 2]).into_dyn(),
    );
}

#[fused_kernel]
fn rounded(x: f32, to_even: bool) -> f32 {
    if to_even {
        x.round_ties_even()
    } else {
        x.round()
    }
}

#[test]
fn ties() {
    let x = [0.5, 1.5, 2.5, -2.5, 0.499_999_97];
    gives(&[1.0, 2.0, 3.0, -3.0, 0.0], |on, l| {
        rounded::on(on).map(&l.array(&x), false)
    });
    gives(&[0.0, 2.0, 2.0, -2.0, 0.0], |on, l| {
        rounded::on(on).map(&l.array(&x), true)
    });
}

#[fused_kernel]
fn determinant(a: f32, b: f32, c: f32, d: f32) -> f32 {
    a * b - c * d
}

#[test]
fn nothing_is_contracted() {
    gives(&[0.0], |on, l| {
        determinant::on(on).map(&l.array(&[2_396_747.0]), 7.0, &l.array(&[2_396_747.0]), 7.0)
    });
}

#[fused_kernel]
fn tiny_weights(x: f32, y: f32) -> f32 {
    (1e-8 * x + 5e-9 * y) * 1e8
}

#[fused_kernel]
fn special(which: usize) -> f32 {
    [
        f32::INFINITY,
        f32::NAN,
        f32::MIN,
        f32::NEG_INFINITY,
        f32::EPSILON,
        f32::MIN_POSITIVE,
        1e-45,
    ][which]
}

#[fused_kernel]
fn lowest(x: i64) -> i64 {
    if x > 0 { i64::MIN } else { i64::MAX }
}

#[test]
fn literals_keep_their_bits() {
    gives(&[2.0], |on, l| {
        tiny_weights::on(on).map(&l.array(&[1.0]), 2.0)
    });
    let values = [
        f32::INFINITY,
        NAN,
        f32::MIN,
        f32::NEG_INFINITY,
        f32::EPSILON,
        f32::MIN_POSITIVE,
        1e-45,
    ];
    gives(&values, |on, l| {
        special::on(on).map(&l.array(&[0, 1, 2, 3, 4, 5, 6]))
    });
    gives(&[i64::MIN, i64::MAX], |on, l| {
        lowest::on(on).map(&l.array(&[1, 0]))
    });
}

#[fused_kernel]
fn divided(a: i32, b: i32, which: u8) -> i32 {
    match which {
        0 => a / b,
        1 => a % b,
        _ => a.wrapping_div(b),
    }
}

#[test]
fn integer_traps_are_errors() {
    elementwise(0, |on, l| {
        for (a, b, which, cause) in [
            (i32::MIN, -1, 0, "divide with overflow"),
            (7, 0, 1, "divisor of zero"),
        ] {
            let error = divided::on(on)
                .map(&l.array(&[a]), &l.array(&[b]), which)
                .unwrap_err();
            assert!(
                matches!(error, Error::Failed { index: 0, .. })
                    && error.to_string().contains(cause),
                "{error}"
            );
        }
        divided::on(on).map(&l.array(&[-7]), 2, 0).unwrap()
    });
    gives(&[i32::MIN], |on, l| {
        divided::on(on).map(&l.array(&[i32::MIN]), -1, 2)
    });
}

#[fused_kernel]
fn shifted_left(x: i64, n: u32) -> i64 {
    x << n
}

#[fused_kernel]
fn shifted_right(x: i32, n: i8) -> i32 {
    x >> n
}

#[test]
fn shifts_mask_their_count() {
    gives(&[1000, 2000], |on, l| {
        shifted_left::on(on).map(1000, &l.array(&[64, 65]))
    });
    gives(&[-1, 0], |on, l| {
        shifted_right::on(on).map(&l.array(&[-2, i32::MAX]), &l.array(&[1, -1]))
    });
}

#[fused_kernel]
fn to_u8(x: f32) -> u8 {
    x as u8
}

#[fused_kernel]
fn to_i32(x: f32) -> i32 {
    x as i32
}

#[fused_kernel]
fn to_i64(x: f64) -> i64 {
    x as i64
}

#[test]
fn casts_saturate() {
    gives(&[0, 255], |on, l| {
        to_u8::on(on).map(&l.array(&[-1.5, 300.0]))
    });
    gives(&[0, i32::MAX], |on, l| {
        to_i32::on(on).map(&l.array(&[NAN, 3e9]))
    });
    gives(&[0], |on, l| to_i64::on(on).map(&l.array(&[f64::NAN])));
}

#[fused_kernel]
fn negated_is_small(x: u8) -> bool {
    x.wrapping_neg() < 4
}

#[fused_kernel]
fn widened_successor(x: i32) -> i64 {
    (x + 1) as i64
}

#[test]
fn integers_are_not_promoted() {
    gives(&[false, true], |on, l| {
        negated_is_small::on(on).map(&l.array(&[6, 254]))
    });
    gives(&[-2_147_483_648], |on, l| {
        widened_successor::on(on).map(&l.array(&[i32::MAX]))
    });
}

#[fused_kernel]
fn narrowed(x: f64, brain: bool) -> u16 {
    if brain {
        bf16::from_f64(x).to_bits()
    } else {
        f16::from_f64(x).to_bits()
    }
}

#[test]
fn f64_is_rounded_once() {
    let above_a_tie = |digits: i32| 1.0 + 0.5_f64.powi(digits) + 0.5_f64.powi(30);
    let x = [above_a_tie(11), 1.0 + 0.5_f64.powi(11), 1e300, -1e-300];
    gives(&[0x3c01, 0x3c00, 0x7c00, 0x8000], |on, l| {
        narrowed::on(on).map(&l.array(&x), false)
    });
    gives(&[0x3f81], |on, l| {
        narrowed::on(on).map(&l.array(&[above_a_tie(8)]), true)
    });
}
