//! The functions of `math` for each type. These traits cannot be named outside, which seals the public ones.
//! Their methods are in scope wherever a public one is a bound, so the names start with `__` to avoid collisions.

use pastey::paste;

use super::{Float, Number};
use crate::library;

pub trait Approximations {
    fn __sigmoid(x: Self) -> Self;
    fn __rsqrt(x: Self) -> Self;
    fn __erf(x: Self) -> Self;
    fn __erfc(x: Self) -> Self;
    fn __lgamma(x: Self) -> Self;
}

pub trait Exact {
    fn __relu(x: Self) -> Self;
    fn __sign(x: Self) -> Self;
    fn __maximum(a: Self, b: Self) -> Self;
    fn __minimum(a: Self, b: Self) -> Self;
    fn __floor_mod(a: Self, b: Self) -> Self;
    fn __floor_div(a: Self, b: Self) -> Self;
}

/// Forwards to the library. Without the FMA instruction enabled, each `mul_add` would be a call.
macro_rules! forward {
    ($t:ident: $($name:ident($($argument:ident),*)),*) => {$(paste! {
        fn [<__ $name>]($($argument: $t),*) -> $t {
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
            fn __rsqrt(x: $t) -> $t {
                library::[<rsqrt_ $t>](x)
            }
        }

        impl Exact for $t {
            forward!($t: floor_mod(a, b), floor_div(a, b));

            #[inline]
            fn __relu(x: $t) -> $t {
                if x <= 0.0 { 0.0 } else { x }
            }

            #[inline]
            fn __sign(x: $t) -> $t {
                if x == 0.0 { 0.0 } else { x.signum() }
            }

            #[inline]
            fn __maximum(a: $t, b: $t) -> $t {
                if a > b || a.is_nan() || (a == b && a.is_sign_positive()) { a } else { b }
            }

            #[inline]
            fn __minimum(a: $t, b: $t) -> $t {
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
            fn __relu(x: $t) -> $t {
                x.max(0)
            }

            #[inline]
            fn __sign(x: $t) -> $t {
                x.cmp(&0) as $t
            }

            #[inline]
            fn __maximum(a: $t, b: $t) -> $t {
                a.max(b)
            }

            #[inline]
            fn __minimum(a: $t, b: $t) -> $t {
                a.min(b)
            }

            #[inline]
            #[track_caller]
            fn __floor_mod(a: $t, b: $t) -> $t {
                let r = a % b;
                if r != 0 && (r > 0) != (b > 0) { r + b } else { r }
            }

            #[inline]
            #[track_caller]
            fn __floor_div(a: $t, b: $t) -> $t {
                let (q, r) = (a / b, a % b);
                if r != 0 && (r > 0) != (b > 0) { q - 1 } else { q }
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
