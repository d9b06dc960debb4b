//! Every integer method and cast, in every type, on every pair of awkward values.

use fused_kernel::ndarray::{Array1, Array2};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel(types(T = [i8, i16, i32, i64, u8, u16, u32, u64]))]
fn methods(a: T, b: T) -> ([T; 29], [u32; 8]) {
    let count = b as u32;
    let divisor = if b == 0 || (b == !0 && T::MIN != 0) {
        3
    } else {
        b
    };
    let values = [
        a.wrapping_add(b),
        a.wrapping_sub(b),
        a.wrapping_mul(b),
        a.wrapping_neg(),
        (a & b) | (!a ^ b),
        a.saturating_add(b),
        a.saturating_sub(b),
        a.saturating_mul(b),
        a / divisor,
        a % divisor,
        a.rem_euclid(divisor),
        a.div_euclid(divisor),
        floor_mod(a, divisor),
        floor_div(a, divisor),
        a / 7,
        a % 10,
        a.wrapping_shl(count),
        a.wrapping_shr(count),
        a.rotate_left(count),
        a.rotate_right(count),
        a.wrapping_pow(count % 70),
        a.saturating_pow(count % 70),
        a.abs_diff(b) as T,
        a.min(b).max(5),
        a.midpoint(b),
        a.swap_bytes(),
        a.reverse_bits(),
        a.max(1).isqrt(),
        a.checked_mul(b).unwrap_or(9),
    ];
    let counts = [
        a.count_ones(),
        a.count_zeros(),
        a.leading_zeros(),
        a.trailing_zeros(),
        a.leading_ones(),
        a.max(1).ilog2(),
        a.overflowing_add(b).1.into(),
        a.checked_div(b).is_some().into(),
    ];
    (values, counts)
}

#[fused_kernel(types(T = [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64]))]
fn casts(x: T) -> ([i64; 5], [u64; 5], f32, f64) {
    let signed = [
        (x as i8).into(),
        (x as i16).into(),
        (x as i32).into(),
        x as i64,
        x as isize as i64,
    ];
    let unsigned = [
        u64::from(x as u8),
        u64::from(x as u16),
        u64::from(x as u32),
        x as u64,
        x as usize as u64,
    ];
    (signed, unsigned, x as f32, x as f64)
}

/// Small numbers and those around each power of two, cut to a type.
fn awkward<T>(cut: fn(i128) -> T) -> Array1<T> {
    let around = [7, 8, 15, 16, 24, 31, 32, 53, 63]
        .into_iter()
        .flat_map(|bit| [-1, 0, 1].map(|step| (1 << bit) + step));
    (-3..=3)
        .chain([10, 77, -100, 0x0123_4567_89AB_CDEF, 0x8000_0080_0000_0001])
        .chain(around)
        .map(cut)
        .collect()
}

macro_rules! for_types {
    ($check:ident: $($ty:ident)*) => {$($check!(awkward(|value| value as $ty));)*};
}

#[test]
fn methods_agree_with_std() {
    macro_rules! check {
        ($values:expr) => {
            let values = $values;
            let column = Array2::from_shape_fn((values.len(), 1), |(i, _)| values[i]);
            like_plain(0, |on| methods::on(on).map(&column, &values).unwrap());
        };
    }
    for_types!(check: i8 i16 i32 i64 u8 u16 u32 u64);
}

#[test]
fn casts_agree_with_rustc() {
    macro_rules! check {
        ($values:expr) => {
            like_plain(0, |on| casts::on(on).map(&$values).unwrap());
        };
    }
    for_types!(check: i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
    let mut floats = awkward(|value| value as f64).to_vec();
    floats.extend(
        floats
            .clone()
            .iter()
            .flat_map(|value| [-value, value + 0.5, value * 2.0]),
    );
    floats.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-320, -0.99]);
    check!(floats);
    check!(floats.iter().map(|value| *value as f32).collect::<Vec<_>>());
}

#[fused_kernel]
fn signed_only(a: i16, b: u16) -> ([i16; 7], [u16; 6]) {
    let small = a % 6;
    let signed = [
        a.wrapping_abs(),
        a.signum(),
        a.saturating_neg(),
        a.saturating_abs(),
        small.pow(5),
        a / -7,
        sign(a) + relu(small),
    ];
    let [low, high] = b.to_le_bytes();
    let unsigned = [
        a.unsigned_abs(),
        b.div_ceil(10),
        (b / 2).next_power_of_two(),
        b.saturating_add_signed(a),
        u16::from_be_bytes([low, high]),
        u16::from(b.is_power_of_two()) + u16::from(b.is_multiple_of(3)),
    ];
    (signed, unsigned)
}

#[test]
fn methods_of_one_signedness() {
    let (a, b) = (
        awkward(|value| value as i16),
        awkward(|value| (value >> 1) as u16),
    );
    elementwise(0, |on, l| {
        signed_only::on(on)
            .map(&l.array(&a.to_vec()), &l.array(&b.to_vec()))
            .unwrap()
    });
}

#[fused_kernel]
fn logic(a: bool, b: bool) -> [bool; 8] {
    [
        a & b,
        a | !b,
        a ^ b,
        a == b,
        a.max(b),
        a <= b,
        a.min(b),
        a != b,
    ]
}

#[test]
fn booleans() {
    elementwise(0, |on, l| {
        logic::on(on)
            .map(
                &l.array(&[false, false, true, true]),
                &l.array(&[false, true, false, true]),
            )
            .unwrap()
    });
}
