//! What Rust leaves open and kernels fix, for the plain copy of a kernel to call.
//!
//! A math function is a kernel of that one operation. So these tests ask that it give the same bits
//! in every program and on every back end; its accuracy is tested elsewhere.

#![expect(missing_docs, reason = "each function is the method of the same name")]

use fused_kernel::prelude::*;

macro_rules! math {
    ($($fixed:ident $name:ident($($argument:ident: $ty:ident)?),)*) => {
        mod kernels {
            use fused_kernel::prelude::*;
            $(
                #[fused_kernel(types(Real = [f32, f64]))]
                pub(crate) fn $name(x: Real $(, $argument: $ty)?) -> Real {
                    x.$name($($argument)?)
                }
            )*
        }

        pub trait Fixed<Real> {
            fn fixed_min(self, other: Real) -> Real;
            fn fixed_max(self, other: Real) -> Real;
            $(fn $fixed(self $(, $argument: $ty)?) -> Real;)*
        }

        math!(@for f32, $($fixed $name($($argument: $ty)?),)*);
        math!(@for f64, $($fixed $name($($argument: $ty)?),)*);
    };
    (@for $real:ty, $($fixed:ident $name:ident($($argument:ident: $ty:ident)?),)*) => {
        const _: () = {
            type Real = $real;

            impl Fixed<Real> for Real {
                fn fixed_min(self, other: Real) -> Real {
                    if self.is_nan() || !other.is_nan() && other.total_cmp(&self).is_lt() { other } else { self }
                }

                fn fixed_max(self, other: Real) -> Real {
                    -(-self).fixed_min(-other)
                }

                $(fn $fixed(self $(, $argument: $ty)?) -> Real {
                    let mut result: Real = 0.0;
                    kernels::$name::on(Serial).map_into(&[self] $(, &[$argument])?, std::slice::from_mut(&mut result)).expect("it cannot fail");
                    result
                })*
            }
        };
    };
}

math! {
    fixed_exp exp(), fixed_exp2 exp2(), fixed_exp_m1 exp_m1(), fixed_ln ln(), fixed_log2 log2(), fixed_log10 log10(),
    fixed_ln_1p ln_1p(), fixed_sin sin(), fixed_cos cos(), fixed_tan tan(), fixed_asin asin(), fixed_acos acos(),
    fixed_atan atan(), fixed_sinh sinh(), fixed_cosh cosh(), fixed_tanh tanh(), fixed_asinh asinh(),
    fixed_acosh acosh(), fixed_atanh atanh(), fixed_cbrt cbrt(), fixed_to_degrees to_degrees(),
    fixed_powf powf(y: Real), fixed_hypot hypot(y: Real), fixed_atan2 atan2(y: Real), fixed_powi powi(n: i32),
}

pub trait FixedComplex<Real> {
    fn fixed_norm(self) -> Real;
}

impl<Real: Fixed<Real>> FixedComplex<Real> for Complex<Real> {
    fn fixed_norm(self) -> Real {
        self.re.fixed_hypot(self.im)
    }
}

pub trait FixedHalf {
    fn fixed_from_f64(x: f64) -> Self;
}

/// After rounding to odd, a second rounding to a narrower type gives what one would have.
fn round_to_odd(x: f64) -> f32 {
    let near = x as f32;
    match f64::from(near).partial_cmp(&x) {
        Some(std::cmp::Ordering::Less) if near.to_bits() & 1 == 0 => near.next_up(),
        Some(std::cmp::Ordering::Greater) if near.to_bits() & 1 == 0 => near.next_down(),
        _ => near,
    }
}

impl FixedHalf for f16 {
    fn fixed_from_f64(x: f64) -> Self {
        Self::from_f32(round_to_odd(x))
    }
}

impl FixedHalf for bf16 {
    fn fixed_from_f64(x: f64) -> Self {
        Self::from_f32(round_to_odd(x))
    }
}

/// A kernel's sorts are all stable.
pub trait FixedSort<T> {
    fn fixed_sort_unstable_by(&mut self, compare: impl FnMut(&T, &T) -> std::cmp::Ordering);
    fn fixed_sort_unstable_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> FixedSort<T> for [T] {
    fn fixed_sort_unstable_by(&mut self, compare: impl FnMut(&T, &T) -> std::cmp::Ordering) {
        self.sort_by(compare);
    }

    fn fixed_sort_unstable_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        self.sort_by_key(key);
    }
}
