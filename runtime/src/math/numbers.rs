//! The functions of `math` for each type. These traits cannot be named outside, which seals the public ones.

use pastey::paste;

use super::{Float, Number};
use crate::library;

pub trait Approximations {
    fn sigmoid(x: Self) -> Self;
    fn rsqrt(x: Self) -> Self;
    fn erf(x: Self) -> Self;
    fn erfc(x: Self) -> Self;
    fn lgamma(x: Self) -> Self;
}

pub trait Exact {
    fn relu(x: Self) -> Self;
    fn sign(x: Self) -> Self;
    fn maximum(a: Self, b: Self) -> Self;
    fn minimum(a: Self, b: Self) -> Self;
    fn floor_mod(a: Self, b: Self) -> Self;
    fn floor_div(a: Self, b: Self) -> Self;
}

/// Forwards to the library. Without the FMA instruction enabled, each `mul_add` would be a call.
macro_rules! forward {
    ($t:ident: $($name:ident($($argument:ident),*)),*) => {$(paste! {
        fn $name($($argument: $t),*) -> $t {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("fma") {
                #[target_feature(enable = "fma")]
                fn fused($($argument: $t),*) -> $t {
                    library::[<$name _ $t>]($($argument),*)
                }
                // SAFETY: the CPU has the one feature that `fused` enables.
                return unsafe { fused($($argument),*) };
            }
            library::[<$name _ $t>]($($argument),*)
        }
    })*};
}

macro_rules! floats {
    ($($t:ident)*) => {$(paste! {
        impl Float for $t {}
        impl Number for $t {}

        impl Approximations for $t {
            forward!($t: sigmoid(x), erf(x), erfc(x), lgamma(x));

            #[inline]
            fn rsqrt(x: $t) -> $t {
                library::[<rsqrt_ $t>](x)
            }
        }

        impl Exact for $t {
            forward!($t: floor_mod(a, b), floor_div(a, b));

            #[inline]
            fn relu(x: $t) -> $t {
                if x <= 0.0 { 0.0 } else { x }
            }

            #[inline]
            fn sign(x: $t) -> $t {
                if x == 0.0 { 0.0 } else { x.signum() }
            }

            #[inline]
            fn maximum(a: $t, b: $t) -> $t {
                if a > b || a.is_nan() || (a == b && a.is_sign_positive()) { a } else { b }
            }

            #[inline]
            fn minimum(a: $t, b: $t) -> $t {
                if a < b || a.is_nan() || (a == b && a.is_sign_negative()) { a } else { b }
            }
        }
    })*};
}
floats!(f32 f64);

macro_rules! integers {
    ($($t:ident)*) => {$(
        impl Number for $t {}

        impl Exact for $t {
            #[inline]
            fn relu(x: $t) -> $t {
                x.max(0)
            }

            #[inline]
            fn sign(x: $t) -> $t {
                x.cmp(&0) as $t
            }

            #[inline]
            fn maximum(a: $t, b: $t) -> $t {
                a.max(b)
            }

            #[inline]
            fn minimum(a: $t, b: $t) -> $t {
                a.min(b)
            }

            #[inline]
            #[track_caller]
            fn floor_mod(a: $t, b: $t) -> $t {
                let r = a % b;
                if r != 0 && (r > 0) != (b > 0) { r + b } else { r }
            }

            #[inline]
            #[track_caller]
            fn floor_div(a: $t, b: $t) -> $t {
                let (q, r) = (a / b, a % b);
                if r != 0 && (r > 0) != (b > 0) { q - 1 } else { q }
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
