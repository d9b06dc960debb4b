//! The jobs' arrays, which are allocated as any `Vec` is.

use fused_kernel::prelude::{Complex, bf16, f16};
use fused_kernel_benches::data::Random;
use ndarray::{Array, ShapeBuilder};

/// A type with random values.
pub(super) trait Sample: Copy {
    fn draw(random: &mut Random) -> Self;
}

macro_rules! samples {
    ($($($ty:ty),* => |$unit:ident| $value:expr;)*) => {$($(
        impl Sample for $ty {
            fn draw(random: &mut Random) -> Self {
                let $unit = random.unit();
                $value
            }
        }
    )*)*};
}
samples! {
    f32 => |unit| (2.0 * unit - 1.0) as f32;
    f64 => |unit| 2.0 * unit - 1.0;
    f16, bf16 => |unit| Self::from_f64(2.0 * unit - 1.0);
    u8, i16, i32, u32, u64 => |unit| (unit * 2f64.powi(53)) as u64 as Self;
}

impl<T: Sample> Sample for Complex<T> {
    fn draw(random: &mut Random) -> Self {
        Self::new(T::draw(random), T::draw(random))
    }
}

impl<T: Sample, const N: usize> Sample for [T; N] {
    fn draw(random: &mut Random) -> Self {
        std::array::from_fn(|_| T::draw(random))
    }
}

/// Floats are from -1 to 1, and integers cover their type.
pub(super) fn sample<T: Sample, S: ShapeBuilder>(seed: u64, shape: S) -> Array<T, S::Dim> {
    let mut random = Random(seed);
    Array::from_shape_simple_fn(shape, || T::draw(&mut random))
}

/// The shape of a matrix of about `n` elements.
pub(super) fn matrix(n: usize, columns: usize) -> (usize, usize) {
    (n.div_ceil(columns), columns)
}
