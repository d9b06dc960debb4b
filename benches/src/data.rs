//! The workloads' arrays.

use bytemuck::Pod;
use ndarray::{Array, Dimension, IntoDimension, s};

/// The period of the test data, in elements. It is prime, so that rows differ, and longer than a
/// branch predictor can learn.
const PERIOD: usize = 100_003;

const HUGE_PAGE: usize = 2 << 20;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    /// A uniform random number in [0, 1).
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A normal random number, of mean 0 and variance 1.
    pub fn gaussian(&mut self) -> f32 {
        let radius = (-2.0 * (1.0 - self.unit()).ln()).sqrt();
        (radius * (std::f64::consts::TAU * self.unit()).cos()) as f32
    }

    /// An array of what `draw` gives. A large one repeats itself.
    pub fn array<T: Copy, S: IntoDimension>(
        &mut self,
        shape: S,
        draw: impl Fn(&mut Self) -> T,
    ) -> Array<T, S::Dim> {
        let shape = shape.into_dimension();
        let period: Vec<T> = (0..shape.size().min(PERIOD)).map(|_| draw(self)).collect();
        repeated(shape, &period)
    }

    /// An array of normal random numbers.
    pub fn normal<S: IntoDimension>(&mut self, shape: S) -> Array<f32, S::Dim> {
        self.array(shape, Self::gaussian)
    }

    /// An array of uniform random numbers, from `low` to `high`.
    pub fn uniform<S: IntoDimension>(
        &mut self,
        shape: S,
        low: f64,
        high: f64,
    ) -> Array<f64, S::Dim> {
        self.array(shape, |random| low + (high - low) * random.unit())
    }
}

/// An output array that fails the result check unless a contender writes it.
pub fn blank<T: Copy + From<f32>, S: IntoDimension>(shape: S) -> Array<T, S::Dim> {
    filled(shape, f32::INFINITY.into())
}

/// An array of one value.
pub fn filled<T: Copy, S: IntoDimension>(shape: S, value: T) -> Array<T, S::Dim> {
    repeated(shape.into_dimension(), &[value; 1024])
}

/// An ordinary `Vec`, on huge pages if it is large, as NumPy's arrays are. It then starts at a page
/// boundary, as the peers' arrays do, so that every contender has the same alignment.
fn repeated<T: Copy, D: Dimension>(shape: D, period: &[T]) -> Array<T, D> {
    let bytes = shape.size() * size_of::<T>();
    let is_large = bytes >= HUGE_PAGE;
    let room = if is_large { 2 * HUGE_PAGE } else { 0 };
    let mut values = Vec::<T>::with_capacity((bytes + room) / size_of::<T>());
    let mut skipped = 0;
    if is_large {
        let start = values.as_mut_ptr().cast::<u8>();
        let boundary = start.align_offset(HUGE_PAGE);
        skipped = boundary / size_of::<T>();
        // SAFETY: the range is inside the allocation, which holds no values yet.
        unsafe { use_huge_pages(start.add(boundary), bytes.next_multiple_of(HUGE_PAGE)) };
    }
    values.resize(skipped, period[0]);
    while let left @ 1.. = skipped + shape.size() - values.len() {
        values.extend_from_slice(&period[..left.min(period.len())]);
    }
    let values = Array::from_vec(values).slice_move(s![skipped..]);
    values
        .into_shape_with_order(shape)
        .expect("there is a value for each position")
}

/// Discards the contents, since memory that the allocator reuses would keep its small pages.
///
/// # Safety
/// The range is whole pages, which the caller owns.
#[cfg_attr(
    not(target_os = "linux"),
    expect(unused_variables, reason = "only Linux takes such advice")
)]
unsafe fn use_huge_pages(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    for advice in [libc::MADV_DONTNEED, libc::MADV_HUGEPAGE] {
        // SAFETY: the caller owns these pages.
        unsafe { libc::madvise(start.cast(), bytes, advice) };
    }
}

/// An array in standard layout, whatever its type and rank.
pub trait Tensor {
    /// NumPy's name for the type.
    fn dtype(&self) -> &'static str;
    /// Its shape.
    fn dims(&self) -> &[usize];
    /// Its memory.
    fn bytes(&self) -> &[u8];
    /// Every `step`th value.
    fn values(&self, step: usize) -> Vec<f64>;
}

/// A type that the peers can be sent.
pub trait Number: Pod + Into<f64> {
    /// NumPy's name for it.
    const DTYPE: &'static str;
}

macro_rules! numbers {
    ($($ty:ty: $name:literal),*) => {$(
        impl Number for $ty {
            const DTYPE: &'static str = $name;
        }
    )*};
}
numbers!(u8: "uint8", i8: "int8", u32: "uint32", f32: "float32", f64: "float64");

impl<T: Number, D: Dimension> Tensor for Array<T, D> {
    fn dtype(&self) -> &'static str {
        T::DTYPE
    }

    fn dims(&self) -> &[usize] {
        self.shape()
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.as_slice().expect("the layout is standard"))
    }

    fn values(&self, step: usize) -> Vec<f64> {
        let values: &[T] = bytemuck::cast_slice(self.bytes());
        values
            .iter()
            .step_by(step)
            .map(|&value| value.into())
            .collect()
    }
}

/// Several tensors, held in a tuple or an array.
pub trait Tensors {
    /// The tensors, in order.
    fn list(&self) -> Vec<&dyn Tensor>;
}

impl<A: Tensor, const N: usize> Tensors for [A; N] {
    fn list(&self) -> Vec<&dyn Tensor> {
        self.iter().map(|array| array as _).collect()
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Tensor),*> Tensors for ($($name,)*) {
            fn list(&self) -> Vec<&dyn Tensor> {
                vec![$(&self.$index),*]
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4, F 5));
