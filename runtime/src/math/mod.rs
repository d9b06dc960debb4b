//! The functions that kernels may call beyond std's methods.
//!
//! Outside a kernel they give the same bits as inside one. Errors are in units in the last place (ULP).

mod numbers;

use numbers::{Approximations, Exact};

/// `f32` or `f64`.
#[diagnostic::on_unimplemented(message = "this function takes `f32` or `f64`, not `{Self}`")]
pub trait Float: Number + Approximations {}

/// `f32`, `f64`, or an integer of up to 64 bits.
#[diagnostic::on_unimplemented(
    message = "this function takes `f32`, `f64` or an integer of up to 64 bits, not `{Self}`"
)]
pub trait Number: Copy + Exact {}

/// The logistic function, `1 / (1 + exp(-x))`.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// assert_eq!(sigmoid(0.0_f32), 0.5);
/// assert!(sigmoid(-100.0_f32) > 0.0);
/// ```
#[inline]
pub fn sigmoid<T: Float>(x: T) -> T {
    T::__sigmoid(x)
}

/// `1 / sqrt(x)`.
#[inline]
pub fn rsqrt<T: Float>(x: T) -> T {
    T::__rsqrt(x)
}

/// The error function.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// let gelu = |x: f64| 0.5 * x * (1.0 + erf(x * std::f64::consts::FRAC_1_SQRT_2));
/// assert!((gelu(1.0) - 0.841_344_746).abs() < 1e-9);
/// ```
#[inline]
pub fn erf<T: Float>(x: T) -> T {
    T::__erf(x)
}

/// `1 - erf(x)`, which stays accurate where `erf(x)` is close to 1.
#[inline]
pub fn erfc<T: Float>(x: T) -> T {
    T::__erfc(x)
}

/// The natural logarithm of the gamma function's absolute value. It is infinite at 0 and at the
/// negative integers.
#[inline]
pub fn lgamma<T: Float>(x: T) -> T {
    T::__lgamma(x)
}

/// Zero if `x <= 0`, and otherwise `x`. Unlike `x.max(0.0)`, it keeps a NaN.
#[inline]
pub fn relu<T: Number>(x: T) -> T {
    T::__relu(x)
}

/// -1, 0 or 1, as NumPy's `sign`. Unlike `signum`, it gives 0 for both zeros. It keeps a NaN.
#[inline]
pub fn sign<T: Number>(x: T) -> T {
    T::__sign(x)
}

/// The greater number, or NaN if either is NaN, as NumPy's `maximum`. +0 is greater than -0.
#[inline]
pub fn maximum<T: Number>(a: T, b: T) -> T {
    T::__maximum(a, b)
}

/// The lesser number, or NaN if either is NaN, as NumPy's `minimum`. -0 is less than +0.
#[inline]
pub fn minimum<T: Number>(a: T, b: T) -> T {
    T::__minimum(a, b)
}

/// The remainder that has the sign of `b`, as Python's `%`.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// assert_eq!((floor_div(-7, 2), floor_mod(-7, 2)), (-4, 1));
/// assert_eq!(floor_mod(7.5, -2.0), -0.5);
/// ```
///
/// # Panics
///
/// For integers, where `a % b` does: if `b` is zero, or for `MIN` and -1.
#[inline]
#[track_caller]
pub fn floor_mod<T: Number>(a: T, b: T) -> T {
    T::__floor_mod(a, b)
}

/// The quotient rounded down, as Python's `//`.
///
/// # Panics
///
/// For integers, where `a / b` does: if `b` is zero, or for `MIN` and -1.
#[inline]
#[track_caller]
pub fn floor_div<T: Number>(a: T, b: T) -> T {
    T::__floor_div(a, b)
}
