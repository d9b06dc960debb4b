//! Checks the parts of `scalar` that are not simply Rust's own operations.

use crate::simd::scalar::*;

#[test]
fn scale_rounds_once() {
    for k in -200..=200 {
        for x in [1.0f32, -1.0000001, 1.9999999, 16777215.0, 5.960465e-8, -0.0] {
            let exact = f64::from(x) * f64::from(k).exp2();
            assert_eq!(scale_f32(x, k as f32).to_bits(), (exact as f32).to_bits());
        }
    }
    assert_eq!(scale_f64(1.5, -1074.0).to_bits(), 2);
    assert_eq!(scale_f64(0.75, 1024.0), 1.5 * 2f64.powi(1023));
    assert_eq!(scale_f64(1.0, 1600.0), f64::INFINITY);
}

/// Each product lies halfway between two floats, and the addend is too small to show in an `f64`.
#[test]
fn mul_add_rounds_once() {
    let (odd, tiny) = (1.0 + f32::EPSILON, 1e-30);
    let below = 1.5 + f32::EPSILON;
    for sign in [1.0, -1.0] {
        assert_eq!(
            mul_add_f32(sign * odd, 1.5, sign * tiny),
            sign * below.next_up()
        );
        assert_eq!(mul_add_f32(sign * odd, 1.5, sign * -tiny), sign * below);
    }
}

#[test]
fn exponent_and_mantissa_split_denormals_too() {
    let f32_parts = |x| (exponent_f32(x), mantissa_f32(x));
    assert_eq!(f32_parts(-12.0), (3.0, 1.5));
    assert_eq!(f32_parts(f32::from_bits(3)), (-148.0, 1.5));
    assert_eq!(f32_parts(f32::MAX), (127.0, 2f32.next_down()));
    let f64_parts = |x| (exponent_f64(x), mantissa_f64(x));
    assert_eq!(f64_parts(0.3125), (-2.0, 1.25));
    assert_eq!(f64_parts(-f64::from_bits(1)), (-1074.0, 1.0));
}

#[test]
fn a_nan_loses_and_zeros_are_ordered() {
    for (a, b) in [(0.0f32, -0.0), (-0.0, 0.0)] {
        assert!(min_f32(a, b).is_sign_negative() && max_f32(a, b).is_sign_positive());
    }
    for (a, b) in [(f64::NAN, 2.0), (2.0, f64::NAN)] {
        assert_eq!((min_f64(a, b), max_f64(a, b)), (2.0, 2.0));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_instructions_for_f16_agree_with_the_definitions() {
    use crate::simd::scalar_f16c as own;
    if !super::machine_has(crate::simd::Level::Avx2) {
        return;
    }
    for bits in (0..1 << 16).filter(|bits| !f16_to_f32(*bits).is_nan()) {
        let (exact, between) = (f16_to_f32(bits), f16_to_f32(bits) * 1.000_488_3);
        // SAFETY: the level has the instructions.
        let found = unsafe {
            (
                own::lone_f16_to_f32(bits | 7 << 16),
                own::f32_to_f16(between),
            )
        };
        assert_eq!(
            (found.0.to_bits(), found.1),
            (exact.to_bits(), f32_to_f16(between))
        );
    }
}
