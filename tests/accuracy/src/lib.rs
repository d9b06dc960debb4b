//! The math functions as kernels, with their error bounds and the means to measure them.

pub mod inputs;
pub mod kernels;
pub mod oracle;
pub mod table;
pub mod ulp;

use std::fmt::{Debug, LowerExp};

use fused_kernel::Element;

use crate::table::{Function, Run};

/// `f32` or `f64`.
pub trait Real: Element + Into<f64> + Debug + LowerExp {
    /// The type's name in NumPy.
    const DTYPE: &str;
    /// The significant bits.
    const DIGITS: i32;
    /// The largest and the least positive normal number, and the least denormal.
    const LIMITS: [f64; 3];

    /// The nearest value.
    fn nearest(x: f64) -> Self;
    /// The value whose bits are the low ones of `bits`.
    fn with_bits(bits: u64) -> Self;
    /// A function's kernel and bound for this type.
    fn variant(function: &Function) -> (Run<Self>, f64);

    /// Whether the bits agree, or both are NaN.
    fn same(self, other: Self) -> bool {
        let (a, b): (f64, f64) = (self.into(), other.into());
        a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
    }
}

impl Real for f32 {
    const DTYPE: &str = "float32";
    const DIGITS: i32 = 24;
    const LIMITS: [f64; 3] = [
        f32::MAX as f64,
        f32::MIN_POSITIVE as f64,
        f32::from_bits(1) as f64,
    ];

    fn nearest(x: f64) -> f32 {
        x as f32
    }

    fn with_bits(bits: u64) -> f32 {
        f32::from_bits(bits as u32)
    }

    fn variant(function: &Function) -> (Run<f32>, f64) {
        (function.single, function.bounds[0])
    }
}

impl Real for f64 {
    const DTYPE: &str = "float64";
    const DIGITS: i32 = 53;
    const LIMITS: [f64; 3] = [f64::MAX, f64::MIN_POSITIVE, f64::from_bits(1)];

    fn nearest(x: f64) -> f64 {
        x
    }

    fn with_bits(bits: u64) -> f64 {
        f64::from_bits(bits)
    }

    fn variant(function: &Function) -> (Run<f64>, f64) {
        (function.double, function.bounds[1])
    }
}

/// The same numbers as `f64`.
pub fn widen<T: Real>(numbers: &[T]) -> Vec<f64> {
    numbers.iter().map(|&x| x.into()).collect()
}
