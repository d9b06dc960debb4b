//! Test data.

use std::fmt;

use fused_kernel::Element;
use fused_kernel::ndarray::{Array, Array1, Dimension, ShapeBuilder, s};

/// The length and stride of the arrays in one run of a test.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Without one, an array is as long as its values.
    len: Option<usize>,
    stride: isize,
}

impl Layout {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let lens = [None, Some(1), Some(3), Some(8), Some(17), Some(67)].into_iter();
        lens.flat_map(|len| [1, -3].map(|stride| Self { len, stride }))
    }

    /// The values, repeated or cut short to the length. All arrays of one call need as many values.
    pub fn array<T: Element>(self, values: &[T]) -> Array1<T> {
        let len = self.len.unwrap_or(values.len());
        let mut array =
            Array1::default(len * self.stride.unsigned_abs()).slice_move(s![..;self.stride]);
        array
            .iter_mut()
            .zip(values.iter().cycle())
            .for_each(|(slot, &value)| *slot = value);
        array
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self
            .len
            .map_or("all values".to_owned(), |len| format!("length {len}"));
        write!(f, "{len}, stride {}", self.stride)
    }
}

/// Multiples of 2^-20 that are spread evenly over `-2.0..2.0`, and depend only on `seed` and their position.
pub fn noise<T: From<f32>, D: Dimension>(
    shape: impl ShapeBuilder<Dim = D>,
    seed: u64,
) -> Array<T, D> {
    let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    Array::from_shape_simple_fn(shape, || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        T::from((state >> 42) as f32 / (1 << 20) as f32 - 2.0)
    })
}
