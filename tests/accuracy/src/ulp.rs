//! The error of an `f32` result, given an `f64` that stands for the exact one.

use fused_kernel::prelude::*;

/// The error in units of the last place of `exact`, or of `least` if that is larger.
/// An infinity counts as 2^128, and a wrong NaN or sign of zero as an infinite error.
#[fused_kernel]
pub fn ulp_error(result: f32, exact: f64, least: f64) -> f32 {
    let top = 3.402_823_669_209_385e38;
    let (got, wanted) = ((result as f64).clamp(-top, top), exact.clamp(-top, top));
    let size = wanted
        .abs()
        .clamp(f32::MIN_POSITIVE as f64, f32::MAX as f64);
    let size = if size < least { least } else { size };
    let per_unit = f64::from_bits(((2046 + 23) << 52) - (size.to_bits() & (0x7ff << 52)));
    let error = ((got - wanted).abs() * per_unit) as f32;
    let wrong_zero =
        (result == 0.0) & (least == 0.0) & ((got.to_bits() ^ exact.to_bits()) >> 63 == 1);
    let wrong = (result.is_nan() != exact.is_nan()) | wrong_zero;
    if wrong {
        f32::INFINITY
    } else if exact.is_nan() {
        0.0
    } else {
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_measured_in_the_exact_result_s_last_place() {
        let epsilon = f64::from(f32::EPSILON);
        assert_eq!(ulp_error(1.0, 1.0 + epsilon, 0.0), 1.0);
        assert_eq!(ulp_error(1.0, 1.0 - epsilon, 0.0), 2.0);
        assert_eq!(ulp_error(0.0, f32::from_bits(3).into(), 0.0), 3.0);
        assert_eq!(ulp_error(0.0, epsilon, 1.0), 1.0);
        assert_eq!(ulp_error(f32::INFINITY, 1e300, 0.0), 0.0);
        assert_eq!(ulp_error(f32::INFINITY, f32::MAX.into(), 0.0), 1.0);
        assert_eq!(ulp_error(f32::NAN, f64::NAN, 0.0), 0.0);
        assert_eq!(ulp_error(f32::NAN, 1.0, 0.0), f32::INFINITY);
        assert_eq!(ulp_error(-0.0, 0.0, 0.0), f32::INFINITY);
    }
}
